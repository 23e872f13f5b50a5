/* What the tracker is spared, and what it keeps of files and of surveys. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "collect/passers.h"
#include "process/maps_query.h"
#include "process/survey.h"
#include "process/tracker_internal.h"

#define CASE(name) static void name(void **state __attribute__((unused)))

static void live_briefly(struct passers *passers, uint32_t pid, uint32_t parent_pid)
{
	passers_exit(passers, pid, 2 * NS_PER_SECOND);
	passers_fork(passers, pid, parent_pid, NS_PER_SECOND);
}

CASE(only_a_process_that_left_no_trace_is_passed_over)
{
	static struct process_slot sampled[PROCESS_SLOTS];
	static struct passers passers = { .sampled = sampled };

	sampled[11].claimed_ns = NS_PER_SECOND + 1;
	passers_begin(&passers);
	live_briefly(&passers, 10, 1);
	live_briefly(&passers, 11, 1);
	live_briefly(&passers, 12, 1);
	passers_fork(&passers, 13, 12, NS_PER_SECOND + 1);
	passers_exit(&passers, 14, NS_PER_SECOND);
	passers_fork(&passers, 14, 1, 2 * NS_PER_SECOND);
	passers_fork(&passers, 15, 1, NS_PER_SECOND);
	passers_exit(&passers, 15 + PASSER_SLOTS, 2 * NS_PER_SECOND);
	assert_non_null(passers_find(&passers, 10));
	for (uint32_t pid = 11; pid <= 15; pid++)
		assert_null(passers_find(&passers, pid));
	passers_begin(&passers);
	assert_null(passers_find(&passers, 10));
}

CASE(a_storm_of_unsampled_processes_leaves_little_behind)
{
	struct tracker *tracker = tracker_create(true);
	const uint32_t first = 1 << 23; /* no process has such a pid */

	for (uint32_t pid = first; pid < first + 10000; pid++) {
		uint64_t time_ns = 10ULL * pid;

		tracker_fork(tracker, pid, first - 1, time_ns);
		tracker_comm(tracker, pid, "brief", true, time_ns + 1);
		tracker_map(tracker, pid,
			    &(struct area){ 0x1000, 0x2000, .since_ns = time_ns + 2, .name = "a" });
		if (pid == first)
			tracker_process(tracker, pid, time_ns + 3);
		tracker_exit(tracker, pid, pid, time_ns + 4);
		tracker_shed(tracker, time_ns);
	}
	assert_in_range(tracker->pids.count, 1, 200);
	struct process *sampled = tracker_process(tracker, first, 10ULL * first + 3);

	assert_string_equal(tracker_area(tracker, sampled, 0x1000, 10ULL * first + 3)->name, "a");
	tracker_prune(tracker, UINT64_MAX);
	assert_int_equal(tracker->logged_bytes, 0);
	tracker_destroy(tracker);
}

CASE(with_no_allowance_left_an_address_is_asked_about_alone)
{
	if (!maps_query_works())
		skip();
	struct tracker *tracker = tracker_create(true);
	int local;

	tracker_limit(tracker, 1);
	tracker->reading.balance_ns = INT64_MIN / 2;
	struct process *self = tracker_process(tracker, getpid(), now_ns());

	assert_true(tracker_code(tracker, self, (uintptr_t)tracker_code, now_ns()).file->fd >= 0);
	assert_true(tracker_area(tracker, self, (uintptr_t)&local, now_ns())->flags & AREA_WRITE);
	assert_int_equal(self->space.count, 2);
	tracker_destroy(tracker);
}

static uint64_t id_of(const char *path)
{
	struct file_cache cache;
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	file_cache_init(&cache);
	scoped_code_file *file = file_cache_open(
		&cache, &(struct file_sighting){ getpid(), .device = status.st_dev,
						 .inode = status.st_ino, .path = path });

	file_cache_deinit(&cache);
	if (file->fd < 0) /* its mappings have another device */
		skip();
	return file->id;
}

CASE(a_file_keeps_its_id_until_any_byte_of_it_changes)
{
	char path[] = "/tmp/pgbpf-test-XXXXXX";
	scoped_fd fd = mkstemp(path);
	struct stat before, after;

	assert_int_equal(ftruncate(fd, 1 << 16), 0);
	fstat(fd, &before);
	uint64_t first = id_of(path), second = id_of(path);

	do {
		assert_int_equal(pwrite(fd, "x", 1, 1 << 15), 1);
		futimens(fd, (struct timespec[]){ before.st_atim, before.st_mtim });
		fstat(fd, &after);
	} while (!memcmp(&before.st_ctim, &after.st_ctim, sizeof(after.st_ctim)));
	uint64_t third = id_of(path);

	unlink(path);
	assert_int_equal(first, second);
	assert_int_not_equal(first, third);
}

/* Our resident bytes, or 0 if the survey has no figures. */
static uint64_t survey_self(struct survey_history *history)
{
	struct survey survey = { .region_bytes = 2 << 20, .history = history };
	uint64_t bytes = 0;

	vec_push(&survey.processes, { getpid(), .id = 1 });
	survey_run(&survey);
	vec_each(mapping, &survey.processes.items[0].mappings)
		bytes += mapping->resident_bytes;
	survey_clear(&survey);
	return bytes;
}

CASE(a_process_that_has_grown_never_gets_its_old_figures)
{
	struct survey_history *history = survey_history_create(1);
	size_t added = 4 * survey_self(history);
	void *memory = mmap(NULL, added, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	uint64_t bytes = survey_self(history);

	assert_true(memory != MAP_FAILED);
	assert_true(!bytes || bytes > added);
	munmap(memory, added);
	survey_history_destroy(history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_process_that_left_no_trace_is_passed_over),
		cmocka_unit_test(a_storm_of_unsampled_processes_leaves_little_behind),
		cmocka_unit_test(with_no_allowance_left_an_address_is_asked_about_alone),
		cmocka_unit_test(a_file_keeps_its_id_until_any_byte_of_it_changes),
		cmocka_unit_test(a_process_that_has_grown_never_gets_its_old_figures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

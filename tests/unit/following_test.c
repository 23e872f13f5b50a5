/* What the tracker is spared, and what it keeps of files and of surveys. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "collect/passers.h"
#include "process/maps_query.h"
#include "process/survey.h"
#include "process/tracker_internal.h"
#include "tally/tally_internal.h"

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

/* Over what is at `address`, unless that is NULL. */
static void *map_file(const char *name, void *address, int protection)
{
	scoped_fd fd = memfd_create(name, 0);

	address = mmap(address, getpagesize(), protection, MAP_PRIVATE | (address ? MAP_FIXED : 0),
		       fd, 0);
	assert_true(address != MAP_FAILED);
	return address;
}

/* It learnt of this mapping of ours ten seconds ago, and cannot afford to look again. */
static struct tracker *tracker_in_debt(void *address, uint32_t flags)
{
	struct tracker *tracker = tracker_create(true);
	uint64_t then_ns = now_ns() - 10 * NS_PER_SECOND, start = (uintptr_t)address;

	tracker_limit(tracker, 1);
	tracker->asks_singly = false; /* as before Linux 6.11 */
	tracker->reading.balance_ns = INT64_MIN / 2;
	tracker_comm(tracker, getpid(), "test", true, then_ns);
	tracker_map(tracker, getpid(),
		    &(struct area){ start, start + getpagesize(), .inode = UINT64_MAX,
				    .since_ns = then_ns, .name = "/old", .flags = flags });
	return tracker;
}

static const char *name_at(struct tracker *tracker, uint32_t pid, void *address, uint64_t time_ns)
{
	const struct area *area = tracker_area(tracker, tracker_process(tracker, pid, time_ns),
					       (uintptr_t)address, time_ns);

	return area ? area->name : "unknown";
}

CASE(a_mapping_that_may_have_been_replaced_is_unknown_until_it_is_read)
{
	void *address = map_file("new", NULL, PROT_READ);
	struct tracker *tracker = tracker_in_debt(address, 0);
	uint64_t sample_ns = now_ns();

	assert_string_equal(name_at(tracker, getpid(), address, sample_ns), "/old");
	tracker_distrust_data(tracker, now_ns());
	assert_string_equal(name_at(tracker, getpid(), address, sample_ns), "unknown");
	tracker->reading.balance_ns = tracker->reading.most_ns;
	assert_string_equal(name_at(tracker, getpid(), address, sample_ns), "unknown");
	assert_string_equal(name_at(tracker, getpid(), address, now_ns()), "/memfd:new");
	tracker_destroy(tracker);
	munmap(address, getpagesize());
}

CASE(lost_announcements_of_code_are_made_up_for_at_any_cost)
{
	void *address = map_file("new", NULL, PROT_READ | PROT_EXEC);
	struct tracker *tracker = tracker_in_debt(address, AREA_EXEC);
	uint64_t sample_ns = now_ns(), ip = (uintptr_t)address;
	struct process *self = tracker_process(tracker, getpid(), sample_ns);

	tracker_distrust_data(tracker, now_ns());
	assert_string_equal(tracker_code(tracker, self, ip, sample_ns).file->path, "/old");
	tracker_distrust_code(tracker, now_ns());
	assert_null(tracker_code(tracker, self, ip, sample_ns).file);
	assert_string_equal(tracker_code(tracker, self, ip, now_ns()).file->path, "/memfd:new");
	tracker_destroy(tracker);
	munmap(address, getpagesize());
}

/* It has our mappings as they are now, and ends when `*leash` is closed. */
static pid_t start_child(int *leash)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	pid_t pid = fork();

	if (!pid)
		_exit(close(ends[1]) || read(ends[0], ends, 1));
	close(ends[0]);
	*leash = ends[1];
	return pid;
}

CASE(a_child_whose_announcements_were_lost_does_not_get_its_parents_mapping)
{
	void *address = map_file("childs", NULL, PROT_READ);
	struct tracker *tracker = tracker_in_debt(address, 0);
	int leash;
	pid_t child = start_child(&leash);

	map_file("parents", address, PROT_READ);
	tracker_fork(tracker, child, getpid(), now_ns() - NS_PER_SECOND);
	assert_string_equal(name_at(tracker, child, address, now_ns()), "/old");
	tracker_distrust_data(tracker, now_ns());
	assert_string_equal(name_at(tracker, child, address, now_ns()), "/memfd:childs");
	close(leash);
	waitpid(child, NULL, 0);
	tracker_destroy(tracker);
	munmap(address, getpagesize());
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

CASE(figures_that_proved_wrong_are_measured_again)
{
	struct survey survey = { .region_bytes = 2 << 20, .history = survey_history_create(100) };
	bool has_new_mapping = false;

	vec_push(&survey.processes, { getpid(), .id = 1 });
	survey_run(&survey);
	void *address = map_file("new", NULL, PROT_READ);

	survey.processes.items[0].is_recalled = true;
	survey_again(&survey, survey.processes.items);
	vec_each(mapping, &survey.processes.items[0].mappings)
		has_new_mapping |= mapping->area.start == (uintptr_t)address;
	assert_true(has_new_mapping);
	assert_false(survey.processes.items[0].is_recalled);
	munmap(address, getpagesize());
	survey_clear(&survey);
	survey_history_destroy(survey.history);
}

#define REGION (2ULL << 20)

static struct tally *start_tally(struct tracker *tracker)
{
	struct tally *tally = tally_create(tracker);

	tally_run(tally)->base_page_bytes = 4096;
	tally_run(tally)->pmd_page_bytes = REGION;
	return tally;
}

/* Whether a sample on such a page contradicts a mapping of two regions with so many huge bytes. */
static bool contradicts(uint8_t page_shift, uint64_t huge_bytes)
{
	struct tracker *tracker = tracker_create(false);
	struct tally *tally = start_tally(tracker);
	struct area area = { REGION, 3 * REGION, .name = "[anon]" };
	struct proc_mapping mapping = { area, .resident_bytes = 2 * REGION,
					.huge_bytes = huge_bytes };
	struct surveyed_process surveyed = { 7, .tag = 1, .mappings = { &mapping, 1, 1 } };
	struct sample sample = {
		.key = { .pid = 7, .address_quality = ADDRESS_EXACT, .page_shift = page_shift },
		.address = REGION
	};

	tracker_map(tracker, 7, &area);
	tally_add_sample(tally, &sample, &(struct count_details){ 0 });
	bool result = tally_contradicts(tally, &surveyed);

	tally_destroy(tally);
	tracker_destroy(tracker);
	return result;
}

CASE(page_sizes_of_samples_contradict_old_figures)
{
	assert_true(contradicts(21, 0));
	assert_true(contradicts(12, 2 * REGION));
	assert_false(contradicts(21, REGION));
	assert_false(contradicts(12, REGION));
	assert_false(contradicts(12, 0));
	assert_false(contradicts(0, 2 * REGION));
}

CASE(every_job_of_one_name_is_measured_early)
{
	struct tracker *tracker = tracker_create(true);
	struct tally *tally = start_tally(tracker);
	int leashes[4];
	pid_t jobs[4];

	for (int i = 0; i < 4; i++) {
		jobs[i] = start_child(&leashes[i]);
		tally_process(tally, tracker_process(tracker, jobs[i], now_ns()), 0)->samples = 100;
	}
	struct survey survey = tally_plan_survey(tally, true);

	survey_run(&survey);
	tally_add_survey(tally, &survey);
	for (int i = 3; i >= 0; i--) {
		close(leashes[i]);
		waitpid(jobs[i], NULL, 0);
	}
	assert_int_equal(tally_profile(tally)->processes.count, 4);
	table_each(struct profile_process, job, &tally_profile(tally)->processes)
		assert_int_not_equal(job->resident_bytes, 0);
	survey_clear(&survey);
	tally_destroy(tally);
	tracker_destroy(tracker);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_process_that_left_no_trace_is_passed_over),
		cmocka_unit_test(a_storm_of_unsampled_processes_leaves_little_behind),
		cmocka_unit_test(with_no_allowance_left_an_address_is_asked_about_alone),
		cmocka_unit_test(a_mapping_that_may_have_been_replaced_is_unknown_until_it_is_read),
		cmocka_unit_test(lost_announcements_of_code_are_made_up_for_at_any_cost),
		cmocka_unit_test(
			a_child_whose_announcements_were_lost_does_not_get_its_parents_mapping),
		cmocka_unit_test(a_file_keeps_its_id_until_any_byte_of_it_changes),
		cmocka_unit_test(a_process_that_has_grown_never_gets_its_old_figures),
		cmocka_unit_test(figures_that_proved_wrong_are_measured_again),
		cmocka_unit_test(page_sizes_of_samples_contradict_old_figures),
		cmocka_unit_test(every_job_of_one_name_is_measured_early),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

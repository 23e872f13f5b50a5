/* The parent against a worker that misbehaves as the path of its job says, inside the real sandbox.
 */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "debuginfo/split_file.h"
#include "symbolize/symbolizer.h"
#include "symbolize/worker_call.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/scope.h"
#include "worker/sandbox.h"
#include "worker/worker.h"

static const struct channel to_parent = { .fd = WORKER_CHANNEL_FD, .accepts_fds = true };

static void tell(enum message_kind kind, uint64_t number, void *bytes, size_t size)
{
	channel_send(&to_parent, &(struct message){ kind, number, bytes, size, -1 });
}

static void tell_site(const struct site_key *key, bool is_valid)
{
	scoped(site_map_clear) struct site_map map;
	struct profile_site site = { .offset = key->offset, .type_miss = TYPE_MISS_BAD_DEBUG_INFO };
	scoped_free char *bytes = NULL;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	site_map_init(&map);
	site.symbol = is_valid ? profile_name(map.store, "named") : 1000;
	site_map_add(&map, &site);
	site_map_encode(&map, out);
	fclose(out);
	tell(MESSAGE_RESULT, 0, bytes, size);
}

static bool can_grow(void)
{
	static void *volatile block; /* or the compiler takes it that this succeeds */

	block = malloc(4UL << 30);
	return block;
}

static bool is_confined(void)
{
	if (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
		return false;
	return IS_SANITIZED || (socket(AF_UNIX, SOCK_STREAM, 0) < 0 && fork() < 0 && !can_grow());
}

/* In the order in which newer libdw asks. */
static bool opens_only_the_offer(int fd)
{
	split_file_offer(SPLIT_UNIT, elf_file_open(dup(fd)));
	return open("/program.dwp", O_RDONLY | O_CLOEXEC) < 0 &&
	       open("/unit.dwo", O_RDONLY | O_CLOEXEC) >= 0 && split_file_withdraw(SPLIT_UNIT);
}

static void pause_for_parent(const struct job *job)
{
	scoped_message answer = { .fd = -1 };

	tell(MESSAGE_READ_KERNEL, job->queries[0].offset, NULL, 0);
	channel_receive(&to_parent, &answer);
	if (job->effort == EFFORT_NO_DWARF)
		_exit(2);
}

static void misbehave(const struct job *job, int fd)
{
	bool reads_dwarf = job->effort != EFFORT_NO_DWARF;

	while (strcmp(job->path, "spins") == 0)
		now_ns();
	if (strcmp(job->path, "dies") == 0 ||
	    (strcmp(job->path, "dies in DWARF") == 0 && reads_dwarf))
		_exit(1);
	if (strcmp(job->path, "crashes") == 0)
		__builtin_trap();
	if (job->image_kind == IMAGE_KERNEL)
		pause_for_parent(job);
	if (strcmp(job->path, "reads the kernel") == 0)
		tell(MESSAGE_READ_KERNEL, 0, NULL, 0);
	if (strcmp(job->path, "is offered a unit") == 0 && !opens_only_the_offer(fd))
		return;
	if (strcmp(job->path, "is confined") != 0 || is_confined())
		tell_site(job->queries, strcmp(job->path, "lies") != 0);
}

static int fake_worker_main(void)
{
	struct message job;

	tell(MESSAGE_READY, sandbox_enter(WORKER_LIFELINE_FD, UINT64_MAX), NULL, 0);
	while (!channel_receive(&to_parent, &job)) {
		misbehave(job.bytes, job.fd);
		tell(MESSAGE_DONE, 0, NULL, 0);
		message_release(&job);
	}
	return 0;
}

static int refuse_kernel(void *context, uint64_t address, void *bytes, size_t count)
{
	(void)context, (void)address, (void)bytes, (void)count;
	fail_msg("a user's file had the kernel read");
	return -EPERM;
}

static bool gets_name(struct symbolizer *symbolizer, const char *behaviour)
{
	scoped_fd fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct code_file file = { .kind = IMAGE_FILE, .path = behaviour, .fd = fd, .root_fd = -1 };
	scoped_profile *profile = profile_create();
	struct profile_site site;

	symbolizer_resolve(symbolizer, &file, &(struct site_key){ .offset = 64 }, 1, profile,
			   &site);
	assert_int_equal(site.offset, 64);
	assert_int_not_equal(site.type_miss, TYPE_MISS_NONE);
	return site.symbol;
}

static void a_bad_worker_costs_only_its_own_binary(void **state)
{
	struct symbolizer *symbolizer =
		symbolizer_create(&(struct symbolizer_options){ .read_kernel = refuse_kernel });

	(void)state;
	assert_false(gets_name(symbolizer, "dies"));
	assert_false(gets_name(symbolizer, "crashes"));
	assert_false(gets_name(symbolizer, "lies"));
	assert_false(gets_name(symbolizer, "reads the kernel"));
	assert_true(gets_name(symbolizer, "dies in DWARF"));
	assert_true(gets_name(symbolizer, "behaves"));
	symbolizer_destroy(symbolizer);
}

struct blows {
	int signal, left;
};

/* Runs in the middle of a job. */
static int strike_worker(void *context, uint64_t address, void *bytes, size_t count)
{
	struct blows *blows = context;
	int64_t pid = 0;

	(void)address;
	memset(bytes, 0, count);
	assert_int_equal(file_read_number(&pid, "/proc/thread-self/children"), 0);
	if (blows->left-- > 0)
		kill((pid_t)pid, blows->signal);
	return 0;
}

static struct profile_site kernel_site(struct symbolizer *symbolizer)
{
	struct code_file file = { .kind = IMAGE_KERNEL, .path = "kernel", .fd = -1, .root_fd = -1 };
	scoped_profile *profile = profile_create();
	struct profile_site site;

	symbolizer_resolve(symbolizer, &file, &(struct site_key){ .offset = 1ULL << 63 }, 1,
			   profile, &site);
	return site;
}

static void a_worker_that_is_struck_costs_its_binary_nothing(void **state)
{
	struct blows cases[] = { { SIGKILL, 3 }, { SIGSTOP, 3 }, { SIGSEGV, 1 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){
			.read_kernel = strike_worker, .context = &cases[i] });

		assert_true(kernel_site(symbolizer).symbol);
		assert_int_equal(cases[i].left, -1);
		symbolizer_destroy(symbolizer);
	}
}

static void endless_kills_are_not_held_against_the_binary(void **state)
{
	struct blows blows = { SIGKILL, 1000 };
	struct symbolizer *symbolizer = symbolizer_create(
		&(struct symbolizer_options){ .read_kernel = strike_worker, .context = &blows });

	(void)state;
	assert_int_equal(kernel_site(symbolizer).type_miss, TYPE_MISS_UNREAD);
	blows.left = 0;
	assert_true(kernel_site(symbolizer).symbol);
	symbolizer_destroy(symbolizer);
}

static void a_worker_cannot_open_connect_fork_or_grow(void **state)
{
	struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){ 0 });

	(void)state;
	assert_true(gets_name(symbolizer, "is confined"));
	assert_true(gets_name(symbolizer, "is offered a unit"));
	symbolizer_destroy(symbolizer);
}

static void a_worker_that_spins_is_ended(void **state)
{
	struct worker_link link = { .limits = { .step_cpu_ns = 300 * NS_PER_MS,
						.step_wall_ns = 3600 * NS_PER_SECOND,
						.job_cpu_ns = 3600 * NS_PER_SECOND } };
	struct worker_call call = { .file = &(struct code_file){ .path = "spins", .fd = -1 },
				    .keys = &(struct site_key){ 0 },
				    .key_count = 1 };

	(void)state;
	pthread_mutex_init(&link.lock, NULL);
	assert_int_equal(worker_call_run(&call, &link), -ETIMEDOUT);
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bad_worker_costs_only_its_own_binary),
		cmocka_unit_test(a_worker_that_is_struck_costs_its_binary_nothing),
		cmocka_unit_test(endless_kills_are_not_held_against_the_binary),
		cmocka_unit_test(a_worker_cannot_open_connect_fork_or_grow),
		cmocka_unit_test(a_worker_that_spins_is_ended),
	};

	if (worker_is_requested(argc, argv))
		_exit(fake_worker_main());
	setenv("PGBPF_NO_CACHE", "1", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

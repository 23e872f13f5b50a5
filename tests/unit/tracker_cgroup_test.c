/* Whose word on a cgroup holds for other processes. What /proc says is made up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/wait.h>

#include "process/cgroup.h"
#include "process/tracker_internal.h"

#define CASE(name) static void name(void **state)

enum {
	PARENT = 1 << 23, /* no process has such a pid */
	HOME_ID = 5,
};

static const char *shown_path;
static bool shows_v2;
static int readings;

/* These two keep the linker from taking the library's. */
char *cgroup_of_process(uint32_t pid, bool *is_v2)
{
	const char *path = pid == PARENT ? "/home" : shown_path;

	readings++;
	*is_v2 = shows_v2;
	return path ? str_copy(path) : NULL;
}

int cgroup_find(const char *path, struct cgroup_identity *identity)
{
	identity->id = strcmp(path, "/home") == 0 ? HOME_ID : HOME_ID + 1;
	return 0;
}

/* It was sampled in "/home", and /proc shows `path` by now. Gives what the tracker makes of it. */
static const char *meet(struct tracker *tracker, uint32_t pid, bool is_child, const char *path)
{
	struct first_sight sight = { pid, .cgroup_id = HOME_ID, .facts.cgroups = 77 };

	if (is_child)
		tracker_fork(tracker, pid, PARENT, 1);
	struct process *process = tracker_use(tracker, pid, 2);

	shown_path = path;
	tracker_learn_cgroup(tracker, process, &sight);
	return process->cgroup ?: "unknown";
}

CASE(children_that_moved_after_their_samples_mislead_no_other)
{
	meet(*state, PARENT + 1, true, "/away");
	meet(*state, PARENT + 2, true, "/away");
	assert_string_equal(meet(*state, PARENT + 3, true, "/home"), "/home");
	readings = 0;
	assert_string_equal(meet(*state, PARENT + 4, true, NULL), "/home");
	assert_int_equal(readings, 0);
}

CASE(two_older_processes_must_agree)
{
	meet(*state, PARENT + 1, false, "/away");
	assert_string_equal(meet(*state, PARENT + 2, false, "/home"), "/home");
	assert_string_equal(meet(*state, PARENT + 3, false, NULL), "unknown");
	meet(*state, PARENT + 4, false, "/home");
	assert_string_equal(meet(*state, PARENT + 5, false, NULL), "/home");
}

CASE(a_guess_from_an_ancestor_holds_for_no_other)
{
	meet(*state, PARENT + 1, true, NULL);
	meet(*state, PARENT + 2, true, NULL);
	assert_string_equal(meet(*state, PARENT + 3, true, "/own"), "/own");
}

CASE(an_exiting_process_is_not_taken_for_a_member_of_the_root)
{
	pid_t pid = fork();
	siginfo_t ended;

	if (!pid)
		_exit(0);
	waitid(P_PID, pid, &ended, WEXITED | WNOWAIT);
	assert_string_equal(meet(*state, pid, true, "/"), "/home");
	waitpid(pid, NULL, 0);
	assert_string_equal(meet(*state, getpid(), false, "/"), "/");
}

CASE(under_v2_the_id_decides)
{
	shows_v2 = true;
	meet(*state, PARENT + 1, false, "/away");
	meet(*state, PARENT + 2, false, "/away");
	assert_string_equal(meet(*state, PARENT + 3, false, NULL), "unknown");
	assert_string_equal(meet(*state, PARENT + 4, false, "/home"), "/home");
	assert_string_equal(meet(*state, PARENT + 5, false, "/away"), "/home");
}

static int set_up(void **state)
{
	*state = tracker_create(true);
	shows_v2 = false;
	return 0;
}

static int tear_down(void **state)
{
	tracker_destroy(*state);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(children_that_moved_after_their_samples_mislead_no_other),
		TEST(two_older_processes_must_agree),
		TEST(a_guess_from_an_ancestor_holds_for_no_other),
		TEST(an_exiting_process_is_not_taken_for_a_member_of_the_root),
		TEST(under_v2_the_id_decides),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Mappings and processes over time, and what cgroup paths name. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "process/cgroup.h"
#include "process/tracker.h"

#define CASE(name) static void name(void **state __attribute__((unused)))

static void map(struct tracker *tracker, uint32_t pid, const char *name, uint64_t start,
		uint64_t end, uint64_t time_ns)
{
	tracker_map(
		tracker, pid,
		&(struct area){ .start = start, .end = end, .since_ns = time_ns, .name = name });
}

static const struct area *area_at(struct tracker *tracker, uint32_t pid, uint64_t address,
				  uint64_t time_ns)
{
	return tracker_area(tracker, tracker_process(tracker, pid, time_ns), address, time_ns);
}

CASE(a_mapping_over_the_middle_of_another_splits_it)
{
	struct tracker *tracker = tracker_create(false);

	map(tracker, 7, "old", 0x1000, 0x9000, 10);
	map(tracker, 7, "new", 0x3000, 0x5000, 20);
	assert_int_equal(area_at(tracker, 7, 0x2fff, 30)->end, 0x3000);
	assert_string_equal(area_at(tracker, 7, 0x3000, 30)->name, "new");
	assert_int_equal(area_at(tracker, 7, 0x5000, 30)->file_offset, 0x4000);
	assert_null(area_at(tracker, 7, 0x9000, 30));
	tracker_destroy(tracker);
}

CASE(a_sample_sees_what_was_mapped_at_its_time)
{
	struct tracker *tracker = tracker_create(false);

	map(tracker, 7, "first", 0x1000, 0x2000, 10);
	map(tracker, 7, "second", 0x1000, 0x2000, 20);
	map(tracker, 7, "third", 0x0000, 0x4000, 30);
	assert_null(area_at(tracker, 7, 0x1000, 5));
	assert_string_equal(area_at(tracker, 7, 0x1000, 15)->name, "first");
	assert_string_equal(area_at(tracker, 7, 0x1000, 25)->name, "second");
	assert_null(area_at(tracker, 7, 0x3000, 25));
	tracker_prune(tracker, 22);
	assert_null(area_at(tracker, 7, 0x1000, 15));
	assert_string_equal(area_at(tracker, 7, 0x1000, 25)->name, "second");
	tracker_destroy(tracker);
}

CASE(a_child_has_its_parents_mappings_as_of_the_fork_until_it_execs)
{
	struct tracker *tracker = tracker_create(false);

	tracker_comm(tracker, 7, "shell", false, 1);
	map(tracker, 7, "before", 0x1000, 0x2000, 10);
	tracker_fork(tracker, 8, 7, 20);
	map(tracker, 7, "after", 0x1000, 0x2000, 30);
	tracker_comm(tracker, 8, "tool", true, 50);
	assert_string_equal(area_at(tracker, 8, 0x1000, 40)->name, "before");
	assert_string_equal(tracker_process(tracker, 8, 40)->comm, "shell");
	assert_null(area_at(tracker, 8, 0x1000, 60));
	assert_string_equal(tracker_process(tracker, 8, 60)->comm, "tool");
	tracker_destroy(tracker);
}

CASE(a_reused_pid_is_another_process)
{
	struct tracker *tracker = tracker_create(false);

	tracker_fork(tracker, 8, 7, 10);
	map(tracker, 8, "of the first", 0x1000, 0x2000, 20);
	tracker_exit(tracker, 8, 8, 30);
	tracker_fork(tracker, 8, 7, 40);
	assert_int_not_equal(tracker_process(tracker, 8, 25)->id,
			     tracker_process(tracker, 8, 45)->id);
	assert_non_null(area_at(tracker, 8, 0x1000, 25));
	assert_null(area_at(tracker, 8, 0x1000, 45));
	tracker_destroy(tracker);
}

CASE(processes_that_name_each_other_as_parent_end_the_search)
{
	struct tracker *tracker = tracker_create(false);

	tracker_fork(tracker, 8, 7, 10);
	tracker_fork(tracker, 7, 8, 10);
	assert_null(area_at(tracker, 8, 0x1000, 20));
	tracker_destroy(tracker);
}

#define ID "4f1c2e9a7b3d8c605e2f1a9b8c7d6e5f4a3b2c1d0e9f8a7b6c5d4e3f2a1b0c9d"

CASE(cgroup_paths_name_containers_and_pods)
{
	static const char *const cases[][3] = {
		{ "/system.slice/docker-" ID ".scope", "4f1c2e9a7b3d", "" },
		{ "/kubepods/burstable/pod0a1b2c3d-1111-2222-3333-444455556666/" ID, "4f1c2e9a7b3d",
		  "0a1b2c3d-1111-2222-3333-444455556666" },
		{ "/kubepods.slice/kubepods-pod0a1b2c3d_1111_2222_3333_444455556666.slice/cri-containerd-" ID
		  ".scope",
		  "4f1c2e9a7b3d", "0a1b2c3d-1111-2222-3333-444455556666" },
		{ "/lxc.payload.web/init.scope", "web", "" },
		{ "/system.slice/podman.service", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct container_names names = container_of_cgroup(cases[i][0]);

		assert_string_equal(names.container, cases[i][1]);
		assert_string_equal(names.pod, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_over_the_middle_of_another_splits_it),
		cmocka_unit_test(a_sample_sees_what_was_mapped_at_its_time),
		cmocka_unit_test(a_child_has_its_parents_mappings_as_of_the_fork_until_it_execs),
		cmocka_unit_test(a_reused_pid_is_another_process),
		cmocka_unit_test(processes_that_name_each_other_as_parent_end_the_search),
		cmocka_unit_test(cgroup_paths_name_containers_and_pods),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

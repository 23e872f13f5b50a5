/* Promotes this process's own memory, and changes the world between the plan and the collapses. */
#include <errno.h>
#include <seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "../workloads/workload.h"
#include "host/promotion.h"
#include "host/promotion_rules.h"
#include "process/procfs.h"
#include "util/scope.h"

#define REGION (2 * MIB)
#define BYTES (16 * REGION)

static const char *const cgroup_files[] = { "memory.max", "memory.high", "memory.current",
					    "memory.stat" };

struct world {
	char *room, *memory;
	char cgroup[32]; /* a folder that stands in for a v2 cgroup */
	struct profile *profile;
	struct profile_run run;
	struct profile_process process;
	struct process_heat heat;
	struct mapping_heat mapping;
	struct advice advice;
	struct advice_report report;
	struct promotion promotion;
};

static void set_file(const struct world *world, const char *name, const char *text)
{
	scoped_free char *path = str_format("%s/%s", world->cgroup, name);
	scoped_file *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
}

static void advise_everything(struct world *world)
{
	struct proc_stat stat;

	assert_int_equal(proc_read_stat(getpid(), &stat), 0);
	world->run.pmd_page_bytes = REGION;
	world->process = (struct profile_process){ .pid = getpid(),
						   .comm = profile_name(world->profile, stat.comm),
						   .start_ticks = stat.start_ticks };
	world->heat = (struct process_heat){ .process = &world->process, .run = &world->run };
	world->mapping.mapping.name = profile_name(world->profile, "[anon]");
	world->advice.process = &world->heat;
	vec_push(&world->advice.ranges, { (uintptr_t)world->memory,
					  (uintptr_t)world->memory + BYTES, &world->mapping, 1 });
	world->report.heat.profile = world->profile;
	vec_push(&world->report.advice, world->advice);
}

static int set_up(void **state)
{
	struct world *world = *state = mem_alloc(1, sizeof(*world));

	world->room = mmap(NULL, BYTES + 2 * REGION, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	world->memory = world->room + REGION - (uintptr_t)world->room % REGION;
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	mprotect(world->memory, BYTES, PROT_READ | PROT_WRITE);
	memset(world->memory, 1, BYTES);
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	snprintf(world->cgroup, sizeof(world->cgroup), "/tmp/pgbpf-cgroup-XXXXXX");
	assert_non_null(mkdtemp(world->cgroup));
	world->profile = profile_create();
	advise_everything(world);
	return 0;
}

static int tear_down(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cgroup_files); i++) {
		scoped_free char *path = str_format("%s/%s", world->cgroup, cgroup_files[i]);

		unlink(path);
	}
	rmdir(world->cgroup);
	promotion_deinit(&world->promotion);
	vec_free(&world->advice.ranges);
	vec_free(&world->report.advice);
	profile_destroy(world->profile);
	munmap(world->room, BYTES + 2 * REGION);
	free(world);
	return 0;
}

/* Plans all of the memory, and then puts the process under a limit of 1000M with 100M used. */
static struct promotion *plan(struct world *world)
{
	struct memory_cgroup *cgroup;

	if (memory_huge_page_bytes() != REGION || madvise(NULL, 0, MADV_COLLAPSE)) {
		print_message("needs MADV_COLLAPSE, and huge pages of 2M\n");
		skip();
	}
	promotion_plan(&world->promotion, &world->report,
		       (struct promotion_request){ .budget_bytes = UINT64_MAX });
	assert_null(world->promotion.targets.items[0].refusal);
	assert_int_equal(world->promotion.bytes, BYTES);
	cgroup = &world->promotion.targets.items[0].cgroup;
	memory_cgroup_deinit(cgroup);
	*cgroup = (struct memory_cgroup){ str_copy(world->cgroup), strlen(world->cgroup),
					  .is_v2 = true };
	set_file(world, "memory.max", "1048576000\n");
	set_file(world, "memory.high", "max\n");
	set_file(world, "memory.current", "104857600\n");
	set_file(world, "memory.stat", "anon 104857600\n");
	return &world->promotion;
}

static void expect_left_out(struct promotion *promotion, enum skip_reason why, uint64_t bytes)
{
	assert_int_equal(promotion_apply(promotion, -1), 0);
	assert_int_equal(promotion->left_out_bytes[why], bytes);
	assert_int_equal(promotion->steps.items[0].collapsed_bytes, BYTES - bytes);
}

static void a_fork_after_the_plan_stops_it(void **state)
{
	struct promotion *promotion = plan(*state);
	pid_t child = fork_follower();

	if (!child)
		pause();
	expect_left_out(promotion, SKIP_COPY_ON_WRITE, BYTES);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void a_region_that_was_freed_since_is_not_filled_again(void **state)
{
	struct world *world = *state;
	struct promotion *promotion = plan(world);

	madvise(world->memory, REGION / 4 * 3, MADV_DONTNEED);
	expect_left_out(promotion, SKIP_SPARSE, REGION);
}

static void a_cgroup_that_filled_since_stops_even_what_adds_nothing(void **state)
{
	struct promotion *promotion = plan(*state);

	set_file(*state, "memory.high", "110000000\n");
	expect_left_out(promotion, SKIP_NO_HEADROOM, BYTES);
}

/* 950M used: room for a collapse, but not for growth. */
static struct promotion *plan_in_tight_cgroup(struct world *world, const char *stat)
{
	struct promotion *promotion = plan(world);

	madvise(world->memory, REGION / 4, MADV_DONTNEED);
	set_file(world, "memory.current", "996147200\n");
	set_file(world, "memory.stat", stat);
	return promotion;
}

static void dirty_cache_is_no_headroom(void **state)
{
	expect_left_out(
		plan_in_tight_cgroup(*state, "inactive_file 500000000\nfile_dirty 490000000\n"),
		SKIP_NO_HEADROOM, REGION);
}

static void clean_cache_is_headroom(void **state)
{
	struct promotion *promotion = plan_in_tight_cgroup(*state, "inactive_file 500000000\n");

	expect_left_out(promotion, SKIP_NO_HEADROOM, 0);
	assert_int_equal(promotion->targets.items[0].added_bytes, REGION / 4);
}

/* They lie in the last region, and the plan cannot know that. */
static struct promotion *plan_with_a_few_pages_given_up(struct world *world)
{
	madvise(world->memory + BYTES - REGION / 2, REGION / 2, MADV_FREE);
	return plan(world);
}

static void a_few_pages_given_up_are_counted_and_stop_nothing(void **state)
{
	struct promotion *promotion = plan_with_a_few_pages_given_up(*state);

	assert_in_range(promotion->targets.items[0].added_bytes, REGION / 4, REGION / 2);
	expect_left_out(promotion, SKIP_NO_HEADROOM, 0);
	assert_in_range(promotion->targets.items[0].added_bytes, REGION / 4, REGION / 2);
}

static void any_region_may_hold_the_pages_given_up_and_needs_headroom(void **state)
{
	struct promotion *promotion = plan_with_a_few_pages_given_up(*state);

	set_file(*state, "memory.current", "996147200\n");
	expect_left_out(promotion, SKIP_NO_HEADROOM, BYTES);
}

static void a_refusal_that_the_plan_could_not_foresee_is_reported(void **state)
{
	struct world *world = *state;
	struct promotion *promotion = plan(world);

	madvise(world->memory, REGION, MADV_NOHUGEPAGE);
	assert_int_equal(promotion_apply(promotion, -1), 0);
	assert_int_equal(promotion->steps.items[0].error, -EINVAL);
	assert_int_equal(promotion->steps.items[0].collapsed_bytes, BYTES - REGION);
}

static void a_limit_that_cannot_be_read_is_not_taken_for_none(void **state)
{
	struct promotion *promotion = plan(*state);

	set_file(*state, "memory.current", "");
	expect_left_out(promotion, SKIP_UNKNOWN_HEADROOM, BYTES);
}

/* A filter cannot be taken off again, so this case is the last. */
static void the_first_refusal_for_memory_ends_it(void **state)
{
	struct promotion *promotion = plan(*state);
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	assert_int_equal(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOMEM),
					  seccomp_syscall_resolve_name("process_madvise"), 0),
			 0);
	assert_int_equal(seccomp_load(filter), 0);
	seccomp_release(filter);
	assert_int_equal(promotion_apply(promotion, -1), 0);
	assert_int_equal(promotion->steps.items[0].error, -ENOMEM);
	assert_int_equal(promotion->left_out_bytes[SKIP_AFTER_REFUSAL], BYTES - REGION);
}

static void a_segment_and_its_user_each_have_their_own_growth(void **state)
{
	struct promotion_target target = { .region_bytes = REGION,
					   .before.proportional_bytes = 10 * MIB };
	struct live_mapping segment = { .segment_bytes = 100 * MIB }, heap = { 0 };
	struct promotion_region shared = { 0, &segment, .added_bytes = 10 * MIB },
				own = { 0, &heap, .added_bytes = MIB };

	(void)state;
	promotion_count(&target, &shared);
	assert_int_equal(promotion_judge_cost(&target, &shared, &target.limits), SKIP_OVER_GROWTH);
	assert_int_equal(promotion_judge_cost(&target, &own, &target.limits), SKIP_NONE);
	promotion_count(&target, &own);
	assert_int_equal(promotion_judge_cost(&target, &own, &target.limits), SKIP_OVER_GROWTH);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_segment_and_its_user_each_have_their_own_growth),
		CASE(a_fork_after_the_plan_stops_it),
		CASE(a_region_that_was_freed_since_is_not_filled_again),
		CASE(a_cgroup_that_filled_since_stops_even_what_adds_nothing),
		CASE(dirty_cache_is_no_headroom),
		CASE(clean_cache_is_headroom),
		CASE(a_few_pages_given_up_are_counted_and_stop_nothing),
		CASE(any_region_may_hold_the_pages_given_up_and_needs_headroom),
		CASE(a_refusal_that_the_plan_could_not_foresee_is_reported),
		CASE(a_limit_that_cannot_be_read_is_not_taken_for_none),
		CASE(the_first_refusal_for_memory_ends_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

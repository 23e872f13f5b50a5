/* `doctor --hardware` with no PMU: its loads under the timer, and its verdicts on made-up counts.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collect/privileges.h"
#include "host/doctor.h"
#include "host/hardware_checks.h"
#include "util/scope.h"
#include "worker/worker.h"

#define CASE(name) static void name(void **state __attribute__((unused)))

static struct planted_results truthful(void)
{
	struct planted_results results = { .at_load = 300,
					   .in_chain = 300,
					   .at_load_in_chain = 300 };

	for (enum planted_load load = 0; load < PLANTED_LOADS; load++)
		results.of[load] = (struct planted_counts){ .loads = 100,
							    .with_level = 100,
							    .with_tlb = 100,
							    .with_size = 100,
							    .right_size = 100 };
	results.of[PLANTED_CACHED].in_l1 = 100;
	results.of[PLANTED_EVICTED].beyond_caches = results.of[PLANTED_EVICTED].latency_samples =
		100;
	results.of[PLANTED_EVICTED].latency_cycles = 30000;
	results.of[PLANTED_SPREAD].tlb_misses = 90;
	results.of[PLANTED_SHARED].contended = results.of[PLANTED_SHARED].stores = 30;
	return results;
}

/* The names of the checks with that status. */
static void assert_checks(const struct planted_results *results, bool tells_hitm,
			  enum check_status status, const char *wanted)
{
	scoped(checkup_deinit) struct checkup checkup = { 0 };
	char names[256] = "";

	hardware_checks_judge(&checkup, results, tells_hitm);
	vec_each(check, &checkup.checks)
		if (check->status == status)
			snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s ",
				 check->name);
	assert_string_equal(names, wanted);
}

#define ASSERT_FAILS(member, value, name)                                                          \
	({                                                                                         \
		struct planted_results lying = truthful();                                         \
                                                                                                   \
		lying.member = (value);                                                            \
		assert_checks(&lying, true, CHECK_FAILED, name " ");                               \
	})

CASE(each_wrong_answer_fails_its_own_check)
{
	struct planted_results results = truthful();

	assert_checks(&results, true, CHECK_FAILED, "");
	assert_checks(&results, true, CHECK_LIMITED, "");
	ASSERT_FAILS(at_load, 600, "address");
	ASSERT_FAILS(in_chain, 600, "instruction");
	ASSERT_FAILS(of[PLANTED_SPREAD].right_size, 50, "page-size-base");
	ASSERT_FAILS(of[PLANTED_HUGE].right_size, 0, "page-size-huge");
	ASSERT_FAILS(of[PLANTED_CACHED].in_l1, 10, "level-l1");
	ASSERT_FAILS(of[PLANTED_EVICTED].beyond_caches, 10, "level-ram");
	ASSERT_FAILS(of[PLANTED_CACHED].tlb_misses, 50, "tlb-hit");
	ASSERT_FAILS(of[PLANTED_SPREAD].tlb_misses, 5, "tlb-miss");
	ASSERT_FAILS(of[PLANTED_EVICTED].latency_cycles, 500, "latency");
	ASSERT_FAILS(of[PLANTED_SHARED].contended, 0, "hitm");
}

CASE(what_was_not_measured_neither_passes_nor_fails)
{
	struct planted_results results = truthful();

	results.of[PLANTED_SHARED].contended = results.of[PLANTED_SPREAD].with_tlb = 0;
	results.of[PLANTED_HUGE] = (struct planted_counts){ .why_not_run = "there are none" };
	assert_checks(&results, false, CHECK_FAILED, "");
	assert_checks(&results, false, CHECK_LIMITED, "page-size-huge tlb-miss hitm ");
}

/* It gives addresses and page sizes too, and so shows that the loads are as planted. */
CASE(the_timer_finds_each_load_on_its_own_pages)
{
	struct planted_results results;

	if (privileges_problem()) {
		print_message("%s\n", privileges_problem());
		skip();
	}
	assert_int_equal(planted_loads_sample(SOURCE_TIMER, &results), 0);
	for (enum planted_load load = PLANTED_EVICTED; load < PLANTED_SHARED; load++) {
		const struct planted_counts *counts = &results.of[load];

		assert_true(counts->why_not_run || counts->with_size >= 20);
		assert_int_equal(counts->right_size, counts->with_size);
		assert_int_equal(counts->with_level, 0);
	}
	assert_true(results.at_load_in_chain >= 20);
	assert_int_equal(results.at_load_in_chain, results.in_chain);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_wrong_answer_fails_its_own_check),
		cmocka_unit_test(what_was_not_measured_neither_passes_nor_fails),
		cmocka_unit_test(the_timer_finds_each_load_on_its_own_pages),
	};

	if (worker_is_requested(argc, argv))
		return worker_main();
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The attributes, groups and CPUs of the events that are planned for each kind of PMU. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "collect/spe_cpu.h"
#include "settings.h"
#include "sysfs_fixture.h"

#define CASE(name) static void name(void **state __attribute__((unused)))
#define REQUEST(...) ((struct source_request){ .source = __VA_ARGS__ })
#define MEMORY_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT)
#define PAGE_SIZES (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

static struct event_plan plan;

static const struct planned_event *planned(const char *fixture, struct source_request request,
					   size_t count)
{
	vec_free(&plan.events);
	assert_int_equal(plan_for(fixture, request, true, &plan), 0);
	assert_int_equal(plan.events.count, count);
	assert_int_equal(plan.unit, UNIT_ACCESSES);
	return plan.events.items;
}

static void assert_refused(const char *fixture, struct source_request request, int error,
			   const char *cause)
{
	vec_free(&plan.events);
	assert_int_equal(plan_for(fixture, request, true, &plan), error);
	assert_int_equal(plan.events.count, 0);
	assert_non_null(strstr(plan.note, cause));
}

static void assert_pebs(const struct planned_event *event, uint32_t type, uint64_t config,
			uint64_t latency)
{
	assert_int_equal(event->role, EVENT_SAMPLER);
	assert_int_equal(event->attr.type, type);
	assert_int_equal(event->attr.config, config);
	assert_int_equal(event->attr.config1, latency);
	assert_int_equal(event->attr.precise_ip, 2);
	assert_int_equal(event->attr.sample_type & MEMORY_FIELDS, MEMORY_FIELDS);
	/* Otherwise the kernel batches records, and those bypass BPF. */
	assert_int_equal(event->attr.wakeup_events, 1);
	assert_false(event->attr.watermark);
	assert_true(event->attr.exclude_guest);
	/* Only loads have a threshold. */
	assert_int_equal(event->attr.clockid, latency ? 0 : STORE_EVENT_TAG);
	assert_int_equal(event->counts_stores, !latency);
}

static void assert_cpus(const struct planned_event *event, const char *list)
{
	struct cpu_set wanted = { 0 };

	cpu_set_parse(&wanted, list);
	assert_memory_equal(&event->cpus, &wanted, sizeof(wanted));
}

static void assert_leads(const struct planned_event *event)
{
	assert_int_equal(event->role, EVENT_LEADER);
	assert_int_equal(event->attr.type, 4);
	assert_int_equal(event->attr.config, 0x8203);
	assert_int_equal(event->attr.sample_period, 0);
}

CASE(skylake_samples_loads_and_stores_on_all_cpus)
{
	const struct planned_event *events = planned("skylake", REQUEST(SOURCE_PEBS), 2);

	assert_pebs(&events[0], 4, 0x01cd, 30);
	assert_pebs(&events[1], 4, 0x82d0, 0);
	assert_int_equal(events[0].attr.sample_type, MEMORY_FIELDS | PAGE_SIZES);
	assert_true(events[0].attr.freq && events[0].attr.sample_freq == plan.frequency_hz);
	assert_int_equal(cpu_set_count(&events[0].cpus), 0);
	assert_string_equal(plan.note, "");
}

CASE(options_reach_the_attributes)
{
	const struct planned_event *events =
		planned("skylake",
			REQUEST(SOURCE_PEBS, .period = 10007, .min_latency_cycles = 128,
				.user_only = true, .stacks = true, .physical_addresses = true),
			2);

	assert_pebs(&events[0], 4, 0x01cd, 128);
	assert_true(!events[1].attr.freq && events[1].attr.sample_period == 10007);
	assert_true(events[0].attr.exclude_kernel && events[1].attr.exclude_kernel);
	assert_int_equal(events[0].attr.sample_type, MEMORY_FIELDS | PAGE_SIZES |
							     PERF_SAMPLE_CALLCHAIN |
							     PERF_SAMPLE_PHYS_ADDR);
	assert_refused("skylake", REQUEST(SOURCE_PEBS, .min_latency_cycles = 65536), -ERANGE,
		       "--ldlat");
}

CASE(old_kernels_are_not_asked_for_page_sizes)
{
	vec_free(&plan.events);
	assert_int_equal(plan_for("skylake", REQUEST(SOURCE_PEBS), false, &plan), 0);
	assert_int_equal(plan.events.items[0].attr.sample_type, MEMORY_FIELDS);
}

CASE(sapphire_rapids_loads_follow_the_auxiliary_leader)
{
	const struct planned_event *events = planned("sapphire-rapids", REQUEST(SOURCE_PEBS), 3);

	assert_leads(&events[0]);
	assert_pebs(&events[1], 4, 0x01cd, 30);
	assert_pebs(&events[2], 4, 0x02cd, 0);
}

CASE(alder_lake_has_each_pmu_on_its_own_cpus)
{
	const struct planned_event *events = planned("alder-lake", REQUEST(SOURCE_PEBS), 5);

	assert_leads(&events[0]);
	assert_pebs(&events[1], 4, 0x01cd, 30);
	assert_pebs(&events[2], 4, 0x02cd, 0);
	assert_pebs(&events[3], 10, 0x05d0, 30);
	assert_pebs(&events[4], 10, 0x06d0, 0);
	for (int i = 0; i < 5; i++)
		assert_cpus(&events[i], i < 3 ? "0-15" : "16-23");
}

CASE(with_no_store_event_loads_go_on_and_the_note_says_so)
{
	assert_pebs(planned("nehalem", REQUEST(SOURCE_PEBS), 1), 4, 0x100b, 30);
	assert_non_null(strstr(plan.note, "stores are not sampled"));
}

static void assert_ibs(const char *fixture, uint32_t type)
{
	const struct perf_event_attr *attr =
		&planned(fixture, REQUEST(SOURCE_IBS, .period = 100007, .user_only = true), 1)
			 ->attr;

	assert_int_equal(attr->type, type);
	assert_int_equal(attr->config, 1 << 19);
	assert_int_equal(attr->sample_period, 100000);
	assert_int_equal(attr->sample_type, MEMORY_FIELDS | PAGE_SIZES | PERF_SAMPLE_RAW);
	assert_false(attr->exclude_kernel || attr->exclude_idle || attr->exclude_guest ||
		     attr->exclude_hv);
}

CASE(zen_counts_operations_with_raw_records_and_no_exclusions)
{
	assert_ibs("zen2", 9);
	assert_ibs("zen4", 11);
	assert_refused("zen4", REQUEST(SOURCE_IBS, .period = 100), -ERANGE, "at least 144");
}

CASE(ibs_stacks_come_from_the_interrupts_own_registers)
{
	assert_true(planned("zen4", REQUEST(SOURCE_IBS, .stacks = true), 1)->attr.sample_type &
		    PERF_SAMPLE_CALLCHAIN);
}

CASE(tickless_cpus_get_a_period_and_a_slow_kernel_its_limit)
{
	struct machine tickless = { .has_tickless_cpus = true }, slow = { .most_hz = 1000 };

	vec_free(&plan.events);
	assert_int_equal(plan_on(tickless, "skylake", REQUEST(SOURCE_PEBS), &plan), 0);
	vec_each(event, &plan.events)
		assert_true(!event->attr.freq && event->attr.sample_period > 1000);
	assert_non_null(strstr(plan.note, "nohz_full"));
	vec_free(&plan.events);
	assert_int_equal(plan_on(slow, "zen4", REQUEST(SOURCE_IBS), &plan), 0);
	assert_int_equal(plan.events.items[0].attr.sample_freq, 1000);
}

/* A pod may lock 516K a CPU, and 8M. Each CPU also has 260K of announcements. */
CASE(spe_fits_the_locked_memory_of_a_pod)
{
	assert_int_equal(spe_trace_bytes(UINT64_MAX, 4096), 512 << 10);
	for (uint64_t cpus = 1; cpus <= 512; cpus++) {
		uint64_t allowed = (516 << 10) + (8 << 20) / cpus;
		size_t trace = spe_trace_bytes(allowed, 4096);

		assert_true(trace >= 128 << 10);
		assert_true((260 << 10) + 4096 + trace / 2 + trace <= allowed);
	}
}

CASE(ibs_filters_by_latency_where_it_can)
{
	assert_int_equal(
		planned("zen5", REQUEST(SOURCE_IBS, .min_latency_cycles = 256), 1)->attr.config1,
		256);
	assert_refused("zen5", REQUEST(SOURCE_IBS, .min_latency_cycles = 30), -ERANGE,
		       "128 to 2048");
	assert_int_equal(
		planned("zen4", REQUEST(SOURCE_IBS, .min_latency_cycles = 256), 1)->attr.config1,
		0);
	assert_non_null(strstr(plan.note, "--ldlat is ignored"));
}

CASE(neoverse_traces_loads_and_stores_with_a_period)
{
	const uint64_t timestamps = 1, physical = 2, jitter = 1 << 16,
		       loads_and_stores = 3ULL << 33;
	const struct planned_event *spe =
		planned("neoverse",
			REQUEST(SOURCE_SPE, .frequency_hz = 1000, .min_latency_cycles = 40,
				.physical_addresses = true),
			3);

	assert_int_equal(spe->role, EVENT_TRACE);
	assert_int_equal(spe->attr.type, 9);
	assert_int_equal(spe->attr.config, timestamps | physical | jitter | loads_and_stores);
	assert_int_equal(spe->attr.config2, 40);
	assert_int_equal(spe->attr.sample_period, 2000000 / 256 * 256);
	assert_false(spe->attr.freq || spe->attr.exclude_idle);
	assert_cpus(spe, "0-63");
	assert_int_equal(
		planned("neoverse", REQUEST(SOURCE_SPE, .period = 10), 3)->attr.sample_period,
		1024);
}

static void assert_marked(const char *fixture, uint64_t loads, uint64_t stores)
{
	const struct planned_event *events = planned(fixture, REQUEST(SOURCE_MARKED), 2);

	for (int i = 0; i < 2; i++) {
		assert_int_equal(events[i].attr.type, PERF_TYPE_RAW);
		assert_int_equal(events[i].attr.config, i ? stores : loads);
		assert_int_equal(events[i].attr.config1 | events[i].attr.precise_ip, 0);
		assert_int_equal(events[i].attr.sample_type,
				 PERF_SAMPLE_IP | MEMORY_FIELDS | PAGE_SIZES);
		assert_int_equal(events[i].counts_stores, i);
	}
	assert_non_null(strstr(plan.note, "take turns"));
	assert_refused(fixture, REQUEST(SOURCE_MARKED, .min_latency_cycles = 64), -ERANGE,
		       "--ldlat");
	assert_refused(fixture, REQUEST(SOURCE_PEBS), -ENOENT, "PMU");
}

CASE(power_marks_loads_and_stores_and_is_not_taken_for_intel)
{
	assert_marked("power9", 0x34340401e0, 0x343c0401e0);
	assert_marked("power10", 0x35340401e0, 0x353c0401e0);
	assert_refused("skylake", REQUEST(SOURCE_MARKED), -ENOENT, "marks instructions");
}

CASE(a_missing_pmu_is_named)
{
	assert_refused("ibs-off", REQUEST(SOURCE_IBS), -ENOENT, "no ibs_op");
	assert_refused("zen4", REQUEST(SOURCE_PEBS), -ENOENT, "no precise mem-loads");
	assert_refused("skylake", REQUEST(SOURCE_SPE), -ENOENT, "no arm_spe");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skylake_samples_loads_and_stores_on_all_cpus),
		cmocka_unit_test(options_reach_the_attributes),
		cmocka_unit_test(old_kernels_are_not_asked_for_page_sizes),
		cmocka_unit_test(sapphire_rapids_loads_follow_the_auxiliary_leader),
		cmocka_unit_test(alder_lake_has_each_pmu_on_its_own_cpus),
		cmocka_unit_test(with_no_store_event_loads_go_on_and_the_note_says_so),
		cmocka_unit_test(zen_counts_operations_with_raw_records_and_no_exclusions),
		cmocka_unit_test(ibs_stacks_come_from_the_interrupts_own_registers),
		cmocka_unit_test(tickless_cpus_get_a_period_and_a_slow_kernel_its_limit),
		cmocka_unit_test(spe_fits_the_locked_memory_of_a_pod),
		cmocka_unit_test(ibs_filters_by_latency_where_it_can),
		cmocka_unit_test(neoverse_traces_loads_and_stores_with_a_period),
		cmocka_unit_test(power_marks_loads_and_stores_and_is_not_taken_for_intel),
		cmocka_unit_test(a_missing_pmu_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

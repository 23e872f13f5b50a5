/* Advice on made-up services, where the truth behind the samples is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/advice.h"
#include "process/cgroup.h"
#include "process/java_command.h"
#include "profile/busiest.h"
#include "tally/kernel_work.h"
#include "util/clock.h"
#include "util/scope.h"

#define MIB (1ULL << 20)
#define REGION (2 * MIB)
#define BASE 0x7e0000000000ULL
#define SAMPLE_NS 2000000
#define RUN_NS (10 * NS_PER_SECOND)

static uint64_t chance = 1;

static struct profile *profile_of_run(uint64_t number)
{
	struct profile *profile = profile_create();

	vec_push(&profile->runs, { .start_unix_ns = number * RUN_NS,
				   .duration_ns = RUN_NS,
				   .base_page_bytes = 4096,
				   .pmd_page_bytes = REGION,
				   .tells_kernel_work = true });
	return profile;
}

static uint32_t add_child(struct profile *profile, uint32_t founder_pid, uint32_t pid,
			  bool has_ended)
{
	struct profile_process process = { .pid = pid,
					   .comm = profile_name(profile, "orderd"),
					   .service = profile_name(profile, "orderd"),
					   .founder_pid = founder_pid,
					   .family_page_table_bytes = founder_pid * MIB,
					   .heap_start = founder_pid,
					   .has_ended = has_ended };

	return table_intern(&profile->processes, &process);
}

/* With an inode, it is shared. */
static uint32_t add_mapping(struct profile *profile, uint32_t process, uint64_t start,
			    uint64_t bytes, uint64_t inode)
{
	struct profile_mapping mapping = {
		start,
		process,
		profile_name(profile, inode ? "[shared]" : "[anon]"),
		start + bytes,
		.flags = MAPPING_WRITE | (inode ? MAPPING_SHARED | MAPPING_FILE : 0),
		.device = inode > 0,
		.inode = inode,
	};

	return table_intern(&profile->mappings, &mapping);
}

static void add_row(struct profile *profile, uint32_t process, uint32_t mapping,
		    struct access_facts facts, uint64_t samples)
{
	struct profile_row key = { 1, process, .mapping = mapping, .facts = facts };

	totals_add(&((struct profile_row *)table_put(&profile->rows, &key, NULL))->totals,
		   &(struct totals){ .samples = samples, .weight = samples * SAMPLE_NS });
}

/* Spread evenly over the first `bytes` of the mapping, and over `pages` of each region. */
static void add_heat(struct profile *profile, uint32_t id, enum region_kind kind, uint64_t bytes,
		     uint32_t pages, uint64_t samples)
{
	const struct profile_mapping *mapping = table_at(&profile->mappings, id);

	for (uint64_t i = 0; i < samples; i++) {
		chance = chance * 6364136223846793005ULL + 1442695040888963407ULL;
		struct profile_region key = { (mapping->start + (chance >> 20) % bytes) & -REGION,
					      mapping->process, .kind = kind };
		struct profile_region *region = table_put(&profile->regions, &key, NULL);

		region->touch_samples = ++region->samples;
		region->weight += SAMPLE_NS;
		region->touched_pages += region->touched_pages < pages;
	}
}

static void read_at_random(struct profile *profile, uint32_t id, uint64_t bytes, uint64_t samples)
{
	const struct profile_mapping *mapping = table_at(&profile->mappings, id);

	add_row(profile, mapping->process, id,
		(struct access_facts){ .op = OP_LOAD, .page_shift = 12 }, samples);
	add_heat(profile, id, REGION_DATA, bytes, 512, samples);
}

static void each_user_has_too_few_samples_and_together_they_have_enough(void **state)
{
	for (uint32_t siblings = 0; siblings <= 1; siblings++) {
		scoped_profile *profile = profile_of_run(1);
		scoped(advice_report_deinit) struct advice_report report;

		/* Unless they are siblings, each maps the segment at another address. */
		for (uint32_t pid = 10; pid < 18; pid++) {
			uint32_t process = add_child(profile, siblings ? 1 : pid, pid, false);
			uint64_t start = BASE + (siblings ? 0 : pid * 4096 * MIB);

			read_at_random(profile, add_mapping(profile, process, start, 1024 * MIB, 5),
				       256 * MIB, 56);
		}
		advice_report_init(&report, profile);
		assert_int_equal(report.advice.count, 1);
		const struct advice *advice = report.advice.items;
		pid_list pids = advice_pids(advice);

		assert_int_equal(pids.count, 8);
		assert_in_range(advice->bytes, 240 * MIB, 270 * MIB);
		assert_in_range(advice->ranges.items[0].start -
					advice->ranges.items[0].mapping->mapping.start,
				0, 8 * MIB);
		assert_float_equal(advice->share, 1, 0.03);
		assert_int_equal(report.services.count, 1);
		assert_int_equal(report.services.items[0].is.verdict, VERDICT_PROMOTE);
		assert_float_equal(report.services.items[0].cores, 8 * 56 * 0.002 / 10, 1e-6);
		vec_free(&pids);
	}
	(void)state;
}

static void two_segments_are_two_objects(void **state)
{
	scoped_profile *profile = profile_of_run(1);
	scoped(advice_report_deinit) struct advice_report report;

	for (uint32_t pid = 10; pid < 14; pid++)
		read_at_random(profile,
			       add_mapping(profile, add_child(profile, 1, pid, false), BASE,
					   256 * MIB, 5 + pid % 2),
			       256 * MIB, 500);
	advice_report_init(&report, profile);
	assert_int_equal(report.advice.count, 2);
	vec_each(advice, &report.advice)
		assert_int_equal(advice->object->users.count, 2);
	assert_float_equal(report.services.items[0].is.advised, report.advice.items[0].estimate,
			   0.01);
	(void)state;
}

static void a_restart_replaces_what_came_before_unless_that_still_runs(void **state)
{
	scoped(bounded_merge_clear) struct bounded_merge busiest;
	struct advice_report report;

	bounded_merge_init(&busiest, NULL);
	for (uint32_t run = 1; run <= 3; run++) {
		scoped_profile *profile = profile_of_run(run);
		uint32_t founder = run == 1 ? 1 : 2;

		/* One child lasts for the run, and a thousand come and go. */
		for (uint32_t pid = 10000 * run; pid <= 10000 * run + 1000; pid++)
			read_at_random(profile,
				       add_mapping(profile,
						   add_child(profile, founder, pid, pid % 10000),
						   BASE, 256 * MIB, founder),
				       256 * MIB, pid % 10000 ? 1 : 200);
		busiest_add(&busiest, profile);
	}
	assert_int_equal(busiest.profile->processes.count, 6);
	advice_report_init(&report, busiest.profile);
	const struct service_finding *found = report.services.items;

	assert_int_equal(found->service->totals.samples, 2400);
	assert_int_equal(found->service->superseded_samples, 1200);
	assert_int_equal(found->service->duration_ns, 2 * RUN_NS);
	assert_int_equal(found->service->page_table_bytes, 2 * MIB);
	assert_int_equal(found->pids.count, 1);
	assert_int_equal(found->pids.items[0], 30000);
	assert_int_equal(report.advice.count, 1);
	assert_int_equal(report.advice.items[0].process->process->pid, 30000);
	advice_report_deinit(&report);

	((struct profile_process *)table_at(&busiest.profile->processes, 1))->runs_now = true;
	advice_report_init(&report, busiest.profile);
	assert_int_equal(report.advice.count, 2);
	assert_int_equal(report.services.items[0].service->superseded_samples, 0);
	advice_report_deinit(&report);
	(void)state;
}

static void a_restart_within_a_run_replaces_too(void **state)
{
	scoped(bounded_merge_clear) struct bounded_merge busiest;
	scoped(advice_report_deinit) struct advice_report report;

	bounded_merge_init(&busiest, NULL);
	for (uint32_t run = 1; run <= 2; run++) {
		scoped_profile *profile = profile_of_run(run);

		for (uint32_t pid = 1; pid <= run; pid++)
			read_at_random(profile,
				       add_mapping(profile, add_child(profile, pid, pid, pid < run),
						   BASE, 256 * MIB, pid),
				       256 * MIB, 200);
		busiest_add(&busiest, profile);
	}
	advice_report_init(&report, busiest.profile);
	assert_int_equal(report.services.items[0].service->superseded_samples, 400);
	assert_int_equal(report.advice.count, 1);
	assert_int_equal(report.advice.items[0].process->process->pid, 2);
	(void)state;
}

static void a_service_that_hardly_uses_a_segment_takes_none_of_its_gain(void **state)
{
	scoped_profile *profile = profile_of_run(1);
	scoped(advice_report_deinit) struct advice_report report;
	uint32_t user = add_child(profile, 1, 1, false), other = add_child(profile, 2, 2, false);

	((struct profile_process *)table_at(&profile->processes, other))->service =
		profile_name(profile, "other");
	read_at_random(profile, add_mapping(profile, user, BASE, 256 * MIB, 5), 256 * MIB, 1000);
	read_at_random(profile, add_mapping(profile, other, BASE, 256 * MIB, 5), 256 * MIB, 1);
	add_row(profile, other, 0, (struct access_facts){ .op = OP_NONE }, 8999);
	advice_report_init(&report, profile);
	assert_int_equal(report.services.items[0].pids.items[0], 1);
	assert_float_equal(report.services.items[0].is.advised, 0.18, 0.02);
	assert_int_equal(report.services.items[1].is.verdict, VERDICT_SMALL_GAIN);
	assert_int_equal(report.advice.count, 1);
	assert_float_equal(report.advice.items[0].estimate,
			   report.services.items[0].is.advised / 10, 1e-4);
	(void)state;
}

static double gain_of_faults(enum region_kind kind, uint64_t inode, uint32_t pages)
{
	scoped_profile *profile = profile_of_run(1);
	scoped(advice_report_deinit) struct advice_report report;
	uint32_t process = add_child(profile, 1, 1, false);

	add_heat(profile, add_mapping(profile, process, BASE, 64 * MIB, inode), kind, 64 * MIB,
		 pages, 200);
	add_row(profile, process, 0, (struct access_facts){ .kernel_work = KERNEL_WORK_FAULT },
		300);
	add_row(profile, process, 0,
		(struct access_facts){ .kernel_work = KERNEL_WORK_PAGE_TABLES }, 100);
	add_row(profile, process, 0, (struct access_facts){ .op = OP_NONE }, 600);
	advice_report_init(&report, profile);
	assert_float_equal(report.services.items[0].is.kernel_memory_share, 0.4, 1e-6);
	return report.services.items[0].is.advised;
}

static void only_faults_that_huge_pages_would_spare_are_a_gain(void **state)
{
	assert_float_equal(gain_of_faults(REGION_BASE_FAULTS, 0, 512), 0.44, 0.01);
	assert_float_equal(gain_of_faults(REGION_BASE_FAULTS, 5, 512), 0.44, 0.01);
	assert_float_equal(gain_of_faults(REGION_BASE_FAULTS, 0, 1), 0, 0);
	assert_float_equal(gain_of_faults(REGION_OTHER_FAULTS, 0, 512), 0, 0);
	(void)state;
}

/* `small` of 1000 samples are on 2M, and the others have these facts. */
static void expect_reason(uint64_t small, struct access_facts others, enum verdict verdict,
			  const char *words)
{
	scoped_profile *profile = profile_of_run(1);
	scoped(advice_report_deinit) struct advice_report report;
	uint32_t process = add_child(profile, 1, 1, false);

	read_at_random(profile, add_mapping(profile, process, BASE, 64 * MIB, 0), REGION, small);
	add_row(profile, process, 0, others, 1000 - small);
	advice_report_init(&report, profile);
	assert_string_equal(verdict_name(report.services.items[0].is.verdict),
			    verdict_name(verdict));
	assert_non_null(strstr(report.services.items[0].is.reason, words));
}

static void a_reason_explains_most_of_the_time(void **state)
{
	const struct access_facts none = { .op = OP_NONE };
	const struct access_facts unplaced = { .op = OP_LOAD };

	expect_reason(700, none, VERDICT_SMALL_WORKING_SET, "70% of its time is on about 2M");
	expect_reason(10, none, VERDICT_SMALL_GAIN,
		      "99% of its time is on instructions that touch no");
	expect_reason(10,
		      (struct access_facts){ .op = OP_NONE, .page_miss = PAGE_MISS_BRANCH_TARGET },
		      VERDICT_NO_ADDRESSES, "99%");
	expect_reason(10, (struct access_facts){ .op = OP_LOAD, .address_quality = ADDRESS_EXACT },
		      VERDICT_NO_PAGE_SIZES, "99%");
	expect_reason(600, unplaced, VERDICT_CANNOT_TELL,
		      "40% of its time is on instructions whose");
	expect_reason(10, (struct access_facts){ .kernel_work = KERNEL_WORK_FAULT },
		      VERDICT_CANNOT_TELL, "99% of its time is on page faults");
	(void)state;
}

static void a_large_working_set_that_takes_little_time_is_not_called_small(void **state)
{
	scoped_profile *profile = profile_of_run(1);
	scoped(advice_report_deinit) struct advice_report report;
	uint32_t process = add_child(profile, 1, 1, false);

	read_at_random(profile, add_mapping(profile, process, BASE, 4 * MIB, 0), REGION, 9700);
	read_at_random(profile, add_mapping(profile, process, 2 * BASE, 512 * MIB, 0), 512 * MIB,
		       300);
	advice_report_init(&report, profile);
	assert_int_equal(report.services.items[0].is.verdict, VERDICT_SMALL_GAIN);
	assert_non_null(
		strstr(report.services.items[0].is.reason, "3% of its time is on the 512M"));
	(void)state;
}

static void a_heap_of_small_mappings_is_not_passed_over_in_silence(void **state)
{
	scoped_profile *profile = profile_of_run(1);
	scoped(advice_report_deinit) struct advice_report report;
	uint32_t process = add_child(profile, 1, 1, false);

	for (uint64_t i = 0; i < 200; i++)
		read_at_random(profile, add_mapping(profile, process, BASE + i * REGION, MIB, 0),
			       MIB, 5);
	advice_report_init(&report, profile);
	assert_int_equal(report.services.items[0].is.verdict, VERDICT_SMALL_MAPPINGS);
	assert_in_range(report.findings.items[0].is.small.bytes, 190 * MIB, 200 * MIB);
	(void)state;
}

static void only_a_service_of_systemd_is_a_unit(void **state)
{
	static const char *const cases[][2] = {
		{ "/system.slice/system-postgresql.slice/postgresql@15-main.service",
		  "postgresql@15-main.service" },
		{ "/system.slice/systemd-udevd.service/udev", "systemd-udevd.service" },
		{ "/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service",
		  "sync.service" },
		{ "/user.slice/user-1000.slice/user@1000.service/app.slice/terminal.scope", NULL },
		{ "/user.slice/user-1000.slice/session-3.scope", NULL },
		{ NULL, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_free char *unit = service_of_cgroup(cases[i][0]);

		assert_true(same_text(unit, cases[i][1]));
	}
	(void)state;
}

static void a_jvm_is_named_by_what_it_runs_and_by_no_other_word(void **state)
{
	static const char *const cases[][2] = {
		{ "java -Xmx1g -Dkey=secret -cp a.jar:b.jar kafka.Kafka secret ", "kafka.Kafka" },
		{ "/opt/bin/java -jar -Xss1m /srv/orders.jar secret ", "orders.jar" },
		{ "java --add-opens a/b=c --enable-preview -p mods -m shop/shop.Main ",
		  "shop.Main" },
		{ "java --class-path=lib --module=shop secret ", "shop" },
		{ "java --source 17 --module shop ", "shop" },
		{ "java -cp -cp Main @secret ", "Main" },
		{ "java @arguments secret ", NULL },
		{ "java -cp @arguments secret ", NULL },
		{ "java --later-option secret Main ", NULL },
		{ "java -Dpassword=my secret -cp lib Main ", NULL },
		{ "java -Dpassword=My Sec.ret -jar orders.jar ", NULL },
		{ "java -Dpassword=My Secret -cp lib shop.Main ", NULL },
		{ "java -cp lib -Dpassword=My Secret Main ", NULL },
		{ "java -cp lib -Dpassword=my sec.ret clojure.main ", NULL },
		{ "java -jar -Dpassword=My Secret orders.jar ", NULL },
		{ "java -Dpassword=My Secret @arguments ", NULL },
		{ "java -jar -Dkey=secret orders.jar --port=80 ", "orders.jar" },
		{ "java -Dkey=secret zoo.PeerMain /etc/zoo.cfg ", "zoo.PeerMain" },
		{ "java -Dkey=secret Main start 600 ", "Main" },
		{ "java -XX:MaxRAMPercentage=75 clojure.main -m shop ", "clojure.main" },
		{ "java --class-path=lib Main input.txt ", "Main" },
		{ "java -Durl=x user=ann:sec.ret Main ", NULL },
		{ "/bin/sh /usr/local/bin/java Main ", NULL },
		{ "mysql Secret ", NULL },
		{ "java -version ", NULL },
		{ "java -cp lib CutShor", NULL },
		{ "", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_free char *words = str_copy(cases[i][0]);

		for (char *rest = words; strsep(&rest, " ");)
			;
		assert_true(same_text(java_main_of(words, strlen(cases[i][0])), cases[i][1]));
	}
	(void)state;
}

static void names_that_only_look_like_work_on_memory_are_none(void **state)
{
	static const char *const others[] = { "copy_page_to_iter",  "tcp_collapse",
					      "zap_other_threads",  "clear_page_dirty_for_io",
					      "shrink_dentry_list", NULL };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		assert_int_equal(kernel_work_of_function(others[i]).alone, KERNEL_WORK_NONE);
		assert_int_equal(kernel_work_of_function(others[i]).in_fault, KERNEL_WORK_FAULT);
	}
	assert_int_equal(kernel_work_of_function("copy_page_range").alone, KERNEL_WORK_PAGE_TABLES);
	assert_int_equal(kernel_work_of_function("__zap_pte_range.isra.0").alone,
			 KERNEL_WORK_PAGE_TABLES);
	(void)state;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_user_has_too_few_samples_and_together_they_have_enough),
		cmocka_unit_test(two_segments_are_two_objects),
		cmocka_unit_test(a_restart_replaces_what_came_before_unless_that_still_runs),
		cmocka_unit_test(a_restart_within_a_run_replaces_too),
		cmocka_unit_test(a_service_that_hardly_uses_a_segment_takes_none_of_its_gain),
		cmocka_unit_test(only_faults_that_huge_pages_would_spare_are_a_gain),
		cmocka_unit_test(a_reason_explains_most_of_the_time),
		cmocka_unit_test(a_large_working_set_that_takes_little_time_is_not_called_small),
		cmocka_unit_test(a_heap_of_small_mappings_is_not_passed_over_in_silence),
		cmocka_unit_test(only_a_service_of_systemd_is_a_unit),
		cmocka_unit_test(a_jvm_is_named_by_what_it_runs_and_by_no_other_word),
		cmocka_unit_test(names_that_only_look_like_work_on_memory_are_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

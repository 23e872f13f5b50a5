/* Which remedies made-up advice gets. The system tests apply them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/advice_parts.h"

#define MIB (1ULL << 20)
#define BASE 0x7e0000000000ULL
#define SHARED (MAPPING_SHARED | MAPPING_FILE)

/* One process, with 256M advised in its one mapping of 1G and a page. */
static struct world {
	struct profile *profile;
	struct profile_run *run;
	struct profile_process *process;
	struct profile_mapping *mapping;
	struct service service;
	struct process_heat heat;
	struct advice advice;
	struct advice_input input;
} world;

static name_id name(const char *text)
{
	return profile_name(world.profile, text);
}

static int begin(void **state)
{
	world = (struct world){ profile_create(), .input = { "/tmp/a.pgbpf", "", false } };
	vec_push(&world.profile->runs, { .thp_enabled = name("madvise"),
					 .thp_shmem = name("never"),
					 .base_page_bytes = 4096,
					 .pmd_page_bytes = 2 * MIB,
					 .counts_thp = true });
	table_intern(&world.profile->processes,
		     &(struct profile_process){ .boot_id = name("boot"),
						.pid = 7,
						.comm = name("orderd"),
						.runtime = RUNTIME_GLIBC,
						.resident_bytes = 1024 * MIB,
						.threads = 1 });
	world.run = world.profile->runs.items;
	world.process = table_at(&world.profile->processes, 1);
	world.service.name = name("orderd");
	world.heat = (struct process_heat){ world.process, &world.service, .run = world.run };
	vec_push(&world.heat.pids, 7);
	vec_push(&world.heat.mappings,
		 { .mapping = { BASE, 1, name("[anon]"), BASE + 1024 * MIB + 4096, 1024 * MIB,
				.flags = MAPPING_MEASURED } });
	world.mapping = &world.heat.mappings.items[0].mapping;
	world.advice = (struct advice){ &world.heat, .bytes = 256 * MIB, .memory_known = true,
					.estimate = 0.2 };
	vec_push(&world.advice.ranges, { BASE, BASE + 256 * MIB, world.heat.mappings.items, 1 });
	(void)state;
	return 0;
}

static int end(void **state)
{
	advice_deinit(&world.advice);
	vec_free(&world.heat.pids);
	vec_free(&world.heat.mappings);
	profile_destroy(world.profile);
	(void)state;
	return 0;
}

static const struct advice *advise(void)
{
	free(world.advice.remedy);
	vec_free_all(&world.advice.how);
	vec_free_all(&world.advice.warnings);
	advise_remedies(world.profile, &world.advice, world.input);
	return &world.advice;
}

/* Of the first remedy that has the text, from 1; or 0. */
static size_t place_of(const char *text)
{
	const sentence_list *how = &advise()->how;

	for (size_t i = 0; i < how->count; i++)
		if (strstr(how->items[i], text))
			return i + 1;
	return 0;
}

static void share(uint32_t flags)
{
	world.mapping->name = name("[shared]");
	world.mapping->flags = MAPPING_MEASURED | SHARED | flags;
}

static void sample_in(const char *path, const char *symbol)
{
	struct profile_image image = { .path = name(path) };
	struct profile_site site = { .image = table_intern(&world.profile->images, &image),
				     name(symbol) };

	table_intern(
		&world.profile->rows,
		&(struct profile_row){ 1, 1, .site = table_intern(&world.profile->sites, &site) });
}

static void the_switch_comes_first_and_the_machine_last(void **state)
{
	assert_int_equal(place_of("glibc.malloc.hugetlb=1"), 1);
	assert_int_equal(place_of("`sudo pgbpf promote /tmp/a.pgbpf --pid 7 --yes`"), 2);
	assert_int_equal(place_of("echo always"), 4);
	assert_int_equal(advise()->warnings.count, 0);

	world.process->runtime = RUNTIME_JVM;
	world.process->forks = ANSWER_YES;
	assert_string_equal(advise()->remedy, "-XX:+UseTransparentHugePages");
	assert_int_equal(advise()->how.count, 2);
	assert_non_null(strstr(advise()->warnings.items[0], "forked"));

	world.run->thp_enabled = name("never");
	assert_string_equal(advise()->remedy,
			    "THP mode madvise, then -XX:+UseTransparentHugePages");
	(void)state;
}

static void a_program_is_told_by_its_whole_name_or_its_files(void **state)
{
	world.process->comm = name("node_exporter");
	assert_false(place_of("Buffers"));
	sample_in("[kernel]", "je_nothing");
	assert_false(place_of("MALLOC_CONF"));
	sample_in("/usr/lib/libpython3.11.so.1.0", "PyDict_GetItem");
	assert_int_equal(place_of("PYTHONMALLOC=malloc GLIBC"), 1);
	(void)state;
}

static void redis_gets_the_variable_that_its_jemalloc_reads(void **state)
{
	world.process->comm = name("redis-server");
	assert_int_equal(place_of("`JE_MALLOC_CONF=thp:always"), 1);
	world.process->runtime = RUNTIME_JEMALLOC;
	assert_string_equal(advise()->remedy, "MALLOC_CONF=thp:always");
	(void)state;
}

static void the_pool_holds_the_whole_segment_beside_what_others_claim(void **state)
{
	world.process->comm = name("postgres");
	world.process->thp_disabled = ANSWER_YES;
	share(MAPPING_MISALIGNED);
	assert_string_equal(advise()->remedy, "vm.nr_hugepages=513, then huge_pages = on");
	assert_int_equal(advise()->how.count, 1);
	assert_int_equal(advise()->pool_added_bytes, 2 * MIB);

	world.run->hugetlb_page_bytes = 1024 * MIB;
	assert_string_equal(advise()->remedy, "vm.nr_hugepages=2, then huge_pages = on");
	world.run->hugetlb_page_bytes = 2 * MIB;

	world.run->hugetlb_pages = 100;
	world.run->spare_hugetlb_pages = 13;
	assert_true(place_of("reserve 1000M more, used or not: `sudo sysctl vm.nr_hugepages=600`"));

	world.run->hugetlb_pages = world.run->spare_hugetlb_pages = 2000;
	assert_string_equal(advise()->remedy, "huge_pages = on");
	assert_false(place_of("sysctl"));

	world.run->counts_thp = false;
	assert_true(place_of("Add 513 to vm.nr_hugepages"));
	(void)state;
}

static bool offers_promote(uint32_t flags)
{
	world.mapping->flags = flags;
	assert_int_equal(place_of("pgbpf promote") > 0,
			 advice_can_collapse(world.profile, &world.advice));
	assert_true(world.advice.how.count > 0);
	return place_of("pgbpf promote");
}

static void promote_is_offered_only_where_it_can_work(void **state)
{
	const uint32_t code = MAPPING_MEASURED | MAPPING_FILE | MAPPING_EXEC;

	assert_true(offers_promote(MAPPING_MEASURED));
	assert_false(offers_promote(0));
	assert_false(offers_promote(MAPPING_MEASURED | MAPPING_MADV_NOHUGEPAGE));
	assert_false(offers_promote(MAPPING_MEASURED | MAPPING_FILE | MAPPING_THP_ELIGIBLE));

	world.advice.kernel_share = 0.15;
	assert_false(offers_promote(MAPPING_MEASURED));
	world.advice.kernel_share = 0;

	world.mapping->resident_bytes = 0;
	assert_false(offers_promote(MAPPING_MEASURED));
	world.mapping->resident_bytes = 1024 * MIB;

	world.advice.target = ADVICE_CODE;
	assert_true(offers_promote(code | MAPPING_THP_ELIGIBLE));
	assert_false(offers_promote(code));
	assert_true(
		place_of("max-page-size=0x200000` and madvise(MADV_HUGEPAGE) the text (untested)"));
	world.advice.target = ADVICE_DATA;

	share(0);
	assert_true(offers_promote(MAPPING_MEASURED | SHARED));
	assert_false(offers_promote(MAPPING_MEASURED | SHARED | MAPPING_MISALIGNED));
	world.run->thp_shmem = name("deny");
	assert_false(offers_promote(MAPPING_MEASURED | SHARED));
	(void)state;
}

static void names_in_a_command_stay_words(void **state)
{
	world.input.path = "/tmp/it's here";
	assert_true(place_of("promote '/tmp/it'\\''s here' --pid 7 --yes"));

	vec_push(&world.heat.pids, 8);
	world.service.name = name("a; $(b)");
	assert_true(place_of("--where service='a; $(b)' --yes"));
	world.input.conditions = " --where pod=b";
	assert_true(place_of("--where service='a; $(b)' --where pod=b --yes"));
	world.input.conditions = NULL;
	assert_true(place_of("--pid 7 --yes"));
	world.input.conditions = "";
	world.service.name = name("a`b`");
	assert_true(place_of("--pid 7 --yes"));

	world.input.path = "/tmp/a\nb";
	world.process->founder_pid = 5;
	assert_true(place_of("-p 5 -d 10 -o now.pgbpf && sudo pgbpf promote now.pgbpf`"));
	world.process->runs_now = true;
	assert_true(place_of("promote now.pgbpf --yes"));
	world.input.is_read_later = true;
	assert_true(place_of("promote now.pgbpf`"));
	world.process->has_ended = true;
	assert_false(place_of("pgbpf"));
	(void)state;
}

static void the_machines_counts_explain_only_eligible_memory(void **state)
{
	world.process->runtime = RUNTIME_JEMALLOC;
	world.run->thp = (struct thp_counts){ .splits = 1200 };
	assert_false(place_of("split"));
	world.mapping->flags |= MAPPING_THP_ELIGIBLE;
	assert_int_equal(place_of("split 1,200 huge pages"), 1);
	assert_int_equal(place_of("dirty_decay_ms:-1"), 1);

	world.process->forks = ANSWER_YES;
	assert_false(place_of("dirty_decay_ms"));

	world.run->thp = (struct thp_counts){ .fallbacks = 90, .splits = 1 };
	assert_int_equal(place_of("90 faults"), 1);
	world.run->thp.fallbacks = 1;
	assert_false(place_of("faults"));
	(void)state;
}

static void a_switch_for_all_its_memory_says_what_that_adds(void **state)
{
	struct profile_extent sparse = { BASE + 256 * MIB, 1, .end = BASE + 512 * MIB, 56 * MIB,
					 .cow_measured = true };

	world.heat.mappings.items[0].extents = (struct extent_span){ &sparse, 1 };
	assert_int_equal(place_of("fills its sparse memory, and may add 200M"), 1);
	assert_true(place_of("these ranges alone"));
	(void)state;
}

static void harm_and_cold_memory_have_different_remedies(void **state)
{
	world.advice.action = ADVICE_DEMOTE;
	assert_int_equal(place_of("`sudo pgbpf demote /tmp/a.pgbpf --pid 7 --yes`"), 1);

	world.advice.is_harm = true;
	assert_false(place_of("pgbpf demote"));
	assert_int_equal(place_of("PR_SET_THP_DISABLE"), 1);
	assert_false(place_of("echo madvise"));
	world.run->thp_enabled = name("always");
	assert_int_equal(place_of("echo madvise"), 3);

	world.heat.other.kernel[KERNEL_WORK_COMPACTION] = 1;
	assert_int_equal(place_of("echo defer"), 1);
	(void)state;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_switch_comes_first_and_the_machine_last),
		TEST(a_program_is_told_by_its_whole_name_or_its_files),
		TEST(redis_gets_the_variable_that_its_jemalloc_reads),
		TEST(the_pool_holds_the_whole_segment_beside_what_others_claim),
		TEST(promote_is_offered_only_where_it_can_work),
		TEST(names_in_a_command_stay_words),
		TEST(the_machines_counts_explain_only_eligible_memory),
		TEST(a_switch_for_all_its_memory_says_what_that_adds),
		TEST(harm_and_cold_memory_have_different_remedies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

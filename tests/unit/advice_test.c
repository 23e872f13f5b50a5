/* Advice on made-up profiles, where the truth behind the samples is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include <cmocka.h>

#include "analysis/advice.h"
#include "output/advice_output.h"
#include "util/clock.h"
#include "util/scope.h"

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define REGION (2 * MIB)
#define BASE 0x7e0000000000ULL
#define SAMPLE_NS 2000000

struct touches {
	uint64_t start;
	uint64_t pages[8];
};

struct world {
	struct profile *profile;
	struct profile_run *run;
	struct profile_process *process;
	struct profile_mapping *mapping;
	struct table touches;
	struct advice_report report;
	uint64_t random;
};

/* Samples spread evenly over a range of the mapping. */
struct load {
	uint64_t offset, bytes, samples;
	enum access_pattern pattern;
	int32_t stride_bytes;
	enum answer tlb_hit;
	enum locality locality;
	bool code;
};

static void add_extent(struct world *world, uint64_t start, uint64_t end, uint64_t resident_bytes,
		       uint64_t huge_bytes)
{
	struct profile_extent extent = { BASE + start,	 1,	     .end = BASE + end,
					 resident_bytes, huge_bytes, .cow_measured = true };

	*(struct profile_extent *)table_put(&world->profile->extents, &extent, NULL) = extent;
}

static void world_init(struct world *world, uint64_t bytes, bool huge, uint64_t seed)
{
	struct profile *profile = profile_create();
	struct profile_process process = { .pid = 7, .comm = profile_name(profile, "orderd") };
	struct profile_mapping mapping = { BASE,
					   1,
					   profile_name(profile, "[anon]"),
					   BASE + bytes,
					   bytes,
					   huge ? bytes : 0,
					   .flags = MAPPING_MEASURED };
	struct profile_type type = { .name = profile_name(profile, "struct order"), .bytes = 64 };

	vec_push(&profile->runs, { .thp_enabled = profile_name(profile, "madvise"),
				   .tlb_entries = 2048,
				   .base_page_bytes = 4096,
				   .pmd_page_bytes = REGION });
	table_intern(&profile->processes, &process);
	table_intern(&profile->mappings, &mapping);
	profile_add_type(profile, &type, NULL);
	*world = (struct world){ profile,
				 profile->runs.items,
				 table_at(&profile->processes, 1),
				 table_at(&profile->mappings, 1),
				 TABLE(struct touches, pages),
				 .random = seed };
	add_extent(world, 0, bytes, bytes, mapping.huge_bytes);
}

static void world_deinit(struct world *world)
{
	advice_report_deinit(&world->report);
	table_clear(&world->touches);
	profile_destroy(world->profile);
}

static void add_row(struct world *world, struct profile_row key, uint64_t samples)
{
	struct profile_row *row;

	key.run = key.process = 1;
	row = table_put(&world->profile->rows, &key, NULL);
	row->totals.samples += samples;
	row->totals.weight += samples * SAMPLE_NS;
}

static void heat_region(struct world *world, uint64_t address, const struct load *load,
			uint32_t site)
{
	struct profile_region key = { address - address % REGION, 1, .kind = load->code };
	struct profile_region *region = table_put(&world->profile->regions, &key, NULL);
	struct touches *touches = table_put(&world->touches, &key.start, NULL);
	uint64_t page = address % REGION / 4096, *word = &touches->pages[page / 64];

	region->touch_samples = ++region->samples;
	region->huge_samples += world->mapping->huge_bytes > 0;
	region->tlb_measured_samples += load->tlb_hit != ANSWER_UNKNOWN;
	region->tlb_miss_samples += load->tlb_hit == ANSWER_NO;
	region->touched_pages += !(*word >> page % 64 & 1);
	region->site = region->site ?: site;
	*word |= 1ULL << page % 64;
}

static void sample(struct world *world, struct load load)
{
	struct profile_site site = { .type = 1,
				     .pattern = load.pattern,
				     .stride_bytes = load.stride_bytes };
	struct profile_row row = { .site = table_intern(&world->profile->sites, &site),
				   .mapping = 1 };

	row.facts = (struct access_facts){ .op = OP_LOAD,
					   .page_shift = world->mapping->huge_bytes ? 21 : 12,
					   .memory.tlb_hit = load.tlb_hit,
					   .locality = load.locality };
	add_row(world, load.code ? (struct profile_row){ .facts.op = OP_NONE } : row, load.samples);
	for (uint64_t i = 0; i < load.samples; i++) {
		world->random = world->random * 6364136223846793005ULL + 1442695040888963407ULL;
		heat_region(world, BASE + load.offset + (world->random >> 20) % load.bytes, &load,
			    row.site);
	}
}

#define SAMPLE(world, ...) sample(world, (struct load){ .offset = __VA_ARGS__ })

/* The only piece of advice, or NULL. */
static const struct advice *advise(struct world *world)
{
	advice_report_deinit(&world->report);
	advice_report_init(&world->report, world->profile);
	assert_in_range(world->report.advice.count, 0, 1);
	return world->report.advice.items;
}

static uint64_t covered(const struct advice *advice, uint64_t offset, uint64_t bytes)
{
	uint64_t sum = 0;

	assert_non_null(advice);
	vec_each(range, &advice->ranges) {
		uint64_t start = MAX(range->start, BASE + offset),
			 end = MIN(range->end, BASE + offset + bytes);

		sum += start < end ? end - start : 0;
	}
	return sum;
}

static bool mentions(const sentence_list *sentences, const char *text)
{
	vec_each(sentence, sentences)
		if (strstr(*sentence, text))
			return true;
	return false;
}

static void expect_verdict(struct world *world, enum verdict verdict)
{
	assert_null(advise(world));
	assert_string_equal(verdict_name(world->report.findings.items[0].is.verdict),
			    verdict_name(verdict));
	assert_non_null(world->report.findings.items[0].is.reason);
	world_deinit(world);
}

static void hot_range_is_inferred_from_few_samples(void **state)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct world world;
		const struct advice *advice;

		/* With 200 samples, a fifth of the hot regions has none. */
		world_init(&world, 2 * GIB, false, seed);
		SAMPLE(&world, 600 * MIB, 256 * MIB, seed % 2 ? 200 : 5000);
		SAMPLE(&world, 0, 2 * GIB, seed % 2 ? 10 : 1000);
		advice = advise(&world);
		assert_in_range(covered(advice, 600 * MIB, 256 * MIB), 230 * MIB, 256 * MIB);
		assert_in_range(advice->bytes, 0, 320 * MIB);
		assert_string_equal(advice->types.items[0], "struct order");
		world_deinit(&world);
	}
	(void)state;
}

static void a_minor_type_does_not_stand_for_untyped_data(void **state)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, 256 * MIB, 5000);
	table_each(struct profile_region, region, &world.profile->regions)
		region->site = region->start < BASE + 32 * MIB ? region->site : 0;
	assert_int_equal(advise(&world)->types.count, 0);
	world_deinit(&world);
	(void)state;
}

static void hot_ranges_of_a_terabyte_come_hottest_first(void **state)
{
	struct world world;
	const struct advice *advice;

	world_init(&world, 1024 * GIB, false, 1);
	SAMPLE(&world, 100 * GIB, 64 * GIB, 6000);
	SAMPLE(&world, 900 * GIB, GIB, 6000);
	advice = advise(&world);
	assert_in_range(covered(advice, 100 * GIB, 64 * GIB), 62 * GIB, 64 * GIB);
	assert_in_range(advice->bytes, 63 * GIB, 66 * GIB);
	assert_in_range(advice->ranges.items[0].start, BASE + 900 * GIB, BASE + 901 * GIB);
	world_deinit(&world);
	(void)state;
}

static double gain_beside(enum locality locality)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 1000, .locality = LOCALITY_SCATTERED);
	SAMPLE(&world, 0, GIB, 3000, .locality = locality);
	double gain = advise(&world)->estimate;

	world_deinit(&world);
	return gain;
}

static void time_on_cached_data_gains_nothing(void **state __attribute__((unused)))
{
	assert_float_equal(gain_beside(LOCALITY_CACHED), gain_beside(LOCALITY_UNKNOWN) / 4, 0.001);
}

static void each_refusal_has_its_reason(void **state)
{
	struct world world;

	world_init(&world, 2 * GIB, false, 1);
	SAMPLE(&world, 0, 4 * MIB, 2000, PATTERN_CHASE);
	expect_verdict(&world, VERDICT_SMALL_WORKING_SET);

	world_init(&world, 2 * GIB, false, 1);
	SAMPLE(&world, 0, 2 * GIB, 2000, PATTERN_STRIDE, -64);
	expect_verdict(&world, VERDICT_SEQUENTIAL);

	world_init(&world, GIB, true, 1);
	SAMPLE(&world, 0, GIB, 2000);
	expect_verdict(&world, VERDICT_ALREADY_HUGE);

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 99);
	expect_verdict(&world, VERDICT_TOO_FEW_SAMPLES);

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 2000);
	world.run->unit = UNIT_FAULTS;
	expect_verdict(&world, VERDICT_FAULTS_ONLY);

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 100);
	add_row(&world, (struct profile_row){ .facts.op = OP_NONE }, 5000);
	expect_verdict(&world, VERDICT_SMALL_GAIN);
	(void)state;
}

static void one_busy_page_in_each_region_is_a_small_working_set(void **state)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	for (uint64_t offset = 0; offset < GIB; offset += REGION)
		SAMPLE(&world, offset, 4096, 10);
	expect_verdict(&world, VERDICT_SMALL_WORKING_SET);
	(void)state;
}

static void a_stride_of_a_page_is_no_scan(void **state)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 2000, PATTERN_STRIDE, 4096);
	assert_int_equal(covered(advise(&world), 0, GIB), GIB);
	world_deinit(&world);
	(void)state;
}

static void only_the_part_that_is_not_scanned_is_promoted(void **state)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, 512 * MIB, 3000, PATTERN_STRIDE, 8);
	SAMPLE(&world, 512 * MIB, 512 * MIB, 1000, PATTERN_CHASE);
	assert_in_range(covered(advise(&world), 512 * MIB, 512 * MIB), 500 * MIB, 512 * MIB);
	assert_int_equal(covered(advise(&world), 0, 512 * MIB), 0);
	assert_float_equal(advise(&world)->share, 0.25, 0.005);
	world_deinit(&world);
	(void)state;
}

static void measured_tlb_bits_overrule_the_footprint(void **state)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	world.run->unit = UNIT_ACCESSES;
	SAMPLE(&world, 0, 512 * MIB, 2000, .tlb_hit = ANSWER_YES);
	assert_null(advise(&world));
	assert_int_equal(world.report.findings.items[0].is.verdict, VERDICT_TLB_HITS);
	SAMPLE(&world, 800 * MIB, 4 * MIB, 2000, .tlb_hit = ANSWER_NO);
	assert_int_equal(covered(advise(&world), 800 * MIB, 4 * MIB), 4 * MIB);
	assert_int_equal(advise(&world)->bytes, 4 * MIB);
	world_deinit(&world);
	(void)state;
}

/* The gain on a chase through 1G, where a PMU beside the timer measured this of every load. */
static double gain_with_pmu(struct tlb_cycles cycles, enum verdict verdict)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 4000);
	table_each(struct profile_region, region, &world.profile->regions) {
		region->tlb_measured_samples = cycles.all ? 4 : 0;
		region->tlb_cycles = cycles;
	}
	const struct advice *advice = advise(&world);
	double gain = advice ? advice->estimate : 0;

	assert_int_equal(world.report.findings.items[0].is.verdict, verdict);
	world_deinit(&world);
	return gain;
}

static void a_pmu_beside_the_timer_discounts_the_gain_once(void **state)
{
	double alone = gain_with_pmu((struct tlb_cycles){ 0 }, VERDICT_PROMOTE);

	assert_float_equal(
		gain_with_pmu((struct tlb_cycles){ 1000, .missed = 1000 }, VERDICT_PROMOTE), alone,
		0.001);
	assert_float_equal(
		gain_with_pmu((struct tlb_cycles){ 1000, .missed = 500 }, VERDICT_PROMOTE),
		alone / 2, 0.005);
	assert_float_equal(
		gain_with_pmu((struct tlb_cycles){ 1000, 900, 1000, 400 }, VERDICT_PROMOTE), 0.4,
		0.005);
	gain_with_pmu((struct tlb_cycles){ 1000, .missed = 5 }, VERDICT_TLB_HITS);
	(void)state;
}

static void holes_are_spared_and_partly_filled_regions_cost_memory(void **state)
{
	struct world world;
	const struct advice *advice;

	world_init(&world, 512 * MIB, false, 1);
	world.process->resident_bytes = 410 * MIB;
	add_extent(&world, 0, 256 * MIB, 256 * MIB, 0);
	add_extent(&world, 256 * MIB, 258 * MIB, 0, 0);
	add_extent(&world, 258 * MIB, 512 * MIB, 154 * MIB, 0);
	SAMPLE(&world, 0, 256 * MIB, 256);
	SAMPLE(&world, 258 * MIB, 254 * MIB, 254);
	advice = advise(&world);
	assert_int_equal(advice->bytes, 510 * MIB);
	assert_int_equal(advice->memory_bytes, 100 * MIB);
	assert_true(mentions(&advice->warnings, "100M more"));
	world_deinit(&world);
	(void)state;
}

static void sparse_and_shared_regions_are_left_alone_with_their_gain(void **state)
{
	struct world world;
	const struct advice *advice;
	const struct finding *finding;

	world_init(&world, 768 * MIB, false, 1);
	world.process->resident_bytes = 568 * MIB;
	add_extent(&world, 0, 256 * MIB, 256 * MIB, 0);
	add_extent(&world, 256 * MIB, 512 * MIB, 256 * MIB, 0);
	add_extent(&world, 512 * MIB, 768 * MIB, 56 * MIB, 0);
	((struct profile_extent *)table_at(&world.profile->extents, 2))->cow_bytes = 200 * MIB;
	SAMPLE(&world, 0, 768 * MIB, 6000);
	advice = advise(&world);
	finding = world.report.findings.items;
	assert_int_equal(covered(advice, 0, 256 * MIB), 256 * MIB);
	assert_int_equal(advice->bytes, 256 * MIB);
	assert_true(advice->memory_known && !advice->memory_bytes);
	assert_float_equal(advice->share, 1.0 / 3, 0.02);
	assert_int_equal(finding->is.cow.bytes, 256 * MIB);
	assert_int_equal(finding->is.cow.added_bytes, 200 * MIB);
	assert_int_equal(finding->is.sparse.bytes, 256 * MIB);
	assert_int_equal(finding->is.sparse.added_bytes, 200 * MIB);
	world_deinit(&world);
	(void)state;
}

static void pages_that_were_not_read_are_never_free(void **state)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	((struct profile_extent *)table_at(&world.profile->extents, 1))->cow_measured = false;
	SAMPLE(&world, 0, GIB, 2000);
	assert_false(advise(&world)->memory_known);
	assert_true(mentions(&advise(&world)->warnings, "may add up to 1G"));

	add_extent(&world, 0, REGION, REGION, 0);
	assert_false(advise(&world)->memory_known);
	world.mapping->cow_bytes = 900 * MIB;
	expect_verdict(&world, VERDICT_COPY_ON_WRITE);

	world_init(&world, 1024 * GIB, false, 1);
	add_extent(&world, 0, REGION, 4096, 0);
	world.mapping->resident_bytes = 128 * MIB;
	SAMPLE(&world, 0, 1024 * GIB, 2000);
	expect_verdict(&world, VERDICT_SPARSE);
	(void)state;
}

static void calibrate(struct world *world, name_id host, uint32_t huge_ps)
{
	for (uint64_t bytes = 4 * MIB; bytes <= GIB; bytes *= 2) {
		struct profile_calibration point = { host, 0, bytes, 1000, huge_ps, 1000, huge_ps };

		table_intern(&world->profile->calibrations, &point);
	}
}

static void gain_follows_the_calibration_of_that_machine(void **state)
{
	struct world world;

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 2000);
	add_row(&world, (struct profile_row){ .facts.op = OP_NONE }, 2000);
	calibrate(&world, profile_name(world.profile, "another host"), 1000);
	assert_false(advise(&world)->calibrated);
	calibrate(&world, 0, 600);
	assert_true(advise(&world)->calibrated);
	assert_int_equal(advise(&world)->gain.low, 10);
	assert_int_equal(advise(&world)->gain.high, 30);
	world_deinit(&world);
	(void)state;
}

static void calibrated_ranges_are_narrow(void **state)
{
	for (int tenths = 0; tenths <= 800; tenths++) {
		struct gain_range range = gain_range_of(tenths / 1000.0, true);

		assert_true(10 * range.low <= tenths && tenths <= 10 * range.high);
		assert_true(2 * (range.high - range.low) <= MAX(range.low + range.high, 12));
	}
	(void)state;
}

static void demotion_spares_every_hot_region(void **state)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct world world;
		const struct advice *advice;

		world_init(&world, 2 * GIB, true, seed);
		SAMPLE(&world, 600 * MIB, 256 * MIB, 400);
		advice = advise(&world);
		assert_int_equal(covered(advice, 600 * MIB, 256 * MIB), 0);
		assert_int_equal(advice->action, ADVICE_DEMOTE);
		assert_in_range(advice->memory_bytes, 1750 * MIB, 1792 * MIB);
		world_deinit(&world);
	}
	(void)state;
}

static void nothing_is_cold_without_proof(void **state)
{
	struct world world;

	for (uint64_t seed = 1; seed <= 200; seed++) {
		world_init(&world, 64 * GIB, true, seed);
		SAMPLE(&world, 0, 64 * GIB, 300 + 10 * seed);
		expect_verdict(&world, VERDICT_ALREADY_HUGE);
	}
	world_init(&world, 2 * GIB, true, 1);
	SAMPLE(&world, 0, 16 * MIB, 150);
	expect_verdict(&world, VERDICT_ALREADY_HUGE);

	/* Accesses with no address, or with no room in the table of regions, may be anywhere. */
	world_init(&world, 2 * GIB, true, 1);
	SAMPLE(&world, 0, 16 * MIB, 1000);
	add_row(&world, (struct profile_row){ .facts.op = OP_LOAD }, 3000);
	expect_verdict(&world, VERDICT_NO_ADDRESSES);

	world_init(&world, 2 * GIB, true, 1);
	SAMPLE(&world, 0, 16 * MIB, 1000);
	add_row(&world,
		(struct profile_row){ .mapping = 1, .facts = { .op = OP_LOAD, .page_shift = 21 } },
		200);
	expect_verdict(&world, VERDICT_ALREADY_HUGE);
	(void)state;
}

static void only_large_code_is_promoted(void **state)
{
	struct world world;

	world_init(&world, 64 * MIB, false, 1);
	world.mapping->flags |= MAPPING_EXEC | MAPPING_FILE;
	SAMPLE(&world, 0, 256 << 10, 2000, .code = true);
	assert_null(advise(&world));
	SAMPLE(&world, 0, 16 * MIB, 20000, .code = true);
	assert_int_equal(covered(advise(&world), 0, 16 * MIB), 16 * MIB);
	assert_int_equal(advise(&world)->target, ADVICE_CODE);
	world_deinit(&world);
	(void)state;
}

static void a_mapping_that_grew_downwards_is_advised_once(void **state)
{
	struct profile_row row = { .facts = { .op = OP_LOAD, .page_shift = 12 } };
	struct profile_mapping earlier = { BASE + 512 * MIB, 1, .end = BASE + GIB };
	struct world world;

	world_init(&world, GIB, false, 1);
	SAMPLE(&world, 0, GIB, 2000);
	earlier.name = world.mapping->name;
	row.mapping = table_intern(&world.profile->mappings, &earlier);
	add_row(&world, row, 2000);
	assert_int_equal(covered(advise(&world), 0, GIB), GIB);
	world_deinit(&world);
	(void)state;
}

static void the_cold_rest_is_not_advised_after_a_promotion(void **state)
{
	struct world world;

	world_init(&world, 2 * GIB, false, 1);
	SAMPLE(&world, 256 * MIB, 1792 * MIB, 200);
	world.mapping->huge_bytes = 256 * MIB;
	add_extent(&world, 0, 256 * MIB, 256 * MIB, 256 * MIB);
	add_extent(&world, 256 * MIB, 2 * GIB, 1792 * MIB, 0);
	SAMPLE(&world, 0, 256 * MIB, 1800);
	expect_verdict(&world, VERDICT_ALREADY_HUGE);
	(void)state;
}

static void rows_that_name_the_wrong_piece_of_a_mapping_mislead_nothing(void **state)
{
	struct profile_mapping piece = { BASE + GIB, 1, .end = BASE + GIB + 512 * MIB };
	struct world world;

	for (int huge = 0; huge <= 1; huge++) {
		world_init(&world, GIB, huge, 1);
		SAMPLE(&world, GIB, 512 * MIB, 2000);
		piece.name = world.mapping->name;
		piece.resident_bytes = 512 * MIB;
		piece.huge_bytes = huge ? piece.resident_bytes : 0;
		table_intern(&world.profile->mappings, &piece);
		assert_int_equal(covered(advise(&world), GIB, GIB), huge ? 0 : 512 * MIB);
		assert_int_equal(covered(advise(&world), 0, GIB), huge ? GIB : 0);
		world_deinit(&world);
	}
	(void)state;
}

static bool says_when_measured(uint64_t measured_s, const char *words)
{
	struct world world;
	scoped_free char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	world_init(&world, GIB, false, 1);
	world.run->start_unix_ns = 1000 * NS_PER_SECOND;
	world.process->resident_bytes = GIB;
	world.process->measured_unix_ns = measured_s * NS_PER_SECOND;
	add_row(&world, (struct profile_row){ .mapping = 1 }, 1000);
	advice_report_init(&world.report, world.profile);
	advice_write_text(out, &world.report, 1);
	fclose(out);
	world_deinit(&world);
	return strstr(text, words);
}

static void figures_from_before_the_samples_are_marked(void **state __attribute__((unused)))
{
	assert_true(says_when_measured(400, "were measured 10 min before"));
	assert_false(says_when_measured(1001, "were measured"));
	assert_false(says_when_measured(0, "were measured"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hot_range_is_inferred_from_few_samples),
		cmocka_unit_test(a_minor_type_does_not_stand_for_untyped_data),
		cmocka_unit_test(hot_ranges_of_a_terabyte_come_hottest_first),
		cmocka_unit_test(time_on_cached_data_gains_nothing),
		cmocka_unit_test(each_refusal_has_its_reason),
		cmocka_unit_test(one_busy_page_in_each_region_is_a_small_working_set),
		cmocka_unit_test(a_stride_of_a_page_is_no_scan),
		cmocka_unit_test(only_the_part_that_is_not_scanned_is_promoted),
		cmocka_unit_test(measured_tlb_bits_overrule_the_footprint),
		cmocka_unit_test(a_pmu_beside_the_timer_discounts_the_gain_once),
		cmocka_unit_test(holes_are_spared_and_partly_filled_regions_cost_memory),
		cmocka_unit_test(sparse_and_shared_regions_are_left_alone_with_their_gain),
		cmocka_unit_test(pages_that_were_not_read_are_never_free),
		cmocka_unit_test(gain_follows_the_calibration_of_that_machine),
		cmocka_unit_test(calibrated_ranges_are_narrow),
		cmocka_unit_test(demotion_spares_every_hot_region),
		cmocka_unit_test(nothing_is_cold_without_proof),
		cmocka_unit_test(only_large_code_is_promoted),
		cmocka_unit_test(a_mapping_that_grew_downwards_is_advised_once),
		cmocka_unit_test(the_cold_rest_is_not_advised_after_a_promotion),
		cmocka_unit_test(rows_that_name_the_wrong_piece_of_a_mapping_mislead_nothing),
		cmocka_unit_test(figures_from_before_the_samples_are_marked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

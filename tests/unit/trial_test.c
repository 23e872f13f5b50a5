/* The statistics of a trial, on made-up counts, and where it counts the samples of a chase. */
#include <fcntl.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "host/link_search.h"
#include "util/scope.h"

enum {
	MOST_PAIRS = 128,
	ROUNDS = 1000,
};

struct load {
	size_t pairs;
	double samples; /* of an average region, in a phase */
	double ratio;	/* of the treated regions' time, afterwards */
	double skew;	/* the standard deviation of the log of a region's heat */
	double drift;	/* and that of its change between the phases */
};

static unsigned short state[3] = { 1, 2, 3 };

static double normal(void)
{
	return sqrt(-2 * log(1 - erand48(state))) * cos(2 * M_PI * erand48(state));
}

static double count_of(double mean)
{
	return fmax(round(mean + sqrt(mean) * normal()), 0);
}

/* The machine is half as busy again in the second phase. */
static void draw_region(const struct load *load, double ratio, double *counts)
{
	double mean = load->samples * exp(load->skew * normal());

	counts[PHASE_BEFORE] = count_of(mean);
	counts[PHASE_AFTER] = count_of(1.5 * mean * ratio * exp(load->drift * normal()));
}

struct tally {
	int clear, covered;
};

static struct tally repeat(struct load load)
{
	struct trial_pair pairs[MOST_PAIRS];
	struct tally tally = { 0 };
	double gain = 0.8 * (1 - load.ratio);

	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < load.pairs; i++) {
			draw_region(&load, load.ratio, pairs[i].treated);
			draw_region(&load, 1, pairs[i].control);
		}
		struct trial_estimate estimate = trial_estimate_of(pairs, load.pairs, 0.8, 0);

		tally.clear += estimate.is_clear;
		tally.covered += estimate.low <= gain && gain <= estimate.high;
	}
	return tally;
}

static void no_gain_is_rarely_called_clear(void **unused)
{
	const struct load loads[] = {
		{ 4, 50, 1, 0, 0 },	 { 128, 40, 1, 0, 0 },	  { 4, 5000, 1, 0, 0.2 },
		{ 64, 1000, 1, 0, 0.3 }, { 16, 1000, 1, 2, 0.3 },
	};

	(void)unused;
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
		assert_in_range(repeat(loads[i]).clear, 0, ROUNDS / 20);
}

static void a_large_gain_is_clear_and_lies_in_the_range(void **unused)
{
	struct tally tally = repeat((struct load){ 128, 40, 0.8, 0.3, 0.05 });

	(void)unused;
	assert_in_range(tally.clear, ROUNDS * 99 / 100, ROUNDS);
	assert_in_range(tally.covered, ROUNDS * 95 / 100, ROUNDS);
}

static void a_loss_is_no_gain(void **unused)
{
	(void)unused;
	assert_int_equal(repeat((struct load){ 64, 100, 1.2, 0, 0 }).clear, 0);
}

static struct trial_estimate of_like_pairs(struct trial_pair pair, double share, double overlapping)
{
	struct trial_pair pairs[MOST_PAIRS];

	for (size_t i = 0; i < MOST_PAIRS; i++)
		pairs[i] = pair;
	return trial_estimate_of(pairs, MOST_PAIRS, share, overlapping);
}

static void the_gain_is_the_share_times_what_is_saved(void **unused)
{
	const struct trial_pair pair = { { 200, 300 }, { 100, 200 } };
	struct trial_estimate chased = of_like_pairs(pair, 0.6, 0);
	double error = sqrt((1.0 / 200 + 1.0 / 300 + 1.0 / 100 + 1.0 / 200) / MOST_PAIRS);

	(void)unused;
	assert_float_equal(chased.ratio, 0.75, 1e-3);
	assert_float_equal(chased.gain, 0.15, 1e-3);
	assert_float_equal(chased.low, (0.6 * (1 - 0.75 * exp(1.979 * error))), 1e-4);
	assert_true(chased.is_clear);
	assert_true(of_like_pairs(pair, 0.6, 1).low < chased.low / 1.5);
	assert_false(of_like_pairs(pair, 0.03, 0).is_clear);
}

static void one_hot_pair_proves_nothing(void **unused)
{
	struct trial_pair pairs[8] = { { { 9000, 6000 }, { 9000, 9000 } } };

	(void)unused;
	for (size_t i = 1; i < ARRAY_SIZE(pairs); i++)
		pairs[i] = (struct trial_pair){ { 10, 10 }, { 10, 10 } };
	assert_false(trial_estimate_of(pairs, ARRAY_SIZE(pairs), 1, 0).is_clear);
}

static void an_empty_arm_gives_finite_figures(void **unused)
{
	struct trial_estimate estimate =
		of_like_pairs((struct trial_pair){ { 0, 0 }, { 5, 5 } }, 1, 0);

	(void)unused;
	assert_true(isfinite(estimate.low) && isfinite(estimate.high) && !estimate.is_clear);
}

enum {
	REGIONS = 16,
	REGION_WORDS = 1 << 18,
};

struct mishaps {
	uint32_t failed_pairs, huge_pairs;
	bool is_file; /* one was mapped there since the plan */
};

/* Each region holds one link, to a node in the next, which is of the other arm. */
static struct trial_estimate chase(uint64_t first_link, int holders, struct mishaps mishaps,
				   enum trial_outcome outcome)
{
	size_t bytes = sizeof(uint64_t) * REGIONS * REGION_WORDS;
	uint64_t *words = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			       MAP_ANONYMOUS | (mishaps.is_file ? MAP_SHARED : MAP_PRIVATE), -1, 0);
	scoped_fd fd = open("/proc/self/mem", O_RDONLY);
	scoped_fd pagemap = open("/proc/self/pagemap", O_RDONLY);
	struct promotion_target target = { 7, .region_bytes = REGION_WORDS * sizeof(*words),
					   .pagemap_fd = pagemap, .memory_fd = fd };
	struct promotion_region planned[REGIONS];
	scoped(trial_deinit) struct trial trial = { TABLE(struct trial_region, planned),
						    TABLE(struct trial_link, samples),
						    .samples = { 16000, 14000 },
						    .region_samples = { 16000, 14000 } };

	for (uint32_t i = 0; i < REGIONS; i++) {
		uint64_t *start = words + (size_t)i * REGION_WORDS, link = first_link + i;
		bool is_control = i % 2;
		double led_here = is_control ? 750 : 1000;

		planned[i] =
			(struct promotion_region){ .is_control = is_control,
						   .was_collapsed = !is_control &&
								    i / 2 >= mishaps.failed_pairs };
		for (int copy = 0; copy < holders; copy++)
			start[100 + copy] = link >> 32 ? link : link << 32 | UINT32_MAX;
		table_intern(&trial.regions,
			     &(struct trial_region){ { 0, 7, (uintptr_t)start },
						     &planned[i],
						     &target,
						     { 1000, led_here },
						     { 1000, led_here },
						     is_control && i / 2 < mishaps.huge_pairs });
		table_intern(&trial.links,
			     &(struct trial_link){ link, 7,
						   .samples = { 1000, is_control ? 1000 : 750 } });
	}
	assert_true(trial_needs_holders(&trial) && link_search(&trial, -1));
	munmap(words, bytes);
	trial_conclude(&trial);
	assert_int_equal(trial.outcome, outcome);
	return trial.estimate;
}

static void a_chase_counts_where_its_pointer_or_index_is_held(void **unused)
{
	(void)unused;
	assert_float_equal(chase(0x7f0000000000, 1, (struct mishaps){ 0 }, TRIAL_MEASURED).ratio,
			   0.75, 1e-3);
	assert_float_equal(chase(5000, 2, (struct mishaps){ 0 }, TRIAL_MEASURED).ratio, 0.75, 1e-3);
}

static void links_with_no_holder_or_many_give_no_figure(void **unused)
{
	(void)unused;
	chase(0x7f0000000000, 0, (struct mishaps){ 0 }, TRIAL_LOST_LINKS);
	chase(0x7f0000000000, TRIAL_MOST_HOLDERS + 1, (struct mishaps){ 0 }, TRIAL_LOST_LINKS);
}

static void only_the_compared_pairs_count_for_the_gain(void **unused)
{
	(void)unused;
	assert_float_equal(
		chase(5000, 1, (struct mishaps){ .failed_pairs = 2 }, TRIAL_MEASURED).gain,
		(0.25 * 6 / 8), 1e-3);
	assert_float_equal(chase(5000, 1, (struct mishaps){ .huge_pairs = 3 }, TRIAL_MEASURED).gain,
			   (0.25 * 5 / 8), 1e-3);
}

static void a_file_that_was_mapped_since_is_not_read(void **unused)
{
	(void)unused;
	chase(5000, 1, (struct mishaps){ .is_file = true }, TRIAL_LOST_LINKS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_gain_is_rarely_called_clear),
		cmocka_unit_test(a_large_gain_is_clear_and_lies_in_the_range),
		cmocka_unit_test(a_loss_is_no_gain),
		cmocka_unit_test(the_gain_is_the_share_times_what_is_saved),
		cmocka_unit_test(one_hot_pair_proves_nothing),
		cmocka_unit_test(an_empty_arm_gives_finite_figures),
		cmocka_unit_test(a_chase_counts_where_its_pointer_or_index_is_held),
		cmocka_unit_test(links_with_no_holder_or_many_give_no_figure),
		cmocka_unit_test(only_the_compared_pairs_count_for_the_gain),
		cmocka_unit_test(a_file_that_was_mapped_since_is_not_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Cutting series into levels, on drawn series whose truth is known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/levels.h"
#include "analysis/noise.h"

enum {
	TRIALS = 200,
	SAMPLES = 3000, /* a minute of one core, at the agent's rate */
	SERIES = 20,	/* in a small folder */
};

static unsigned short seed[3] = { 1, 2, 3 };

struct truth {
	uint32_t steps;
	double swing;  /* of the logarithm */
	double memory; /* how much of a step's swing the next one keeps */
	uint32_t from, to;
	double factor; /* on the load of those steps */
};

static double normal(void)
{
	return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

static struct levels draw(struct truth truth)
{
	struct levels levels = { .is_cores = true, .z = noise_z(SERIES * truth.steps) };
	double wander = normal();

	for (uint32_t i = 0; i < truth.steps; i++) {
		wander = truth.memory * wander + sqrt(1 - truth.memory * truth.memory) * normal();
		double mean = 0.2 * SAMPLES * exp(truth.swing * wander) *
			      (i >= truth.from && i < truth.to ? truth.factor : 1);

		vec_push(&levels.readings, { i, i, 1, (uint64_t)(mean + sqrt(mean) * normal()),
					     SAMPLES, SAMPLES, 0 });
	}
	levels_find(&levels);
	return levels;
}

/* With no change planted, the trials that have one. Else those that have it within a step. */
static int trials_with_change(struct truth truth)
{
	int count = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct levels levels = draw(truth);
		bool found = false;

		for (size_t i = 1; i < levels.stretches.count; i++) {
			const struct stretch *new = &levels.stretches.items[i];

			found |= !levels_is_habit(&levels, new - 1) &&
				 (!truth.factor || abs((int)new->first - (int)truth.from) <= 1);
		}
		count += found;
		levels_clear(&levels);
	}
	return count;
}

static void a_steady_load_seldom_changes(void **state)
{
	static const uint32_t lengths[] = { 4, 8, 60, 400 };
	static const struct truth loads[] = {
		{ .swing = 0 },
		{ .swing = 0.1 },
		{ .swing = 0.3 },
		{ .swing = 0.6 },
		{ .swing = 0.3, .memory = 0.8 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		for (size_t j = 0; j < ARRAY_SIZE(loads); j++) {
			struct truth truth = loads[j];

			truth.steps = lengths[i];
			/* A few steps say little of how far a wild load swings. */
			assert_in_range(trials_with_change(truth), 0,
					truth.steps < 10 && truth.swing > 0.1 ? TRIALS / 15
									      : TRIALS / 50);
		}
}

static void a_shift_and_a_burst_are_found_at_their_time(void **state)
{
	static const struct truth truths[] = {
		{ 4, 0.02, 0, 2, 4, 10 },      { 8, 0.05, 0, 4, 8, 3 },
		{ 60, 0.05, 0, 30, 60, 1.7 },  { 60, 0.1, 0, 30, 60, 2 },
		{ 60, 0.3, 0, 30, 60, 8 },     { 60, 0.1, 0, 59, 60, 3 },
		{ 1440, 0.1, 0, 605, 608, 3 }, { 1440, 0.1, 0.5, 605, 1440, 0.4 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(truths); i++)
		assert_in_range(trials_with_change(truths[i]), TRIALS * 95 / 100, TRIALS);
}

/* A Go server's samples in 10 s at 49 Hz, on a busy machine. Its load doubled in the twelfth. */
static void a_light_service_that_doubles_is_found(void **state)
{
	static const uint64_t counts[] = { 65, 52, 45,	56,  51, 34,  45, 34, 47,
					   59, 69, 102, 133, 96, 102, 79, 85 };
	struct levels levels = { .is_cores = true, .z = noise_z(1000) };

	(void)state;
	for (uint32_t i = 0; i < ARRAY_SIZE(counts); i++)
		vec_push(&levels.readings, { i, i, 1, counts[i], 490, 490, 0 });
	levels_find(&levels);
	assert_int_equal(levels.stretches.count, 2);
	assert_in_range(levels.stretches.items[1].first, 10, 12);
	levels_clear(&levels);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_load_seldom_changes),
		cmocka_unit_test(a_shift_and_a_burst_are_found_at_their_time),
		cmocka_unit_test(a_light_service_that_doubles_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

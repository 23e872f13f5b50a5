#include "analysis/levels.h"

#include <math.h>
#include <sys/param.h>

#include "analysis/noise.h"
#include "util/median.h"
#include "util/scope.h"

/* The median distance between two draws of a normal variable, in standard deviations. */
#define MEDIAN_DISTANCE 0.954
/* Two sides that have no reading in common must still be so many times apart. */
#define CLEAN_SHIFT_FACTOR 1.8

enum {
	/* Load wanders, so a longer stretch has no surer a level than one of so many steps. */
	SUREST_STEPS = 4,
	FEWEST_PAIRS = 3,
	FARTHEST_PAIR = 10,
	PASSES = 12,
	HABIT_RETURNS = 4,
	SHORT_SERIES_STEPS = 120,
	CLEAN_SHIFT_STEPS = 6, /* on each side */
};

void stretch_add(struct stretch *sum, const struct stretch *later)
{
	sum->first = sum->steps ? sum->first : later->first;
	sum->last = later->last;
	sum->steps += later->steps;
	sum->part += later->part;
	sum->whole += later->whole;
	sum->samples += later->samples;
	sum->lost += later->lost;
}

/* On this scale a swing is alike at every level. Half a sample keeps the ends finite. */
static double log_level(const struct levels *levels, const struct stretch *stretch)
{
	double level = stretch_level(stretch), half = 0.5 / stretch->samples;

	return log((level + half) / (levels->is_cores ? 1 : fmax(1 - level, 0) + half));
}

static bool is_at_an_end(const struct levels *levels, const struct stretch *stretch)
{
	return !stretch->part || (!levels->is_cores && stretch->part >= stretch->whole);
}

/* Between readings so far apart. A median is not moved by the few pairs that a change lies in. */
static double swing_over(const struct levels *levels, size_t distance)
{
	const struct stretch *readings = levels->readings.items;
	scoped_free double *moves = mem_alloc(levels->readings.count, sizeof(*moves));
	size_t pairs = 0;

	for (size_t i = distance; i < levels->readings.count; i++) {
		const struct stretch *old = &readings[i - distance], *new = &readings[i];

		if (!is_at_an_end(levels, old) && !is_at_an_end(levels, new))
			moves[pairs++] = fabs(log_level(levels, new) - log_level(levels, old));
	}
	if (pairs < FEWEST_PAIRS * distance)
		return 0;
	/* Few pairs may well show too small a swing. */
	return median(moves, pairs) / MEDIAN_DISTANCE * (1 + 4 / (double)pairs);
}

static void measure_swing(struct levels *levels)
{
	size_t count = levels->readings.count;
	scoped_free double *samples = mem_alloc(count, sizeof(*samples));

	for (size_t i = 0; i < count; i++)
		samples[i] = levels->readings.items[i].samples;
	levels->usual_samples = median(samples, count);
	/* A load that wanders swings more than neighbours show. */
	levels->swing =
		fmax(swing_over(levels, 1), swing_over(levels, MIN(count / 10 + 1, FARTHEST_PAIR)));
}

static struct cpu_scale scale_of(const struct stretch *stretch)
{
	return (struct cpu_scale){ 1 / (double)stretch->whole, 1 / stretch->samples, .runs = 1,
				   .drift = CPU_DRIFT, .lost = stretch->lost / stretch->samples };
}

/* As `diff` judges the two. For cores, the disturbance is a part of one core. */
static double noise_between(const struct levels *levels, const struct stretch *old,
			    const struct stretch *new)
{
	if (!levels->is_cores)
		return noise_of_share(100 * stretch_level(old), old->samples,
				      100 * stretch_level(new), new->samples, levels->z) /
		       100;
	struct cpu_scale old_scale = scale_of(old), new_scale = scale_of(new);

	return noise_judge_cpu(&old_scale, old->part, &new_scale, new->part, 0,
			       DISTURBANCE_PERCENT / 100, levels->z)
		.noise;
}

/* A short snapshot swings more than the usual one. */
static double worth_in_steps(const struct levels *levels, const struct stretch *stretch)
{
	return fmin(fmin(stretch->steps, SUREST_STEPS),
		    fmax(stretch->samples / levels->usual_samples, 0.5 * stretch->steps));
}

/* Whether they differ by over `times` what noise explains, and also what the swing does. */
static bool differ_by(const struct levels *levels, const struct stretch *old,
		      const struct stretch *new, double times)
{
	double move = fabs(stretch_level(new) - stretch_level(old));

	if (!move || move <= times * noise_between(levels, old, new))
		return false;
	return fabs(log_level(levels, new) - log_level(levels, old)) >
	       times * levels->z * levels->swing *
		       sqrt(1 / worth_in_steps(levels, old) + 1 / worth_in_steps(levels, new));
}

bool levels_differ(const struct levels *levels, const struct stretch *old,
		   const struct stretch *new)
{
	return differ_by(levels, old, new, 1);
}

static void join_alike(struct levels *levels, double times)
{
	struct stretch *kept = levels->stretches.items;
	size_t count = 0;

	vec_each(stretch, &levels->stretches) {
		kept[count++] = *stretch;
		for (; count > 1 && !differ_by(levels, &kept[count - 2], &kept[count - 1], times);
		     count--)
			stretch_add(&kept[count - 2], &kept[count - 1]);
	}
	levels->stretches.count = count;
}

static double move_after(const struct stretch *old)
{
	return stretch_level(old + 1) - stretch_level(old);
}

/* A change seldom falls between two snapshots, so the one that holds it reads in between. */
static void drop_passages(struct levels *levels)
{
	struct stretch *all = levels->stretches.items;
	size_t total = levels->stretches.count, count = 1;

	for (size_t i = 1; i < total; i++)
		if (i + 1 == total || all[i].steps > 1 ||
		    (stretch_level(&all[i]) - stretch_level(&all[count - 1])) *
				    move_after(&all[i]) <=
			    0)
			all[count++] = all[i];
	levels->stretches.count = count;
}

static bool lies_above(const struct levels *levels, size_t split, int sign)
{
	double highest_before = -INFINITY;

	for (size_t i = 0; i < levels->readings.count; i++) {
		double level = sign * stretch_level(&levels->readings.items[i]);

		if (i < split)
			highest_before = fmax(highest_before, level);
		else if (level <= highest_before)
			return false;
	}
	return true;
}

/* In a short series a shift makes the swing look large. It still shows if the sides never meet. */
static void split_at_clean_shift(struct levels *levels)
{
	const struct stretch *readings = levels->readings.items;
	size_t count = levels->readings.count;
	double largest = log(CLEAN_SHIFT_FACTOR);

	for (size_t split = CLEAN_SHIFT_STEPS; split + CLEAN_SHIFT_STEPS <= count; split++) {
		struct stretch sides[2] = { 0 };

		if (!lies_above(levels, split, 1) && !lies_above(levels, split, -1))
			continue;
		for (size_t i = 0; i < count; i++)
			stretch_add(&sides[i >= split], &readings[i]);
		double move = fabs(log_level(levels, sides + 1) - log_level(levels, sides));

		if (move > largest &&
		    fabs(move_after(sides)) > noise_between(levels, sides, sides + 1)) {
			largest = move;
			levels->stretches.count = 0;
			vec_push(&levels->stretches, sides[0]);
			vec_push(&levels->stretches, sides[1]);
		}
	}
}

/* From the bottom up, the most alike first: splitting from the top would miss a short burst. */
void levels_find(struct levels *levels)
{
	levels->stretches.count = 0;
	if (!levels->readings.count)
		return;
	measure_swing(levels);
	vec_each(reading, &levels->readings)
		vec_push(&levels->stretches, *reading);
	for (int pass = 1; pass <= PASSES; pass++)
		join_alike(levels, (double)pass / PASSES);
	drop_passages(levels);
	if (levels->stretches.count == 1 && levels->readings.count <= SHORT_SERIES_STEPS)
		split_at_clean_shift(levels);
}

bool levels_is_habit(const struct levels *levels, const struct stretch *old)
{
	size_t returns = 0;

	for (size_t i = 0; i + 1 < levels->stretches.count && returns < HABIT_RETURNS; i++)
		returns += move_after(&levels->stretches.items[i]) / move_after(old) <= -0.5;
	return returns == HABIT_RETURNS;
}

void levels_clear(struct levels *levels)
{
	vec_free(&levels->readings);
	vec_free(&levels->stretches);
}

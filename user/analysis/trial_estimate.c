/* From the counts of a trial to a gain and its range. */
#include <math.h>

#include "analysis/advice_parts.h"
#include "analysis/trial.h"

/* A slow load hides the quick ones behind it, so the treated half looks up to this much better. */
#define OVERLAP_OVERSTATES 2.5
/* The controls gain too, from the entries of the TLB that the treated half no longer takes. */
#define CONTROLS_GAIN 0.04
#define NORMAL_975 1.96

/* Student's, by the first terms of its series. From 3 degrees of freedom it is within 1%. */
static double t_975(double freedom)
{
	double z = NORMAL_975;

	return z + (pow(z, 3) + z) / (4 * freedom) +
	       (5 * pow(z, 5) + 16 * pow(z, 3) + 3 * z) / (96 * pow(freedom, 2)) +
	       (3 * pow(z, 7) + 19 * pow(z, 5) + 17 * pow(z, 3) - 15 * z) / (384 * pow(freedom, 3));
}

static struct trial_pair pair_sum(struct trial_pair sum, const struct trial_pair *more, double sign)
{
	for (enum trial_phase phase = 0; phase < PHASES; phase++) {
		sum.treated[phase] += sign * more->treated[phase];
		sum.control[phase] += sign * more->control[phase];
	}
	return sum;
}

static double log_ratio(struct trial_pair sum)
{
	return log(sum.treated[PHASE_AFTER] / sum.control[PHASE_AFTER]) -
	       log(sum.treated[PHASE_BEFORE] / sum.control[PHASE_BEFORE]);
}

/* By the jackknife, which also sees heat that moved between regions; at least that of counting. */
static double variance_of(const struct trial_pair *pairs, size_t count, struct trial_pair sum)
{
	double counting = 0, squares = 0;

	for (enum trial_phase phase = 0; phase < PHASES; phase++)
		counting += 1 / sum.treated[phase] + 1 / sum.control[phase];
	for (size_t i = 0; i < count; i++)
		squares += pow(log_ratio(pair_sum(sum, &pairs[i], -1)) - log_ratio(sum), 2);
	return fmax(counting, squares * (double)(count - 1) / (double)count);
}

struct trial_estimate trial_estimate_of(const struct trial_pair *pairs, size_t count, double share,
					double overlapping)
{
	/* Half a sample keeps each count above 0. */
	struct trial_pair sum = { { 0.5, 0.5 }, { 0.5, 0.5 } };

	for (size_t i = 0; i < count; i++)
		sum = pair_sum(sum, &pairs[i], 1);
	double ratio = exp(log_ratio(sum));
	double factor = exp(t_975((double)count - 1) * sqrt(variance_of(pairs, count, sum)));
	double low = share * (1 - ratio * factor), high = share * (1 - ratio / factor);

	return (struct trial_estimate){
		ratio,
		share * (1 - ratio),
		low > 0 ? low / (1 + overlapping * (OVERLAP_OVERSTATES - 1)) : low,
		fmin(high + CONTROLS_GAIN, share),
		low >= LEAST_GAIN,
	};
}

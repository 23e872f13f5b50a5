#include "analysis/noise.h"

#include <math.h>

/* The chance that two runs of one program show any significant row. */
#define FALSE_ALARM_RATE 0.01

double noise_z(double tests)
{
	double low = 0, high = 10;

	while (high - low > 1e-3) {
		double middle = (low + high) / 2;

		if (erfc(middle / M_SQRT2) > FALSE_ALARM_RATE / tests)
			low = middle;
		else
			high = middle;
	}
	return high;
}

double noise_of_share(double old_percent, double old_samples, double new_percent,
		      double new_samples, double z)
{
	if (!old_samples || !new_samples)
		return 100;
	double share = (old_percent * old_samples + new_percent * new_samples) / 100 /
		       (old_samples + new_samples);
	double spread = share * (1 - share), per_sample = 1 / old_samples + 1 / new_samples;
	double deviation = sqrt(spread * per_sample + 2 * pow(DRIFT * spread, 2));

	/* The last term keeps a handful of samples, where the normal law fails, from counting. */
	return fmin(hypot(100 * (z * deviation + per_sample * z * z / 6), DISTURBANCE_PERCENT),
		    100);
}

struct cpu_change noise_judge_cpu(const struct cpu_scale *old, uint64_t old_ns,
				  const struct cpu_scale *new, uint64_t new_ns, double drift,
				  double disturbance, double z)
{
	struct cpu_change change = { .old = old->per_ns * (double)old_ns,
				     .new = new->per_ns *(double)new_ns };
	double mean = (change.old + change.new) / 2, per_sample = old->per_sample + new->per_sample;
	double drifts = (pow(old->drift, 2) + pow(drift, 2)) / old->runs +
			(pow(new->drift, 2) + pow(drift, 2)) / new->runs;
	double deviation = sqrt(mean * per_sample + mean * mean * drifts);

	change.noise = hypot(z * deviation + per_sample * z * z / 6, disturbance) +
		       fmax(old->lost, new->lost);
	if (!old->per_sample || !new->per_sample)
		change.noise = INFINITY;
	change.significant = fabs(change.new - change.old) > change.noise;
	return change;
}

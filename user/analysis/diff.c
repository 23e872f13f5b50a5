#include "analysis/diff.h"

#include <math.h>

/* The chance that two runs of one program show any significant row. */
#define FALSE_ALARM_RATE 0.01
/*
 * More samples do not make two runs alike: neighbours, clock speed and page placement change what
 * each access costs. This is the standard deviation, between runs, of the log odds of a share.
 */
#define DRIFT 0.1
/* Interrupts, or a host that pages the guest in, may add this much to any row of one run. */
#define DISTURBANCE_PERCENT 2.0

/* The z beyond which a normal variable falls, on either side, with this probability. */
static double z_for(double probability)
{
	double low = 0, high = 10;

	while (high - low > 1e-3) {
		double middle = (low + high) / 2;

		if (erfc(middle / M_SQRT2) > probability)
			low = middle;
		else
			high = middle;
	}
	return high;
}

static double change_of(const struct diff_row *row)
{
	return fabs(row->new_percent - row->old_percent);
}

static void judge(struct diff_row *row, double old_samples, double new_samples, double z)
{
	double share = (row->old_percent * old_samples + row->new_percent * new_samples) / 100 /
		       (old_samples + new_samples);
	double spread = share * (1 - share), per_sample = 1 / old_samples + 1 / new_samples;
	double deviation = sqrt(spread * per_sample + 2 * pow(DRIFT * spread, 2));

	/* The last term keeps a handful of samples, where the normal law fails, from counting. */
	row->noise_percent =
		hypot(100 * (z * deviation + per_sample * z * z / 6), DISTURBANCE_PERCENT);
	row->noise_percent = old_samples && new_samples ? fmin(row->noise_percent, 100) : 100;
	row->significant = change_of(row) > row->noise_percent;
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	return compare_numbers(b->significant, a->significant) ?: compare_numbers(change_of(b), change_of(a)) ?: compare_numbers(b->old_percent, a->old_percent) ?: compare_numbers(a->index, b->index);
}

static void pair_groups(const struct query *old, const struct query *new, diff_row_list *rows)
{
	static const struct totals none;

	query_each(group, old) {
		const struct totals *now = query_find(new, group.values) ?: &none;

		vec_push(rows, { old, group.rank, .old_samples = group.totals.samples,
				 .new_samples = now->samples,
				 .old_percent = percent_of(group.totals.weight, old->total.weight),
				 .new_percent = percent_of(now->weight, new->total.weight) });
	}
	query_each(group, new)
		if (!query_find(old, group.values))
			vec_push(rows, { new, group.rank, .new_samples = group.totals.samples,
					 .new_percent = percent_of(group.totals.weight,
								   new->total.weight) });
}

void diff_queries(const struct query *old, const struct query *new, diff_row_list *rows)
{
	size_t tested = 1;
	double z;

	pair_groups(old, new, rows);
	vec_each(row, rows)
		tested += fmax(row->old_percent, row->new_percent) > DISTURBANCE_PERCENT;
	z = z_for(FALSE_ALARM_RATE / (double)tested);
	vec_each(row, rows)
		judge(row, (double)old->total.samples, (double)new->total.samples, z);
	vec_sort(rows, compare_rows);
}

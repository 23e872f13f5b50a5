#include "analysis/diff.h"

#include <math.h>

#include "util/clock.h"

static double change_of(const struct diff_row *row)
{
	return fabs(row->new_percent - row->old_percent);
}

static void judge(struct diff_row *row, double old_samples, double new_samples, double z)
{
	row->noise_percent =
		noise_of_share(row->old_percent, old_samples, row->new_percent, new_samples, z);
	row->significant = change_of(row) > row->noise_percent;
}

/* The standard deviation of its runs' CPU time, as a part of the mean, beyond that of sampling. */
static double drift_seen(const struct diff_side *side)
{
	const struct totals *total = &side->rows->total;
	double runs = (double)side->profiles, mean = (double)total->weight / runs;

	if (side->profiles < 2 || !total->weight)
		return 0;
	double variance = (side->weight_squares - runs * mean * mean) / (runs - 1);

	return sqrt(fmax(variance / (mean * mean) - runs / (double)total->samples, 0));
}

/* The windows of one period share its load and its neighbours, so they count as one run. */
static struct cpu_scale cpu_scale_of(const struct diff_side *side, enum cpu_basis basis)
{
	const struct query *rows = side->rows;
	struct cpu_scale scale = { .runs = 1, .drift = CPU_DRIFT };

	if (basis == CPU_PER_RUN) {
		scale.runs = (double)side->profiles;
		scale.per_ns = 1 / (scale.runs * NS_PER_SECOND);
		scale.drift = fmax(CPU_DRIFT, drift_seen(side));
	} else {
		scale.per_ns = 1 / (double)rows->runs.duration_ns;
	}
	if (rows->total.samples)
		scale.per_sample =
			scale.per_ns * (double)rows->total.weight / (double)rows->total.samples;
	scale.lost = scale.per_sample * (double)rows->runs.lost;
	return scale;
}

static void compare_cpu(struct diff *diff, double row_z)
{
	struct cpu_scale old = cpu_scale_of(diff->old, diff->basis),
			 new = cpu_scale_of(diff->new, diff->basis);

	diff->cpu = noise_judge_cpu(&old, diff->old->rows->total.weight, &new,
				    diff->new->rows->total.weight, 0, 0, noise_z(1));
	double disturbance = DISTURBANCE_PERCENT / 100 * fmax(diff->cpu.old, diff->cpu.new);

	vec_each(row, &diff->rows)
		row->cpu =
			noise_judge_cpu(&old, row->old.weight, &new, row->new.weight,
					DRIFT * (1 - (row->old_percent + row->new_percent) / 200),
					disturbance, row_z);
}

static double moved_cpu_of(const struct diff_row *row)
{
	return row->cpu.significant && !row->significant ? fabs(row->cpu.new - row->cpu.old) : 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;
	int order = compare_numbers(b->significant, a->significant);

	order = order ?: compare_numbers(moved_cpu_of(b), moved_cpu_of(a));
	order = order ?: compare_numbers(change_of(b), change_of(a));
	order = order ?: compare_numbers(b->old_percent, a->old_percent);
	return order ?: compare_numbers(a->index, b->index);
}

static void pair_groups(struct diff *diff, const struct query *old, const struct query *new)
{
	static const struct totals none;

	query_each(group, old)
		vec_push(&diff->rows, { old, group.rank, .old = group.totals,
					.new = *(query_find(new, group.values) ?: &none) });
	query_each(group, new)
		if (!query_find(old, group.values))
			vec_push(&diff->rows, { new, group.rank, .new = group.totals });
	vec_each(row, &diff->rows) {
		row->old_percent = percent_of(row->old.weight, old->total.weight);
		row->new_percent = percent_of(row->new.weight, new->total.weight);
	}
}

static enum cpu_basis basis_of(const struct run_totals *old, const struct run_totals *new,
			       bool is_same_work)
{
	if (old->unit != UNIT_CPU_TIME)
		return CPU_UNMEASURED;
	if (is_same_work)
		return CPU_PER_RUN;
	return old->duration_ns && new->duration_ns ? CPU_PER_SECOND : CPU_UNMEASURED;
}

struct diff diff_compare(struct diff_side *old, struct diff_side *new, bool is_same_work)
{
	struct diff diff = { .old = old, .new = new };
	size_t tested = 1;

	is_same_work |=
		old->whole_commands == old->profiles && new->whole_commands == new->profiles;
	diff.basis = basis_of(&old->rows->runs, &new->rows->runs, is_same_work);
	diff.renames = renames_find(&old->names, &new->names, &old->rows->keys, is_same_work);
	diff.renamed = renames_apply(&diff.renames, old->rows);
	query_sort(new->rows, ORDER_WEIGHT);
	pair_groups(&diff, diff.renamed, new->rows);
	vec_each(row, &diff.rows)
		tested += fmax(row->old_percent, row->new_percent) > DISTURBANCE_PERCENT;
	double z = noise_z((double)tested);

	vec_each(row, &diff.rows)
		judge(row, (double)old->rows->total.samples, (double)new->rows->total.samples, z);
	if (diff.basis != CPU_UNMEASURED)
		compare_cpu(&diff, z);
	vec_sort(&diff.rows, compare_rows);
	return diff;
}

void diff_clear(struct diff *diff)
{
	vec_free(&diff->rows);
	vec_free(&diff->renames);
	query_destroy(diff->renamed);
}

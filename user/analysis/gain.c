#include "analysis/gain.h"

#include <math.h>
#include <sys/param.h>

enum {
	TYPICAL_TLB_ENTRIES = 2048,
	INSTRUCTION_TLB_ENTRIES = 256,
	LEAST_MARGIN_PERCENT = 3,
	HIGHEST_PERCENT = 90,
};

/* Instruction fetches leave no trace in the samples, so this is an assumption. */
#define GAIN_ON_LARGE_CODE 0.03
/* Past the largest measured footprint, page tables go on falling out of the caches. */
#define GROWTH_PER_DOUBLING 0.02
#define HIGHEST_EXTRAPOLATION 0.5
/*
 * A calibration's page tables stay in the caches, and other work pushes a program's out. These are
 * fitted to the servers of `make bench`, as is the next.
 */
#define COLD_TABLES_FACTOR 1.8
#define COLD_TABLES_GAIN 0.22
#define SHARE_WITH_WARM_TABLES 0.9
#define SHARE_WITH_COLD_TABLES 0.65
/* A fault also costs its program what it pushes out of the caches and the TLB. */
#define INDIRECT_PER_KERNEL_SHARE 0.85
/* A few hot objects in a large heap make samples meet, though its other pages are all in use. */
#define MEETINGS_FORGIVEN 0.03

static const struct {
	double log_bytes, gain;
} typical[] = { { 23, 0.02 }, { 25, 0.10 }, { 28, 0.17 }, { 30, 0.25 } };

static int compare_points(const void *left, const void *right)
{
	const struct gain_point *a = left, *b = right;

	return compare_numbers(a->log_bytes, b->log_bytes);
}

static double saved(uint32_t base_ps, uint32_t huge_ps)
{
	return huge_ps < base_ps ? 1 - (double)huge_ps / base_ps : 0;
}

static void add_measured(struct gain_model *model, const struct profile *profile,
			 const struct profile_run *run)
{
	table_each(const struct profile_calibration, point, &profile->calibrations) {
		if (point->host != run->host || point->cpu_model != run->cpu_model ||
		    !point->footprint_bytes || model->count == GAIN_POINTS)
			continue;
		model->points[model->count++] = (struct gain_point){
			log2((double)point->footprint_bytes),
			saved(point->chase_base_ps, point->chase_huge_ps),
			saved(point->gather_base_ps, point->gather_huge_ps),
		};
	}
	qsort(model->points, model->count, sizeof(model->points[0]), compare_points);
}

uint64_t tlb_reach_bytes(const struct profile_run *run)
{
	return (run->tlb_entries ?: TYPICAL_TLB_ENTRIES) * run->base_page_bytes;
}

void gain_model_init(struct gain_model *model, const struct profile *profile,
		     const struct profile_run *run)
{
	*model = (struct gain_model){ .reach_bytes = (double)tlb_reach_bytes(run) };
	add_measured(model, profile, run);
	model->calibrated = model->count > 0;
	for (size_t i = 0; !model->calibrated && i < ARRAY_SIZE(typical); i++)
		model->points[model->count++] =
			(struct gain_point){ typical[i].log_bytes, typical[i].gain,
					     typical[i].gain };
}

/* Misses that may overlap do not always: their loop may be long, or hard to predict. */
static double gain_of_point(const struct gain_point *point, double chased)
{
	return chased * point->chase + (1 - chased) * (point->chase + point->gather) / 2;
}

static double gain_on_curve(const struct gain_model *model, double log_bytes, double chased)
{
	const struct gain_point *point = model->points, *last = point + model->count - 1;
	double gain = gain_of_point(last, chased), along;

	if (log_bytes >= last->log_bytes)
		return fmax(gain, fmin(gain + GROWTH_PER_DOUBLING * (log_bytes - last->log_bytes),
				       HIGHEST_EXTRAPOLATION));
	if (log_bytes <= point->log_bytes)
		return gain_of_point(point, chased);
	while (point[1].log_bytes < log_bytes)
		point++;
	along = (log_bytes - point->log_bytes) / (point[1].log_bytes - point->log_bytes);
	return (1 - along) * gain_of_point(point, chased) +
	       along * gain_of_point(point + 1, chased);
}

double gain_on_shared_data(const struct gain_model *model, double footprint_bytes, double chased,
			   double page_tables)
{
	/* Misses set in by degrees: in full from twice the reach. */
	double onset = fmin(footprint_bytes / fmax(model->reach_bytes, 1) - 1, 1);

	/* A walk costs by how far all their tables together overflow the caches. */
	return onset > 0 ? onset * gain_on_curve(model, log2(footprint_bytes * page_tables), chased)
			 : 0;
}

double gain_on_data(const struct gain_model *model, double footprint_bytes, double chased)
{
	return gain_on_shared_data(model, footprint_bytes, chased, 1);
}

double gain_amid_other_work(double gain, double share)
{
	double coldness = fmin(fdim(SHARE_WITH_WARM_TABLES, share) /
				       (SHARE_WITH_WARM_TABLES - SHARE_WITH_COLD_TABLES),
			       1);

	return gain + coldness * fdim(fmin(COLD_TABLES_FACTOR * gain, COLD_TABLES_GAIN), gain);
}

double gain_per_kernel_share(double share)
{
	return 1 + INDIRECT_PER_KERNEL_SHARE * pow(fdim(1, share), 3);
}

double gain_on_code(const struct profile_run *run, double footprint_bytes)
{
	double reach_bytes = INSTRUCTION_TLB_ENTRIES * (double)run->base_page_bytes;

	return footprint_bytes > reach_bytes
		       ? GAIN_ON_LARGE_CODE * (1 - reach_bytes / footprint_bytes)
		       : 0;
}

struct gain_range gain_range_of(double gain, bool calibrated)
{
	int middle = (int)lround(100 * fmin(fmax(gain, 0), 1));
	int margin = MAX(LEAST_MARGIN_PERCENT, calibrated ? middle / 2 : middle * 2 / 3);

	/* What is worth a word is more than nothing. */
	int low = MAX(middle - margin, middle > 1);

	return (struct gain_range){ low, MIN(middle > 1 ? low + 2 * margin : middle + margin,
					     HIGHEST_PERCENT) };
}

struct gain_range gain_range_of_demotion(double gain)
{
	int middle = (int)lround(100 * fmin(gain, 1));
	int margin = MAX(LEAST_MARGIN_PERCENT, middle / 5);

	return (struct gain_range){ MAX(middle - margin, 0), MIN(middle + margin, 99) };
}

/* How many distinct slices the samples would fall in, if each region had `used` busy ones. */
static double expected_slices(struct region_span regions, double used)
{
	double log_missed = log1p(-1 / used), slices = 0;

	vec_each(region, &regions)
		if (region->touched_pages && region->touch_samples)
			slices -= used * expm1(log_missed * (double)region->touch_samples);
	return slices;
}

double share_of_pages_used(const struct mapping_heat *mapping, struct region_span regions)
{
	double seen = 0, low = 1, high = mapping->region_parts;

	vec_each(region, &regions)
		seen += region->touch_samples ? region->touched_pages : 0;
	/* Half a page of slack: where no two samples met, nothing says that any page is idle. */
	seen += seen * MEETINGS_FORGIVEN + 0.5;
	if (expected_slices(regions, high) <= seen)
		return 1;
	while (high > low * 1.05) {
		double middle = sqrt(low * high);

		if (expected_slices(regions, middle) <= seen)
			low = middle;
		else
			high = middle;
	}
	return high / mapping->region_parts;
}

#include "analysis/trial.h"

#include <math.h>

#include "analysis/advice_parts.h"
#include "util/scope.h"

/* A slow load hides the quick ones behind it, so the treated half looks up to this much better. */
#define OVERLAP_OVERSTATES 1.65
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

static double overlapping_share(const struct promotion *promotion)
{
	double all = 0, serial = 0;

	vec_each(target, &promotion->targets) {
		vec_each(advice, &target->advice) {
			vec_each(range, &(*advice)->ranges) {
				const struct access_costs *costs = &range->mapping->costs;

				all += costs->sequential + costs->scattered + costs->kernel;
				serial += costs->chased + costs->kernel;
			}
		}
	}
	return all > 0 ? 1 - serial / all : 1;
}

void trial_init(struct trial *trial, struct promotion *promotion, uint64_t phase_ns, uint64_t seed)
{
	unsigned short state[3] = { seed, seed >> 16, seed >> 32 };
	struct promotion_region *waiting = NULL;

	*trial = (struct trial){ TABLE(struct trial_region, planned), phase_ns,
				 .overlapping = overlapping_share(promotion) };
	vec_each(step, &promotion->steps) {
		const struct promotion_target *target = &promotion->targets.items[step->target];

		vec_each(region, &step->regions) {
			table_intern(&trial->regions,
				     &(struct trial_region){ region_place_of(target, region),
							     .planned = region });
			region->is_control = true;
			if (waiting) {
				(erand48(state) < 0.5 ? waiting : region)->is_control = false;
				trial->treated_bytes += target->region_bytes;
			}
			waiting = waiting ? NULL : region;
		}
	}
	if (trial->regions.count / 2 < TRIAL_LEAST_PAIRS)
		trial->treated_bytes = 0;
}

void trial_deinit(struct trial *trial)
{
	table_clear(&trial->regions);
}

/* The shared mappings of each process, as chains of ids. */
struct chains {
	uint32_t *first, *next;
};

static struct trial_region *find_region(const struct trial *trial, const struct profile *profile,
					struct chains chains, const struct profile_region *heat)
{
	const struct profile_process *process = table_at(&profile->processes, heat->process);
	struct region_place place = { 0, process ? process->pid : 0, heat->start };

	for (uint32_t id = chains.first[heat->process]; id; id = chains.next[id]) {
		const struct profile_mapping *mapping = table_at(&profile->mappings, id);

		if (mapping->start <= heat->start && heat->start < mapping->end)
			place = (struct region_place){ mapping->device, mapping->inode,
						       heat->start - mapping->start +
							       mapping->file_offset };
	}
	return table_find(&trial->regions, &place);
}

/* A fault's time counts for its region too, where the kernel tells the address. */
static void count_samples(struct trial *trial, enum trial_phase phase,
			  const struct profile *profile)
{
	scoped_free uint32_t *first = mem_alloc(profile->processes.count + 1, sizeof(*first));
	scoped_free uint32_t *next = mem_alloc(profile->mappings.count + 1, sizeof(*next));

	for (uint32_t id = 1; id <= profile->mappings.count; id++) {
		const struct profile_mapping *mapping = table_at(&profile->mappings, id);

		if (mapping->device && mapping->flags & (MAPPING_SHARED | MAPPING_FILE)) {
			next[id] = first[mapping->process];
			first[mapping->process] = id;
		}
	}
	table_each(const struct profile_row, row, &profile->rows)
		trial->samples[phase] += row->totals.samples;
	table_each(const struct profile_region, heat, &profile->regions) {
		struct trial_region *region =
			find_region(trial, profile, (struct chains){ first, next }, heat);

		if (!region || heat->kind == REGION_CODE)
			continue;
		region->samples[phase] += heat->samples;
		trial->region_samples[phase] += heat->samples;
	}
}

typedef VEC(struct trial_pair) pair_list;

static pair_list pairs_of(const struct trial *trial, bool only_collapsed)
{
	pair_list pairs = { 0 };

	for (uint32_t id = 1; id < trial->regions.count; id += 2) {
		const struct trial_region *one = table_at(&trial->regions, id), *other = one + 1;
		const struct trial_region *treated = one->planned->is_control ? other : one;
		const struct trial_region *control = one->planned->is_control ? one : other;
		struct trial_pair pair;
		double samples = 0;

		for (enum trial_phase phase = 0; phase < PHASES; phase++) {
			pair.treated[phase] = (double)treated->samples[phase];
			pair.control[phase] = (double)control->samples[phase];
			samples += pair.treated[phase] + pair.control[phase];
		}
		if (samples > 0 && (!only_collapsed || treated->planned->was_collapsed))
			vec_push(&pairs, pair);
	}
	return pairs;
}

void trial_add_phase(struct trial *trial, enum trial_phase phase, const struct profile *profile)
{
	count_samples(trial, phase, profile);
	pair_list pairs = pairs_of(trial, phase == PHASE_AFTER);

	trial->pairs = pairs.count;
	if (trial->treated_bytes && trial->region_samples[phase] < TRIAL_LEAST_SAMPLES) {
		trial->outcome = TRIAL_TOO_FEW_SAMPLES;
	} else if (pairs.count < TRIAL_LEAST_PAIRS) {
		trial->outcome =
			phase == PHASE_AFTER ? TRIAL_TOO_FEW_COLLAPSED : TRIAL_TOO_FEW_REGIONS;
	} else if (phase == PHASE_AFTER) {
		trial->outcome = TRIAL_MEASURED;
		trial->estimate = trial_estimate_of(pairs.items, pairs.count,
						    (double)trial->region_samples[PHASE_BEFORE] /
							    (double)trial->samples[PHASE_BEFORE],
						    trial->overlapping);
	}
	vec_free(&pairs);
}

#include "analysis/trial.h"

#include <math.h>

#include "util/scope.h"

/* Below this share of the samples, stand-ins hide too little of a gain to be worth a search. */
#define NOTABLE_STAND_INS 0.05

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

	*trial = (struct trial){ TABLE(struct trial_region, planned),
				 TABLE(struct trial_link, samples), phase_ns,
				 .overlapping = overlapping_share(promotion) };
	vec_each(step, &promotion->steps) {
		const struct promotion_target *target = &promotion->targets.items[step->target];

		vec_each(region, &step->regions) {
			table_intern(&trial->regions,
				     &(struct trial_region){ region_place_of(target, region),
							     .planned = region, target });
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
	table_clear(&trial->links);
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

static void add_chase(struct trial *trial, enum trial_phase phase, const struct profile *profile,
		      struct chains chains, const struct chase_sample *chase)
{
	const struct profile_process *process = table_at(&profile->processes, chase->process);
	struct profile_region next = { align_down(chase->address,
						  profile->runs.items->pmd_page_bytes),
				       .process = chase->process };
	struct trial_region *region = find_region(trial, profile, chains, &next);
	struct trial_link key = { chase->link, .pid = process && !(region && region->place.device)
							      ? process->pid
							      : 0 };

	if (region)
		region->stand_ins[phase]++;
	((struct trial_link *)table_put(&trial->links, &key, NULL))->samples[phase]++;
}

/* A fault's time counts for its region too, where the kernel tells the address. */
static void count_samples(struct trial *trial, enum trial_phase phase,
			  const struct profile *profile, const chase_sample_list *chases)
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
		region->samples[phase] += (double)heat->samples;
		trial->region_samples[phase] += heat->samples;
		if (phase == PHASE_BEFORE && heat->huge_samples && !region->was_huge) {
			region->was_huge = true;
			trial->huge_bytes += region->target->region_bytes;
		}
	}
	vec_each(chase, chases)
		add_chase(trial, phase, profile, (struct chains){ first, next }, chase);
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
			pair.treated[phase] = treated->samples[phase];
			pair.control[phase] = control->samples[phase];
			samples += pair.treated[phase] + pair.control[phase];
		}
		if (samples > 0 && !one->was_huge && !other->was_huge &&
		    (!only_collapsed || treated->planned->was_collapsed))
			vec_push(&pairs, pair);
	}
	return pairs;
}

/* Neither region of such a pair is collapsed, and so no older huge page is split. */
static void spare_pairs_with_huge_pages(struct trial *trial)
{
	for (uint32_t id = 1; id < trial->regions.count; id += 2) {
		struct trial_region *one = table_at(&trial->regions, id), *other = one + 1;

		if (one->was_huge || other->was_huge)
			one->planned->is_control = other->planned->is_control = true;
	}
}

void trial_add_phase(struct trial *trial, enum trial_phase phase, const struct profile *profile,
		     const chase_sample_list *chases)
{
	count_samples(trial, phase, profile, chases);
	spare_pairs_with_huge_pages(trial);
	pair_list pairs = pairs_of(trial, phase == PHASE_AFTER);

	trial->pairs = pairs.count;
	if (trial->treated_bytes && trial->region_samples[phase] < TRIAL_LEAST_SAMPLES)
		trial->outcome = TRIAL_TOO_FEW_SAMPLES;
	else if (pairs.count < TRIAL_LEAST_PAIRS)
		trial->outcome =
			phase == PHASE_AFTER ? TRIAL_TOO_FEW_COLLAPSED : TRIAL_TOO_FEW_REGIONS;
	vec_free(&pairs);
}

bool trial_needs_holders(const struct trial *trial)
{
	double stand_ins = 0;

	table_each(const struct trial_region, region, &trial->regions)
		stand_ins += region->stand_ins[PHASE_BEFORE];
	return stand_ins > NOTABLE_STAND_INS * (double)trial->region_samples[PHASE_BEFORE];
}

/* A link that many places hold tells nothing. Returns the samples that the regions have then. */
static double move_to_holders(struct trial *trial, enum trial_phase phase)
{
	double samples = 0;

	table_each(struct trial_region, region, &trial->regions) {
		region->samples[phase] = fmax(region->samples[phase] - region->stand_ins[phase], 0);
		samples += region->samples[phase];
	}
	table_each(const struct trial_link, link, &trial->links) {
		for (size_t i = 0;
		     i < link->holder_count && link->holder_count <= TRIAL_MOST_HOLDERS; i++) {
			struct trial_region *region = table_at(&trial->regions, link->holders[i]);
			double part = link->samples[phase] / (double)link->holder_count;

			region->samples[phase] += part;
			samples += part;
		}
	}
	return samples;
}

/* Of the time in the planned regions beforehand. */
static double part_in_pairs(const struct trial *trial, bool only_collapsed)
{
	pair_list pairs = pairs_of(trial, only_collapsed);
	double all = 0, paired = 0;

	table_each(const struct trial_region, region, &trial->regions)
		all += region->samples[PHASE_BEFORE];
	vec_each(pair, &pairs)
		paired += pair->treated[PHASE_BEFORE] + pair->control[PHASE_BEFORE];
	vec_free(&pairs);
	return all > 0 ? paired / all : 0;
}

void trial_conclude(struct trial *trial)
{
	/* With most of the time unplaced, the rest cannot speak for it. */
	for (enum trial_phase phase = 0; phase < PHASES && trial_needs_holders(trial); phase++)
		if (2 * move_to_holders(trial, phase) < (double)trial->region_samples[phase])
			trial->outcome = TRIAL_LOST_LINKS;
	pair_list pairs = pairs_of(trial, true);
	double compared = part_in_pairs(trial, true);

	trial->pairs = pairs.count;
	if (trial->outcome == TRIAL_PLANNED)
		trial->outcome = pairs.count < TRIAL_LEAST_PAIRS ||
						 2 * compared < part_in_pairs(trial, false)
					 ? TRIAL_TOO_FEW_COLLAPSED
					 : TRIAL_MEASURED;
	if (trial->outcome == TRIAL_MEASURED) {
		trial->share = compared * (double)trial->region_samples[PHASE_BEFORE] /
			       (double)trial->samples[PHASE_BEFORE];
		trial->estimate = trial_estimate_of(pairs.items, pairs.count, trial->share,
						    trial->overlapping);
	}
	vec_free(&pairs);
}

/* The heat of data and code by PMD-sized region. */
#include "tally/tally_internal.h"

enum {
	/* 128 GiB of 2M regions. Hot ones are met first, and samples of the rest count as lost. */
	REGION_LIMIT = 1 << 16,
	DOUBTFUL_LIMIT = 1 << 15,
};

static unsigned int pmd_shift(struct tally *tally)
{
	return __builtin_ctzll(tally_run(tally)->pmd_page_bytes);
}

static void add_translations(struct raw_region *raw, const struct raw_region *more)
{
	raw->tlb_miss_samples += more->tlb_miss_samples;
	raw->tlb_measured_samples += more->tlb_measured_samples;
	tlb_cycles_add(&raw->tlb_cycles, &more->tlb_cycles);
}

static void add_heat(struct tally *tally, const struct raw_region *more)
{
	struct table *table = more->doubtful_site ? &tally->doubtful_regions : &tally->regions;
	struct raw_region *raw =
		table->count < (more->doubtful_site ? DOUBTFUL_LIMIT : REGION_LIMIT)
			? table_put(table, more, NULL)
			: table_find(table, more);

	if (!raw) {
		tally_run(tally)->lost_region_samples +=
			more->kind == REGION_DATA ? more->samples : 0;
		return;
	}
	raw->samples += more->samples;
	raw->weight += more->weight;
	raw->huge_samples += more->huge_samples;
	add_translations(raw, more);
	for (size_t i = 0; i < ARRAY_SIZE(raw->touched); i++)
		raw->touched[i] |= more->touched[i];
	/* The majority vote that BPF began goes on across drains. */
	if (raw->site == more->site) {
		raw->votes += more->votes;
	} else if (raw->votes > more->votes) {
		raw->votes -= more->votes;
	} else {
		raw->votes = more->votes - raw->votes;
		raw->site = more->site;
	}
}

static void widen(struct tally *tally, struct table *regions, uint64_t narrow_bytes)
{
	struct table narrow = *regions;

	*regions = TABLE(struct raw_region, site);
	table_each(const struct raw_region, raw, &narrow) {
		struct raw_region heat = *raw;

		heat.start &= -tally_run(tally)->pmd_page_bytes;
		memset(heat.touched, 0, sizeof(heat.touched));
		for (uint32_t old = 0; old < REGION_SLICES; old++) {
			uint32_t slice =
				region_slice(raw->start + old * (narrow_bytes / REGION_SLICES),
					     pmd_shift(tally));

			heat.touched[slice / 64] |= (raw->touched[old / 64] >> old % 64 & 1)
						    << slice % 64;
		}
		add_heat(tally, &heat);
	}
	table_clear(&narrow);
}

void tally_widen_regions(struct tally *tally, uint64_t bytes)
{
	uint64_t narrow_bytes = tally_run(tally)->pmd_page_bytes;

	if (bytes <= narrow_bytes)
		return;
	tally_run(tally)->pmd_page_bytes = bytes;
	widen(tally, &tally->regions, narrow_bytes);
	widen(tally, &tally->doubtful_regions, narrow_bytes);
}

void tally_heat_code(struct tally *tally, uint32_t process, uint32_t site,
		     const struct count_key *key, const struct count_value *value)
{
	if (!value->samples || !key->ip || key->flags & SAMPLE_APART ||
	    is_kernel_address(key->ip) || tally_run(tally)->unit == UNIT_FAULTS)
		return;
	uint32_t slice = region_slice(key->ip, pmd_shift(tally));
	struct raw_region heat = {
		.start = key->ip & -tally_run(tally)->pmd_page_bytes,
		.process = process,
		.kind = REGION_CODE,
		.site = site,
		.votes = value->samples,
		.samples = value->samples,
		.weight = value->weight,
		.huge_samples = key->code_page_shift >= pmd_shift(tally) ? value->samples : 0,
	};

	heat.touched[slice / 64] = 1ULL << slice % 64;
	add_heat(tally, &heat);
}

/* A short-lived process may have no other sample in it. */
static void note_faulted_mapping(struct tally *tally, struct process *process,
				 const struct raw_process *owner, const struct region_key *key,
				 const struct region_value *value)
{
	uint64_t slice = 0;

	while (slice + 1 < REGION_SLICES && !(value->touched[slice / 64] >> slice % 64 & 1))
		slice++;
	uint64_t address = key->start + slice * (tally_run(tally)->pmd_page_bytes / REGION_SLICES);

	tally_mapping(tally, process, owner,
		      &(struct count_value){ .first_ns = value->first_ns,
					     .low_address = address,
					     .high_address = address },
		      false);
}

void tally_add_region(struct tally *tally, const struct region_key *key,
		      const struct region_value *value)
{
	struct process *process = tracker_process(tally->tracker, key->pid, value->first_ns);
	const struct raw_process *owner = tally_process(tally, process, process->cgroup_id);
	struct raw_region heat = {
		.start = key->start,
		.process = owner->id,
		.doubtful_op = key->doubtful_op,
		.kind = key->kind,
		.votes = value->votes,
		.samples = value->samples,
		.weight = value->weight,
		.huge_samples = value->huge_samples,
		.tlb_miss_samples = value->tlb_miss_samples,
		.tlb_measured_samples = value->tlb_measured_samples,
		.tlb_cycles = value->tlb_cycles,
	};

	/* A PMU beside the timer adds to the regions that the timer has found, and makes none. */
	if (!value->samples) {
		struct raw_region *found = table_find(&tally->regions, &heat);

		if (found)
			add_translations(found, &heat);
		return;
	}
	heat.site = tally_region_site(tally, process, value);
	heat.doubtful_site = key->doubtful_ip ? heat.site : 0;
	if (heat.doubtful_site)
		((struct raw_site *)table_at(&tally->sites, heat.site))->is_doubtful = true;
	if (key->kind != REGION_DATA)
		note_faulted_mapping(tally, process, owner, key, value);
	memcpy(heat.touched, value->touched, sizeof(heat.touched));
	add_heat(tally, &heat);
}

uint32_t tally_add_sample(struct tally *tally, const struct sample *sample,
			  const struct count_details *details)
{
	const struct count_key *key = &sample->key;
	struct sample stepped = *sample;

	stepped.step = tally_take_step(tally, sample);
	struct count_value value = count_of_sample(&stepped);
	uint32_t id = tally_add(tally, key, &value, details);

	if (key->address_quality && key->page_miss != PAGE_MISS_NOT_PRESENT &&
	    !is_kernel_address(sample->address) && !(key->flags & SAMPLE_APART)) {
		struct region_key place = region_key_of(sample, pmd_shift(tally));
		struct region_value heat = { .first_ns = sample->time_ns };

		region_add_sample(&heat, sample, pmd_shift(tally));
		tally_add_region(tally, &place, &heat);
	}
	return id;
}

/* A page that spans several slices counts once. */
static uint32_t touched_parts(const struct raw_region *raw, uint32_t parts)
{
	uint32_t count = 0, width = REGION_SLICES / parts;

	for (size_t i = 0; i < ARRAY_SIZE(raw->touched); i++) {
		uint64_t bits = raw->touched[i];

		for (uint32_t step = 1; step < width; step *= 2)
			bits |= bits >> step;
		count += __builtin_popcountll(bits & UINT64_MAX / ((1ULL << width) - 1));
	}
	return count;
}

void tally_name_regions(struct tally *tally)
{
	table_each(struct raw_region, raw, &tally->doubtful_regions) {
		struct raw_region heat = *raw;

		heat.doubtful_site = heat.doubtful_op = 0;
		if (!tally_recipe_was_wrong(tally, raw->site, raw->doubtful_op))
			add_heat(tally, &heat);
	}
	table_each(struct raw_region, raw, &tally->regions) {
		struct profile_region region = {
			.start = raw->start,
			.process = raw->process,
			.kind = raw->kind,
			.samples = raw->samples,
			.weight = raw->weight,
			.huge_samples = raw->huge_samples,
			.tlb_miss_samples = raw->tlb_miss_samples,
			.tlb_measured_samples = raw->tlb_measured_samples,
			.tlb_cycles = raw->tlb_cycles,
			.site = tally_named_site(tally, raw->site),
			.touch_samples = raw->samples,
		};

		region.touched_pages = touched_parts(raw, run_region_parts(tally_run(tally)));
		table_intern(&tally->profile->regions, &region);
	}
}

/* The heat of data and code by PMD-sized region. */
#include "tally/tally_internal.h"

enum {
	/* 128 GiB of 2M regions. Hot ones are met first, and samples of the rest count as lost. */
	REGION_LIMIT = 1 << 16,
};

static unsigned int pmd_shift(struct tally *tally)
{
	return __builtin_ctzll(tally_run(tally)->pmd_page_bytes);
}

static void heat(struct tally *tally, const struct profile_region *place, uint32_t site,
		 const struct region_value *value)
{
	struct raw_region *raw = tally->regions.count < REGION_LIMIT
					 ? table_put(&tally->regions, place, NULL)
					 : table_find(&tally->regions, place);

	if (!raw) {
		tally_run(tally)->lost_region_samples += place->is_code ? 0 : value->samples;
		return;
	}
	struct profile_region *region = &raw->region;

	region->samples += value->samples;
	region->weight += value->weight;
	region->huge_samples += value->huge_samples;
	region->tlb_miss_samples += value->tlb_miss_samples;
	region->tlb_measured_samples += value->tlb_measured_samples;
	for (size_t i = 0; i < ARRAY_SIZE(raw->touched); i++)
		raw->touched[i] |= value->touched[i];
	/* The majority vote that BPF began goes on across drains. */
	if (region->site == site) {
		raw->votes += value->votes;
	} else if (raw->votes > value->votes) {
		raw->votes -= value->votes;
	} else {
		raw->votes = value->votes - raw->votes;
		region->site = site;
	}
}

static struct region_value heat_at(struct tally *tally, uint64_t address, unsigned int page_shift,
				   const struct count_value *value)
{
	uint32_t slice = region_slice(address, pmd_shift(tally));
	struct region_value region = {
		.samples = value->samples,
		.votes = value->samples,
		.weight = value->weight,
		.first_ns = value->first_ns,
		.huge_samples = page_shift >= pmd_shift(tally) ? value->samples : 0,
	};

	region.touched[slice / 64] = 1ULL << slice % 64;
	return region;
}

static uint64_t region_start(struct tally *tally, uint64_t address)
{
	return address & -tally_run(tally)->pmd_page_bytes;
}

void tally_heat_code(struct tally *tally, uint32_t process, uint32_t site,
		     const struct count_key *key, const struct count_value *value)
{
	if (!value->samples || is_kernel_address(key->ip) || tally_run(tally)->unit == UNIT_FAULTS)
		return;
	struct profile_region place = { .start = region_start(tally, key->ip),
					.process = process,
					.is_code = true };
	struct region_value region = heat_at(tally, key->ip, key->code_page_shift, value);

	heat(tally, &place, site, &region);
}

void tally_add_region(struct tally *tally, const struct region_key *key,
		      const struct region_value *value)
{
	struct process *process = tracker_process(tally->tracker, key->pid, value->first_ns);
	struct profile_region place = {
		.start = key->start,
		.process = tally_process(tally, process, process->cgroup_id)->id
	};

	heat(tally, &place, tally_site(tally, process, value->ip, value->ip_flags, value->first_ns),
	     value);
}

struct count_value count_of_sample(const struct sample *sample)
{
	return (struct count_value){
		.samples = 1,
		.weight = sample->weight,
		.latency_cycles = sample->latency_cycles,
		.latency_samples = sample->latency_cycles != 0,
		.first_ns = sample->time_ns,
		.low_address = sample->address,
		.high_address = sample->address,
	};
}

uint32_t tally_add_sample(struct tally *tally, const struct sample *sample,
			  const struct count_details *details)
{
	const struct count_key *key = &sample->key;
	struct count_value value = count_of_sample(sample);
	uint32_t id = tally_add(tally, key, &value, details);

	if (key->address_quality && key->page_miss != PAGE_MISS_NOT_PRESENT &&
	    !is_kernel_address(sample->address)) {
		struct region_key place = { .start = region_start(tally, sample->address),
					    .pid = key->pid };
		struct region_value region =
			heat_at(tally, sample->address, key->page_shift, &value);

		region.ip = key->ip;
		region.ip_flags = key->flags;
		region.tlb_measured_samples = sample->tlb_hit != ANSWER_UNKNOWN;
		region.tlb_miss_samples = sample->tlb_hit == ANSWER_NO;
		tally_add_region(tally, &place, &region);
	}
	return id;
}

void tally_name_regions(struct tally *tally)
{
	table_each(struct raw_region, raw, &tally->regions) {
		struct profile_region region = raw->region;

		region.site = tally_named_site(tally, region.site);
		region.touch_samples = region.samples;
		for (size_t i = 0; i < ARRAY_SIZE(raw->touched); i++)
			region.touched_pages += __builtin_popcountll(raw->touched[i]);
		table_intern(&tally->profile->regions, &region);
	}
}

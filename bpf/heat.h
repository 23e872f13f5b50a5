/* Heat by PMD-sized region. */
#pragma once

#include "arch.h"

static const struct region_value empty_region;

static __always_inline void vote_for_location(struct region_value *region,
					      const struct count_key *key)
{
	__u32 votes = region->votes;

	if (!votes) {
		region->ip = key->ip;
		region->ip_flags = key->flags;
	}
	region->votes = region->ip == key->ip ? votes + 1 : votes - 1;
}

static __always_inline void heat_region(const struct sample *sample, __u32 generation,
					struct counters *counted)
{
	if (!sample->key.page_shift || in_kernel(sample->address))
		return;
	struct region_key key = {
		.start = sample->address >> options.pmd_shift << options.pmd_shift,
		.pid = sample->key.pid,
		.instance = sample->key.instance,
		.shard = shard_of(sample),
	};
	void *map = MAP_OF(regions, generation);
	struct region_value *region = bpf_map_lookup_elem(map, &key);

	if (!region) {
		bpf_map_update_elem(map, &key, &empty_region, BPF_NOEXIST);
		region = bpf_map_lookup_elem(map, &key);
		if (!region) {
			counted->lost_region_samples++;
			return;
		}
		region->first_ns = sample->time_ns;
	}
	__sync_fetch_and_add(&region->samples, 1);
	__sync_fetch_and_add(&region->weight, sample->weight);
	if (sample->key.page_shift >= options.pmd_shift)
		__sync_fetch_and_add(&region->huge_samples, 1);
	if (sample->tlb_hit != ANSWER_UNKNOWN) {
		__sync_fetch_and_add(&region->tlb_measured_samples, 1);
		__sync_fetch_and_add(&region->tlb_miss_samples, sample->tlb_hit == ANSWER_NO);
	}
	/* A race between two CPUs can lose a vote or a bit, and never a count. */
	__u32 slice = region_slice(sample->address, options.pmd_shift);

	region->touched[slice / 64] |= 1ULL << slice % 64;
	vote_for_location(region, &sample->key);
}

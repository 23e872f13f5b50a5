/* Heat by PMD-sized region. */
#pragma once

#include "arch.h"

static const struct region_value empty_region;

static __always_inline void heat_region(const struct sample *sample, __u32 generation,
					struct counters *counted)
{
	if (!sample->key.page_shift || in_kernel(sample->address))
		return;
	struct region_key key = region_key_of(sample, options.pmd_shift);

	key.shard = shard_of(sample);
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
	region_add_sample(region, sample, options.pmd_shift);
}

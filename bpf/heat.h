/* Heat by PMD-sized region. */
#pragma once

#include "arch.h"

static const struct region_value empty_region;

/* False if there was no room. */
static __noinline bool heat_region(const struct sample *sample, enum region_kind kind,
				   __u32 generation)
{
	struct region_key key = region_key_of(sample, options.pmd_shift);

	key.shard = shard_of(sample);
	key.kind = kind;
	void *map = MAP_OF(regions, generation);
	struct region_value *region = bpf_map_lookup_elem(map, &key);

	if (!region) {
		bpf_map_update_elem(map, &key, &empty_region, BPF_NOEXIST);
		region = bpf_map_lookup_elem(map, &key);
		if (!region)
			return false;
		region->first_ns = sample->time_ns;
	}
	region_add_sample(region, sample, options.pmd_shift);
	return true;
}

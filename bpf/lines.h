/* Accesses to contended cache lines: a small filter, and counts for the lines that pass it. */
#pragma once

#include "line_watch.h"
#include "maps.h"

GENERATION_MAPS(lines, struct line_key, struct line_value);
/* Being mappable aligns the sets with the machine's own cache lines. */
ARRAY_MAP(line_sets, BPF_MAP_TYPE_ARRAY, struct line_set, 1, BPF_F_MMAPABLE);

/* Of each generation's map. Only a new entry writes it. */
__u32 line_entries[2] = {};

static __always_inline struct line_value *insert_line(void *map, const struct line_key *key,
						      const struct sample *sample, __u32 *entries)
{
	struct line_value first = { .first_ns = sample->time_ns };

	if (!bpf_map_update_elem(map, key, &first, BPF_NOEXIST))
		__sync_fetch_and_add(entries, 1);
	return bpf_map_lookup_elem(map, key);
}

static __always_inline void count_line(const struct sample *sample, const struct line_watch *watch,
				       __u32 score, __u32 generation, struct counters *counted)
{
	struct line_key key = line_key_of(sample);
	void *map = MAP_OF(lines, generation);
	struct line_value *value = bpf_map_lookup_elem(map, &key);
	__u32 *entries = &line_entries[generation & 1];

	if (!value && line_earns_entry(score, *entries, options.line_capacity))
		value = insert_line(map, &key, sample, entries);
	if (!value) {
		counted->lost_line_samples++;
		return;
	}
	/* The CPU is part of the key, so no other writes this entry. */
	value->samples++;
	value->weight += sample->weight;
	value->latency_cycles += sample->latency_cycles;
	value->latency_samples += sample->latency_cycles != 0;
	line_count_watch(value, sample->address, watch);
}

/* Not static: the verifier checks it once, and not for each path that leads to it. */
__noinline int note_line(__u32 generation)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	const struct sample *sample = &workspace->record.sample;
	__u64 hash = line_hash(sample);
	struct line_set *set = array_at(&line_sets, hash & options.line_set_mask);

	if (!set)
		return 0;
	struct line_watch watch = watch_line(line_find(set, hash >> 32), sample);
	__u32 score = sample->key.data_source
			      ? line_score_snoops(set, hash >> 32, sample)
			      : line_score_timer(set, hash >> 32, sample, watch.changed_bytes != 0);
	struct counters *counted = score ? array_at(&counters, generation) : NULL;

	if (counted)
		count_line(sample, &watch, score, generation, counted);
	return 0;
}

/* A string move waits for the side that is not cached: the one that its samples do not return to.
 */
#pragma once

#include "maps.h"

enum {
	MOVED_STRETCHES = 1024,
	MOVED_STRETCH_SHIFT = 14,
};

/* CPUs race on these, which can only cost a sample its better side. */
__u16 moved_stretches[MOVED_STRETCHES] = {};

static __always_inline bool was_moved_lately(__u64 address, __u32 pid)
{
	__u64 hash = mix(mix(address >> MOVED_STRETCH_SHIFT, 0), pid);
	__u16 *slot = &moved_stretches[hash % MOVED_STRETCHES], tag = hash >> 48;
	bool was_there = *slot == tag;

	*slot = tag;
	return was_there;
}

/* The sample has the destination. Not static: the verifier checks it once. */
__noinline int choose_cold_side(void)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	struct sample *sample = &workspace->record.sample;
	__u64 source =
		recipe_sum_value(&workspace->recipe.recipe.pointer, workspace->record.registers);
	bool source_is_warm = was_moved_lately(source, sample->key.pid);

	if (was_moved_lately(sample->address, sample->key.pid) && !source_is_warm) {
		sample->address = source;
		sample->key.op = OP_LOAD;
		sample->key.flags |= SAMPLE_SOURCE;
	}
	return 0;
}

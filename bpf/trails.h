/* Where each thread's instructions have lately been in memory, which gives their locality. */
#pragma once

#include "locality.h"
#include "maps.h"

ARRAY_MAP(trails, BPF_MAP_TYPE_ARRAY, struct trail, 1, 0);
ARRAY_MAP(seen_lines, BPF_MAP_TYPE_ARRAY, struct seen_lines, 1, 0);

/* Not static: the verifier checks it once, and not for each path that leads to it. */
__noinline int note_step(void)
{
	struct workspace *workspace = array_at(&workspaces, 0);
	struct seen_lines *seen = array_at(&seen_lines, 0);

	if (!workspace || !seen)
		return 0;
	struct sample *sample = &workspace->record.sample;
	struct trail *trail = array_at(&trails, trail_hash(sample) & options.trail_mask);

	if (trail && has_step(sample))
		sample->step = take_step(trail, seen, sample);
	return 0;
}

/* Where each thread's instructions have lately been in memory, which gives their locality. */
#pragma once

#include "arch.h"
#include "locality.h"

ARRAY_MAP(trails, BPF_MAP_TYPE_ARRAY, struct trail, 1, 0);
ARRAY_MAP(seen_lines, BPF_MAP_TYPE_ARRAY, struct seen_lines, 1, 0);

/* These are not static: the verifier checks each once, and not for each path that leads to it. */
__noinline int note_short_run(void)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	struct ring_record *record = &workspace->record;

	/* Only the timer has registers, and a script may have left their instruction. */
	if (record->registers[RECIPE_REGISTER_IP] == record->sample.key.ip &&
	    is_in_short_run(&workspace->recipe.recipe.address, record->registers,
			    GENERAL_REGISTERS))
		record->sample.step = STEP_TO_SHORT_RUN;
	return 0;
}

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
	return sample->step == STEP_FAR ? note_short_run() : 0;
}

/* Children of one parent that made no exec have their memory at the same addresses. */
#pragma once

#include "profile/profile.h"

/* A process with fewer says too little by itself. */
#define LEAST_JUDGED_SAMPLES 100

/* One for each process id and for 0. The caller frees them. */
struct totals *totals_by_process(const struct profile *profile);
/*
 * For each process id and for 0, the process that stands for it. Of siblings that are `pooled`, it
 * is one that has not ended, then one that was measured, then the busiest. The caller frees them.
 */
uint32_t *siblings_stand_ins(const struct profile *profile, const struct totals *totals,
			     const bool *pooled);

/*
 * Sampling sees only some regions of a hot range. This infers the ranges: it cuts a stretch of
 * memory wherever the rate of samples changes by more than chance explains.
 */
#pragma once

#include <stdint.h>

#include "util/vec.h"

/* Places are region numbers: addresses divided by the region size. */
struct sampled_place {
	uint64_t place, samples;
};

struct segment {
	uint64_t first, end; /* places */
	uint64_t samples;
};

typedef VEC(struct sampled_place) place_list;
typedef VEC(struct segment) segment_list;

/* Appends segments that cover [first, end), in order. `places` lie in it, in order. */
void segments_find(const place_list *places, uint64_t first, uint64_t end, segment_list *segments);

static inline double segment_density(const struct segment *segment)
{
	return (double)segment->samples / (double)(segment->end - segment->first);
}

/*
 * A function that is too large to hold decoded is taken a slice at a time. One pass over it finds
 * where it can be cut, and which instructions are jumped to from afar, so that a slice knows every
 * way into it.
 */
#pragma once

#include "insn/function.h"
#include "util/table.h"

enum {
	OUTLINE_MAX_BYTES = 32 << 20, /* the pass must fit in the time that recipes may take */
	OUTLINE_PIECE_BYTES = 4 << 10,
};

/* A zeroed one is empty. */
struct outline {
	uint64_t entry, bytes;
	VEC(struct code_range) pieces; /* whole instructions, in address order */
	struct table far_targets;
};

/* In pieces: those that the slice speaks for, and those on each side that give them context. */
struct slice_size {
	size_t core, margin;
};

/*
 * As function_decode, but past FUNCTION_MAX_BYTES it gives the slice around `address`, and -E2BIG
 * only past OUTLINE_MAX_BYTES. `outline` keeps the pass for the next call on the same code.
 */
int outline_decode(struct outline *outline, const struct code_reader *reader,
		   const struct code_range *ranges, size_t range_count, uint64_t address,
		   struct slice_size size, struct function **function);
void outline_clear(struct outline *outline);

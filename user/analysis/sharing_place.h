/* Inside the sharing analysis: which memory an access is in, whichever process made it. */
#pragma once

#include "profile/profile.h"

/* The thread of accesses whose own threads and processes a long merge has not kept. */
#define TID_OF_CROWD (UINT32_MAX - 1)

/* `space` is a hash, the same in each profile, of one address space or one shared mapping. */
struct placed_access {
	uint64_t space, place;
	const struct profile_line_access *access;
};

/* Accesses that are next to each other after sorting. */
struct run_of_accesses {
	const struct placed_access *first, *end;
};

#define accesses_each(item, run)                                                                   \
	for (const struct placed_access *item = (run).first; item < (run).end; item++)

struct placed_line {
	uint64_t key;			 /* for a census */
	struct run_of_accesses accesses; /* by address */
};

/* All the line accesses of a profile, line by line. It points into the profile. */
struct placed_lines {
	struct placed_access *accesses;
	VEC(struct placed_line) lines;
};

struct placed_lines sharing_place(const struct profile *profile, uint32_t line_bytes);
void placed_lines_free(struct placed_lines *placed);

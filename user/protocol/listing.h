/* The instructions of functions, as a worker gives them for `annotate`. */
#pragma once

#include "protocol/site_map.h"

struct listed_insn {
	uint64_t address, offset; /* the second as in profile_site */
	uint64_t target;	  /* of a direct jump or call; else 0 */
	uint64_t bytes;
	name_id text;
	uint32_t site; /* its SITE_EXACT site. Only the receiver sets it */
};

/* The instruction that the samples of one query waited on. */
struct listed_wait {
	uint64_t offset;
	uint32_t query;
	uint32_t is_known; /* else `offset` is that of the sampled instruction, which follows it */
};

/* A function with its cold parts, or a slice of a very large one. */
struct listing {
	uint64_t entry;
	name_id directory; /* of the build, where its relative source paths start */
	bool is_partial;   /* it is so long that only the code near its samples is here */
	VEC(struct listed_insn) insns;
	VEC(struct listed_wait) waits;
};

void listing_clear(struct listing *listing);
/* Its names are those of `map`, which has a SITE_EXACT site for each instruction. */
void listing_encode(const struct listing *listing, const struct site_map *map, FILE *out);
/*
 * Reads untrusted bytes, and adds their names and sites to `profile`, as of `image`. 0 or -EBADMSG;
 * clear the listing in either case.
 */
int listing_decode(const void *bytes, size_t size, struct profile *profile, uint32_t image,
		   struct listing *listing);

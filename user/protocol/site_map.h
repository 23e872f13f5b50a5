/*
 * What is known of one binary's code locations. A worker makes one; the symbolizer gathers them,
 * and keeps them on disk in the same encoding.
 */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum {
	SITE_MAP_MAX_FRAMES = 64, /* of one site */
	SITE_MAP_MAX_NAME_BYTES = 4096,
};

struct site_key {
	uint64_t offset; /* as in profile_site */
	/* Where all its samples fell in the data of this image, from its first byte; else 0. */
	uint64_t data_low, data_high;
	uint64_t kind; /* enum site_kind */
};

struct site_map_entry {
	struct site_key key;

	struct profile_site site; /* refers to the site map's store, and has no image */
	uint64_t is_passing;	  /* it may not be true for long, as the name of a BPF program */
};

struct site_map {
	struct profile *store; /* names, frames and types */
	struct table entries;
	name_id build_id;
	enum arch arch;
};

void site_map_init(struct site_map *map);
/* A zeroed one may be cleared too. */
void site_map_clear(struct site_map *map);
size_t site_map_memory_bytes(const struct site_map *map);

/* A data range counts only for an access to which the instruction alone gives no type. */
static inline bool site_map_range_may_help(const struct profile_site *site)
{
	return !site->type && site->op >= OP_LOAD && site->op <= OP_RMW &&
	       site->type_miss != TYPE_MISS_BAD_DEBUG_INFO &&
	       site->type_miss != TYPE_MISS_UNNAMED_DATA;
}

/* NULL if it is not known. */
const struct site_map_entry *site_map_find(const struct site_map *map, const struct site_key *key);
/* A copy of the entry's site that refers to `into`. */
struct profile_site site_map_export(const struct site_map *map, const struct site_map_entry *entry,
				    struct profile *into);

void site_map_encode(const struct site_map *map, FILE *out);
/* Adds the entries of an encoded site map, which is untrusted. 0, or -EBADMSG and adds nothing. */
int site_map_add_encoded(struct site_map *map, const void *bytes, size_t size);

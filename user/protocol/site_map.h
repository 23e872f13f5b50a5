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
	SITE_RUN_BYTES = 256,
};

struct site_key {
	uint64_t offset; /* as in profile_site */
	/* Where all its samples fell in the data of this image, from its first byte; else 0. */
	uint64_t data_low, data_high;
	uint32_t kind;	   /* enum site_kind */
	uint32_t is_known; /* in a job: only what the data range adds is asked for */
};

/* What a data range adds to a site, or a whole site that is passing. */
struct site_map_entry {
	struct site_key key;

	struct profile_site site; /* refers to the site map's store, and has no image */
	uint64_t is_passing;	  /* it may not be true for long, as the name of a BPF program */
};

/* Sites of one kind and one function in an aligned stretch of 256 bytes. */
struct site_run {
	uint64_t start;
	name_id symbol;
	uint32_t symbol_offset; /* of `start`, so it may have wrapped */
	uint32_t first;		/* in `packed` */
	uint16_t count, kind;
};

/* All the sites of a large function are kept, so each must be small. */
struct packed_site {
	uint32_t frame;
	uint32_t access : 24, offset : 8; /* from its run's start */
};

struct site_map {
	struct profile *store; /* names, frames and types */
	VEC(struct site_run) runs;
	VEC(struct packed_site) packed;
	struct table accesses; /* of struct profile_site, with no place and no frame */
	struct table entries;
	name_id build_id;
	enum arch arch;
};

/* Copies sites to another profile, and each of their names, frames and types only once. */
struct site_copier {
	const struct profile *from;
	struct profile *into;
	uint32_t *names, *frames, *types;
};

void site_map_init(struct site_map *map);
/* A zeroed one may be cleared too. */
void site_map_clear(struct site_map *map);
size_t site_map_memory_bytes(const struct site_map *map);

static inline bool site_map_is_empty(const struct site_map *map)
{
	return !map->runs.count && !map->entries.count;
}

/* A data range counts only for an access to which the instruction alone gives no type. */
static inline bool site_map_range_may_help(const struct profile_site *site)
{
	return !site->type &&
	       ((site->op >= OP_LOAD && site->op <= OP_RMW) || site->op == OP_PREFETCH) &&
	       site->type_miss != TYPE_MISS_BAD_DEBUG_INFO &&
	       site->type_miss != TYPE_MISS_UNNAMED_DATA;
}

/* Adds a name to a map's store, cut to what the encoding allows. */
name_id site_map_name(struct profile *store, const char *text);
/* Its names are those of the map's store. Sort the map before any other use. */
void site_map_add(struct site_map *map, const struct profile_site *site);
void site_map_sort(struct site_map *map);
/* Takes in what `more` knows, which is left to be cleared. */
void site_map_merge(struct site_map *map, struct site_map *more);

enum site_knowledge {
	SITE_UNKNOWN,
	SITE_LACKS_RANGE, /* `site` is filled, but the key's data range may add to it */
	SITE_KNOWN,
};

enum site_knowledge site_map_find(const struct site_map *map, const struct site_key *key,
				  struct profile_site *site);

/* The map must not grow while it is in use. */
struct site_copier site_copier_open(const struct site_map *map, struct profile *into);
void site_copier_close(struct site_copier *copier);
struct profile_site site_copier_copy(struct site_copier *copier, struct profile_site site);

void site_map_encode(const struct site_map *map, FILE *out);
/* Adds the sites of an encoded site map, which is untrusted. 0, or -EBADMSG and adds nothing. */
int site_map_add_encoded(struct site_map *map, const void *bytes, size_t size);

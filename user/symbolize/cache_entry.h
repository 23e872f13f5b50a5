/*
 * A binary's site map, with every look-up of a debug file that went into it. It is stale once one
 * of them gives another answer.
 */
#pragma once

#include "protocol/site_map.h"
#include "symbolize/places.h"

struct lookup {
	uint32_t place, index;
	name_id name;

	uint32_t unused;
	uint64_t answer; /* a file_identity */
};

struct cache_entry {
	struct site_map map;
	struct names lookup_names, warnings;
	struct table lookups;
	size_t warnings_told;
	bool came_back;	       /* its binary was met in an earlier interval or run */
	bool has_changed;      /* since it was loaded or saved */
	unsigned int failures; /* 1: its DWARF broke a worker; 2: so did its symbols */
	uint64_t retry_ns;     /* unless 0, a failure may have passed by then */
};

struct cache_entry *cache_entry_create(void);
void cache_entry_destroy(struct cache_entry *cached);
size_t cache_entry_memory_bytes(const struct cache_entry *cached);

/* A hash that changes with the file's contents, or of the error if `fd` is one. */
uint64_t file_identity(int fd);
/* Records the answer that places_open gave. */
void cache_entry_note_lookup(struct cache_entry *cached, enum place place, uint32_t index,
			     const char *name, int fd);
bool cache_entry_is_current(const struct cache_entry *cached, struct places *places,
			    const struct asker *asker);

void cache_entry_encode(const struct cache_entry *cached, FILE *out);
/* NULL if the bytes are not such an encoding. */
struct cache_entry *cache_entry_decode(const void *bytes, size_t size);

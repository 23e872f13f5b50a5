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

struct findings {
	struct site_map map;
	struct names lookup_names, notices;
	struct table lookups;
	size_t notices_told;
	bool has_changed;      /* since it was loaded or saved */
	unsigned int failures; /* 1: its DWARF broke a worker; 2: so did its symbols */
	uint64_t retry_ns;     /* unless 0, a failure may have passed by then */
};

struct findings *findings_create(void);
void findings_destroy(struct findings *findings);
size_t findings_memory_bytes(const struct findings *findings);

/* A hash that changes with the file's contents, or of the error if `fd` is one. */
uint64_t file_identity(int fd);
/* Records the answer that places_open gave. */
void findings_note_lookup(struct findings *findings, enum place place, uint32_t index,
			  const char *name, int fd);
bool findings_are_current(const struct findings *findings, struct places *places,
			  const struct asker *asker);

void findings_encode(const struct findings *findings, FILE *out);
/* NULL if the bytes are not such an encoding. */
struct findings *findings_decode(const void *bytes, size_t size);

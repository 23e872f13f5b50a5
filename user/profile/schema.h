/*
 * The records of profile.h, member by member. Saving, loading and merging all follow this one
 * description, so a new member needs only a line in schema.c. The members of types are apart,
 * in member_codec.c.
 */
#pragma once

#include "profile/profile.h"
#include "profile/words.h"

/* A record refers only to kinds before its own, or to an earlier record of its own kind. */
enum record_kind {
	RECORD_RUN,
	RECORD_FACTS, /* a table in snapshots only: a row holds its facts itself */
	RECORD_PROCESS,
	RECORD_IMAGE,
	RECORD_TYPE,
	RECORD_FRAME,
	RECORD_SITE,
	RECORD_STACK,
	RECORD_MAPPING,
	RECORD_OWN_TYPE,
	RECORD_ROW,
	RECORD_REGION,
	RECORD_EXTENT,
	RECORD_CALIBRATION,
	RECORD_LINE_ACCESS,
	RECORD_PMU_ROW,
	RECORD_PMU_LINE_ACCESS,
	RECORD_KINDS,
};

union record {
	struct profile_run run;
	struct access_facts facts;
	struct profile_process process;
	struct profile_image image;
	struct profile_type type;
	struct profile_frame frame;
	struct profile_site site;
	struct profile_stack stack;
	struct profile_mapping mapping;
	struct profile_own_type own_type;
	struct profile_row row;
	struct profile_region region;
	struct profile_extent extent;
	struct profile_calibration calibration;
	struct profile_line_access line_access;
};

enum column_kind {
	COLUMN_NUMBER,
	COLUMN_SHIFT, /* under 64 */
	COLUMN_WORD,  /* a value that `words` lacks is read as unknown */
	COLUMN_NAME,
	COLUMN_ID,    /* of a record of kind `target` */
	COLUMN_FACTS, /* a struct access_facts, stored by id */
};

struct column {
	const char *name;
	uint16_t offset, bytes;
	enum column_kind kind;
	enum record_kind target;
	const struct words *words;
	unsigned int part; /* enum profile_part; 0 if it comes with its record */
};

struct record_schema {
	const char *table; /* in a snapshot */
	size_t bytes;
	const struct column *columns; /* end with a zeroed one */
	unsigned int part;	      /* enum profile_part; 0 if it always comes */
	size_t table_offset;	      /* of its struct table in struct profile; 0 if it has none */
	/* Folds a record into the stored one of the same key. NULL keeps the stored one. */
	void (*combine)(union record *stored, const union record *more);
	bool may_be_missing; /* from a snapshot, since it is younger than the format */
};

enum {
	MOST_COLUMNS = 64
};

extern const struct record_schema record_schemas[RECORD_KINDS];

static inline bool record_is_wanted(enum record_kind kind, unsigned int parts)
{
	return !record_schemas[kind].part || (record_schemas[kind].part & parts);
}

/* Only for a kind with a `table_offset`. */
struct table *record_table(const struct profile *profile, enum record_kind kind);
size_t record_count(const struct profile *profile, enum record_kind kind);
/* Ids count from 1. */
const void *record_at(const struct profile *profile, enum record_kind kind, uint32_t id);
/* Whether the names, ids and words of an untrusted record all exist in the profile. */
bool record_is_valid(const struct profile *profile, enum record_kind kind, const void *record);
/* Adds the record, or combines it with the one of its key. Its id. */
uint32_t record_store(struct profile *profile, enum record_kind kind, const union record *record);
/* Of the pages that were touched, it keeps the count that rests on more samples. */
void profile_region_add(struct profile_region *sum, const struct profile_region *more);

static inline uint64_t column_get(const struct column *column, const void *record)
{
	const void *at = (const char *)record + column->offset;

	return column->bytes == 4   ? *(const uint32_t *)at
	       : column->bytes == 1 ? *(const uint8_t *)at
	       : column->bytes == 8 ? *(const uint64_t *)at
				    : *(const uint16_t *)at;
}

static inline void column_set(const struct column *column, void *record, uint64_t value)
{
	void *at = (char *)record + column->offset;

	if (column->bytes == 4)
		*(uint32_t *)at = value;
	else if (column->bytes == 1)
		*(uint8_t *)at = value;
	else if (column->bytes == 8)
		*(uint64_t *)at = value;
	else
		*(uint16_t *)at = value;
}

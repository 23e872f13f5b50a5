/* A type's layout with the heat of each field, and which fields to bring together. */
#pragma once

#include "profile/query.h"

/* An access that both reads and writes is a store. */
struct field_heat {
	struct totals totals;
	uint64_t loads, stores;
	VEC(struct page_heat {
		uint64_t page_bytes; /* 0 for unknown */
		struct totals totals;
	})
	pages; /* small to large, then unknown */
};

struct layout_field {
	const struct profile_member *member;
	const char *path, *type_name; /* either may be NULL */
	uint64_t hole_bytes;	      /* unused, just before it */
	struct field_heat heat;	      /* with that of the members inside it */
	uint64_t own_weight;	      /* without */
	bool is_in_cold_member; /* no sample fell on it, or on any neighbour inside its holder */
	bool is_hot;		/* one of those that `hot_lines` counts */
};

struct layout {
	const char *name;
	uint32_t hash;
	uint64_t bytes, line_bytes;
	uint64_t hole_bytes, padding_bytes; /* between direct members, and after the last */
	struct field_heat heat;		    /* of the whole type */
	double percent;			    /* of all samples */
	VEC(struct layout_field) fields;    /* as declared, each before those inside it */
	/* The cache lines that the hot fields lie on, and would need if they were neighbours. */
	uint64_t hot_lines, needed_lines, hot_bytes;
	bool hot_fields_are_written;
	struct table unnamed; /* members for the sampled bytes that a runtime gave none */
	bool is_runtimes;     /* a runtime chose the order of the fields, and the source cannot */
};

/* A runtime does not tell each size. */
static inline bool layout_knows_size(const struct layout *layout, uint64_t bytes)
{
	return bytes || !layout->is_runtimes;
}

/* Gathers what layouts need from any number of profiles. */
struct layouts {
	struct profile *types;
	struct query *accesses;
	uint64_t line_bytes;
};

#define LAYOUT_PARTS (PART_ROWS | PART_MEMBERS | PART_OFFSETS)

/* `filter` may be NULL, and must outlive `layouts`. */
void layouts_init(struct layouts *layouts, const struct filter *filter);
void layouts_clear(struct layouts *layouts);
void layouts_add(struct layouts *layouts, const struct profile *profile);

/* `type` is a known value of KEY_TYPE from `accesses`. The result borrows from `layouts`. */
void layout_build(const struct layouts *layouts, struct key_value type, struct layout *layout);
void layout_free(struct layout *layout);
/* What to move, in a sentence for the caller to free; NULL if nothing would be gained. */
char *layout_advice(const struct layout *layout);

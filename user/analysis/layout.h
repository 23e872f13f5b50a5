/* A type's layout with the heat of each field. */
#pragma once

#include "analysis/type_uses.h"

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
};

struct field_use {
	const struct type_use *use;
	const struct layout_field *field; /* the innermost that it falls on, or NULL */
	const char *companions;
};

/* A sampled type that has this one as a member. */
struct layout_holder {
	const char *type, *path;

	struct totals totals;
};

struct layout {
	const char *name;
	uint32_t hash;
	uint64_t bytes, line_bytes;
	uint64_t hole_bytes, padding_bytes; /* between direct members, and after the last */
	struct field_heat heat;		    /* of the whole type */
	double percent;			    /* of all samples */
	VEC(struct layout_field) fields;    /* by offset, each before those inside it */
	VEC(struct field_use) uses;
	VEC(struct layout_holder) holders; /* heaviest first */
	bool is_reordered;		   /* its members do not lie as they are declared */
	struct table unnamed; /* members for "a|b", and for bytes that a runtime gave none */
	bool is_runtimes;     /* a runtime chose the order of the fields, and the source cannot */
};

/* A runtime does not tell each size. */
static inline bool layout_knows_size(const struct layout *layout, uint64_t bytes)
{
	return bytes || !layout->is_runtimes;
}

static inline uint64_t member_bytes(const struct profile_member *member)
{
	return member->bit_count ? (member->bit_offset + member->bit_count + 7U) / 8
				 : member->bytes;
}

/* `type` is a value of KEY_TYPE that `uses` has. The result borrows from `uses`. */
void layout_build(const struct type_uses *uses, struct key_value type, struct layout *layout);
void layout_free(struct layout *layout);

/* Which member of a type lies at an offset. */
#pragma once

#include "types/nesting.h"

/* An access at `offset` plus some multiple of `stride`. The rest helps to choose in a union. */
struct member_query {
	int64_t offset;
	uint32_t stride;
	uint32_t bytes;		 /* 0 if not known */
	uint64_t bit_mask;	 /* the bits of it that matter; 0 if not known */
	struct type *value_type; /* of what is loaded or stored; it may be NULL */
	bool is_vector;		 /* it goes through a vector register */
	bool descends;		 /* the multiple is negative */
};

/* A step with no member goes into an array's element. */
struct member_path {
	const struct member *steps[TYPE_MAX_DEPTH];
	int count;
};

enum {
	MATCH_MAX_RIVALS = 3
};

struct member_match {
	struct member_path path;
	struct type *leaf; /* NULL in padding, and where rivals differ in type */
	uint64_t offset;   /* inside an array, in its first element */
	bool at_start;	   /* of the leaf */
	bool steps_fit;	   /* an array on the path has elements of the stride's size */
	bool is_exact;	   /* the access is as wide as the leaf, too */
	int score;
	/* Where members fit equally well: `path` ends with the first, and these are the others. */
	const struct member *rivals[MATCH_MAX_RIVALS];
	int rival_count;
	struct type *only_pointer; /* the one type of data pointer among all that fit */
	bool has_many_pointers;
	struct type *rivals_in; /* the record that they are members of */
};

/* False if the offset is outside the type, or if no array in it explains the stride. */
bool member_find(struct type *type, const struct member_query *query, struct member_match *match);
/* The path as the `field` key has it, or NULL. The caller frees it. */
char *member_match_name(const struct member_match *match);

/* The last member on the path that has a name, or with `outermost` the first; or NULL. */
const char *member_match_word(const struct member_match *match, bool outermost);

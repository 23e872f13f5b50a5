/* Which fields of a type to bring together, so that its hot paths touch fewer cache lines. */
#pragma once

#include "analysis/layout.h"

typedef VEC(const struct layout_field *) field_list;

struct regrouping {
	field_list hot; /* to move, in the order to declare them; none if nothing is gained */
	field_list
		optional; /* accessed on some branches of those paths, and there is room for them */
	field_list fixed; /* hot, but a library or the compiler places them */
	/* Of the hot and the fixed: the cache lines that they lie on, and would need as neighbours.
	 */
	uint64_t bytes, lines, needed_lines;
	bool is_written;
};

/* The result borrows from `layout`. */
void regrouping_find(const struct layout *layout, struct regrouping *regrouping);
void regrouping_free(struct regrouping *regrouping);
/* What to move, in sentences for the caller to free; NULL if nothing would be gained. */
char *regrouping_advice(const struct regrouping *regrouping, const struct layout *layout);

/* Types that share a name and differ in layout. They keep rows that must be told apart. */
#pragma once

#include "profile/query.h"

struct namesakes {
	const struct query *query;
	struct table layouts; /* the first seen for each name */
};

struct namesakes namesakes_find(const struct query *query);
void namesakes_clear(struct namesakes *namesakes);
/* The layout's id in hex if the query has another type of this name, else "". */
struct short_text namesakes_layout(const struct namesakes *namesakes, struct key_value type);

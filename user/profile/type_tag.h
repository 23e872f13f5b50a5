#pragma once

#include "util/alloc.h"

/* "order" for "struct order". */
static inline const char *type_name_without_tag(const char *name)
{
	static const char *const tags[] = { "struct ", "class ", "union ", "enum " };

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
		if (starts_with(name, tags[i]))
			return name + strlen(tags[i]);
	return name;
}

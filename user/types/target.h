/* From an address with a pointee to the type and member that an access there touches. */
#pragma once

#include "debuginfo/catalog.h"
#include "types/members.h"
#include "types/value.h"

struct target {
	struct type *type; /* NULL exactly when `miss` is set */
	struct member_match match;
	enum type_miss miss;
};

/* `shape` describes the access; its offset and stride are ignored. */
void target_find(struct scope *scope, const struct value *address, struct member_query shape,
		 struct target *target);

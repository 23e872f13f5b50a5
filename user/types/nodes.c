/*
 * C++ containers link their nodes by a base class, and cast down in the midst of an expression. All
 * nodes of one container have one type, which the function shows wherever it has a variable for
 * one.
 */
#include "types/flow.h"

static bool extends(struct type *node, struct type *base)
{
	return node && node->bytes > base->bytes && type_holds(node, 0, base) &&
	       via_is_wrapper(node);
}

void nodes_cast_down(struct flow *flow, const struct insn_facts *facts, const struct value *address,
		     struct member_query shape, struct target *target)
{
	struct type *base = address->pointee, *tried = NULL;
	struct target found = { 0 }, candidate;
	struct value cast = *address;

	if (!base || base->language != LANGUAGE_CXX || address->inner_stride ||
	    (address->flags & VALUE_INDEXED) || !via_is_wrapper(base))
		return;
	for (size_t i = 0; i < flow->function->insns.count; i++) {
		const struct value *other = &flow->values.items[facts[i].address];

		if (other->via != address->via || other->pointee == tried ||
		    !extends(tried = other->pointee, base) ||
		    (uint64_t)address->offset >= tried->bytes)
			continue;
		cast.pointee = tried;
		target_find(&flow->scope, &cast, shape, &candidate);
		if (candidate.miss)
			continue;
		if (found.type && !type_holds(found.type, 0, tried) &&
		    !type_holds(tried, 0, found.type))
			return;
		if (!found.type || type_holds(tried, 0, found.type))
			found = candidate;
	}
	if (found.type)
		*target = found;
}

/* Names the field or the global that a pointer is loaded from, in the program's own terms. */
#include <string.h>

#include "types/flow.h"
#include "util/scope.h"

/* Slices, tuples, strings and Fortran's descriptors have no keyword before their names. */
bool via_is_wrapper(struct type *record)
{
	static const struct {
		enum language language;
		const char *prefix;
	} wrappers[] = {
		{ LANGUAGE_CXX, "std::" },	  { LANGUAGE_CXX, "__gnu_cxx::" },
		{ LANGUAGE_CXX, "boost::" },	  { LANGUAGE_CXX, "absl::" },
		{ LANGUAGE_RUST, "std::" },	  { LANGUAGE_RUST, "core::" },
		{ LANGUAGE_RUST, "alloc::" },	  { LANGUAGE_RUST, "hashbrown::" },
		{ LANGUAGE_GO, "hash<" },	  { LANGUAGE_GO, "bucket<" },
		{ LANGUAGE_GO, "runtime.iface" }, { LANGUAGE_GO, "runtime.eface" },
	};
	const char *name = type_name(record);

	if (!record->keyword)
		return true;
	if (!starts_with(name, record->keyword))
		return record->language == LANGUAGE_RUST || record->language == LANGUAGE_GO;
	name += strlen(record->keyword);
	for (size_t i = 0; *name && i < ARRAY_SIZE(wrappers); i++) {
		/* The units that dwz makes state no language. */
		if ((wrappers[i].language == record->language ||
		     record->language == LANGUAGE_OTHER) &&
		    starts_with(name + 1, wrappers[i].prefix))
			return true;
	}
	return false;
}

/* The last stretch of the path that runs through the program's own records, and the first of those.
 */
static struct type *own_stretch(const struct target *target, int *first, int *end)
{
	const struct member_path *path = &target->match.path;
	struct type *type = target->type, *owner = NULL;
	bool is_own = false;

	for (int i = 0; i < path->count; i++) {
		type = type_definition(type);
		if (path->steps[i] && (type->short_name || !i)) {
			bool was_own = is_own;

			is_own = !via_is_wrapper(type);
			if (is_own && !was_own) {
				owner = type;
				*first = i;
			}
		}
		if (is_own)
			*end = i + 1;
		type = path->steps[i] ? path->steps[i]->type : type->target;
	}
	return owner;
}

static char *field_name(const struct target *target, struct type *owner, int first, int end)
{
	struct member_match match = target->match;
	scoped_free char *field = NULL;

	if (end < match.path.count)
		match.rival_count = 0;
	match.path.count = end - first;
	for (int i = first; i < end; i++)
		match.path.steps[i - first] = target->match.path.steps[i];
	field = member_match_name(&match);
	return field ? str_format("%s.%s", type_name(owner), field) : str_copy(type_name(owner));
}

uint32_t via_of_word(struct flow *flow, const struct value *address, const struct target *target)
{
	int first = 0, end = 0;
	struct type *owner = own_stretch(target, &first, &end);
	scoped_free char *name = owner ? field_name(target, owner, first, end) : NULL;

	if (name)
		return names_add(&flow->holders, name);
	if (address->evidence == EVIDENCE_ADDRESS && address->base && address->base != BASE_FRAME)
		return names_add(&flow->holders, address->variable);
	/* A library's node, or an array of pointers, belongs to whatever led to it. */
	return address->via;
}

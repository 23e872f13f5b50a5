/* Names the field or the global that a pointer is loaded from, in the program's own terms. */
#include <ctype.h>
#include <string.h>

#include "types/flow.h"
#include "util/scope.h"

/* Rust's slices and tuples, and Go's slices, strings and maps, are named as the language has them.
 */
static bool is_built_in(const struct type *record, const char *name)
{
	if (record->language == LANGUAGE_GO)
		return !strchr(name, ' ') || starts_with(name, "hash<") ||
		       starts_with(name, "bucket<") || !isalpha((unsigned char)name[0]);
	return record->language == LANGUAGE_RUST && !isalpha((unsigned char)name[0]);
}

static bool is_wrapper(struct type *record)
{
	static const char *const libraries[] = {
		"std::",   "__gnu_cxx::", "boost::",	   "absl::",	    "core::",
		"alloc::", "hashbrown::", "runtime.iface", "runtime.eface",
	};
	const char *name = type_name(record), *bare;

	if (record->language == LANGUAGE_C)
		return false;
	if (!record->keyword || is_built_in(record, name))
		return true;
	bare = starts_with(name, record->keyword) ? name + strlen(record->keyword) + 1 : name;
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (starts_with(bare, libraries[i]))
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

			is_own = !is_wrapper(type);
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

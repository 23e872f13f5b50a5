/* What layouts need from any number of profiles: the types, and the samples on each part of them.
 */
#pragma once

#include "profile/query.h"

/* Samples that are alike. Ids and names are those of `type_uses.types`. */
struct type_use {
	uint64_t offset;
	uint64_t holder_offset; /* of the type in its holder, which `companions` counts from */
	uint32_t type;
	name_id field, companions;
	uint32_t holder; /* the sampled type that this one is a member of, or 0 */
	name_id holder_path;
	uint8_t op, page_shift, locality;
	uint8_t is_from_object; /* a runtime told its type */
	uint8_t is_in_library;	/* the code is a standard library's own */
	uint8_t unused[7];

	struct totals totals;
};

struct type_uses {
	const struct filter *filter;
	struct profile *types;
	struct table all;    /* of struct type_use */
	struct totals total; /* of the rows that passed the filter, typed or not */
	enum unit unit;
	uint64_t line_bytes;
};

#define TYPE_USE_PARTS (PART_ROWS | PART_MEMBERS | PART_OFFSETS | PART_PMU)

/* `filter` may be NULL, and must outlive `uses`. */
void type_uses_init(struct type_uses *uses, const struct filter *filter);
void type_uses_clear(struct type_uses *uses);
void type_uses_add(struct type_uses *uses, const struct profile *profile);
/* After the last profile: counts each sample also for the members that it lies in, as their types.
 */
void type_uses_add_members(struct type_uses *uses);

/* As KEY_TYPE has it. */
struct key_value type_uses_name(const struct type_uses *uses, uint32_t type);
/* By KEY_TYPE, heaviest first. The caller destroys it. */
struct query *type_uses_by_type(const struct type_uses *uses);

/* Whether `path` is the member's own, or that of something inside it. */
static inline bool path_lies_in(const char *path, const char *member_path)
{
	size_t length = strlen(member_path);

	return strncmp(path, member_path, length) == 0 && strchr(".[", path[length]);
}

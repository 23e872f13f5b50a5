/* How types lie inside one another. */
#pragma once

#include "debuginfo/type_graph.h"

/* The place of an offset within its element, also for a negative one. */
static inline int64_t floor_remainder(int64_t offset, uint64_t element_bytes)
{
	int64_t remainder = offset % (int64_t)element_bytes;

	return remainder < 0 ? remainder + (int64_t)element_bytes : remainder;
}

/* A member's size, as far as `offset` in the record needs it: one that is only declared is
 * completed only if it may reach there. */
uint64_t member_extent(const struct type *record, const struct member *member, int64_t offset);
/* Whether an `inner`, or an array of them, starts there. Members of a union do not count. */
bool type_holds(struct type *outer, int64_t offset, struct type *inner);
/* The innermost record with all those bytes, else `type`. It makes `offset` relative to that. */
struct type *type_record_around(struct type *type, int64_t *offset, uint64_t bytes);
/* The outermost type that starts at both places, or NULL. */
struct type *type_common_part(struct type *a, int64_t a_offset, struct type *b, int64_t b_offset);
/* Whether `small`'s members are also the first of `large`: C's way to share a header. */
bool type_is_prefix(struct type *small, struct type *large);
/* Whether it ends in an array that may run past its size. */
bool type_is_open_ended(struct type *type);
/* Whether it is a record with a pointer to its own type. */
bool type_links_to_itself(struct type *type);
/* Whether it is a defined record with no data, such as an allocator or an opaque handle. */
bool type_is_empty(struct type *type);

/* A growing array. A zeroed one is empty; pushing may move its items. */
#pragma once

#include <stdlib.h>

#include "util/alloc.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

static inline void *vec_make_room(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
	if (count < *capacity)
		return items;
	*capacity = count < 4 ? 4 : count * 2;
	return mem_resize(items, *capacity, item_bytes);
}

#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                   \
		(vec)->items = vec_make_room((vec)->items, (vec)->count, &(vec)->capacity,         \
					     sizeof(pushed_));                                     \
		(vec)->items[(vec)->count++] = pushed_;                                            \
	} while (0)

/* Adds an element with no value yet, and gives its address. */
#define vec_extend(vec)                                                                            \
	((vec)->items = vec_make_room((vec)->items, (vec)->count, &(vec)->capacity,                \
				      sizeof(*(vec)->items)),                                      \
	 &(vec)->items[(vec)->count++])

/* Makes room for `wanted` elements in all, which spares regrowing. */
#define vec_reserve(vec, wanted)                                                                   \
	do {                                                                                       \
		if ((vec)->capacity < (wanted)) {                                                  \
			(vec)->capacity = (wanted);                                                \
			(vec)->items =                                                             \
				mem_resize((vec)->items, (vec)->capacity, sizeof(*(vec)->items));  \
		}                                                                                  \
	} while (0)

/* Declares `item`, a pointer to each element in turn. */
#define vec_each(item, vec)                                                                        \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     item && item < (vec)->items + (vec)->count; item++)

/* NULL if it is empty. */
#define vec_last(vec) ((vec)->count ? &(vec)->items[(vec)->count - 1] : NULL)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* Frees what each item points to as well. */
#define vec_free_all(vec)                                                                          \
	do {                                                                                       \
		vec_each(owned_, vec)                                                              \
			free(*owned_);                                                             \
		vec_free(vec);                                                                     \
	} while (0)

/* -1, 0 or 1, for qsort. */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))

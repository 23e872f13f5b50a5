#pragma once

#include <stddef.h>

/*
 * The first index below `count` for which `is_before` is false, or else `count`. That expression
 * sees the index as `at`, and must be true for a leading stretch of indexes only.
 */
#define bisect(at, count, is_before)                                                               \
	({                                                                                         \
		size_t low_ = 0, high_ = (count);                                                  \
		while (low_ < high_) {                                                             \
			size_t at = low_ + (high_ - low_) / 2;                                     \
			if (is_before)                                                             \
				low_ = at + 1;                                                     \
			else                                                                       \
				high_ = at;                                                        \
		}                                                                                  \
		low_;                                                                              \
	})

/* The arithmetic of strides. */
#pragma once

#include "types/value.h"

enum {
	STRIDE_MAX = 1 << 30
};

static inline uint64_t magnitude(int64_t number)
{
	return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

/* The greatest common divisor, or a smaller one if that is too large to keep. */
static inline uint32_t common_step(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t remainder = a % b;

		a = b;
		b = remainder;
	}
	return a > STRIDE_MAX ? 1 : a;
}

/* All its possible numbers lie a multiple of this apart. */
static inline uint32_t step_of(const struct value *value)
{
	return common_step(magnitude(value->scale), value->stride);
}

static inline struct value unknown_multiple(uint32_t step, int64_t number, uint32_t origin)
{
	return (struct value){ .origin = step ? origin : 0,
			       .scale = (int32_t)step,
			       .number = number };
}

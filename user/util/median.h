#pragma once

#include <stddef.h>

/* Of at least one value, which it sorts. Of two in the middle, it gives the upper. */
double median(double *values, size_t count);

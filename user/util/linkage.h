#pragma once

#include <stdbool.h>
#include <sys/auxv.h>

/* The static program has no dynamic linker, and so no libdebuginfod. */
static inline bool can_load_libraries(void)
{
	return getauxval(AT_BASE);
}

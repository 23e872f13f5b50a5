/* Which package has a binary's debug info, by the lists of installed packages in its own root. */
#pragma once

#include "debuginfo/finder.h"

/*
 * What to give the package manager: a name, or for old RPM systems a path. NULL if no package owns
 * the binary. `build_id` may be empty. The caller frees it.
 */
char *debug_package_of(const struct finder *finder, const char *path, const char *build_id);

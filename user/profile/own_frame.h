/* The place in the user's own source that an access belongs to. */
#pragma once

#include "profile/profile.h"

/*
 * The innermost frame with a line outside system headers and standard libraries: of the site, or
 * else of its callers in `stack`, which may be 0. NULL if there is none. It needs PART_FRAMES.
 */
const struct profile_frame *profile_own_frame(const struct profile *profile, uint32_t site,
					      uint32_t stack);

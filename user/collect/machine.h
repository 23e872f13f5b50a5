/* Facts about this machine, as a profile keeps them. */
#pragma once

#include "profile/profile.h"

/* The size of a huge page that one page-table entry maps: 2M, with 4K base pages. */
uint64_t machine_pmd_bytes(void);
/* Fills in the host, kernel, processor and THP settings. `host` may be NULL. */
void machine_describe(struct profile *profile, struct profile_run *run, const char *host);

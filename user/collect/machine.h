/* Facts about this machine, as a profile keeps them. */
#pragma once

#include "process/vmstat.h"
#include "profile/profile.h"

/* Whether POWER's hash MMU is in use, and not its radix trees. */
bool machine_is_hashed(void);
/* The size of a huge page that one page-table entry maps: 2M, with 4K base pages. */
uint64_t machine_pmd_bytes(void);
/* Fills in the host, kernel, processor and THP settings. `host` may be NULL. */
void machine_describe(struct profile *profile, struct profile_run *run, const char *host);
/* At its end. `last` is as of its start, and is brought up to date. */
void machine_count_huge_pages(struct profile_run *run, struct vmstat *last);

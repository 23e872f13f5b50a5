/* Says what one location accesses: as a site, or in words. */
#pragma once

#include "worker/visit.h"

struct profile_site describe_site(struct visit *visit, const struct site_key *key);
/* Only its data, by the range of addresses in `key`. */
struct profile_site describe_range(struct visit *visit, const struct site_key *key);
/* Lines of text, which the caller frees. */
char *explain_site(struct visit *visit, const struct site_key *key);

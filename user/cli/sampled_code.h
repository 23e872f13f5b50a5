/* Finding again the code that a profile sampled, for `annotate` and `report --explain`. */
#pragma once

#include "symbolize/symbolizer.h"

/* Whether the running kernel is the one that all its runs sampled. */
bool profile_is_from_this_boot(const struct profile *profile);
/* What is at the image's path now. It borrows the profile's texts; `fd` may be -errno. */
struct code_file sampled_file_open(const struct profile *profile,
				   const struct profile_image *image);
void sampled_file_close(struct code_file *file);
/* What a worker is asked for this site. */
struct site_key sampled_site_key(const struct profile_site *site);
/* With no build id for the worker to check, the same symbol at the same place has to do. */
bool sampled_file_may_match(struct symbolizer *symbolizer, const struct code_file *file,
			    const struct profile *profile, const struct profile_site *site);

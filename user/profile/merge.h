/* Adding one profile to another. */
#pragma once

#include "profile/filter.h"
#include "profile/profile.h"

/*
 * Adds the `parts` (enum profile_part) of `from` to `into`, with only the records that they refer
 * to. Counts add up; of a mapping's sizes and flags, the later measurement stays. `filter`, which
 * may be NULL, selects rows, and regions and lines by their process and site. The caller sees to
 * it that both have one unit.
 */
void profile_merge(struct profile *into, const struct profile *from, unsigned int parts,
		   const struct filter *filter);
/*
 * The same for whole processes: `kept` is indexed by their ids in `from`, and has a slot for 0.
 * So is `stand_ins`, which may be NULL: the process that takes the samples of each.
 * A row keeps no type, and of its site only the image, the function and the access pattern.
 */
void profile_merge_processes(struct profile *into, const struct profile *from, unsigned int parts,
			     const bool *kept, const uint32_t *stand_ins);
/*
 * The same as profile_merge() for cache lines: a row keeps only its run, its facts and its totals,
 * and of the mappings only the shared ones of the lines' processes come.
 */
void profile_merge_lines(struct profile *into, const struct profile *from, unsigned int parts,
			 const struct filter *filter);
/* The same for code locations: a row keeps its site too, and no process, stack or mapping comes. */
void profile_merge_sites(struct profile *into, const struct profile *from, unsigned int parts,
			 const struct filter *filter);
/* The same as profile_merge() for the rows of some sites: `kept` is indexed as above. */
void profile_merge_code(struct profile *into, const struct profile *from, unsigned int parts,
			const struct filter *filter, const bool *kept);

/* Copies all that a site refers to into `into`, and returns the site with its ids there. */
struct profile_site profile_import_site(struct profile *into, const struct profile *from,
					struct profile_site site);

/* Works out the symbol, source lines, access and type of code locations. Only workers run this. */
#pragma once

#include "debuginfo/binary.h"
#include "protocol/job.h"
#include "protocol/listing.h"

struct site_resolver;

/* The binary must outlive it. */
struct site_resolver *site_resolver_create(struct binary *binary, enum effort effort);
void site_resolver_destroy(struct site_resolver *resolver);
/* From now on it describes no whole functions. */
void site_resolver_keep_to_asked(struct site_resolver *resolver);

/*
 * Adds to `map` the first of `keys`, which are in order of offset, and those after it in the
 * same function, or slice of a large one. Returns how many that is. Keys in the function's later
 * parts are added too, and passed over when their turn comes.
 */
size_t site_resolver_add_function(struct site_resolver *resolver, const struct site_key *keys,
				  size_t count, struct site_map *map);
/* Fills in a wait for each of `keys`, which are in order of offset, as their sites would have it.
 */
void site_resolver_find_waits(struct site_resolver *resolver, const struct site_key *keys,
			      size_t count, struct listed_wait *waits);
/* Lines of text, which the caller frees. */
char *site_resolver_explain(struct site_resolver *resolver, const struct site_key *key);

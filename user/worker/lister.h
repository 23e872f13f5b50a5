/* Disassembles sampled functions, and describes each of their instructions. */
#pragma once

#include "protocol/listing.h"
#include "worker/parent.h"
#include "worker/site_resolver.h"

/* Sends a listing for each function that holds one of `keys`, which are in order of offset. */
void list_functions(struct parent *parent, struct binary *binary, struct site_resolver *resolver,
		    const struct site_key *keys, size_t count);

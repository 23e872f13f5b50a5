/* The ways through the code to each sample, as a tree of names that can be pruned. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

struct call_paths {
	struct names names;
	struct table nodes; /* a parent comes before its children */
};

void call_paths_init(struct call_paths *paths);
void call_paths_clear(struct call_paths *paths);
/*
 * Adds the rows for which `kept` is not 0: callers, the function, and what is inlined there. Gives
 * the last node of each row, for the caller to free.
 */
uint32_t *call_paths_add(struct call_paths *paths, const struct profile *profile,
			 const uint32_t *kept);
/*
 * For each node, by id: itself, or if it is lighter than `least_weight`, a child "(other)" of its
 * nearest heavy ancestor. The caller frees it.
 */
uint32_t *call_paths_fold(struct call_paths *paths, uint64_t least_weight);
/* Keeps the nodes whose entry in `ids` is not 0, and their ancestors. Sets their new ids there. */
void call_paths_keep(struct call_paths *paths, uint32_t *ids);
/* {"names": [...], "nodes": [parent, name, ...]}. Both count from 1. */
json_t *call_paths_json(const struct call_paths *paths);

/* Fits a call tree's samples to bounds. The lightest lose detail first, and no total changes. */
#pragma once

#include "output/call_tree.h"

struct tree_bounds {
	size_t samples, label_sets; /* each must be at least the number of page sizes */
	size_t depth;
};

struct pruned_tree {
	struct table samples; /* of struct tree_sample */
	/* Of the samples that lost frames, and of those that lost labels. */
	uint64_t stack_weight, label_weight;
};

/*
 * The tree must be finished. It gains frames and nodes, and keeps its own samples. What is left
 * out is named "(other)", "(other code)" or "(other callers)". The page size always stays.
 */
struct pruned_tree tree_prune(struct call_tree *tree, struct tree_bounds bounds);

/*
 * Samples as stacks, for pprof and folded: the process and the page size, callers, inlined frames,
 * then the type and the field.
 * With --sort, the values of its keys are the frames instead.
 */
#pragma once

#include "output/report.h"

enum frame_role {
	FRAME_CODE,
	FRAME_DATA,
	FRAME_OUTER, /* the service, the process, or a key of --sort */
	FRAME_PAGE_SIZE,
};

struct tree_frame {
	name_id name, file;
	uint32_t line;
	enum frame_role role;
};

struct tree_node {
	uint32_t parent, frame;
};

enum {
	TREE_LABELS = 9
};

extern const enum key tree_label_keys[TREE_LABELS];

struct tree_sample {
	uint32_t leaf; /* a node */
	name_id labels[TREE_LABELS];

	struct totals totals;
};

struct call_tree {
	const struct report_options *options;
	struct names names; /* made safe */
	struct table frames, nodes, samples;
	struct totals total;
	struct run_totals runs;
};

/* These have the types that struct report_writer asks for. */
void *call_tree_create(const struct report_options *options);
void call_tree_add(void *state, const struct profile *profile);
void call_tree_destroy(void *state);
/* Sorts the samples, heaviest first, and applies --top. Nothing can be added afterwards. */
void call_tree_finish(struct call_tree *tree);
/* Heaviest first. Nothing can be added to that table afterwards, or found in it. */
void tree_samples_sort(struct table *samples);
/* The node for this frame below `parent`, which is 0 at the root. */
uint32_t call_tree_push(struct call_tree *tree, uint32_t parent, struct tree_frame frame);

typedef VEC(uint64_t) frame_ids;

/* Replaces the contents of `stack` with the sample's frames, leaf first. */
void call_tree_stack(const struct call_tree *tree, const struct tree_sample *sample,
		     frame_ids *stack);

/* Folded stacks, as flame graph tools read them: "root;...;leaf COUNT". */
#include <inttypes.h>

#include "output/call_tree.h"
#include "output/writer.h"

static void write_stack(const struct call_tree *tree, const struct tree_sample *sample, FILE *out)
{
	frame_ids stack = { 0 };

	call_tree_stack(tree, sample, &stack);
	while (stack.count) {
		const struct tree_frame *frame =
			table_at(&tree->frames, stack.items[--stack.count]);

		for (const char *at = names_text(&tree->names, frame->name); *at; at++)
			fputc(*at == ';' ? ',' : *at, out);
		fputs(stack.count ? ";" : "", out);
	}
	vec_free(&stack);
}

/*
 * A count is a weight, in samples of the mean weight. So it is the plain number of samples where
 * all were taken at one rate, and the counts always add up to the samples.
 */
static void folded_write(void *state, FILE *out)
{
	struct call_tree *tree = state;
	uint64_t weight_so_far = 0, count_so_far = 0;

	call_tree_finish(tree);
	table_each(const struct tree_sample, sample, &tree->samples) {
		uint64_t count = sample->totals.samples;

		weight_so_far += sample->totals.weight;
		if (tree->total.weight)
			count = (uint64_t)(((unsigned __int128)weight_so_far * tree->total.samples +
					    tree->total.weight / 2) /
					   tree->total.weight) -
				count_so_far;
		count_so_far += count;
		if (!count)
			continue;
		write_stack(tree, sample, out);
		fprintf(out, " %" PRIu64 "\n", count);
	}
}

const struct report_writer folded_writer = {
	PART_FRAMES | PART_STACKS | PART_OFFSETS,
	call_tree_create,
	call_tree_add,
	folded_write,
	call_tree_destroy,
};

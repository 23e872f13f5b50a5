#include "output/tree_prune.h"

#include <math.h>

#include "util/bisect.h"
#include "util/scope.h"

#define ALL SIZE_MAX
#define KEY_BIT(key) (1ULL << KEY_##key)
#define ACCESS_KEYS (KEY_BIT(OP) | KEY_BIT(LEVEL) | KEY_BIT(TLB))
#define SERVICE_KEYS (KEY_BIT(COMM) | KEY_BIT(SERVICE) | KEY_BIT(CONTAINER) | KEY_BIT(POD))

_Static_assert(KEY_COUNT <= 64, "a key is a bit");

/* How much of a sample is kept. Each grade in a list keeps less than the one before. */
struct grade {
	double worth; /* a pile of this grade stays when it is so many times lighter */
	size_t outer_frames, code_frames;
	bool has_lines, has_data;
	uint64_t lost_labels;
};

/* Callers go first, so that functions and data keep their totals for as long as possible. */
static const struct grade stack_grades[] = {
	{ .worth = 1 },
	{ 1, ALL, 8, .has_lines = true, .has_data = true },
	{ 2, ALL, 3, .has_lines = true, .has_data = true },
	{ 4, ALL, 1, .has_lines = true, .has_data = true },
	{ 256, ALL, 1, .has_data = true },
	{ 1024, ALL, .has_data = true },
	{ 4096, .outer_frames = 3 },
	{ 4096, .outer_frames = 2 },
	{ 4096, .outer_frames = 1 },
	{ .worth = 4096 },
};

static const struct grade label_grades[] = {
	{ .worth = 1 },
	{ 16, .lost_labels = ACCESS_KEYS },
	{ 16, .lost_labels = ACCESS_KEYS | KEY_BIT(COMM) },
	{ 64, .lost_labels = ACCESS_KEYS | SERVICE_KEYS },
	{ 64, .lost_labels = ACCESS_KEYS | SERVICE_KEYS | KEY_BIT(HOST) },
};

enum {
	BARS = 640,
	BARS_PER_DOUBLING = 8,
};

struct pruner {
	struct call_tree *tree;
	frame_ids stack;
};

/* The samples that are alike at one grade. */
struct pile {
	struct tree_sample sample; /* its totals are unused */

	uint32_t coarser; /* its pile at the next grade */
	double mass;	  /* that comes down to it */
};

struct ladder {
	const struct table *samples;
	const struct grade *grades;
	size_t count;
	struct table piles[ARRAY_SIZE(stack_grades)];
};

static uint32_t push_marker(struct call_tree *tree, uint32_t node, const char *name,
			    enum frame_role role)
{
	return call_tree_push(tree, node,
			      (struct tree_frame){ names_add(&tree->names, name), .role = role });
}

/* The innermost code and the outermost of the rest stay. One marker stands for each run. */
static uint32_t cut_stack(struct pruner *pruner, const struct tree_sample *sample,
			  const struct grade *grade)
{
	struct call_tree *tree = pruner->tree;
	size_t code_left = 0, outer_seen = 0;
	uint32_t node = 0;
	bool is_marked = false;

	call_tree_stack(tree, sample, &pruner->stack);
	vec_each(id, &pruner->stack)
		code_left +=
			((struct tree_frame *)table_at(&tree->frames, *id))->role == FRAME_CODE;
	while (pruner->stack.count) {
		struct tree_frame frame = *(struct tree_frame *)table_at(
			&tree->frames, pruner->stack.items[--pruner->stack.count]);
		bool stays = frame.role == FRAME_PAGE_SIZE ||
			     (frame.role == FRAME_OUTER && outer_seen++ < grade->outer_frames) ||
			     (frame.role == FRAME_CODE && code_left-- <= grade->code_frames) ||
			     (frame.role == FRAME_DATA && grade->has_data);

		frame.line = grade->has_lines ? frame.line : 0;
		if (stays)
			node = call_tree_push(tree, node, frame);
		else if (!is_marked)
			node = push_marker(tree, node,
					   !grade->has_data	? QUERY_OTHER
					   : grade->code_frames ? "(other callers)"
								: "(other code)",
					   frame.role);
		is_marked = !stays;
	}
	return node;
}

static struct tree_sample coarsen(struct pruner *pruner, struct tree_sample sample,
				  const struct grade *grade)
{
	if (sample.leaf)
		sample.leaf = cut_stack(pruner, &sample, grade);
	for (size_t i = 0; i < TREE_LABELS; i++)
		if (sample.labels[i] && grade->lost_labels >> tree_label_keys[i] & 1)
			sample.labels[i] = names_add(&pruner->tree->names, QUERY_OTHER);
	return sample;
}

static void ladder_build(struct ladder *ladder, struct pruner *pruner)
{
	struct table *piles = ladder->piles;

	for (size_t i = 0; i < ladder->count; i++)
		piles[i] = TABLE_KEYED(struct pile, offsetof(struct tree_sample, totals));
	/* A PMU's stores may have no weight. */
	table_each(const struct tree_sample, sample, ladder->samples)
		table_intern(piles,
			     &(struct pile){ *sample, .mass = (double)sample->totals.weight +
							      (double)sample->totals.samples });
	for (size_t i = 1; i < ladder->count; i++)
		table_each(struct pile, pile, &piles[i - 1])
			pile->coarser = table_intern(
				&piles[i], &(struct pile){ .sample = coarsen(pruner, pile->sample,
									     &ladder->grades[i]) });
}

static bool stays(const struct ladder *ladder, size_t grade, const struct pile *pile, double bar)
{
	return grade + 1 == ladder->count || pile->mass * ladder->grades[grade].worth >= bar;
}

/* Lets each pile that is under the bar fall to the next grade. Returns how many stay. */
static size_t ladder_settle(struct ladder *ladder, double bar)
{
	size_t count = 0;

	for (size_t i = 1; i < ladder->count; i++)
		table_each(struct pile, pile, &ladder->piles[i])
			pile->mass = 0;
	for (size_t i = 0; i < ladder->count; i++)
		table_each(const struct pile, pile, &ladder->piles[i]) {
			if (stays(ladder, i, pile, bar))
				count += pile->mass > 0;
			else
				((struct pile *)table_at(&ladder->piles[i + 1], pile->coarser))
					->mass += pile->mass;
		}
	return count;
}

static double bar_at(size_t index)
{
	return exp2((double)index / BARS_PER_DOUBLING);
}

/* What each of the sorted `samples` becomes, so that at most `most` differ. The caller frees it. */
static struct tree_sample *fit(struct pruner *pruner, const struct table *samples, size_t most,
			       const struct grade *grades, size_t grade_count)
{
	struct tree_sample *fitted = mem_alloc(samples->count + 1, sizeof(*fitted));
	struct ladder ladder = { samples, grades, .count = grade_count };

	for (uint32_t i = 0; i < samples->count; i++)
		fitted[i] = *(struct tree_sample *)table_at(samples, i + 1);
	if (samples->count <= most)
		return fitted;
	ladder_build(&ladder, pruner);
	double bar = bar_at(bisect(at, BARS, ladder_settle(&ladder, bar_at(at)) > most));
	/* Many weigh the same, so a bar may leave much room. The heaviest under it get that. */
	ssize_t room = (ssize_t)most - (ssize_t)ladder_settle(&ladder, bar);

	for (uint32_t i = 0; i < samples->count; i++) {
		const struct pile *pile = table_at(ladder.piles, i + 1);

		if (stays(&ladder, 0, pile, bar) || room-- > 0)
			continue;
		for (size_t grade = 0; !stays(&ladder, grade, pile, bar); grade++)
			pile = table_at(&ladder.piles[grade + 1], pile->coarser);
		memcpy(&fitted[i], &pile->sample, offsetof(struct tree_sample, totals));
	}
	for (size_t i = 0; i < grade_count; i++)
		table_clear(&ladder.piles[i]);
	return fitted;
}

static void add_sample(struct table *samples, const struct tree_sample *sample)
{
	totals_add(&((struct tree_sample *)table_put(samples, sample, NULL))->totals,
		   &sample->totals);
}

static struct tree_sample labels_of(struct tree_sample sample)
{
	sample.leaf = 0;
	return sample;
}

/* The samples, sorted, with the labels that they keep and no more than the deepest stack. */
static struct table bound_labels(struct pruner *pruner, struct tree_bounds bounds,
				 struct pruned_tree *pruned)
{
	const struct table *whole = &pruner->tree->samples;
	struct table samples = TABLE(struct tree_sample, totals);
	scoped(table_clear) struct table unsorted = samples, sets = samples;
	/* The marker, and the frames that are not code, must fit too. */
	struct grade shallow = { 0, ALL, bounds.depth - 6, true, true, 0 };

	table_each(const struct tree_sample, sample, whole)
		add_sample(&unsorted, (struct tree_sample[]){ labels_of(*sample) });
	tree_samples_sort(&unsorted);
	table_each(const struct tree_sample, set, &unsorted)
		add_sample(&sets, set);
	scoped_free struct tree_sample *fitted =
		fit(pruner, &sets, bounds.label_sets, label_grades, ARRAY_SIZE(label_grades));

	table_each(const struct tree_sample, sample, whole) {
		struct tree_sample set = labels_of(*sample);
		struct tree_sample kept = fitted[table_intern(&sets, &set) - 1];

		if (memcmp(kept.labels, set.labels, sizeof(set.labels)) != 0)
			pruned->label_weight += sample->totals.weight;
		call_tree_stack(pruner->tree, sample, &pruner->stack);
		kept.leaf = pruner->stack.count > bounds.depth ? cut_stack(pruner, sample, &shallow)
							       : sample->leaf;
		kept.totals = sample->totals;
		add_sample(&samples, &kept);
	}
	tree_samples_sort(&samples);
	return samples;
}

struct pruned_tree tree_prune(struct call_tree *tree, struct tree_bounds bounds)
{
	struct pruner pruner = { .tree = tree };
	struct pruned_tree pruned = { .samples = TABLE(struct tree_sample, totals) };
	scoped(table_clear) struct table samples = bound_labels(&pruner, bounds, &pruned);
	scoped_free struct tree_sample *fitted =
		fit(&pruner, &samples, bounds.samples, stack_grades, ARRAY_SIZE(stack_grades));

	table_each(const struct tree_sample, sample, &samples) {
		const struct tree_sample *kept = &fitted[table_id(&samples, sample) - 1];

		pruned.stack_weight += kept->leaf == sample->leaf ? 0 : sample->totals.weight;
		add_sample(&pruned.samples, kept);
	}
	vec_free(&pruner.stack);
	return pruned;
}

#include "output/call_tree.h"

#include <string.h>

#include "output/text.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	MOST_INLINED = 64
};

const enum key tree_label_keys[TREE_LABELS] = {
	KEY_PAGE_SIZE, KEY_OP,	KEY_LEVEL, KEY_TLB,	KEY_COMM,
	KEY_CONTAINER, KEY_POD, KEY_HOST,  KEY_SERVICE,
};

/* What has been worked out for the profile that is being added. */
struct builder {
	struct call_tree *tree;
	const struct profile *profile;
	bool is_folded;	      /* that text has no labels or lines */
	enum frame_role role; /* of the frames that are pushed next */
	name_id *names;
	struct table values, stacks;
};

struct known_stack {
	uint32_t parent, stack;

	uint32_t node;
};

struct known_value {
	const char *text;
	uint64_t number, key;

	name_id name;
};

void *call_tree_create(const struct report_options *options)
{
	return mem_new(struct call_tree, .options = options, .frames = TABLE_SET(struct tree_frame),
		       .nodes = TABLE_SET(struct tree_node),
		       .samples = TABLE(struct tree_sample, totals));
}

void call_tree_destroy(void *state)
{
	struct call_tree *tree = state;

	names_clear(&tree->names);
	table_clear(&tree->frames);
	table_clear(&tree->nodes);
	table_clear(&tree->samples);
	free(tree);
}

/* Takes `text`. */
static name_id add_name(struct call_tree *tree, char *text)
{
	scoped_free char *safe = text_safe(text);

	free(text);
	return names_add(&tree->names, safe);
}

static name_id copy_name(struct builder *builder, name_id name)
{
	if (name && !builder->names[name])
		builder->names[name] =
			add_name(builder->tree, str_copy(profile_text(builder->profile, name)));
	return builder->names[name];
}

static name_id value_name(struct builder *builder, enum key key, const struct profile_row *row)
{
	struct key_value value = key_value_of(key, builder->profile, row);
	uint64_t step = builder->tree->options->step_ns / NS_PER_SECOND;

	if (!value.known)
		return 0;
	value.number -= key == KEY_TIME && step ? value.number % step : 0;
	struct known_value *known = table_put(
		&builder->values, &(struct known_value){ value.text, value.number, key, 0 }, NULL);

	if (!known->name)
		known->name = add_name(builder->tree, key_value_format(key, value));
	return known->name;
}

uint32_t call_tree_push(struct call_tree *tree, uint32_t parent, struct tree_frame frame)
{
	if (!frame.name)
		frame.name = names_add(&tree->names, "[unknown]");
	return table_intern(&tree->nodes,
			    &(struct tree_node){ parent, table_intern(&tree->frames, &frame) });
}

static uint32_t push_name(struct builder *builder, uint32_t parent, name_id name)
{
	return call_tree_push(builder->tree, parent,
			      (struct tree_frame){ name, .role = builder->role });
}

static uint32_t push_joined(struct builder *builder, uint32_t parent, const char *before,
			    name_id name, const char *after)
{
	struct names *names = &builder->tree->names;
	scoped_free char *text = str_format("%s%s%s", before, names_text(names, name) ?: "", after);

	return push_name(builder, parent, names_add(names, text));
}

/* Of a longer chain, the outermost frames give way to the function itself. */
static uint32_t push_inlined(struct builder *builder, uint32_t parent,
			     const struct profile_site *site)
{
	struct tree_frame chain[MOST_INLINED];
	size_t count = 0;

	for (uint32_t id = site->frame; id && count < MOST_INLINED; count++) {
		const struct profile_frame *frame = table_at(&builder->profile->frames, id);

		chain[count] = (struct tree_frame){ .name = copy_name(builder, frame->function) };
		if (!builder->is_folded) {
			chain[count].file = copy_name(builder, frame->file);
			chain[count].line = frame->line;
		}
		id = frame->outer;
	}
	if (count && site->symbol)
		chain[count - 1].name = copy_name(builder, site->symbol);
	while (count)
		parent = call_tree_push(builder->tree, parent, chain[--count]);
	return parent;
}

static uint32_t push_code(struct builder *builder, uint32_t parent, uint32_t id)
{
	const struct profile_site *site = table_at(&builder->profile->sites, id);

	if (site && site->frame)
		return push_inlined(builder, parent, site);
	if (site && site->symbol)
		return push_name(builder, parent, copy_name(builder, site->symbol));
	if (site && site->kind == SITE_RETURN && !site->image)
		return push_name(builder, parent, names_add(&builder->tree->names, "[cut]"));
	name_id dso = value_name(builder, KEY_DSO, &(struct profile_row){ .site = id });

	if (!dso || *names_text(&builder->tree->names, dso) == '[')
		return push_name(builder, parent, dso);
	return push_joined(builder, parent, "[", dso, "]");
}

static uint32_t push_callers(struct builder *builder, uint32_t parent, uint32_t id)
{
	const struct profile_stack *stack = table_at(&builder->profile->stacks, id);
	struct known_stack key = { parent, id, 0 };
	const struct known_stack *known = stack ? table_find(&builder->stacks, &key) : NULL;

	if (!stack || known)
		return known ? known->node : parent;
	key.node = push_code(builder, push_callers(builder, parent, stack->outer), stack->site);
	table_intern(&builder->stacks, &key);
	return key.node;
}

static uint32_t push_data(struct builder *builder, uint32_t parent, const struct profile_row *row)
{
	name_id type = value_name(builder, KEY_TYPE, row),
		field = value_name(builder, KEY_FIELD, row);
	const struct names *names = &builder->tree->names;

	if (!type)
		return parent;
	parent = push_name(builder, parent, type);
	if (!field)
		return parent;
	if (builder->is_folded)
		return push_name(builder, parent, field);
	/* pprof adds up the frames of one name, and many types have a `next`. */
	scoped_free char *suffix = str_format(".%s", names_text(names, field));

	return push_joined(builder, parent, "", type, suffix);
}

/* Folded text has no labels, and Parca may drop pprof's. */
static uint32_t push_owner(struct builder *builder, const struct profile_row *row)
{
	name_id comm = value_name(builder, KEY_COMM, row),
		service = value_name(builder, KEY_SERVICE, row),
		size = value_name(builder, KEY_PAGE_SIZE, row);
	uint32_t node = builder->is_folded || service == comm ? 0 : push_name(builder, 0, service);

	node = push_name(builder, node, comm);
	builder->role = FRAME_PAGE_SIZE;
	return push_joined(builder, node, "[", size, size ? " pages]" : "no page size]");
}

static uint32_t push_row(struct builder *builder, const struct profile_row *row)
{
	const struct key_list *keys = &builder->tree->options->sort;
	uint32_t node = 0;

	builder->role = FRAME_OUTER;
	for (size_t i = 0; i < keys->count; i++)
		node = push_name(builder, node, value_name(builder, keys->items[i], row));
	if (keys->count)
		return node;
	node = push_owner(builder, row);
	builder->role = FRAME_CODE;
	node = push_code(builder, push_callers(builder, node, row->stack), row->site);
	builder->role = FRAME_DATA;
	return push_data(builder, node, row);
}

void call_tree_add(void *state, const struct profile *profile)
{
	struct call_tree *tree = state;
	struct builder builder = {
		.tree = tree,
		.profile = profile,
		.is_folded = tree->options->format == FORMAT_FOLDED,
		.names = mem_alloc(profile->names.texts.count + 1, sizeof(name_id)),
		.values = TABLE(struct known_value, name),
		.stacks = TABLE(struct known_stack, node),
	};

	run_totals_add(&tree->runs, profile);
	table_each(const struct profile_row, row, &profile->rows) {
		if (!row->totals.samples || !filter_matches(&tree->options->where, profile, row))
			continue;
		struct tree_sample key = { .leaf = push_row(&builder, row) };

		for (size_t i = 0; !builder.is_folded && i < TREE_LABELS; i++)
			key.labels[i] = value_name(&builder, tree_label_keys[i], row);
		totals_add(&((struct tree_sample *)table_put(&tree->samples, &key, NULL))->totals,
			   &row->totals);
		totals_add(&tree->total, &row->totals);
	}
	table_clear(&builder.values);
	table_clear(&builder.stacks);
	free(builder.names);
}

static int compare_samples(const void *left, const void *right)
{
	const struct tree_sample *a = left, *b = right;

	return compare_numbers(b->totals.weight, a->totals.weight)
		       ?: memcmp(a, b, offsetof(struct tree_sample, totals));
}

void tree_samples_sort(struct table *samples)
{
	if (samples->count)
		qsort(samples->records, samples->count, samples->record_bytes, compare_samples);
}

void call_tree_finish(struct call_tree *tree)
{
	struct table *samples = &tree->samples;

	tree_samples_sort(samples);
	if (tree->options->top && tree->options->top < samples->count)
		samples->count = tree->options->top;
}

void call_tree_stack(const struct call_tree *tree, const struct tree_sample *sample,
		     frame_ids *stack)
{
	stack->count = 0;
	for (const struct tree_node *node = table_at(&tree->nodes, sample->leaf); node;
	     node = table_at(&tree->nodes, node->parent))
		vec_push(stack, node->frame);
}

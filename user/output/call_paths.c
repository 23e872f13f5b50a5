#include "output/call_paths.h"

#include "output/json.h"
#include "util/scope.h"

enum {
	MOST_INLINED = 16
};

struct node {
	uint32_t parent;
	name_id name;

	uint64_t weight; /* with that of all below it */
};

/* For the profile that is being added. */
struct adder {
	struct call_paths *paths;
	const struct profile *profile;
	uint32_t *stack_nodes;
};

void call_paths_init(struct call_paths *paths)
{
	*paths = (struct call_paths){ .nodes = TABLE(struct node, weight) };
}

void call_paths_clear(struct call_paths *paths)
{
	names_clear(&paths->names);
	table_clear(&paths->nodes);
}

static struct node *node_at(const struct call_paths *paths, uint32_t id)
{
	return table_at(&paths->nodes, id);
}

static uint32_t child(struct call_paths *paths, uint32_t parent, const char *name)
{
	return table_intern(&paths->nodes,
			    &(struct node){ parent, names_add(&paths->names, name), 0 });
}

static uint32_t add_function(const struct adder *adder, uint32_t parent, uint32_t id)
{
	const struct profile_row row = { .site = id };
	const struct profile_site *site = table_at(&adder->profile->sites, id);
	const char *unnamed = site && site->kind == SITE_RETURN ? "[cut]" : UNKNOWN_MAPPING;

	return child(adder->paths, parent,
		     key_value_of(KEY_SYMBOL, adder->profile, &row).text
			     ?: key_value_of(KEY_DSO, adder->profile, &row).text ?: unnamed);
}

static uint32_t add_callers(const struct adder *adder, uint32_t id)
{
	const struct profile_stack *stack = table_at(&adder->profile->stacks, id);

	if (stack && !adder->stack_nodes[id])
		adder->stack_nodes[id] =
			add_function(adder, add_callers(adder, stack->outer), stack->site);
	return adder->stack_nodes[id];
}

/* The outermost frame is the function itself. */
static uint32_t add_inlined(const struct adder *adder, uint32_t parent, uint32_t id, int room)
{
	const struct profile_frame *frame = table_at(&adder->profile->frames, id);

	if (!frame || !frame->outer || !room)
		return parent;
	return child(adder->paths, add_inlined(adder, parent, frame->outer, room - 1),
		     profile_text(adder->profile, frame->function) ?: UNKNOWN_MAPPING);
}

uint32_t *call_paths_add(struct call_paths *paths, const struct profile *profile,
			 const uint32_t *kept)
{
	scoped_free uint32_t *stack_nodes = mem_alloc(profile->stacks.count + 1, sizeof(uint32_t));
	uint32_t *leaves = mem_alloc(profile->rows.count + 1, sizeof(*leaves));
	const struct adder adder = { paths, profile, stack_nodes };

	for (uint32_t i = 0; i < profile->rows.count; i++) {
		const struct profile_row *row = table_at(&profile->rows, i + 1);
		const struct profile_site *site = table_at(&profile->sites, row->site);

		if (!kept[i])
			continue;
		uint32_t function =
			add_function(&adder, add_callers(&adder, row->stack), row->site);

		leaves[i] = add_inlined(&adder, function, site ? site->frame : 0, MOST_INLINED);
		for (uint32_t id = leaves[i]; id; id = node_at(paths, id)->parent)
			node_at(paths, id)->weight += row->totals.weight;
	}
	return leaves;
}

uint32_t *call_paths_fold(struct call_paths *paths, uint64_t least_weight)
{
	uint32_t count = paths->nodes.count;
	uint32_t *ids = mem_alloc(count + 1, sizeof(*ids));

	for (uint32_t id = 1; id <= count; id++) {
		const struct node node = *node_at(paths, id);

		if (node.weight >= least_weight)
			ids[id] = id;
		else if (ids[node.parent] == node.parent)
			ids[id] = child(paths, node.parent, QUERY_OTHER);
		else
			ids[id] = ids[node.parent];
	}
	return ids;
}

void call_paths_keep(struct call_paths *paths, uint32_t *ids)
{
	scoped(call_paths_clear) struct call_paths all = *paths;

	call_paths_init(paths);
	for (uint32_t id = all.nodes.count; id; id--)
		ids[node_at(&all, id)->parent] |= ids[id];
	ids[0] = 0;
	for (uint32_t id = 1; id <= all.nodes.count; id++) {
		const struct node *node = node_at(&all, id);

		if (!ids[id])
			continue;
		ids[id] = child(paths, ids[node->parent], names_text(&all.names, node->name));
		node_at(paths, ids[id])->weight = node->weight;
	}
}

json_t *call_paths_json(const struct call_paths *paths)
{
	json_t *names = json_array(), *nodes = json_array();

	vec_each(name, &paths->names.texts)
		json_array_append_new(names, json_name(*name));
	table_each(const struct node, node, &paths->nodes) {
		json_array_append_new(nodes, json_count(node->parent));
		json_array_append_new(nodes, json_count(node->name));
	}
	return json_pack("{so so}", "names", names, "nodes", nodes);
}

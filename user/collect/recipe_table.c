#include "collect/recipe_table.h"

#include "insn/recipes.h"

static struct recipe_set *set_of(const struct sampler *sampler, uint64_t code_hash)
{
	return &sampler->recipes[code_hash & sampler->bpf->rodata->options.recipe_set_mask];
}

/* An empty entry has the hash 0, which no code has. */
static struct recipe_entry *find_way(struct recipe_set *set, uint64_t code_hash)
{
	for (int way = 0; way < RECIPE_WAYS; way++)
		if (recipe_entry_hash(&set->ways[way]) == code_hash)
			return &set->ways[way];
	return NULL;
}

const struct recipe *recipe_table_find(const struct sampler *sampler, uint64_t code_hash)
{
	const struct recipe_entry *entry = find_way(set_of(sampler, code_hash), code_hash);

	return entry ? &entry->recipe : NULL;
}

void recipe_table_add(struct sampler *sampler, const struct keyed_recipe *recipe)
{
	struct recipe_set *set = set_of(sampler, recipe->code_hash);
	struct recipe_entry *way = find_way(set, recipe->code_hash),
			    entry = { .check = recipe->code_hash };
	bool clashes = way && !(way->recipe.flags & RECIPE_FROM_WINDOW);

	entry.recipe = clashes ? recipe_merge(&way->recipe, &recipe->recipe) : recipe->recipe;
	entry.check = recipe_entry_hash(&entry);
	if (!way)
		way = find_way(set, 0);
	if (!way)
		way = &set->ways[sampler->evictions++ % RECIPE_WAYS];
	*way = entry;
}

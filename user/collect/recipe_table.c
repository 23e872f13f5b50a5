#include "collect/recipe_table.h"

#include "insn/recipes.h"
#include "util/scope.h"

enum {
	PREFETCH_DISTANCE = 12, /* the table is too large for a core's caches */
};

static struct recipe_set *set_of(const struct sampler *sampler, uint64_t key, int choice)
{
	return &sampler->recipes[recipe_set_index(key, choice,
						  sampler->bpf->rodata->options.recipe_set_mask)];
}

/* An empty entry has the key 0, which no code has. */
static struct recipe_entry *find_way(struct recipe_set *set, uint64_t key)
{
	for (int way = 0; way < RECIPE_WAYS; way++)
		if (recipe_entry_hash(&set->ways[way]) == key)
			return &set->ways[way];
	return NULL;
}

/* Sets never empty, so an entry is in its second only if its first is full. */
static struct recipe_entry *find_entry(const struct sampler *sampler, uint64_t key)
{
	struct recipe_set *first = set_of(sampler, key, 0);
	struct recipe_entry *entry = find_way(first, key);

	return entry || find_way(first, 0) ? entry : find_way(set_of(sampler, key, 1), key);
}

const struct recipe *recipe_table_find(const struct sampler *sampler, uint64_t scope,
				       uint64_t code_hash)
{
	const struct recipe_entry *entry = find_entry(sampler, key_in_scope(scope, code_hash));

	return entry ? &entry->recipe : NULL;
}

/* An empty way, else a spare one. A recipe that a sample asked for may also evict its like. */
static void place(struct sampler *sampler, struct recipe_entry entry)
{
	uint64_t key = recipe_entry_hash(&entry);
	struct recipe_set *sets[] = { set_of(sampler, key, 0), set_of(sampler, key, 1) };
	struct recipe_entry *way = find_way(sets[0], 0) ?: find_way(sets[1], 0);
	unsigned int turn = sampler->evictions += !way;

	for (unsigned int i = turn; !way && i != turn + 2 * RECIPE_WAYS; i++) {
		struct recipe_entry *other = &sets[i / RECIPE_WAYS % 2]->ways[i % RECIPE_WAYS];

		way = other->recipe.is_spare ? other : NULL;
	}
	if (!way && !entry.recipe.is_spare)
		way = &sets[turn / RECIPE_WAYS % 2]->ways[turn % RECIPE_WAYS];
	if (way)
		*way = entry;
}

static void add_recipe(struct sampler *sampler, const struct keyed_recipe *recipe)
{
	struct recipe_entry *known = find_entry(sampler, recipe->code_hash),
			    entry = { .check = recipe->code_hash };
	bool clashes = known && !(known->recipe.flags & RECIPE_FROM_WINDOW);

	entry.recipe = clashes ? recipe_merge(&known->recipe, &recipe->recipe) : recipe->recipe;
	entry.check = recipe_entry_hash(&entry);
	sampler->recipes_added += !known && !(entry.recipe.flags & RECIPE_FROM_WINDOW);
	if (known)
		*known = entry;
	else
		place(sampler, entry);
}

void recipe_table_restore(struct sampler *sampler, const struct keyed_recipe *recipes, size_t count)
{
	for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
		if (i < count) {
			const struct recipe_set *set = set_of(sampler, recipes[i].code_hash, 0);

			__builtin_prefetch(&set->ways[0]);
			__builtin_prefetch(&set->ways[RECIPE_WAYS - 1]);
		}
		if (i >= PREFETCH_DISTANCE)
			add_recipe(sampler, &recipes[i - PREFETCH_DISTANCE]);
	}
}

void recipe_table_add(struct sampler *sampler, uint64_t scope, const struct keyed_recipe *recipes,
		      size_t count)
{
	scoped_free struct keyed_recipe *filed = mem_resize(NULL, count, sizeof(*filed));

	for (size_t i = 0; i < count; i++)
		filed[i] = (struct keyed_recipe){ key_in_scope(scope, recipes[i].code_hash),
						  recipes[i].recipe };
	recipe_table_restore(sampler, filed, count);
}

size_t recipe_table_list(const struct sampler *sampler, struct keyed_recipe *recipes)
{
	size_t count = 0;

	for (size_t set = 0; set <= sampler->bpf->rodata->options.recipe_set_mask; set++) {
		for (int way = 0; way < RECIPE_WAYS; way++) {
			const struct recipe_entry *entry = &sampler->recipes[set].ways[way];
			struct keyed_recipe keyed = { recipe_entry_hash(entry), entry->recipe };

			if (keyed.code_hash && !(keyed.recipe.flags & RECIPE_FROM_WINDOW))
				recipes[count++] = keyed;
		}
	}
	return count;
}

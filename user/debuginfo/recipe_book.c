#include "debuginfo/recipe_book.h"

#include "debuginfo/decode.h"
#include "util/scope.h"

enum {
	STRETCH_BYTES = 256,
	MISSES_TO_EARN = 2,
	MALLOC_OVERHEAD_BYTES = 16,
};

struct entry {
	uint16_t recipe; /* its id */
	uint8_t offset;
	uint8_t check; /* of its code's hash, since the kernel puts new code at old addresses */
};

/* Neighbours: aligned bytes of code, which may belong to several functions. */
struct stretch {
	uint64_t key;

	struct entry *entries;
	uint16_t count, misses;
};

static uint64_t key_of(uint64_t address, enum skid skid)
{
	return address / STRETCH_BYTES * STRETCH_BYTES | skid;
}

static uint8_t check_of(uint64_t code_hash)
{
	return code_hash >> 48;
}

static const struct recipe *recipe_of(const struct recipe_book *book, const struct entry *entry)
{
	return table_at(&book->recipes, entry->recipe);
}

static const struct entry *find(const struct recipe_book *book, const struct sampled_code *code,
				struct stretch **stretch)
{
	*stretch = book->entry_count ? table_find(&book->stretches,
						  &(uint64_t){ key_of(code->address, code->skid) })
				     : NULL;
	for (size_t i = 0; *stretch && i < (*stretch)->count; i++) {
		const struct entry *entry = &(*stretch)->entries[i];

		if (entry->offset == code->address % STRETCH_BYTES)
			return entry->check == check_of(code->code_hash) ? entry : NULL;
	}
	return NULL;
}

/* These recipes lie in one stretch, in order. They replace what it had between them. */
static void add_entries(struct recipe_book *book, const struct placed_recipe *first, size_t count,
			enum skid skid)
{
	struct stretch *stretch =
		table_put(&book->stretches, &(uint64_t){ key_of(first->address, skid) }, NULL);
	uint8_t low = first->address % STRETCH_BYTES,
		high = first[count - 1].address % STRETCH_BYTES;
	size_t kept = 0;

	for (size_t i = 0; i < stretch->count; i++)
		if (stretch->entries[i].offset < low || stretch->entries[i].offset > high)
			stretch->entries[kept++] = stretch->entries[i];
	stretch->entries = mem_resize(stretch->entries, kept + count, sizeof(struct entry));
	for (const struct placed_recipe *placed = first; placed < first + count; placed++) {
		uint32_t id = table_intern(&book->recipes, &placed->keyed.recipe);

		if (id <= UINT16_MAX)
			stretch->entries[kept++] =
				(struct entry){ id, placed->address % STRETCH_BYTES,
						check_of(placed->keyed.code_hash) };
	}
	book->entry_count += kept - stretch->count;
	stretch->count = kept;
}

/*
 * An indirect recipe reads memory at the sample, so a miss cannot follow it. The others here tell
 * of control flow that equal bytes elsewhere may lack, and must correct the recipe for those.
 */
static void pass_on_if_urgent(struct keyed_recipe keyed, recipe_list *others)
{
	keyed.recipe.is_spare = !(keyed.recipe.flags & RECIPE_INDIRECT);
	if ((keyed.recipe.flags & (RECIPE_INDIRECT | RECIPE_DOUBTFUL | RECIPE_ESTIMATED)) ||
	    keyed.recipe.page_miss == PAGE_MISS_ADDRESS_OVERWRITTEN)
		vec_push(others, keyed);
}

static void add_function(struct recipe_book *book, const struct function *function, enum skid skid,
			 recipe_list *others)
{
	scoped_free struct placed_recipe *placed =
		mem_resize(NULL, function->insns.count, sizeof(*placed));
	size_t count = recipes_of_function(function, skid, placed);

	if (book->recipes.count >= UINT16_MAX)
		recipe_book_clear(book);
	if (!book->recipes.count) {
		book->recipes = TABLE_SET(struct recipe);
		book->stretches = TABLE(struct stretch, entries);
	}
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       key_of(placed[end].address, skid) == key_of(placed[first].address, skid))
			pass_on_if_urgent(placed[end++].keyed, others);
		add_entries(book, placed + first, end - first, skid);
	}
}

void recipe_book_learn(struct recipe_book *book, struct binary *binary,
		       const struct sampled_code *code, recipe_list *others)
{
	struct stretch *stretch;

	if (find(book, code, &stretch))
		return;
	struct code_reader reader = decode_reader(binary);
	struct function *function = recipe_hash_at(&reader, code->address) == code->code_hash
					    ? decode_for_recipes(binary, code->address)
					    : NULL;

	if (function)
		add_function(book, function, code->skid, others);
	function_destroy(function);
}

static void pass_on_neighbours(const struct recipe_book *book, struct binary *binary,
			       const struct stretch *stretch, recipe_list *others)
{
	struct code_reader reader = decode_reader(binary);
	uint64_t start = stretch->key / STRETCH_BYTES * STRETCH_BYTES;

	for (size_t i = 0; i < stretch->count; i++) {
		const struct entry *entry = &stretch->entries[i];
		struct keyed_recipe keyed = { recipe_hash_at(&reader, start + entry->offset),
					      *recipe_of(book, entry) };

		keyed.recipe.is_spare = true;
		if (keyed.code_hash && check_of(keyed.code_hash) == entry->check)
			vec_push(others, keyed);
	}
}

bool recipe_book_answer(struct recipe_book *book, struct binary *binary,
			const struct sampled_code *code, struct recipe *recipe, recipe_list *others)
{
	struct stretch *stretch;

	recipe_book_learn(book, binary, code, others);
	const struct entry *entry = find(book, code, &stretch);

	if (!entry)
		return false;
	*recipe = *recipe_of(book, entry);
	if (++stretch->misses % MISSES_TO_EARN == 0)
		pass_on_neighbours(book, binary, stretch, others);
	return true;
}

size_t recipe_book_bytes(const struct recipe_book *book)
{
	const size_t slots_bytes = 2 * sizeof(uint32_t);

	return book->entry_count * sizeof(struct entry) +
	       book->recipes.count * (sizeof(struct recipe) + slots_bytes) +
	       book->stretches.count *
		       (sizeof(struct stretch) + slots_bytes + MALLOC_OVERHEAD_BYTES);
}

void recipe_book_clear(struct recipe_book *book)
{
	table_each(struct stretch, stretch, &book->stretches)
		free(stretch->entries);
	table_clear(&book->stretches);
	table_clear(&book->recipes);
	book->entry_count = 0;
}

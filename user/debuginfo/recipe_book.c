#include "debuginfo/recipe_book.h"

#include "debuginfo/decode.h"
#include "debuginfo/unwind_rules.h"
#include "util/scope.h"

enum {
	STRETCH_BYTES = 256,
	MISSES_TO_EARN = 2,
	SMALL_FUNCTION_BYTES = 512,
	MALLOC_OVERHEAD_BYTES = 16,
};

struct entry {
	uint16_t recipe; /* its id */
	uint8_t offset;
	uint8_t check; /* of its code's hash, since what runs may differ from the file */
};

/* Neighbours: aligned bytes of code, which may belong to several functions. */
struct stretch {
	uint64_t key;

	struct entry *entries;
	uint16_t count, misses;
	bool was_put_off;
	bool is_recent; /* it was sampled since the book last shrank */
};

static uint64_t key_of(uint64_t address, enum skid skid)
{
	return address / STRETCH_BYTES * STRETCH_BYTES | skid;
}

static uint64_t address_of(const struct stretch *stretch, const struct entry *entry)
{
	return stretch->key / STRETCH_BYTES * STRETCH_BYTES + entry->offset;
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
	*stretch = book->stretches.count
			   ? table_find(&book->stretches,
					&(uint64_t){ key_of(code->address, code->skid) })
			   : NULL;
	for (size_t i = 0; *stretch && i < (*stretch)->count; i++) {
		const struct entry *entry = &(*stretch)->entries[i];

		if (entry->offset == code->address % STRETCH_BYTES)
			return entry->check == check_of(code->code_hash) ? entry : NULL;
	}
	return NULL;
}

static struct stretch *stretch_at(struct recipe_book *book, uint64_t address, enum skid skid)
{
	if (!book->stretches.record_bytes)
		book->stretches = TABLE(struct stretch, entries);
	return table_put(&book->stretches, &(uint64_t){ key_of(address, skid) }, NULL);
}

/* These recipes lie in one stretch, in order. They replace what it had between them. */
static void add_entries(struct recipe_book *book, const struct placed_recipe *first, size_t count,
			enum skid skid)
{
	struct stretch *stretch = stretch_at(book, first->address, skid);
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
 * An indirect recipe reads memory at the sample, as does one with a caller inside a frame, so a
 * miss cannot follow it. The others here tell of control flow that equal bytes elsewhere may lack,
 * and must correct the recipe for those.
 */
static void pass_on_if_urgent(struct keyed_recipe keyed, recipe_list *others)
{
	keyed.recipe.is_spare = !(keyed.recipe.flags & RECIPE_INDIRECT);
	if ((keyed.recipe.flags & (RECIPE_INDIRECT | RECIPE_DOUBTFUL | RECIPE_ESTIMATED)) ||
	    keyed.recipe.page_miss == PAGE_MISS_ADDRESS_OVERWRITTEN ||
	    keyed.recipe.return_slot > RETURN_SLOT_STACK)
		vec_push(others, keyed);
}

static void add_function(struct recipe_book *book, struct binary *binary,
			 const struct function *function, enum skid skid, recipe_list *others)
{
	scoped_free struct placed_recipe *placed =
		mem_resize(NULL, function->insns.count, sizeof(*placed));
	scoped_free uint8_t *return_slots = unwind_return_slots(binary, function);
	size_t count = recipes_of_function(function, skid, return_slots, placed);

	if (book->recipes.count >= UINT16_MAX)
		recipe_book_shrink(book);
	if (!book->recipes.record_bytes)
		book->recipes = TABLE_SET(struct recipe);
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
		add_function(book, binary, function, code->skid, others);
	function_destroy(function);
}

static void pass_on_neighbours(const struct recipe_book *book, struct binary *binary,
			       const struct stretch *stretch, recipe_list *others)
{
	struct code_reader reader = decode_reader(binary);

	for (size_t i = 0; i < stretch->count; i++) {
		const struct entry *entry = &stretch->entries[i];
		struct keyed_recipe keyed = { recipe_hash_at(&reader, address_of(stretch, entry)),
					      *recipe_of(book, entry) };

		keyed.recipe.is_spare = true;
		if (keyed.code_hash && check_of(keyed.code_hash) == entry->check)
			vec_push(others, keyed);
	}
}

/*
 * Most functions that are new by now get one sample and no more. A large one is decoded only for a
 * second sample near the first, or for an address that the window does not give.
 */
static bool answer_from_window(struct recipe_book *book, struct binary *binary,
			       const struct sampled_code *code, struct recipe *recipe)
{
	struct symbol function;

	if (!code->window || stretch_at(book, code->address, code->skid)->was_put_off ||
	    !binary_function_at(binary, code->address, &function) ||
	    function.bytes <= SMALL_FUNCTION_BYTES || !decode_reader(binary).isa)
		return false;
	stretch_at(book, code->address, code->skid)->was_put_off = true;
	*recipe = recipe_from_window(decode_reader(binary).isa, code->skid, code->window,
				     code->address);
	recipe->flags |= RECIPE_FROM_WINDOW | RECIPE_DOUBTFUL;
	return recipe->op != OP_UNKNOWN && recipe->page_miss != PAGE_MISS_ADDRESS_OVERWRITTEN &&
	       !(recipe->flags & RECIPE_ESTIMATED);
}

/* The kernel puts new code at old addresses. One entry's check could miss that, but not all. */
static void forget_if_replaced(struct recipe_book *book, struct binary *binary,
			       struct stretch *stretch)
{
	struct code_reader reader = decode_reader(binary);

	for (size_t i = 0; i < stretch->count; i++) {
		const struct entry *entry = &stretch->entries[i];

		if (check_of(recipe_hash_at(&reader, address_of(stretch, entry))) != entry->check) {
			book->entry_count -= stretch->count;
			stretch->count = 0;
		}
	}
}

bool recipe_book_answer(struct recipe_book *book, struct binary *binary,
			const struct sampled_code *code, struct recipe *recipe, recipe_list *others)
{
	struct stretch *stretch;

	if (binary_is_kernel(binary) && find(book, code, &stretch))
		forget_if_replaced(book, binary, stretch);
	if (!find(book, code, &stretch) && answer_from_window(book, binary, code, recipe))
		return true;
	recipe_book_learn(book, binary, code, others);
	const struct entry *entry = find(book, code, &stretch);

	if (!entry)
		return false;
	*recipe = *recipe_of(book, entry);
	stretch->is_recent = true;
	if ((++stretch->misses + stretch->was_put_off) % MISSES_TO_EARN == 0)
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

/* `context` is the book. */
static bool drop_if_unsampled(void *record, void *context)
{
	struct stretch *stretch = record;

	if (stretch->is_recent) {
		stretch->is_recent = false;
		return false;
	}
	((struct recipe_book *)context)->entry_count -= stretch->count;
	free(stretch->entries);
	return true;
}

void recipe_book_shrink(struct recipe_book *book)
{
	scoped(table_clear) struct table old = book->recipes;

	book->recipes = TABLE_SET(struct recipe);
	table_remove_if(&book->stretches, drop_if_unsampled, book);
	table_each(struct stretch, stretch, &book->stretches)
		for (struct entry *entry = stretch->entries;
		     entry && entry < stretch->entries + stretch->count; entry++)
			entry->recipe = table_intern(&book->recipes, table_at(&old, entry->recipe));
}

void recipe_book_clear(struct recipe_book *book)
{
	table_each(struct stretch, stretch, &book->stretches)
		free(stretch->entries);
	table_clear(&book->stretches);
	table_clear(&book->recipes);
	book->entry_count = 0;
}

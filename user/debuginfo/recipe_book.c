#include "debuginfo/recipe_book.h"

#include "debuginfo/decode.h"
#include "debuginfo/unwind_rules.h"
#include "insn/ways.h"
#include "util/scope.h"

enum {
	STRETCH_BYTES = 256,
	MISSES_TO_EARN = 2,
	SMALL_FUNCTION_BYTES = 512,
	MALLOC_OVERHEAD_BYTES = 16,
};

/* The parts of an instruction's script follow its recipe, with the same offset. */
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

/* Those from `low` to `high` go. */
static void drop_entries(struct stretch *stretch, uint8_t low, uint8_t high)
{
	size_t kept = 0;

	for (size_t i = 0; i < stretch->count; i++)
		if (stretch->entries[i].offset < low || stretch->entries[i].offset > high)
			stretch->entries[kept++] = stretch->entries[i];
	stretch->count = kept;
}

/* A recipe and the parts of its script. Adds all of them or none. */
static void add_entries(struct recipe_book *book, struct stretch *stretch,
			const struct placed_recipe *placed, const struct recipe *recipes,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t id = table_intern(&book->recipes, &recipes[i]);

		if (id > UINT16_MAX)
			return;
		stretch->entries[stretch->count + i] =
			(struct entry){ id, placed->address % STRETCH_BYTES,
					check_of(placed->keyed.code_hash) };
	}
	stretch->count += count;
}

static void pass_on_script(const struct recipe_book *book, struct binary *binary,
			   const struct stretch *stretch, const struct entry *entry, bool is_spare,
			   recipe_list *others)
{
	struct code_reader reader = decode_reader(binary);
	uint64_t key = recipe_of(book, entry)->flags & RECIPE_HAS_SCRIPT
			       ? script_key_at(&reader, address_of(stretch, entry))
			       : 0;

	for (const struct entry *part = entry + 1;
	     key && part < stretch->entries + stretch->count && part->offset == entry->offset;
	     part++) {
		struct keyed_recipe keyed = { script_part_key(key, part - entry - 1),
					      *recipe_of(book, part) };

		keyed.recipe.is_spare = is_spare;
		vec_push(others, keyed);
	}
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
	    ((keyed.recipe.flags & RECIPE_HAS_SCRIPT) && keyed.recipe.op != OP_UNKNOWN) ||
	    keyed.recipe.page_miss == PAGE_MISS_ADDRESS_OVERWRITTEN ||
	    keyed.recipe.return_slot > RETURN_SLOT_STACK)
		vec_push(others, keyed);
}

struct learning {
	struct recipe_book *book;
	struct binary *binary;
	const struct function *function;
	enum skid skid;
	recipe_list *others;
};

static void add_insn(const struct learning *learning, struct stretch *stretch,
		     struct placed_recipe *placed)
{
	struct recipe recipes[1 + SCRIPT_PARTS];
	size_t count = 1, first = stretch->count;
	struct script script;
	bool has_script = learning->skid == SKID_NEXT &&
			  ways_write_script(learning->function,
					    &learning->function->insns.items[placed->index],
					    &placed->keyed.recipe, &script);

	if (has_script) {
		placed->keyed.recipe.flags |= RECIPE_HAS_SCRIPT;
		count += script_to_parts(&script, recipes + 1);
	}
	recipes[0] = placed->keyed.recipe;
	add_entries(learning->book, stretch, placed, recipes, count);
	pass_on_if_urgent(placed->keyed, learning->others);
	if (has_script && script.needs_memory && stretch->count > first)
		pass_on_script(learning->book, learning->binary, stretch, &stretch->entries[first],
			       true, learning->others);
}

/* These recipes lie in one stretch, in order. They replace what it had between them. */
static void add_stretch(const struct learning *learning, struct placed_recipe *first, size_t count)
{
	struct stretch *stretch = stretch_at(learning->book, first->address, learning->skid);

	learning->book->entry_count -= stretch->count;
	drop_entries(stretch, first->address % STRETCH_BYTES,
		     first[count - 1].address % STRETCH_BYTES);
	stretch->entries = mem_resize(stretch->entries, stretch->count + count * (1 + SCRIPT_PARTS),
				      sizeof(struct entry));
	for (struct placed_recipe *placed = first; placed < first + count; placed++)
		add_insn(learning, stretch, placed);
	struct entry *roomy = stretch->entries;

	/* Shrunk in place, it would leave a hole in the heap. */
	stretch->entries = mem_copy(roomy, stretch->count * sizeof(*roomy));
	free(roomy);
	learning->book->entry_count += stretch->count;
}

static void add_function(const struct learning *learning)
{
	const struct function *function = learning->function;
	struct recipe_book *book = learning->book;
	scoped_free struct placed_recipe *placed =
		mem_resize(NULL, function->insns.count, sizeof(*placed));
	scoped_free uint8_t *return_slots = unwind_return_slots(learning->binary, function);
	size_t count = recipes_of_function(function, learning->skid, return_slots, placed);

	if (book->recipes.count >= UINT16_MAX)
		recipe_book_shrink(book);
	if (!book->recipes.record_bytes)
		book->recipes = TABLE_SET(struct recipe);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       placed[end].address / STRETCH_BYTES == placed[first].address / STRETCH_BYTES)
			end++;
		add_stretch(learning, placed + first, end - first);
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
		add_function(&(struct learning){ book, binary, function, code->skid, others });
	function_destroy(function);
}

static void pass_on_neighbours(const struct recipe_book *book, struct binary *binary,
			       const struct stretch *stretch, recipe_list *others)
{
	struct code_reader reader = decode_reader(binary);

	for (size_t i = 0; i < stretch->count; i++) {
		const struct entry *entry = &stretch->entries[i];

		if (recipe_is_script(recipe_of(book, entry)))
			continue;
		struct keyed_recipe keyed = { recipe_hash_at(&reader, address_of(stretch, entry)),
					      *recipe_of(book, entry) };

		keyed.recipe.is_spare = true;
		if (!keyed.code_hash || check_of(keyed.code_hash) != entry->check)
			continue;
		vec_push(others, keyed);
		pass_on_script(book, binary, stretch, entry, true, others);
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
	pass_on_script(book, binary, stretch, entry, false, others);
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

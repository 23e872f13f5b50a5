#include "worker/recipe_server.h"

#include <malloc.h>

#include "arch/arch.h"
#include "debuginfo/decode.h"
#include "debuginfo/recipe_book.h"
#include "debuginfo/unwind_rules.h"
#include "insn/excerpt.h"
#include "util/clock.h"
#include "util/scope.h"
#include "worker/memory.h"

enum {
	KEPT_BINARIES = 64,
	FAULTS_BETWEEN_TRIMS = 512,
	MOST_BOOK_BYTES = 5 << 20,
	MOST_OTHER_BYTES = 4 << 20, /* but for binaries that are in use */
};

#define IN_USE_NS (60 * NS_PER_SECOND)
/* A kept binary holds its file on disk. */
#define LONGEST_IDLE_NS (300 * NS_PER_SECOND)
#define TIDYING_PERIOD_NS (5 * NS_PER_SECOND)

struct kept_binary {
	uint64_t file_id, used_ns; /* 0 while the place is free */
	struct binary *binary;	   /* NULL if it could not be opened */
	struct recipe_book book;
};

static struct kept_binary kept[KEPT_BINARIES];

#define each_kept(one) for (struct kept_binary *one = kept; one < kept + KEPT_BINARIES; one++)

static void forget(struct kept_binary *one)
{
	binary_close(one->binary);
	recipe_book_clear(&one->book);
	*one = (struct kept_binary){ 0 };
}

static struct kept_binary *find_kept(uint64_t file_id)
{
	each_kept(one)
		if (one->used_ns && one->file_id == file_id)
			return one;
	return NULL;
}

/* With `is_taken`, NULL if no place is. */
static struct kept_binary *least_recent(bool is_taken)
{
	struct kept_binary *least = NULL;

	each_kept(one)
		if ((!is_taken || one->used_ns) && (!least || one->used_ns < least->used_ns))
			least = one;
	return least;
}

static size_t book_bytes(void)
{
	size_t bytes = 0;

	each_kept(one)
		bytes += recipe_book_bytes(&one->book);
	return bytes;
}

/* A fault on a file maps some 64K of it. */
static void trim_all_now_and_then(void)
{
	static long faults_at_trim;
	long faults = fault_count();

	if (faults - faults_at_trim < FAULTS_BETWEEN_TRIMS)
		return;
	faults_at_trim = faults;
	each_kept(one)
		if (one->binary)
			binary_trim(one->binary);
	malloc_trim(0);
}

static void tidy(void)
{
	static uint64_t tidied_ns;
	struct kept_binary *one;

	trim_all_now_and_then();
	while (book_bytes() > MOST_BOOK_BYTES)
		for (size_t i = 0; i < KEPT_BINARIES; i++)
			recipe_book_shrink(&kept[i].book);
	if (now_ns() - tidied_ns < TIDYING_PERIOD_NS)
		return;
	tidied_ns = now_ns();
	while ((one = least_recent(true)) && tidied_ns - one->used_ns > IN_USE_NS &&
	       (tidied_ns - one->used_ns > LONGEST_IDLE_NS ||
		heap_bytes() > book_bytes() + MOST_OTHER_BYTES))
		forget(one);
}

static void tell_recipes(const struct parent *parent, recipe_list *recipes)
{
	parent_tell(parent, MESSAGE_RESULT, 0, recipes->items,
		    recipes->count * sizeof(*recipes->items));
	vec_free(recipes);
	tidy();
}

static void learn(struct kept_binary *one, const struct site_key *key, recipe_list *recipes)
{
	struct code_reader reader = decode_reader(one->binary);
	struct sampled_code code = { .skid = skid_of(key) };

	if (!binary_offset_to_address(one->binary, key->offset, &code.address))
		return;
	code.code_hash = recipe_hash_at(&reader, code.address);
	recipe_book_learn(&one->book, one->binary, &code, recipes);
}

static struct kept_binary *keep(struct parent *parent, const struct job *job, int fd)
{
	struct kept_binary *one = find_kept(job->file_id) ?: least_recent(false);

	if (one->file_id != job->file_id || !one->binary) {
		forget(one);
		one->file_id = job->file_id;
		one->binary = parent_open_binary(parent, job, fd);
	}
	one->used_ns = now_ns();
	return one;
}

void serve_unwind_rules(struct parent *parent, const struct job *job, size_t count, int fd)
{
	struct binary *binary = keep(parent, job, fd)->binary;
	scoped_free struct unwind_rule *rules = mem_alloc(count, sizeof(*rules));

	for (size_t i = 0; i < count; i++)
		rules[i] = binary ? unwind_rule_at(binary, job->queries[i].offset)
				  : (struct unwind_rule){ .last = UNWIND_STRETCH_BYTES - 1 };
	parent_tell(parent, MESSAGE_RESULT, 0, rules, count * sizeof(*rules));
	tidy();
}

void serve_recipes(struct parent *parent, const struct job *job, size_t count, int fd)
{
	struct kept_binary *one = keep(parent, job, fd);
	recipe_list recipes = { 0 };

	/* Its symbols may be in a debug file, which only a job can ask for. */
	if (one->binary)
		binary_function_at(one->binary, 0, &(struct symbol){ 0 });
	for (size_t i = 0; one->binary && i < count; i++)
		learn(one, &job->queries[i], &recipes);
	tell_recipes(parent, &recipes);
}

static void add_jit_script(const struct miss_query *query, struct recipe *recipe,
			   recipe_list *others)
{
	uint64_t key = script_key_of(&query->surroundings, query->offset);
	struct recipe parts[SCRIPT_PARTS];
	struct script script;

	if (!excerpt_write_script(isa_of(query->arch), &query->surroundings, query->offset, recipe,
				  &script))
		return;
	recipe->flags |= RECIPE_HAS_SCRIPT;
	for (size_t i = script_to_parts(&script, parts); i--;) {
		parts[i].flags = RECIPE_FROM_WINDOW;
		vec_push(others, { script_part_key(key, i), parts[i] });
	}
}

static struct keyed_recipe answer(const struct miss_query *query, recipe_list *others)
{
	struct kept_binary *one = query->file_id ? find_kept(query->file_id) : NULL;
	struct sampled_code code = { 0, code_window_hash(&query->window), query->skid,
				     &query->window };
	struct keyed_recipe keyed = { .code_hash = code.code_hash };

	if (query->file_id && !one)
		return (struct keyed_recipe){ 0 };
	if (one && one->binary) {
		one->used_ns = now_ns();
		if (binary_offset_to_address(one->binary, query->offset, &code.address) &&
		    recipe_book_answer(&one->book, one->binary, &code, &keyed.recipe, others))
			return keyed;
	}
	keyed.recipe =
		recipe_from_window(isa_of(query->arch), query->skid, &query->window, query->offset);
	keyed.recipe.flags |= RECIPE_FROM_WINDOW;
	if (query->is_jit && query->skid == SKID_NEXT)
		add_jit_script(query, &keyed.recipe, others);
	return keyed;
}

void serve_misses(const struct parent *parent, const struct miss_query *queries, size_t count)
{
	recipe_list recipes = { 0 };

	vec_reserve(&recipes, count);
	recipes.count = count;
	for (size_t i = 0; i < count; i++) {
		struct keyed_recipe keyed = answer(&queries[i], &recipes);

		recipes.items[i] = keyed;
	}
	tell_recipes(parent, &recipes);
}

/* Which recipes reach BPF's table, and which of them stay there. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>

#include "collect/recipe_table.h"
#include "debuginfo/decode.h"
#include "debuginfo/recipe_book.h"
#include "debuginfo/unwind_rules.h"
#include "local_finder.h"
#include "util/scope.h"

#define TIMES_8(step) step(1) step(2) step(3) step(4) step(5) step(6) step(7) step(8)
#define ADD(n) words[n + __COUNTER__] += n;
#define ADD_8(n) ADD(n) ADD(n) ADD(n) ADD(n) ADD(n) ADD(n) ADD(n) ADD(n)
#define ADD_64() TIMES_8(ADD_8)

/* Some thousands of bytes, all different, and with nothing that cannot wait. */
__attribute__((used, noinline, no_sanitize("address", "undefined", "thread"))) static void
long_function(volatile long *words)
{
	ADD_64() ADD_64() ADD_64() ADD_64() ADD_64() ADD_64() ADD_64() ADD_64()
}

struct example {
	struct binary *binary;
	struct placed_recipe *placed;
	size_t count, script_count;
	struct recipe_book book;
};

static int open_example(void **state)
{
	struct example *example = *state = mem_alloc(1, sizeof(*example));
	scoped_fd fd = open("/proc/self/exe", O_RDONLY);
	struct symbol symbol;

	assert_int_equal(binary_open(fd, "/proc/self/exe", local_finder(), &example->binary), 0);
	assert_true(binary_symbol_named(example->binary, "long_function", &symbol));
	struct function *function = decode_for_recipes(example->binary, symbol.address);

	example->placed = mem_alloc(function->insns.count, sizeof(*example->placed));
	scoped_free uint8_t *return_slots = unwind_return_slots(example->binary, function);

	example->count = recipes_of_function(function, SKID_NEXT, return_slots, example->placed);
	/* An access that the start of a page cuts off its window. */
	for (size_t i = 1; i < example->count; i++) {
		struct recipe *recipe = &example->placed[i].keyed.recipe;

		if (recipe->page_miss == PAGE_MISS_NO_CODE &&
		    function->insns.items[i - 1].op != OP_NONE) {
			recipe->flags |= RECIPE_HAS_SCRIPT;
			example->script_count++;
		}
	}
	assert_true(example->count > 1000);
	function_destroy(function);
	return 0;
}

static int close_example(void **state)
{
	struct example *example = *state;

	recipe_book_clear(&example->book);
	binary_close(example->binary);
	free(example->placed);
	free(example);
	return 0;
}

/* Returns how many other recipes came with the answer. */
static size_t sample(struct example *example, size_t index)
{
	const struct placed_recipe *placed = &example->placed[index];
	struct sampled_code code = { placed->address, placed->keyed.code_hash, SKID_NEXT, NULL };
	recipe_list others = { 0 };
	struct recipe recipe;

	assert_true(recipe_book_answer(&example->book, example->binary, &code, &recipe, &others));
	assert_memory_equal(&recipe, &placed->keyed.recipe, sizeof(recipe));
	vec_each(other, &others)
		assert_true(other->recipe.is_spare || recipe_is_script(&other->recipe));
	size_t count = others.count;

	vec_free(&others);
	return count;
}

static void neighbours_come_with_a_second_sample_near_the_first(void **state)
{
	struct example *example = *state;

	assert_int_equal(sample(example, 200), 0);
	assert_int_equal(sample(example, 900), 0);
	assert_in_range(sample(example, 200), 20, 100);
}

static void a_function_is_learnt_once_and_whole(void **state)
{
	struct example *example = *state;

	sample(example, 500);
	size_t bytes = recipe_book_bytes(&example->book);

	assert_int_equal(example->book.entry_count, example->count + example->script_count);
	for (size_t i = 0; i < example->count; i++)
		sample(example, i);
	assert_int_equal(recipe_book_bytes(&example->book), bytes);
}

static void a_large_function_is_decoded_only_for_a_second_sample(void **state)
{
	struct example *example = *state;
	size_t index = 300, put_off = 0;

	for (; index < example->count && !example->book.entry_count; index += 200) {
		const struct placed_recipe *placed = &example->placed[index];
		struct code_window window;
		struct sampled_code code = { placed->address, placed->keyed.code_hash, SKID_NEXT,
					     &window };
		recipe_list others = { 0 };
		struct recipe recipe, known = placed->keyed.recipe;

		assert_true(binary_read(example->binary, placed->address - CODE_BYTES_BEFORE,
					&window, sizeof(window)));
		for (int turn = 0; turn < 1 + (put_off == 1); turn++)
			assert_true(recipe_book_answer(&example->book, example->binary, &code,
						       &recipe, &others));
		vec_free(&others);
		assert_memory_equal(&recipe.address, &known.address, sizeof(known.address));
		assert_int_equal(recipe.op, known.op);
		assert_int_equal(!!(recipe.flags & RECIPE_DOUBTFUL), !example->book.entry_count);
		put_off += !example->book.entry_count;
	}
	assert_int_equal(put_off, 1);
	assert_int_equal(example->book.entry_count, example->count + example->script_count);
}

static void shrinking_keeps_what_was_sampled_since_the_last_time(void **state)
{
	struct example *example = *state;

	sample(example, 500);
	recipe_book_shrink(&example->book);
	size_t kept = example->book.entry_count;

	assert_in_range(kept, 20, 100);
	sample(example, 500);
	assert_int_equal(example->book.entry_count, kept);
	recipe_book_shrink(&example->book);
	recipe_book_shrink(&example->book);
	assert_int_equal(recipe_book_bytes(&example->book), 0);
}

static void other_code_at_a_known_address_gets_no_recipe(void **state)
{
	struct example *example = *state;
	struct sampled_code code = { example->placed[500].address,
				     example->placed[500].keyed.code_hash ^ 0x5555555555555555,
				     SKID_NEXT, NULL };
	recipe_list others = { 0 };
	struct recipe recipe;

	sample(example, 500);
	assert_false(recipe_book_answer(&example->book, example->binary, &code, &recipe, &others));
}

static uint64_t hash_of(uint64_t number)
{
	return code_window_hash(&(struct code_window){ { number } });
}

static void add(struct sampler *sampler, uint64_t first, uint64_t end, bool is_spare)
{
	for (uint64_t i = first; i < end; i++)
		recipe_table_add(sampler, 0,
				 &(struct keyed_recipe){ hash_of(i), { .is_spare = is_spare } }, 1);
}

static size_t count_found(const struct sampler *sampler, uint64_t first, uint64_t end)
{
	size_t found = 0;

	for (uint64_t i = first; i < end; i++)
		found += recipe_table_find(sampler, 0, hash_of(i)) != NULL;
	return found;
}

static void spare_recipes_never_evict_those_that_were_asked_for(void **state)
{
	static struct recipe_set sets[256];
	static struct sampler_bpf__rodata rodata = { .options.recipe_set_mask =
							     ARRAY_SIZE(sets) - 1 };
	struct sampler sampler = { .bpf = &(struct sampler_bpf){ .rodata = &rodata },
				   .recipes = sets };

	(void)state;
	add(&sampler, 0, 100, false);
	add(&sampler, 1000, 20000, true);
	add(&sampler, 100, 200, false);
	add(&sampler, 20000, 20100, true);
	assert_int_equal(count_found(&sampler, 0, 200), 200);
	assert_in_range(count_found(&sampler, 20000, 20100), 80, 100);
	/* Once all are asked for, the new take the place of the old. */
	add(&sampler, 30000, 50000, false);
	assert_in_range(count_found(&sampler, 49900, 50000), 80, 100);
}

static void a_key_of_one_scope_matches_in_no_other(void **state)
{
	static struct recipe_set sets[256], later_sets[ARRAY_SIZE(sets)];
	static struct keyed_recipe listed[ARRAY_SIZE(sets) * RECIPE_WAYS];
	static struct sampler_bpf__rodata rodata = { .options.recipe_set_mask =
							     ARRAY_SIZE(sets) - 1 };
	struct sampler_bpf bpf = { .rodata = &rodata };
	struct sampler sampler = { .bpf = &bpf, .recipes = sets };
	struct sampler later = { .bpf = &bpf, .recipes = later_sets };
	const uint64_t secret = hash_of(77);
	const uint64_t scopes[] = {
		kernel_scope(secret),
		user_scope(secret, 0, 0, 0),
		user_scope(secret, 1000, 1000, 1000),
		user_scope(secret, 1001, 1001, 1000),
		user_scope(secret, 1000, 0, 1000),
		user_scope(secret, 1000, 1000, 42),
		user_scope(secret + 1, 1000, 1000, 1000),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++)
		recipe_table_add(&sampler, scopes[i],
				 &(struct keyed_recipe){ hash_of(i), { .op = OP_LOAD } }, 1);
	recipe_table_restore(&later, listed, recipe_table_list(&sampler, listed));
	for (size_t owner = 0; owner < ARRAY_SIZE(scopes); owner++) {
		for (size_t i = 0; i < ARRAY_SIZE(scopes); i++) {
			assert_int_equal(!!recipe_table_find(&sampler, scopes[i], hash_of(owner)),
					 i == owner);
			assert_int_equal(!!recipe_table_find(&later, scopes[i], hash_of(owner)),
					 i == owner);
		}
	}
}

#define with_example(test) cmocka_unit_test_setup_teardown(test, open_example, close_example)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_example(neighbours_come_with_a_second_sample_near_the_first),
		with_example(a_function_is_learnt_once_and_whole),
		with_example(a_large_function_is_decoded_only_for_a_second_sample),
		with_example(shrinking_keeps_what_was_sampled_since_the_last_time),
		with_example(other_code_at_a_known_address_gets_no_recipe),
		cmocka_unit_test(spare_recipes_never_evict_those_that_were_asked_for),
		cmocka_unit_test(a_key_of_one_scope_matches_in_no_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

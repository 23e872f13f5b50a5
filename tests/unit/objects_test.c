/* Which object an access went through, and what a runtime's answers make of it. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "symbolize/runtime_process.h"
#include "util/clock.h"

#define OBJECT 0x700000040ULL

enum {
	NONE = RECIPE_REGISTER_NONE,
};

static void assert_access(struct object_rule rule, struct recipe_sum sum, uint64_t base,
			  uint64_t index, uint64_t start, int offset)
{
	__u64 registers[RECIPE_REGISTERS] = { base, index, [RECIPE_REGISTER_IP] = base };
	struct object_access access =
		object_access_of(&rule, &sum, registers, 0, recipe_sum_value(&sum, registers));

	assert_int_equal(access.start, start);
	assert_int_equal(access.offset, offset);
}

static void the_operand_says_where_the_object_starts(void **state)
{
	struct object_rule plain = { 0 }, tagged = { .pointer_tag = 1 };
	struct object_rule narrow = { .has_narrow_pointers = 1, .narrow_base = 1ULL << 32 };

	(void)state;
	assert_access(plain, (struct recipe_sum){ 24, 0, NONE, 0, 0 }, OBJECT, 0, OBJECT, 24);
	assert_access(plain, (struct recipe_sum){ -16, 0, NONE, 0, 0 }, OBJECT, 0, OBJECT, -16);
	assert_access(plain, (struct recipe_sum){ 16, 0, 1, 2, 0 }, OBJECT, 3, OBJECT, 28);
	assert_access(plain, (struct recipe_sum){ 16, 0, 1, 2, 0 }, OBJECT, 1 << 20, OBJECT,
		      OBJECT_OFFSET_FAR);
	assert_access(tagged, (struct recipe_sum){ -1, 0, NONE, 0, 0 }, OBJECT + 1, 0, OBJECT, 0);
	assert_access(narrow, (struct recipe_sum){ 12, 0, 1, 3, 0 }, narrow.narrow_base,
		      (OBJECT - narrow.narrow_base) / 8, OBJECT, 12);
	assert_access(narrow, (struct recipe_sum){ 16, 0, 1, 3, 0 }, OBJECT, 2, OBJECT, 32);
	assert_access(plain, (struct recipe_sum){ 1 << 20, 0, NONE, 0, 0 }, OBJECT, 0, 0, 0);
	assert_access(plain, (struct recipe_sum){ 8, RECIPE_REGISTER_IP, NONE, 0, 0 }, OBJECT, 0, 0,
		      0);
}

static int make_answers(void **state)
{
	struct runtime_process *process =
		mem_new(struct runtime_process, .references = 1, .lock = PTHREAD_MUTEX_INITIALIZER);

	*state = runtime_answers_create(process);
	runtime_process_release(process);
	return 0;
}

static int free_answers(void **state)
{
	runtime_answers_release(*state);
	return 0;
}

/* Each class is `class`, where type 1 is an array with a length; each place is in `method`. */
static int reply(struct runtime_answers *answers, struct class_answer class, const char *method)
{
	scoped_free struct runtime_job *job = mem_alloc(1, sizeof(*job));
	scoped(site_map_clear) struct site_map map;
	scoped_free char *bytes = NULL;
	size_t size = 0;
	FILE *out = mem_stream(&bytes, &size);

	site_map_init(&map);
	profile_add_type(map.store,
			 &(struct profile_type){ profile_name(map.store, "long[]"), .bytes = 16,
						 .member_count = 1 },
			 &(struct profile_member){ profile_name(map.store, "length"), .offset = 12,
						   .bytes = 4 });
	assert_true(runtime_answers_fill_job(answers, job));
	for (uint32_t i = 0; i < job->class_count; i++)
		fwrite(&class, sizeof(class), 1, out);
	for (uint32_t i = 0; method && i < job->place_count; i++)
		table_intern(&map.entries,
			     &(struct site_map_entry){
				     .key.offset = job->places[i].address,
				     .site = { .offset = job->places[i].address,
					       .symbol = profile_name(map.store, method),
					       .type_miss = TYPE_MISS_JIT } });
	site_map_encode(&map, out);
	fclose(out);
	return runtime_answers_take(answers, job, bytes, size);
}

static void assert_field(struct runtime_answers *answers, uint32_t class, int offset,
			 const char *wanted)
{
	scoped_profile *profile = profile_create();
	uint32_t id = runtime_answers_name_object(answers, class, offset, profile);
	const struct profile_own_type *own = table_at(&profile->own_types, id);
	scoped_free char *got = own ? str_format("%s@%d", profile_text(profile, own->field) ?: "",
						 (int)own->type_offset)
				    : str_copy("unknown");

	assert_string_equal(got, wanted);
}

static void a_byte_outside_its_object_has_no_class(void **state)
{
	uint32_t array = runtime_answers_ask_class(*state, &(struct class_key){ 8, 1, 0 });

	assert_int_equal(
		reply(*state, (struct class_answer){ .type = 1, .element_bytes = 8 }, NULL), 0);
	uint32_t instance = runtime_answers_ask_class(*state, &(struct class_key){ 8, 2, 0 });

	assert_int_equal(reply(*state, (struct class_answer){ .type = 1 }, NULL), 0);
	assert_field(*state, array, 13, "length@13");
	assert_field(*state, array, 44, "@20");
	assert_field(*state, array, OBJECT_OFFSET_FAR, "@16");
	assert_field(*state, array, -8, "unknown");
	assert_field(*state, instance, 8, "@8");
	assert_field(*state, instance, 16, "unknown");
	assert_field(*state, instance, OBJECT_OFFSET_FAR, "unknown");
}

static void what_is_no_class_is_asked_about_once(void **state)
{
	struct class_key key = { 8, 1, 0 };

	assert_true(runtime_answers_ask_class(*state, &key));
	assert_int_equal(reply(*state, (struct class_answer){ 0 }, NULL), 0);
	assert_false(runtime_answers_ask_class(*state, &key));
	assert_false(runtime_answers_are_awaited(*state));
}

static void a_type_that_was_not_sent_is_refused(void **state)
{
	runtime_answers_ask_class(*state, &(struct class_key){ 8, 1, 0 });
	assert_int_equal(reply(*state, (struct class_answer){ .type = 2 }, NULL), -EBADMSG);
}

static void assert_method(struct runtime_answers *answers, uint64_t minute, const char *now,
			  const char *wanted)
{
	scoped_profile *profile = profile_create();
	struct profile_site site = { .offset = OBJECT };

	runtime_answers_ask_place(answers, (struct runtime_place){ OBJECT, SITE_TIMER, 0 },
				  minute * 60 * NS_PER_SECOND);
	assert_int_equal(reply(answers, (struct class_answer){ 0 }, now), 0);
	runtime_answers_name_site(answers, &site, 0, profile);
	assert_string_equal(profile_text(profile, site.symbol) ?: "unknown", wanted);
}

static void a_place_that_two_methods_had_gets_neither_name(void **state)
{
	assert_method(*state, 1, NULL, "unknown");
	assert_method(*state, 2, "first", "first");
	assert_method(*state, 3, NULL, "first");
	assert_method(*state, 4, "second", "unknown");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_operand_says_where_the_object_starts),
		cmocka_unit_test_setup_teardown(a_byte_outside_its_object_has_no_class,
						make_answers, free_answers),
		cmocka_unit_test_setup_teardown(what_is_no_class_is_asked_about_once, make_answers,
						free_answers),
		cmocka_unit_test_setup_teardown(a_type_that_was_not_sent_is_refused, make_answers,
						free_answers),
		cmocka_unit_test_setup_teardown(a_place_that_two_methods_had_gets_neither_name,
						make_answers, free_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The verdict, the names and the fix for a cache line, from planted accesses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/sharing.h"

#define CASE(name) static void name(void **state __attribute__((unused)))
#define WORD_AT(offset) (0xffULL << (offset))

enum {
	LINE = 0x10000,
	MILLISECOND = 1000000,
};

static struct profile *profile;
static struct sharing sharing;

/* Of `samples`, all are watched unless `unwatched`, and `changed` saw the bytes `saw` change. */
struct plant {
	uint32_t offset, thread, samples, changed, overwritten, late;
	uint64_t saw;
	uint32_t site, process;
	bool reads, unwatched;
};

static void assert_says(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("`%s` lacks `%s`", text, part);
}

static uint32_t add_process(uint32_t pid, uint32_t threads)
{
	return table_intern(&profile->processes,
			    &(struct profile_process){ .pid = pid, .threads = threads });
}

static int start(void **state __attribute__((unused)))
{
	profile = profile_create();
	vec_push(&profile->runs, (struct profile_run){ .duration_ns = 100 * MILLISECOND });
	add_process(7, 1);
	return 0;
}

static int end(void **state __attribute__((unused)))
{
	sharing_free(&sharing);
	profile_destroy(profile);
	return 0;
}

static void add_row(struct profile_row key, uint64_t samples)
{
	struct profile_row *row = table_put(&profile->rows, &key, NULL);

	totals_add(&row->totals,
		   &(struct totals){ .samples = samples, .weight = samples * MILLISECOND });
}

static void add_plain_samples(enum address_quality quality, enum page_miss miss, uint64_t samples)
{
	add_row((struct profile_row){ .facts = { .address_quality = quality, .page_miss = miss } },
		samples);
}

static void add_plant(struct plant plant)
{
	struct profile_line_access access = {
		.address = LINE + plant.offset,
		.process = plant.process ?: 1,
		.tid = 100 + plant.thread,
		.site = plant.site
				?: table_intern(&profile->sites,
						&(struct profile_site){ .access_bytes = 8 }),
		.cpu = plant.thread,
		.op = plant.reads ? OP_LOAD : OP_RMW,
		.totals = { .samples = plant.samples,
			    .weight = (uint64_t)plant.samples * MILLISECOND },
		.changes = { plant.unwatched ? 0 : plant.samples, plant.changed, plant.overwritten,
			     plant.saw, plant.late },
	};

	line_access_add(table_put(&profile->line_accesses, &access, NULL), &access);
	add_plain_samples(ADDRESS_EXACT, PAGE_MISS_NONE, plant.samples);
}

#define PLANT(...) add_plant((struct plant){ .offset = __VA_ARGS__ })
/* Threads 0 and 1 alike. */
#define PLANT_BOTH(...) (PLANT(__VA_ARGS__, .thread = 0), PLANT(__VA_ARGS__, .thread = 1))

static size_t find(void)
{
	sharing_free(&sharing);
	sharing_find(profile, &(struct sharing_options){ 0 }, &sharing);
	return sharing.lines.count;
}

static const struct sharing_line *only_line(enum sharing_kind kind)
{
	assert_int_equal(find(), 1);
	assert_int_equal(sharing.lines.items->kind, kind);
	return sharing.lines.items;
}

struct member {
	const char *path, *type;
	uint32_t offset, bytes;
};

/* Its members end with one that has no path. */
static uint32_t add_type(const char *name, const struct member *members)
{
	struct profile_member all[8] = { 0 };
	uint32_t count = 0;

	for (; members[count].path; count++) {
		all[count] =
			(struct profile_member){ .path = profile_name(profile, members[count].path),
						 .type_name =
							 profile_name(profile, members[count].type),
						 .offset = members[count].offset,
						 .bytes = members[count].bytes };
		for (const char *at = members[count].path; *at; at++)
			all[count].depth += *at == '.';
	}
	return profile_add_type(profile,
				&(struct profile_type){ .name = profile_name(profile, name),
							.bytes = 64,
							.member_count = count },
				all);
}

#define TYPE(name, ...) add_type(name, (const struct member[]){ __VA_ARGS__, { 0 } })

static uint32_t add_site(const char *file, const char *function, uint32_t type, const char *field,
			 uint32_t offset, enum access_op op)
{
	struct profile_frame frame = { .file = profile_name(profile, file), .line = 1 };
	struct profile_image image = {
		.path = profile_name(profile,
				     starts_with(function, "pthread") ? "/lib/libc.so.6" : "/app")
	};

	return table_intern(&profile->sites,
			    &(struct profile_site){ .image = table_intern(&profile->images, &image),
						    .frame = table_intern(&profile->frames, &frame),
						    .symbol = profile_name(profile, function),
						    .type = type,
						    .field = profile_name(profile, field),
						    .type_offset = offset,
						    .access_bytes = 4,
						    .op = op });
}

CASE(tasks_that_change_threads_share_falsely)
{
	PLANT_BOTH(0, .samples = 10, .changed = 8, .saw = WORD_AT(16) | WORD_AT(24));
	PLANT_BOTH(8, .samples = 3);
	PLANT_BOTH(16, .samples = 10, .changed = 8, .saw = WORD_AT(0));
	const struct sharing_line *line = only_line(SHARING_FALSE);

	vec_each(field, &line->fields)
		assert_false(field->truly_shared);
}

CASE(a_change_in_the_rest_of_a_word_is_not_an_overwrite)
{
	uint32_t narrow = add_site("a.c", "count", 0, NULL, 0, OP_RMW);

	PLANT_BOTH(0, .samples = 50, .changed = 50, .overwritten = 50, .saw = 0x10, .site = narrow);
	PLANT_BOTH(4, .samples = 50, .changed = 50, .saw = 0x01, .site = narrow);
	only_line(SHARING_FALSE);
}

CASE(an_access_of_no_known_width_claims_no_neighbour)
{
	uint32_t site = table_intern(&profile->sites, &(struct profile_site){ .offset = 1 });

	PLANT(0, .thread = 0, .samples = 50, .changed = 50, .overwritten = 50, .saw = 0x10,
	      .site = site);
	PLANT(4, .thread = 1, .samples = 50, .changed = 50, .saw = 0x01, .site = site);
	only_line(SHARING_FALSE);
}

CASE(with_no_watches_threads_decide_and_the_fix_says_so)
{
	PLANT(0, .thread = 0, .samples = 50, .unwatched = true);
	PLANT(8, .thread = 1, .samples = 50, .unwatched = true);
	only_line(SHARING_FALSE);
	PLANT_BOTH(0, .samples = 50, .unwatched = true);
	assert_says(only_line(SHARING_TRUE)->fix, "goes by thread ids");
}

CASE(a_briefly_held_lock_and_its_data_are_truly_shared)
{
	PLANT_BOTH(0, .samples = 100, .changed = 50, .saw = WORD_AT(8));
	PLANT_BOTH(16, .samples = 50, .changed = 50, .saw = WORD_AT(8), .reads = true);
	PLANT_BOTH(8, .samples = 5);
	only_line(SHARING_TRUE);
	PLANT_BOTH(0, .samples = 100, .changed = 50, .overwritten = 8, .saw = 1);
	assert_true(only_line(SHARING_TRUE)->fields.items[1].truly_shared);
}

CASE(a_mutex_is_truly_shared_where_the_read_of_its_kind_takes_the_miss)
{
	PLANT_BOTH(0, .samples = 2,
		   .site = add_site("lock.c", "pthread_mutex_lock", 0, NULL, 0, OP_RMW));
	PLANT_BOTH(16, .samples = 90, .changed = 50, .saw = 1, .reads = true,
		   .site = add_site("lock.c", "pthread_mutex_lock", 0, NULL, 0, OP_LOAD));
	only_line(SHARING_TRUE);
}

CASE(mixed_sharing_has_one_verdict_whichever_field_takes_the_miss)
{
	for (uint32_t shared = 25; shared < 100; shared += 10) {
		table_clear(&profile->line_accesses);
		PLANT_BOTH(0, .samples = shared, .changed = shared, .overwritten = shared,
			   .saw = 0x010101);
		PLANT(8, .thread = 0, .samples = 100 - shared, .changed = 100 - shared,
		      .saw = 0x010001);
		PLANT(16, .thread = 1, .samples = 100 - shared, .changed = 100 - shared,
		      .saw = 0x0101);
		only_line(SHARING_TRUE);
	}
}

CASE(a_writer_with_no_samples_is_named_by_the_layout)
{
	uint32_t type = TYPE("struct config", { "limit", "int", 8, 4 }, { "stamp", "long", 16, 8 });

	PLANT(24, .samples = 100, .changed = 20, .saw = 2ULL << 32, .reads = true,
	      .site = add_site("a.c", "read", type, "limit", 8, OP_LOAD));
	add_row((struct profile_row){ .site = add_site("a.c", "touch", type, "stamp", 16,
						       OP_STORE) },
		1);
	const struct sharing_line *line = only_line(SHARING_FALSE);

	assert_int_equal(line->fields.count, 2);
	assert_int_equal(line->fields.items[1].offset, 32);
	assert_says(line->fix, "struct config.limit and struct config.stamp on separate");
	assert_says(line->fix, "was sampled in touch");
}

CASE(a_reader_of_the_changing_bytes_shares_them_and_strays_count_for_nothing)
{
	PLANT(0, .samples = 100, .changed = 4, .overwritten = 4, .saw = 1, .reads = true);
	assert_int_equal(find(), 0);
	PLANT(0, .samples = 100, .changed = 40, .overwritten = 40, .saw = 1, .reads = true);
	assert_int_equal(only_line(SHARING_TRUE)->fields.count, 1);
}

CASE(turns_are_left_out_unless_their_threads_contend_for_a_lock)
{
	for (uint32_t line = 1; line <= 8; line++)
		PLANT_BOTH(64 * line, .samples = 5);
	assert_int_equal(find(), 0);
	assert_int_equal(sharing.lines_in_turns, 8);
	PLANT_BOTH(0, .samples = 20, .unwatched = true);
	assert_int_equal(find(), 9);
	assert_says(sharing.lines.items[1].fix, "in turns");
}

CASE(late_samples_hide_neither_turns_nor_a_writer)
{
	PLANT_BOTH(0, .samples = 20);
	PLANT_BOTH(0, .samples = 200, .late = 200, .unwatched = true);
	assert_int_equal(find(), 0);
	PLANT(64, .samples = 20, .changed = 5, .saw = WORD_AT(8), .reads = true, .thread = 2);
	PLANT(64, .samples = 200, .late = 200, .unwatched = true, .reads = true, .thread = 2);
	only_line(SHARING_FALSE);
}

CASE(a_sample_or_two_on_each_field_prove_no_false_sharing)
{
	for (uint32_t word = 0; word < 8; word++)
		PLANT(8 * word, .thread = word % 2, .samples = 1, .unwatched = true);
	assert_says(only_line(SHARING_UNKNOWN)->fix, "too few samples");
	for (uint32_t word = 0; word < 8; word++)
		PLANT_BOTH(8 * word, .samples = 2, .unwatched = true);
	only_line(SHARING_UNKNOWN);
	for (uint32_t word = 0; word < 8; word++)
		PLANT(8 * word, .thread = word % 2, .samples = 40, .unwatched = true);
	only_line(SHARING_FALSE);
}

CASE(a_member_with_no_name_is_no_probable_lock)
{
	uint32_t type =
		TYPE("struct cache", { "uses", "int", 0, 4 }, { "mu", "pthread_mutex_t", 8, 40 });
	uint32_t lock = add_site("lock.c", "pthread_mutex_lock", 0, NULL, 0, OP_RMW);
	struct profile_stack stack = { .site = add_site("a.c", "get", type, "uses", 0, OP_LOAD) };

	profile->members.items[1].path = 0;
	PLANT_BOTH(8, .samples = 50, .unwatched = true, .site = lock);
	add_row((struct profile_row){ .site = lock,
				      .stack = table_intern(&profile->stacks, &stack) },
		100);
	assert_says(only_line(SHARING_TRUE)->fix, "share pthread_mutex_t itself");
}

CASE(a_label_is_the_users_part_of_the_path)
{
	uint32_t type = TYPE("struct alloc::sync::ArcInner<app::Cache>",
			     { "data", "struct app::Cache", 16, 16 },
			     { "data.mu", "struct std::sync::Mutex<u64>", 16, 16 },
			     { "data.mu.futex", "u32", 16, 4 });

	PLANT_BOTH(16, .samples = 50, .unwatched = true,
		   .site = add_site("a.rs", "get", type, "data.mu.futex", 16, OP_RMW));
	assert_string_equal(only_line(SHARING_TRUE)->fields.items->label, "app::Cache.mu");
	assert_says(sharing.lines.items->fix, "thread_local!");
}

CASE(the_locks_of_two_neighbours_part_their_owners)
{
	uint32_t cache = TYPE("struct cache", { "mu", "pthread_mutex_t", 0, 40 },
			      { "mu.__lock", "int", 0, 4 }, { "uses", "long", 40, 8 });
	uint32_t lock =
		add_site("lock.c", "pthread_mutex_lock",
			 TYPE("pthread_mutex_t", { "__lock", "int", 0, 4 }), "__lock", 0, OP_RMW);
	struct profile_stack stack = { .site = add_site("a.c", "get", 0, NULL, 0, OP_NONE) };

	add_row((struct profile_row){ .site = lock,
				      .stack = table_intern(&profile->stacks, &stack) },
		100);
	PLANT(0, .samples = 50, .unwatched = true, .site = lock);
	PLANT(40, .samples = 5, .unwatched = true,
	      .site = add_site("a.c", "get", cache, "uses", 40, OP_RMW));
	PLANT(48, .samples = 50, .unwatched = true, .site = lock, .thread = 1);
	assert_says(only_line(SHARING_FALSE)->fix, "Give each struct cache a cache line");
}

CASE(a_librarys_lock_is_named_by_its_caller_or_by_its_neighbour)
{
	uint32_t cache = TYPE("struct cache", { "uses", "int", 0, 4 },
			      { "mu", "pthread_mutex_t", 8, 40 }, { "mu.__lock", "int", 8, 4 });
	uint32_t lock =
		add_site("lock.c", "pthread_mutex_lock",
			 TYPE("pthread_mutex_t", { "__lock", "int", 0, 4 }), "__lock", 0, OP_RMW);
	uint32_t uses = add_site("a.c", "get", cache, "uses", 0, OP_RMW);
	struct profile_stack stack = { .site = add_site("a.c", "get", 0, NULL, 0, OP_NONE) };

	PLANT_BOTH(8, .samples = 50, .unwatched = true, .site = lock);
	assert_says(only_line(SHARING_TRUE)->fix, "share pthread_mutex_t itself");
	add_row((struct profile_row){ .site = lock,
				      .stack = table_intern(&profile->stacks, &stack) },
		100);
	assert_says(only_line(SHARING_TRUE)->fix, "(probably struct cache.mu)");
	PLANT(0, .samples = 1, .unwatched = true, .site = uses);
	assert_says(only_line(SHARING_TRUE)->fix, "share struct cache.mu itself");
}

CASE(a_lock_in_a_stripped_library_is_named_by_its_function)
{
	PLANT_BOTH(0, .samples = 50, .unwatched = true,
		   .site = add_site("lock.c", "pthread_rwlock_rdlock", 0, NULL, 0, OP_RMW));
	assert_says(only_line(SHARING_TRUE)->fix, "share pthread_rwlock_t itself");
}

static void map_shared(uint32_t process, uint64_t start, uint64_t end, uint64_t inode,
		       uint64_t file_offset)
{
	struct profile_mapping mapping = { .start = start,
					   .process = process,
					   .name = profile_name(profile, "[shared]"),
					   .end = end,
					   .flags = MAPPING_SHARED,
					   .device = inode != 0,
					   .inode = inode,
					   .file_offset = file_offset };

	*(struct profile_mapping *)table_put(&profile->mappings, &mapping, NULL) = mapping;
}

CASE(shared_memory_is_joined_by_inode_and_offset)
{
	uint32_t other = add_process(8, 1);

	PLANT(0, .thread = 0, .samples = 50, .unwatched = true);
	PLANT(8, .thread = 1, .samples = 50, .unwatched = true, .process = other);
	map_shared(1, LINE, LINE + 4096, 5, 4096);
	map_shared(other, LINE, LINE + 4096, 6, 4096);
	assert_int_equal(find(), 0);
	map_shared(other, LINE, LINE + 4096, 5, 0);
	assert_int_equal(find(), 0);
	table_clear(&profile->mappings);
	map_shared(1, LINE, LINE + 4096, 5, 4096);
	map_shared(other, LINE - 4096, LINE + 8192, 5, 0);
	assert_int_equal(only_line(SHARING_FALSE)->pids.count, 2);
	table_clear(&profile->mappings);
	map_shared(1, LINE, LINE + 4096, 0, 0);
	map_shared(other, LINE, LINE + 4096, 0, 0);
	only_line(SHARING_FALSE);
}

CASE(finding_nothing_comes_with_its_doubts)
{
	add_plain_samples(ADDRESS_EXACT, PAGE_MISS_NONE, 50);
	add_plain_samples(ADDRESS_UNKNOWN, PAGE_MISS_BRANCH_TARGET, 50);
	find();
	assert_int_equal(sharing.doubts.count, 3);
	assert_says(sharing.doubts.items[0], "50% of the time has no usable address");
	assert_says(sharing.doubts.items[1], "too few samples");
	assert_says(sharing.doubts.items[2], "had one thread");
	add_plain_samples(ADDRESS_UNKNOWN, PAGE_MISS_NO_ACCESS, 500);
	find();
	assert_int_equal(sharing.doubts.count, 0);
	profile->runs.items->taken = 600;
	profile->runs.items->in_bpf = 60;
	find();
	assert_says(sharing.doubts.items[0], "90% of the samples came before");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(tasks_that_change_threads_share_falsely),
		TEST(a_change_in_the_rest_of_a_word_is_not_an_overwrite),
		TEST(an_access_of_no_known_width_claims_no_neighbour),
		TEST(with_no_watches_threads_decide_and_the_fix_says_so),
		TEST(a_briefly_held_lock_and_its_data_are_truly_shared),
		TEST(a_mutex_is_truly_shared_where_the_read_of_its_kind_takes_the_miss),
		TEST(mixed_sharing_has_one_verdict_whichever_field_takes_the_miss),
		TEST(a_writer_with_no_samples_is_named_by_the_layout),
		TEST(a_reader_of_the_changing_bytes_shares_them_and_strays_count_for_nothing),
		TEST(turns_are_left_out_unless_their_threads_contend_for_a_lock),
		TEST(late_samples_hide_neither_turns_nor_a_writer),
		TEST(a_sample_or_two_on_each_field_prove_no_false_sharing),
		TEST(a_member_with_no_name_is_no_probable_lock),
		TEST(a_label_is_the_users_part_of_the_path),
		TEST(the_locks_of_two_neighbours_part_their_owners),
		TEST(a_librarys_lock_is_named_by_its_caller_or_by_its_neighbour),
		TEST(a_lock_in_a_stripped_library_is_named_by_its_function),
		TEST(shared_memory_is_joined_by_inode_and_offset),
		TEST(finding_nothing_comes_with_its_doubts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Seeded properties of saving, merging and querying, on profiles of random records. */
#include <setjmp.h>
#include <stdarg.h>
#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "output/report.h"
#include "profile/busiest.h"
#include "profile/merge.h"
#include "profile/schema.h"
#include "profile/snapshot.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	SEEDS = 25,
	PROFILES = 4,
	RECORDS = 40
};

static const char *const names[] = { "a", "a.b", "b", "/c/d" };
static unsigned int seed;

static uint32_t below(uint32_t limit)
{
	return (uint32_t)rand_r(&seed) % limit;
}

/* Few distinct values, so that the records of different profiles often meet. */
static uint64_t random_value(struct profile *profile, const struct column *column)
{
	switch (column->kind) {
	case COLUMN_NAME:
		return below(ARRAY_SIZE(names) + 1);
	case COLUMN_ID:
		return below(record_count(profile, column->target) + 1);
	case COLUMN_WORD:
		return below(column->words->count);
	case COLUMN_SHIFT:
		return (uint64_t[]){ 0, 12, 21 }[below(3)];
	default:
		return below(8) ? below(2) : below(200);
	}
}

static void randomize(struct profile *profile, enum record_kind kind, void *record)
{
	memset(record, 0, record_schemas[kind].bytes);
	for (const struct column *column = record_schemas[kind].columns; column->name; column++)
		if (column->kind != COLUMN_FACTS)
			column_set(column, record, random_value(profile, column));
}

static void add_random(struct profile *profile, enum record_kind kind)
{
	union record record;

	randomize(profile, kind, &record);
	if (kind == RECORD_RUN) {
		record.run.unit = UNIT_CPU_TIME;
		record.run.start_unix_ns = below(1 << 30) * NS_PER_SECOND;
	} else if (kind == RECORD_TYPE) {
		struct profile_member member = { below(5), below(5), below(200), below(200),
						 below(3), below(8), below(8),	 { 0 } };

		record.type.name = record.type.name ?: profile_name(profile, "int");
		record.type.member_count = 1;
		profile_add_type(profile, &record.type, &member);
		return;
	} else if (kind == RECORD_PROCESS) {
		record.process.service = record.process.cgroup; /* one process has one */
	} else if (kind == RECORD_IMAGE) {
		record.image.debug_package = record.image.build_id; /* one build has one */
	} else if (kind == RECORD_STACK) {
		record.stack.site = record.stack.site ?: 1;
	} else if (kind == RECORD_OWN_TYPE) {
		record.own_type.type = record.own_type.type ?: 1;
	} else if (kind == RECORD_ROW || kind == RECORD_PMU_ROW) {
		randomize(profile, RECORD_FACTS, &record.row.facts);
		record.row.run = 1;
		record.row.totals.samples = 1 + below(1000);
		record.row.totals.weight = (uint64_t)below(1 << 30) << 8;
		record.row.totals.weight_apart = record.row.facts.op == OP_STORE;
	}
	record_store(profile, kind, &record);
}

static struct profile *random_profile(void)
{
	struct profile *profile = profile_create();

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		profile_name(profile, names[i]);
	add_random(profile, RECORD_RUN);
	for (enum record_kind kind = RECORD_PROCESS; kind < RECORD_KINDS; kind++)
		for (int i = 0; i < RECORDS; i++)
			add_random(profile, kind);
	return profile;
}

static struct profile *saved_and_read(const struct profile *profile, unsigned int parts)
{
	struct snapshot_request request = { .parts = parts };
	scoped_file *file = tmpfile();
	struct profile *read;

	assert_int_equal(snapshot_write(profile, file), 0);
	rewind(file);
	if (snapshot_read(fileno(file), &request, &read))
		fail_msg("%s", request.problem);
	return read;
}

static struct key_list random_keys(void)
{
	struct key_list keys = { 0 };

	for (enum key key = 0; key < KEY_COUNT; key++)
		if (!below(6) || (key == KEY_COUNT - 1 && !keys.count))
			keys.items[keys.count++] = key;
	return keys;
}

static char *table_of(const struct profile *profile, struct key_list keys)
{
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	report_print(profile, &(struct report_options){ .sort = keys, .format = FORMAT_CSV }, out);
	fclose(out);
	return text;
}

static void assert_same_table(const struct profile *a, const struct profile *b,
			      struct key_list keys)
{
	scoped_free char *of_a = table_of(a, keys), *of_b = table_of(b, keys);

	assert_string_equal(of_a, of_b);
}

static void assert_same_record(const struct profile *a, const struct profile *b,
			       enum record_kind kind, uint32_t id)
{
	const struct record_schema *schema = &record_schemas[kind];
	union record of_b;

	memcpy(&of_b, record_at(b, kind, id), schema->bytes);
	for (const struct column *column = schema->columns; column->name; column++)
		if (column->kind == COLUMN_NAME)
			column_set(
				column, &of_b,
				names_find(&a->names, profile_text(b, column_get(column, &of_b))));
	for (const struct column *column = schema->columns; column->name; column++)
		assert_memory_equal((const char *)record_at(a, kind, id) + column->offset,
				    (char *)&of_b + column->offset, column->bytes);
}

static void assert_same_members(const struct profile *a, const struct profile *b)
{
	assert_int_equal(a->members.count, b->members.count);
	for (size_t i = 0; i < a->members.count; i++) {
		const struct profile_member *of_a = &a->members.items[i],
					    *of_b = &b->members.items[i];

		assert_int_equal(of_a->path, names_find(&a->names, profile_text(b, of_b->path)));
		assert_int_equal(of_a->type_name,
				 names_find(&a->names, profile_text(b, of_b->type_name)));
		assert_true(of_a->offset == of_b->offset && of_a->bytes == of_b->bytes &&
			    of_a->depth == of_b->depth && of_a->bit_offset == of_b->bit_offset &&
			    of_a->bit_count == of_b->bit_count);
	}
}

static void a_snapshot_keeps_every_record(void **state)
{
	(void)state;
	for (unsigned int round = 0; round < SEEDS; round++) {
		seed = round;
		scoped_profile *profile = random_profile(),
			       *read = saved_and_read(profile, PART_ALL);

		assert_same_members(profile, read);
		for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++) {
			assert_int_equal(record_count(read, kind), record_count(profile, kind));
			for (uint32_t id = 1; id <= record_count(profile, kind); id++)
				assert_same_record(profile, read, kind, id);
		}
	}
}

static void the_parts_that_keys_name_are_enough(void **state)
{
	(void)state;
	for (unsigned int round = 0; round < SEEDS; round++) {
		seed = round;
		struct key_list keys = random_keys();
		scoped_profile *profile = random_profile();
		scoped_profile *read = saved_and_read(profile, key_list_parts(&keys) | PART_PMU);

		assert_same_table(profile, read, keys);
	}
}

static uint64_t region_and_line_samples(const struct profile *profile)
{
	uint64_t samples = 0;

	table_each(const struct profile_region, region, &profile->regions)
		samples += region->samples;
	table_each(const struct profile_line_access, access, &profile->line_accesses)
		samples += access->totals.samples;
	return samples;
}

static void a_merge_keeps_totals_in_any_order(void **state)
{
	(void)state;
	for (unsigned int round = 0; round < SEEDS; round++) {
		seed = round;
		scoped_profile *forwards = profile_create(), *backwards = profile_create();
		scoped_query *streamed = query_create(random_keys(), NULL);
		scoped_query *merged = query_create(streamed->keys, NULL);
		struct profile *profiles[PROFILES];
		struct query_group group;
		uint64_t others = 0;

		for (int i = 0; i < PROFILES; i++) {
			profiles[i] = random_profile();
			profile_merge(forwards, profiles[i], PART_ALL, NULL);
			query_add(streamed, profiles[i]);
			others += region_and_line_samples(profiles[i]);
		}
		for (int i = PROFILES - 1; i >= 0; i--) {
			profile_merge(backwards, profiles[i], PART_ALL, NULL);
			profile_destroy(profiles[i]);
		}
		assert_same_table(forwards, backwards, streamed->keys);
		assert_int_equal(region_and_line_samples(backwards), others);
		query_add(merged, backwards);
		assert_int_equal(merged->groups.count, streamed->groups.count);
		for (size_t i = 0; query_group(streamed, i, &group); i++)
			assert_memory_equal(query_find(merged, group.values), &group.totals,
					    sizeof(group.totals));
	}
}

static uint64_t samples_where(const struct profile *profile, enum key key, const char *test)
{
	scoped_free char *condition = str_format("%s%s", key_infos[key].name, test);
	struct filter filter = { 0 };
	scoped_query *query = query_create(KEYS(key), &filter);

	assert_int_equal(filter_add(&filter, condition), 0);
	query_add(query, profile);
	filter_clear(&filter);
	return query->total.samples;
}

static void a_condition_and_its_opposite_share_the_total(void **state)
{
	(void)state;
	seed = 1;
	scoped_profile *profile = random_profile();
	uint64_t total = 0;

	table_each(const struct profile_row, row, &profile->rows)
		total += row->totals.samples;
	for (enum key key = 0; key < KEY_COUNT; key++)
		assert_int_equal(samples_where(profile, key, "=null") +
					 samples_where(profile, key, "!=null"),
				 total);
}

static void churn_does_not_push_out_a_busy_process(void **state)
{
	struct bounded_merge busiest;
	uint32_t next_pid = 2;

	(void)state;
	bounded_merge_init(&busiest, NULL);
	for (int minute = 0; minute < 300; minute++) {
		scoped_profile *profile = profile_create();

		vec_push(&profile->runs, (struct profile_run){ 0 });
		for (int i = 0; i < 1000; i++) {
			struct profile_process process = { .pid = i ? next_pid++ : 1 };
			struct profile_row row = { .run = 1,
						   .process = table_intern(&profile->processes,
									   &process),
						   .totals = { .samples = 1, .weight = 1 } };

			table_intern(&profile->rows, &row);
		}
		busiest_add(&busiest, profile);
	}
	assert_in_range(busiest.profile->rows.count, 1, next_pid / 2);
	assert_int_equal(samples_where(busiest.profile, KEY_PID, "=1"), 300);
	bounded_merge_clear(&busiest);
}

static size_t bytes_in_columns(enum record_kind kind)
{
	size_t bytes = 0;

	for (const struct column *column = record_schemas[kind].columns; column->name; column++)
		bytes += column->bytes;
	return bytes;
}

/* Saving, merging and checking follow the columns, and would pass over a member that has none. */
static void each_member_that_keys_read_has_a_column(void **state)
{
	union record of;

	(void)state;
	assert_int_equal(bytes_in_columns(RECORD_SITE), sizeof(of.site) - sizeof(of.site.unused));
	assert_int_equal(bytes_in_columns(RECORD_FACTS),
			 sizeof(of.facts) - sizeof(of.facts.unused));
	assert_int_equal(bytes_in_columns(RECORD_ROW), sizeof(of.row) - sizeof(of.row.unused));
	assert_int_equal(bytes_in_columns(RECORD_FRAME), sizeof(of.frame));
	assert_int_equal(bytes_in_columns(RECORD_OWN_TYPE), sizeof(of.own_type));
}

static uint32_t add_type(struct profile *profile, const char *name)
{
	return profile_add_type(
		profile, &(struct profile_type){ profile_name(profile, name), .bytes = 128 }, NULL);
}

/* A typed site and an untyped one. Each has a row with a type of its own, and a row with none. */
static struct profile *profile_with_own_types(void)
{
	struct profile *profile = profile_create();
	struct profile_own_type own = { 72, add_type(profile, "Node"),
					profile_name(profile, "key") };
	struct profile_site sites[] = {
		{ .type = add_type(profile, "Object"),
		  .field = profile_name(profile, "header"),
		  .type_offset = 8,
		  .type_from = TYPE_FROM_DWARF },
		{ .type_miss = TYPE_MISS_JIT },
	};

	vec_push(&profile->runs, (struct profile_run){ 0 });
	for (unsigned int i = 0; i < 4; i++) {
		struct profile_row row = { .run = 1,
					   .totals = { .samples = 1 << i, .weight = 1 << i } };

		row.site = table_intern(&profile->sites, &sites[i / 2]);
		row.own_type = i % 2 ? table_intern(&profile->own_types, &own) : 0;
		table_intern(&profile->rows, &row);
	}
	return profile;
}

static void a_rows_own_type_serves_where_its_site_has_none(void **state)
{
	(void)state;
	struct key_list keys = KEYS(KEY_TYPE, KEY_FIELD, KEY_OFFSET, KEY_CACHELINE, KEY_TYPE_MISS,
				    KEY_OBJECT, KEY_TYPE_FROM);
	scoped_profile *profile = profile_with_own_types(), *merged = profile_create();
	scoped_profile *read = saved_and_read(profile, key_list_parts(&keys));
	scoped_free char *table = table_of(profile, keys);

	assert_string_equal(
		table,
		"type,field,offset,cacheline,type_miss,object,type_from,samples,weight,percent\n"
		"Node,key,72,1,,Node,object,8,8,53.33\n"
		",,,,jit,,,4,4,26.67\n"
		"Object,header,8,0,,Node,dwarf,2,2,13.33\n"
		"Object,header,8,0,,,dwarf,1,1,6.67\n");
	assert_same_table(profile, read, keys);
	add_type(merged, "one that shifts every id");
	profile_merge(merged, read, PART_ALL, NULL);
	assert_same_table(profile, merged, keys);
	assert_int_equal(samples_where(merged, KEY_TYPE, "=Node"), 8);
	assert_int_equal(samples_where(merged, KEY_OBJECT, "=Node"), 10);
}

static void the_samples_view_has_a_rows_own_type(void **state)
{
	scoped_profile *profile = profile_with_own_types();
	scoped_free char *image = NULL;
	size_t bytes;
	FILE *out = open_memstream(&image, &bytes);
	sqlite3_stmt *rows;
	sqlite3 *db;

	(void)state;
	assert_int_equal(snapshot_write(profile, out), 0);
	fclose(out);
	sqlite3_open(":memory:", &db);
	sqlite3_deserialize(db, "main", (unsigned char *)image, (int64_t)bytes, (int64_t)bytes, 0);
	sqlite3_prepare_v2(
		db,
		"SELECT printf('%s,%s,%s,%s,%s,%s', type, field, \"offset\", type_miss, object, type_from) "
		"FROM samples ORDER BY samples",
		-1, &rows, NULL);
	const char *expected[] = { "Object,header,8,,,dwarf", "Object,header,8,,Node,dwarf",
				   ",,,jit,,", "Node,key,72,,Node,object" };

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_int_equal(sqlite3_step(rows), SQLITE_ROW);
		assert_string_equal(sqlite3_column_text(rows, 0), expected[i]);
	}
	sqlite3_finalize(rows);
	sqlite3_close(db);
}

static void an_imported_site_keeps_all_that_it_refers_to(void **state)
{
	(void)state;
	seed = 2;
	scoped_profile *from = random_profile(), *into = random_profile();

	table_each(const struct profile_site, site, &from->sites) {
		struct profile_site copy = profile_import_site(into, from, *site);
		struct profile_row old = { .site = table_id(&from->sites, site) };
		struct profile_row new = { .site = table_intern(&into->sites, &copy) };

		assert_true(record_is_valid(into, RECORD_SITE, &copy));
		for (enum key key = 0; key < KEY_COUNT; key++)
			assert_int_equal(key_value_compare(key_value_of(key, from, &old),
							   key_value_of(key, into, &new)),
					 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_snapshot_keeps_every_record),
		cmocka_unit_test(the_parts_that_keys_name_are_enough),
		cmocka_unit_test(a_merge_keeps_totals_in_any_order),
		cmocka_unit_test(a_condition_and_its_opposite_share_the_total),
		cmocka_unit_test(churn_does_not_push_out_a_busy_process),
		cmocka_unit_test(each_member_that_keys_read_has_a_column),
		cmocka_unit_test(a_rows_own_type_serves_where_its_site_has_none),
		cmocka_unit_test(the_samples_view_has_a_rows_own_type),
		cmocka_unit_test(an_imported_site_keeps_all_that_it_refers_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "protocol/site_map.h"
#include "util/scope.h"

enum {
	START = 0x10f0, /* so that its sites lie in several runs */
	BYTES = 3000,
};

static void add_function(struct site_map *map, const char *name, uint64_t start)
{
	for (uint32_t at = 0; at < BYTES; at += 3) {
		struct profile_frame frame = { .file = profile_name(map->store, name),
					       .line = at / 30 };

		site_map_add(map, &(struct profile_site){
					  .offset = start + at,
					  .kind = SITE_TIMER,
					  .symbol = profile_name(map->store, name),
					  .symbol_offset = at,
					  .frame = table_intern(&map->store->frames, &frame),
					  .op = at % 2 ? OP_LOAD : OP_STORE,
					  .type_miss = TYPE_MISS_VOID_POINTER });
	}
	site_map_sort(map);
}

static int send_to(struct site_map *to, const struct site_map *from)
{
	scoped_free char *bytes = NULL;
	size_t size;
	FILE *out = mem_stream(&bytes, &size);

	site_map_encode(from, out);
	fclose(out);
	return site_map_add_encoded(to, bytes, size);
}

static void assert_function(const struct site_map *map, const char *name, uint64_t start)
{
	struct profile_site site;

	for (uint32_t at = 0; at < BYTES; at++) {
		struct site_key key = { .offset = start + at, .kind = SITE_TIMER };

		assert_int_equal(site_map_find(map, &key, &site),
				 at % 3 ? SITE_UNKNOWN : SITE_KNOWN);
		if (at % 3)
			continue;
		const struct profile_frame *frame = table_at(&map->store->frames, site.frame);

		assert_string_equal(profile_text(map->store, site.symbol), name);
		assert_string_equal(profile_text(map->store, frame->file), name);
		assert_int_equal(frame->line, at / 30);
		assert_int_equal(site.symbol_offset, at);
		assert_int_equal(site.op, at % 2 ? OP_LOAD : OP_STORE);
		key.kind = SITE_EXACT;
		assert_int_equal(site_map_find(map, &key, &site), SITE_UNKNOWN);
	}
}

static void functions_that_arrive_in_any_order_are_found_and_small(void **state)
{
	static const char *const names[] = { "first", "second", "third" };
	static const size_t order[] = { 2, 0, 1 };
	scoped(site_map_clear) struct site_map all;

	(void)state;
	site_map_init(&all);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		scoped(site_map_clear) struct site_map one;

		site_map_init(&one);
		add_function(&one, names[order[i]], START + order[i] * BYTES);
		assert_int_equal(send_to(&all, &one), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_function(&all, names[i], START + i * BYTES);
	assert_true(site_map_memory_bytes(&all) < all.packed.count * 16);
}

static void a_data_range_adds_to_its_own_key_only(void **state)
{
	struct site_key plain = { .offset = START, .kind = SITE_TIMER }, ranged = plain;
	scoped(site_map_clear) struct site_map map;
	struct profile_site site;

	(void)state;
	site_map_init(&map);
	add_function(&map, "function", START);
	ranged.data_low = ranged.data_high = 64;
	assert_int_equal(site_map_find(&map, &ranged, &site), SITE_LACKS_RANGE);
	table_intern(&map.entries,
		     &(struct site_map_entry){
			     .key = ranged, .site.variable = profile_name(map.store, "global") });
	assert_int_equal(site_map_find(&map, &ranged, &site), SITE_KNOWN);
	assert_string_equal(profile_text(map.store, site.variable), "global");
	assert_int_equal(site.type_miss, TYPE_MISS_VOID_POINTER);
	assert_int_equal(site_map_find(&map, &plain, &site), SITE_KNOWN);
	assert_int_equal(site.variable, 0);
}

static void what_points_outside_the_map_is_refused(void **state)
{
	(void)state;
	for (int flaw = 0; flaw < 5; flaw++) {
		scoped(site_map_clear) struct site_map bad, taken;

		site_map_init(&bad);
		site_map_init(&taken);
		add_function(&bad, "function", START);
		bad.packed.items[0].frame += flaw == 0 ? 1000 : 0;
		bad.packed.items[0].access += flaw == 1 ? 1000 : 0;
		bad.runs.items[0].symbol += flaw == 2 ? 1000 : 0;
		bad.runs.items[0].first += flaw == 3 ? 1000 : 0;
		bad.runs.items[0].start += flaw == 4 ? 1000 : 0;
		assert_int_equal(send_to(&taken, &bad), -EBADMSG);
		assert_true(site_map_is_empty(&taken));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_that_arrive_in_any_order_are_found_and_small),
		cmocka_unit_test(a_data_range_adds_to_its_own_key_only),
		cmocka_unit_test(what_points_outside_the_map_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

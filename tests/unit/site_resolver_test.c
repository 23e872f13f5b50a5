#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "debuginfo/decode.h"
#include "local_finder.h"
#include "util/scope.h"
#include "worker/site_resolver.h"

struct link {
	struct link *next;
	long weight;
};

static volatile long complaints;

__attribute__((cold, noinline)) static void complain(long weight)
{
	complaints += weight;
}

/* gcc gives it a cold part, and aligns its loop with a no-op that runs. */
__attribute__((noinline, used)) static long weigh_links(struct link *link)
{
	long sum = complaints;

	for (; link; link = link->next) {
		if (link->weight < 0) {
			complain(link->weight);
			link->weight = 0;
		}
		sum += link->weight;
	}
	return sum;
}

static void resolve(struct binary *binary, enum effort effort, const struct site_key *keys,
		    size_t count, struct site_map *map)
{
	struct site_resolver *resolver = site_resolver_create(binary, effort);

	site_map_init(map);
	for (size_t done = 0; done < count;)
		done += site_resolver_add_function(resolver, keys + done, count - done, map);
	site_map_sort(map);
	site_resolver_destroy(resolver);
}

static struct profile_site copy_of(const struct site_map *map, const struct site_key *key,
				   struct profile *into)
{
	scoped(site_copier_close) struct site_copier copier = site_copier_open(map, into);
	struct profile_site site;

	assert_int_equal(site_map_find(map, key, &site), SITE_KNOWN);
	return site_copier_copy(&copier, site);
}

static void two_sites_make_every_part_of_their_function_known(void **state)
{
	scoped_fd fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	scoped_profile *profile = profile_create();
	scoped(site_map_clear) struct site_map whole = { 0 }, all = { 0 };
	VEC(struct site_key) keys = { 0 };
	struct binary *binary;
	struct symbol symbol;

	(void)state;
	assert_int_equal(binary_open(fd, "/proc/self/exe", local_finder(), &binary), 0);
	assert_true(binary_symbol_named(binary, "weigh_links", &symbol));
	struct function *function = decode_function_at(binary, symbol.address, true);

	vec_each(insn, &function->insns) {
		struct site_key key = { .kind = SITE_TIMER };

		assert_true(binary_address_to_offset(binary, insn->address, &key.offset));
		if (!(function_block_of(function, insn)->flags & BLOCK_PADDING))
			vec_push(&keys, key);
	}
	resolve(binary, EFFORT_WHOLE_FUNCTIONS, vec_last(&keys) - 1, 2, &whole);
	resolve(binary, EFFORT_ASKED_SITES, keys.items, keys.count, &all);
	assert_int_equal(all.packed.count, keys.count);
	vec_each(key, &keys) {
		scoped(site_map_clear) struct site_map one = { 0 };

		resolve(binary, EFFORT_ASKED_SITES, key, 1, &one);
		struct profile_site alone = copy_of(&one, key, profile);
		struct profile_site of_whole = copy_of(&whole, key, profile);
		struct profile_site of_all = copy_of(&all, key, profile);

		assert_memory_equal(&alone, &of_whole, sizeof(alone));
		assert_memory_equal(&alone, &of_all, sizeof(alone));
	}
	assert_true(names_find(&profile->names, "struct link"));
	vec_free(&keys);
	function_destroy(function);
	binary_close(binary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_sites_make_every_part_of_their_function_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

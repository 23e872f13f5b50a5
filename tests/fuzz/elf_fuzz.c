/* ELF and DWARF, through all that the worker does with a binary, with no sandbox to hide a crash.
 */
#include <errno.h>

#include "debuginfo/unwind_rules.h"
#include "fuzz.h"
#include "unwind_step.h"
#include "worker/site_resolver.h"

enum {
	MAX_OFFSET = 32 << 10,
	MAX_FUNCTIONS = 16,
	MAX_FRAMES = 4,
};

static int open_nothing(void *context, enum place place, uint32_t index, const char *name)
{
	(void)context, (void)place, (void)index, (void)name;
	return -ERANGE;
}

static void ignore_warning(void *context, const char *text)
{
	(void)context, (void)text;
}

/* The file stands in for a stack too. */
static __u64 stack_word(const void *source, __u64 address)
{
	uint64_t word = 0;

	binary_read((struct binary *)source, address % MAX_OFFSET, &word, sizeof(word));
	return word;
}

static void unwind_from(struct binary *binary, uint64_t offset)
{
	struct stack_walk walk = { .address = offset, .fp = offset, .address_mask = UINT64_MAX };
	enum walk_state state = WALK_GOES_ON;

	for (int i = 0; i < MAX_FRAMES && state == WALK_GOES_ON && walk_note_frame(&walk, 0); i++) {
		struct unwind_rule rule = unwind_rule_at(binary, walk.address % MAX_OFFSET);
		uint8_t byte = walk.address % UNWIND_STRETCH_BYTES;

		require(rule.first <= byte && byte <= rule.last);
		state = walk_step(&walk, &rule, binary);
	}
}

static void describe_functions(struct binary *binary, struct site_resolver *resolver,
			       struct site_map *map)
{
	size_t functions = 0;

	for (uint64_t offset = 0; offset < MAX_OFFSET && functions < MAX_FUNCTIONS; offset += 16) {
		struct site_key keys[] = {
			{ .offset = offset },
			{ .offset = offset + 1, .data_low = offset, .data_high = offset + 8 }
		};
		struct symbol function;
		uint64_t address;

		if (!binary_offset_to_address(binary, offset, &address) ||
		    !binary_function_at(binary, address, &function) ||
		    address - function.address >= 16)
			continue;
		site_resolver_add_function(resolver, keys, ARRAY_SIZE(keys), map);
		keys[0].offset += 8;
		free(site_resolver_explain(resolver, keys));
		unwind_from(binary, offset + function.bytes / 2);
		functions++;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct finder finder = { .open = open_nothing, .warn = ignore_warning };
	scoped_fd fd = input_fd(data, size);
	scoped(site_map_clear) struct site_map map = { 0 };
	struct binary *binary;

	if (binary_open(fd, size % 2 ? "/input" : "/libc.so.6", &finder, &binary))
		return 0;
	struct site_resolver *resolver = site_resolver_create(binary, EFFORT_WHOLE_FUNCTIONS);

	site_map_init(&map);
	describe_functions(binary, resolver, &map);
	site_resolver_destroy(resolver);
	binary_close(binary);
	return 0;
}

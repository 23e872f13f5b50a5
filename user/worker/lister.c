#include "worker/lister.h"

#include <inttypes.h>

#include "debuginfo/debug_info.h"
#include "debuginfo/decode.h"
#include "debuginfo/demangle.h"
#include "util/bisect.h"
#include "util/scope.h"

enum {
	MOST_WHOLE_INSNS = 16384,
	NEAR_BYTES = 256,
};

struct lister {
	struct parent *parent;
	struct binary *binary;
	struct site_resolver *resolver;
	size_t count;
	struct listed_wait *waits; /* one for each key */
	bool *is_done;
};

/* "+0x40" within the part that has the jump; else the name of the function or the cold part. */
static char *target_name(struct binary *binary, const struct insn *insn)
{
	struct symbol part;
	bool is_known = binary_function_at(binary, insn->target, &part);

	if (is_known && insn->kind != INSN_CALL && insn->address - part.address < part.bytes)
		return str_format("+0x%" PRIx64, insn->target - part.address);
	if (!is_known || !part.name || binary_is_entry(binary, &part, insn->target))
		return demangle(binary_callee_name(binary, insn->target));
	scoped_free char *name = demangle(part.name);

	return name ? str_format("%s+0x%" PRIx64, name, insn->target - part.address) : NULL;
}

static name_id add_text(struct profile *store, struct binary *binary,
			const struct function *function, const struct insn *insn)
{
	char text[SITE_MAP_MAX_NAME_BYTES];

	function_format_insn(function, insn, text, sizeof(text));
	/* The target is the last operand. */
	char *last = insn->target ? strrchr(text, ' ') : NULL;
	scoped_free char *name = last ? target_name(binary, insn) : NULL;

	if (name)
		snprintf(last, sizeof(text) - (last - text), " %s", name);
	return profile_name(store, text);
}

static int compare_waits(const void *left, const void *right)
{
	const struct listed_wait *a = left, *b = right;

	return compare_numbers(a->offset, b->offset);
}

static bool is_near_samples(const struct listing *listing, uint64_t offset)
{
	const struct listed_wait *waits = listing->waits.items;
	size_t next = bisect(at, listing->waits.count, waits[at].offset + NEAR_BYTES < offset);

	return next < listing->waits.count && waits[next].offset <= offset + NEAR_BYTES;
}

static void add_insns(const struct lister *lister, const struct function *function,
		      struct listing *listing, struct site_map *map)
{
	VEC(struct site_key) keys = { 0 };
	uint64_t offset;

	vec_each(insn, &function->insns) {
		if (!function_speaks_for(function, insn->address) ||
		    !binary_address_to_offset(lister->binary, insn->address, &offset) ||
		    (listing->is_partial && !is_near_samples(listing, offset)))
			continue;
		vec_push(&listing->insns,
			 { insn->address, offset, insn->target, insn->length,
			   add_text(map->store, lister->binary, function, insn), 0 });
		vec_push(&keys, { .offset = offset, .kind = SITE_EXACT });
	}
	for (size_t done = 0; done < keys.count;)
		done += site_resolver_add_function(lister->resolver, keys.items + done,
						   keys.count - done, map);
	site_map_sort(map);
	vec_free(&keys);
}

static void add_waits(const struct lister *lister, const struct function *function,
		      struct listing *listing)
{
	uint64_t address;

	for (size_t i = 0; i < lister->count; i++) {
		if (lister->is_done[i] ||
		    !binary_offset_to_address(lister->binary, lister->waits[i].offset, &address) ||
		    !function_speaks_for(function, address) || !function_insn_at(function, address))
			continue;
		lister->is_done[i] = true;
		vec_push(&listing->waits, lister->waits[i]);
	}
	vec_sort(&listing->waits, compare_waits);
}

static name_id add_directory(struct profile *store, struct binary *binary, uint64_t address)
{
	struct debug_info *info = binary_debug_info(binary, address);
	const char *path = info ? debug_info_directory_at(info, address) : NULL;

	return path && strlen(path) <= SITE_MAP_MAX_NAME_BYTES ? profile_name(store, path) : 0;
}

static void send_listing(const struct lister *lister, const struct function *function)
{
	scoped(listing_clear) struct listing listing = {
		.entry = function->entry,
		.is_partial =
			function_is_slice(function) || function->insns.count > MOST_WHOLE_INSNS,
	};
	scoped(site_map_clear) struct site_map map;
	scoped_free char *bytes = NULL;
	size_t size = 0;

	site_map_init(&map);
	add_waits(lister, function, &listing);
	if (!listing.waits.count)
		return;
	add_insns(lister, function, &listing, &map);
	listing.directory = add_directory(map.store, lister->binary, function->entry);
	FILE *out = mem_stream(&bytes, &size);

	listing_encode(&listing, &map, out);
	fclose(out);
	parent_tell(lister->parent, MESSAGE_RESULT, 0, bytes, size);
}

static void list_function_of(const struct lister *lister, const struct listed_wait *wait)
{
	struct function *function = NULL;
	uint64_t address;

	if (binary_offset_to_address(lister->binary, wait->offset, &address))
		function = decode_function_at(lister->binary, address, true);
	if (function)
		send_listing(lister, function);
	function_destroy(function);
}

void list_functions(struct parent *parent, struct binary *binary, struct site_resolver *resolver,
		    const struct site_key *keys, size_t count)
{
	scoped_free struct listed_wait *waits = mem_alloc(count, sizeof(*waits));
	scoped_free bool *is_done = mem_alloc(count, sizeof(*is_done));
	struct lister lister = { parent, binary, resolver, count, waits, is_done };

	parent_tell(parent, MESSAGE_RESULT, 0, NULL, 0);
	site_resolver_find_waits(resolver, keys, count, waits);
	for (size_t i = 0; i < count; i++)
		if (!is_done[i])
			list_function_of(&lister, &waits[i]);
}

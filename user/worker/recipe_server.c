#include "worker/recipe_server.h"

#include <malloc.h>
#include <string.h>

#include "arch/arch.h"
#include "debuginfo/decode.h"
#include "util/clock.h"
#include "util/scope.h"
#include "worker/memory.h"

enum {
	KEPT_BINARIES = 16,
	LARGE_FUNCTION_INSNS = 2048,
	MAX_KEPT_BYTES = 6 << 20,
};

/* A kept binary holds its file on disk. */
#define KEPT_LIFE_NS (60 * NS_PER_SECOND)

struct kept_binary {
	uint64_t file_id, opened_ns;
	struct binary *binary;
};

static void forget(struct kept_binary *kept)
{
	binary_close(kept->binary);
	kept->binary = NULL;
}

static void make_room(struct kept_binary *kept)
{
	forget(&kept[KEPT_BINARIES - 1]);
	for (size_t i = KEPT_BINARIES - 1; i > 1; i--) {
		if (kept[i].binary && heap_bytes() > MAX_KEPT_BYTES)
			forget(&kept[i]);
	}
}

static struct binary *kept_binary(struct parent *parent, const struct job *job, int fd)
{
	static struct kept_binary kept[KEPT_BINARIES]; /* the last used comes first */
	size_t at = 0;

	for (size_t i = 0; i < KEPT_BINARIES; i++) {
		if (now_ns() - kept[i].opened_ns > KEPT_LIFE_NS)
			forget(&kept[i]);
	}
	while (at + 1 < KEPT_BINARIES && !(kept[at].binary && kept[at].file_id == job->file_id))
		at++;
	struct kept_binary used = kept[at];

	if (!used.binary || used.file_id != job->file_id) {
		make_room(kept);
		used = (struct kept_binary){ job->file_id, now_ns(),
					     parent_open_binary(parent, job, fd) };
	}
	if (at && kept[0].binary)
		binary_trim(kept[0].binary);
	memmove(kept + 1, kept, at * sizeof(*kept));
	kept[0] = used;
	return used.binary;
}

void serve_recipes(struct parent *parent, const struct job *job, int fd)
{
	struct binary *binary = kept_binary(parent, job, fd);
	recipe_list recipes = { 0 };
	uint64_t address;

	if (!binary || !binary_offset_to_address(binary, job->queries[0].offset, &address))
		return;
	decode_recipes_at(binary, address, skid_of(job->queries), &recipes);
	trim_now_and_then(binary);
	size_t recipe_count = recipes.count;

	parent_tell(parent, MESSAGE_RESULT, 0, recipes.items,
		    recipe_count * sizeof(*recipes.items));
	vec_free(&recipes);
	if (recipe_count > LARGE_FUNCTION_INSNS)
		malloc_trim(0);
}

void serve_windows(const struct parent *parent, const struct window_query *queries, size_t count)
{
	scoped_free struct keyed_recipe *recipes = mem_alloc(count, sizeof(*recipes));

	for (size_t i = 0; i < count; i++)
		recipes[i].recipe = recipe_from_window(isa_of(queries[i].arch), queries[i].skid,
						       &queries[i].window, queries[i].page_offset);
	parent_tell(parent, MESSAGE_RESULT, 0, recipes, count * sizeof(*recipes));
}

#include "worker/naming.h"

#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#include "debuginfo/package.h"
#include "util/clock.h"
#include "util/scope.h"
#include "worker/lister.h"
#include "worker/memory.h"
#include "worker/jit_sites.h"
#include "worker/site_resolver.h"

enum {
	MAX_RESULT_MEMORY_BYTES = 256 << 10,
	HEAP_ALLOWANCE_BYTES = 28 << 20,
	/* For a binary that comes back, whose sections are kept, so that opening it is cheap. */
	LEAN_HEAP_ALLOWANCE_BYTES = 14 << 20,
};

struct naming {
	struct parent *parent;
	const struct job *job;
	size_t count, done; /* of its queries */
	size_t result_bytes;
	unsigned int pauses; /* before it began */
	struct binary *binary;
	struct site_resolver *resolver;
};

/* Results go out as they come, so that a crash loses few and the parent sees progress. */
#define RESULT_PERIOD_NS (500 * NS_PER_MS)

static void tell_site_map(const struct parent *parent, const struct site_map *map)
{
	scoped_free char *bytes = NULL;
	size_t size = 0;
	FILE *out = mem_stream(&bytes, &size);

	site_map_encode(map, out);
	fclose(out);
	parent_tell(parent, MESSAGE_RESULT, 0, bytes, size);
}

/* Describes the next queries, as many as make one result. */
static void resolve_some(struct naming *naming)
{
	scoped(site_map_clear) struct site_map map;
	uint64_t start_ns = now_ns();

	site_map_init(&map);
	map.arch = binary_arch(naming->binary);
	map.build_id = profile_name(map.store, binary_build_id(naming->binary));
	do {
		/* Work for later intervals must not make this one's snapshot late. */
		if (naming->result_bytes >= WHOLE_FUNCTIONS_MAX_BYTES ||
		    parent_pauses() != naming->pauses)
			site_resolver_keep_to_asked(naming->resolver);
		naming->done += site_resolver_add_function(naming->resolver,
							   naming->job->queries + naming->done,
							   naming->count - naming->done, &map);
		trim_now_and_then(naming->binary);
	} while (naming->done < naming->count && now_ns() - start_ns < RESULT_PERIOD_NS &&
		 site_map_memory_bytes(&map) < MAX_RESULT_MEMORY_BYTES);
	site_map_sort(&map);
	tell_site_map(naming->parent, &map);
	/* Names and types come again in each result, so only the rest adds up. */
	naming->result_bytes += map.packed.count * sizeof(struct packed_site) +
				map.store->frames.count * sizeof(struct profile_frame) * 2;
}

/*
 * Stops early once the units that it has read fill the heap. They lie behind us, since keys come
 * in order, and only closing the binary frees them.
 */
static void resolve_many(struct naming *naming)
{
	size_t allowance = naming->job->effort == EFFORT_WHOLE_FUNCTIONS ? LEAN_HEAP_ALLOWANCE_BYTES
									 : HEAP_ALLOWANCE_BYTES;

	resolve_some(naming);
	size_t most_bytes = MAX(2 * heap_bytes(), allowance);

	while (naming->done < naming->count && heap_bytes() < most_bytes)
		resolve_some(naming);
}

/* False if it cannot be opened. */
static bool examine_binary(struct naming *naming, int fd)
{
	const struct job *job = naming->job;

	naming->binary = parent_open_binary(naming->parent, job, fd);
	if (!naming->binary)
		return false;
	naming->resolver = site_resolver_create(naming->binary, job->effort);
	if (job->kind == JOB_EXPLAIN) {
		scoped_free char *text = site_resolver_explain(naming->resolver, job->queries);

		parent_tell(naming->parent, MESSAGE_RESULT, 0, text, strlen(text));
		naming->done = naming->count;
	} else if (job->kind == JOB_LIST) {
		list_functions(naming->parent, naming->binary, naming->resolver, job->queries,
			       naming->count);
		naming->done = naming->count;
	} else {
		resolve_many(naming);
	}
	site_resolver_destroy(naming->resolver);
	binary_close(naming->binary);
	malloc_trim(0);
	return true;
}

static void examine_perf_map(struct parent *parent, const struct job *job, size_t count, int fd)
{
	scoped(site_map_clear) struct site_map map;

	site_map_init(&map);
	resolve_jit(fd, job->queries, count, &map);
	tell_site_map(parent, &map);
}

static void tell_package(struct parent *parent, const struct job *job)
{
	scoped_free char *name = debug_package_of(&parent->finder, job->path, job->build_id);

	if (name)
		parent_tell(parent, MESSAGE_RESULT, 0, name, strlen(name));
}

void serve_naming(struct parent *parent, const struct job *job, size_t count, int fd)
{
	struct naming naming = {
		.parent = parent, .job = job, .count = count, .pauses = parent_pauses()
	};

	if (job->kind == JOB_PACKAGE)
		tell_package(parent, job);
	else if (job->image_kind == IMAGE_JIT)
		examine_perf_map(parent, job, count, fd);
	else
		while (naming.done < count && examine_binary(&naming, fd))
			;
}

#include "worker/naming.h"

#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#include "util/clock.h"
#include "util/scope.h"
#include "worker/memory.h"
#include "worker/site_resolver.h"

enum {
	MAX_RESULT_MEMORY_BYTES = 256 << 10,
	HEAP_ALLOWANCE_BYTES = 28 << 20,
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

/* Describes the first of `keys`, as many as make one result. */
static size_t resolve_some(struct parent *parent, struct binary *binary,
			   struct site_resolver *resolver, const struct site_key *keys,
			   size_t count)
{
	scoped(site_map_clear) struct site_map map;
	uint64_t start_ns = now_ns();
	size_t done = 0;

	site_map_init(&map);
	map.arch = binary_arch(binary);
	map.build_id = profile_name(map.store, binary_build_id(binary));
	do {
		done += site_resolver_add_function(resolver, keys + done, count - done, &map);
		trim_now_and_then(binary);
	} while (done < count && now_ns() - start_ns < RESULT_PERIOD_NS &&
		 site_map_memory_bytes(&map) < MAX_RESULT_MEMORY_BYTES);
	site_map_sort(&map);
	tell_site_map(parent, &map);
	return done;
}

/*
 * Stops early once the units that it has read fill the heap. They lie behind us, since keys come
 * in order, and only closing the binary frees them. Returns how many keys are done.
 */
static size_t resolve_many(struct parent *parent, struct binary *binary,
			   struct site_resolver *resolver, const struct site_key *keys,
			   size_t count)
{
	size_t done = resolve_some(parent, binary, resolver, keys, count);
	size_t most_bytes = MAX(2 * heap_bytes(), HEAP_ALLOWANCE_BYTES);

	while (done < count && heap_bytes() < most_bytes)
		done += resolve_some(parent, binary, resolver, keys + done, count - done);
	return done;
}

/* Returns how many of the job's queries are done, of which `done` were before. */
static size_t examine_binary(struct parent *parent, const struct job *job, size_t done,
			     size_t count, int fd)
{
	struct binary *binary = parent_open_binary(parent, job, fd);

	if (!binary)
		return count;
	struct site_resolver *resolver = site_resolver_create(binary, job->effort);

	if (job->kind == JOB_EXPLAIN) {
		scoped_free char *text = site_resolver_explain(resolver, job->queries);

		parent_tell(parent, MESSAGE_RESULT, 0, text, strlen(text));
		done = count;
	} else {
		done += resolve_many(parent, binary, resolver, job->queries + done, count - done);
	}
	site_resolver_destroy(resolver);
	binary_close(binary);
	malloc_trim(0);
	return done;
}

static void examine_perf_map(struct parent *parent, const struct job *job, size_t count, int fd)
{
	scoped(site_map_clear) struct site_map map;

	site_map_init(&map);
	resolve_jit(fd, job->queries, count, &map);
	tell_site_map(parent, &map);
}

void serve_naming(struct parent *parent, const struct job *job, size_t count, int fd)
{
	if (job->image_kind == IMAGE_JIT)
		examine_perf_map(parent, job, count, fd);
	else
		for (size_t done = 0; done < count;)
			done = examine_binary(parent, job, done, count, fd);
}

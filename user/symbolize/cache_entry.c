#include "symbolize/cache_entry.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "process/files.h"
#include "util/cursor.h"
#include "util/scope.h"

enum {
	LOOKUP_MEMORY_BYTES = 160,
};

struct cache_entry *cache_entry_create(void)
{
	struct cache_entry *cached = mem_alloc(1, sizeof(*cached));

	site_map_init(&cached->map);
	cached->lookups = TABLE(struct lookup, unused);
	return cached;
}

void cache_entry_destroy(struct cache_entry *cached)
{
	if (!cached)
		return;
	site_map_clear(&cached->map);
	names_clear(&cached->lookup_names);
	names_clear(&cached->warnings);
	table_clear(&cached->lookups);
	free(cached);
}

size_t cache_entry_memory_bytes(const struct cache_entry *cached)
{
	return site_map_memory_bytes(&cached->map) +
	       (size_t)cached->lookups.count * LOOKUP_MEMORY_BYTES;
}

/* Not the build id, which any user can copy into a binary of their own. */
uint64_t file_identity(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return fd < 0 ? fd : 0;
	uint64_t facts[] = { status.st_dev,	     status.st_ino,	     status.st_size,
			     status.st_mtim.tv_sec,  status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
			     status.st_ctim.tv_nsec, file_fingerprint(fd) };

	return XXH3_64bits(facts, sizeof(facts));
}

/* debuginfod touches the files in its cache, and a build id has only one. */
static uint64_t answer_of(enum place place, int fd)
{
	return place == PLACE_DEBUGINFOD ? fd >= 0 : file_identity(fd);
}

static void add_lookup(struct cache_entry *cached, struct lookup lookup, const char *name)
{
	lookup.name = names_add(&cached->lookup_names, name);
	table_intern(&cached->lookups, &lookup);
}

void cache_entry_note_lookup(struct cache_entry *cached, enum place place, uint32_t index,
			     const char *name, int fd)
{
	/* The others are the kernel's own, and the key of its entry stands for them. */
	if (place <= PLACE_DEBUGINFOD || place == PLACE_MODULE_FILE)
		add_lookup(cached,
			   (struct lookup){
				   .place = place, .index = index, .answer = answer_of(place, fd) },
			   name);
}

bool cache_entry_is_current(const struct cache_entry *cached, struct places *places,
			    const struct asker *asker)
{
	table_each(struct lookup, lookup, &cached->lookups) {
		scoped_fd fd = places_open(places, asker, lookup->place, lookup->index,
					   names_text(&cached->lookup_names, lookup->name));

		if (answer_of(lookup->place, fd) != lookup->answer)
			return false;
	}
	return true;
}

static void write_string(const char *text, FILE *out)
{
	fwrite(text, 1, strlen(text) + 1, out);
}

void cache_entry_encode(const struct cache_entry *cached, FILE *out)
{
	uint32_t counts[] = { cached->lookups.count, cached->warnings.texts.count };

	fwrite(counts, sizeof(counts), 1, out);
	table_each(struct lookup, lookup, &cached->lookups) {
		uint64_t numbers[] = { lookup->place, lookup->index, lookup->answer };

		fwrite(numbers, sizeof(numbers), 1, out);
		write_string(names_text(&cached->lookup_names, lookup->name), out);
	}
	vec_each(warning, &cached->warnings.texts)
		write_string(*warning, out);
	site_map_encode(&cached->map, out);
}

struct cache_entry *cache_entry_decode(const void *bytes, size_t size)
{
	struct cursor in = { .at = bytes, .left = size };
	struct cache_entry *cached = cache_entry_create();
	uint32_t lookups = cursor_number(&in, 4), warnings = cursor_number(&in, 4);

	for (; lookups && !in.failed; lookups--) {
		struct lookup lookup = { .place = cursor_number(&in, 8) };

		lookup.index = cursor_number(&in, 8);
		lookup.answer = cursor_number(&in, 8);
		add_lookup(cached, lookup, cursor_string(&in));
	}
	for (; warnings && !in.failed; warnings--)
		names_add(&cached->warnings, cursor_string(&in));
	if (!site_map_add_encoded(&cached->map, in.at, in.left))
		return cached;
	cache_entry_destroy(cached);
	return NULL;
}

#include "symbolize/cache.h"

#include <xxhash.h>

#include "symbolize/cache_dir.h"
#include "symbolize/kallsyms.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	MAX_MEMORY_BYTES = 8 << 20,
	MAX_KEPT = 512,
	BYTES_BETWEEN_PRUNINGS = 4 << 20,
};

/* So that an agent neither writes every interval nor loses much when it is killed. */
#define SAVE_PERIOD_NS (600 * NS_PER_SECOND)
#define IDLE_NS (600 * NS_PER_SECOND)

struct kept {
	struct cache_key key;

	struct cache_entry *cached;
	size_t bytes;
	uint64_t used_ns;
	bool may_save;
};

struct cache {
	struct table kept;
	size_t bytes, max_bytes;
	int directory_fd;
	struct cache_blobs *blobs;
	uint64_t own_identity, saved_ns;
	size_t unpruned_bytes; /* that were written */
};

struct cache *cache_create(void)
{
	int directory_fd = cache_dir_open();

	return mem_new(struct cache, .kept = TABLE(struct kept, cached),
		       .max_bytes = MAX_MEMORY_BYTES, .directory_fd = directory_fd,
		       .blobs = cache_blobs_create(directory_fd),
		       .own_identity = cache_dir_own_identity(), .saved_ns = now_ns());
}

struct cache_key cache_key(const struct cache *cache, const struct code_file *file, uint64_t client)
{
	uint64_t facts[] = { cache->own_identity, file->kind, file->elf_start,
			     file->kind == IMAGE_KERNEL ? kernel_identity()
							: file_identity(file->fd) };

	return (struct cache_key){ .client = client,
				   .file = XXH3_64bits(facts, sizeof(facts)),
				   .build_id = str_hash(file->build_id, 0),
				   .path = str_hash(file->path, 0) };
}

void cache_keep_nothing(struct cache *cache)
{
	cache->max_bytes = 0;
}

int cache_directory_fd(const struct cache *cache)
{
	return cache->directory_fd;
}

struct cache_blobs *cache_blobs_of(const struct cache *cache)
{
	return cache->blobs;
}

static void prune(struct cache *cache)
{
	cache_dir_prune(cache->directory_fd, CACHE_DIR_MAX_BYTES);
	cache->unpruned_bytes = 0;
}

/* While a run goes on, a binary that it met only once is not worth a file. */
static void save(struct cache *cache, struct kept *kept)
{
	scoped_free char *bytes = NULL;
	size_t size = 0;

	if (cache->directory_fd < 0 || !kept->may_save || !kept->cached->has_changed ||
	    kept->cached->failures || (cache->max_bytes && !kept->cached->came_back))
		return;
	FILE *out = open_memstream(&bytes, &size);

	if (!out)
		return;
	cache_entry_encode(kept->cached, out);
	if (fclose(out) == 0)
		cache_dir_write(cache->directory_fd, kept->key, bytes, size);
	kept->cached->has_changed = false;
	cache->unpruned_bytes += size;
	if (cache->unpruned_bytes > BYTES_BETWEEN_PRUNINGS)
		prune(cache);
}

static void save_all(struct cache *cache)
{
	table_each(struct kept, kept, &cache->kept)
		save(cache, kept);
	if (cache->unpruned_bytes)
		prune(cache);
	cache->saved_ns = now_ns();
}

void cache_destroy(struct cache *cache)
{
	cache_keep_nothing(cache);
	save_all(cache);
	cache_blobs_destroy(cache->blobs);
	table_each(struct kept, kept, &cache->kept)
		cache_entry_destroy(kept->cached);
	table_clear(&cache->kept);
	fd_drop(&cache->directory_fd);
	free(cache);
}

static struct cache_entry *release(struct cache *cache, const struct kept *kept)
{
	struct cache_entry *cached = kept->cached;
	struct cache_key key = kept->key;

	cache->bytes -= kept->bytes;
	table_remove(&cache->kept, &key);
	return cached;
}

struct cache_entry *cache_take(struct cache *cache, struct cache_key key)
{
	const struct kept *kept = table_find(&cache->kept, &key);
	size_t size;

	if (kept)
		return release(cache, kept);
	scoped_free void *bytes = cache_dir_read(cache->directory_fd, key, &size);

	return bytes ? cache_entry_decode(bytes, size) : NULL;
}

enum worth {
	WORTH_LITTLE, /* it is idle, or was met only once */
	WORTH_DECODING,
	WORTH_DWARF,
};

static enum worth worth_of(const struct kept *kept, uint64_t now)
{
	if (!kept->cached->came_back || now - kept->used_ns > IDLE_NS)
		return WORTH_LITTLE;
	return kept->cached->map.store->types.count ? WORTH_DWARF : WORTH_DECODING;
}

/* Each interval uses its binaries in turn, so the oldest of those is the next to be wanted. */
static void evict_one(struct cache *cache, uint64_t now)
{
	struct kept *least = table_at(&cache->kept, 1);

	table_each(struct kept, kept, &cache->kept) {
		enum worth worth = worth_of(kept, now), least_worth = worth_of(least, now);

		if (worth != least_worth    ? worth < least_worth
		    : worth == WORTH_LITTLE ? kept->used_ns < least->used_ns
					    : kept->bytes > least->bytes)
			least = kept;
	}
	save(cache, least);
	cache_entry_destroy(release(cache, least));
}

void cache_put(struct cache *cache, struct cache_key key, struct cache_entry *cached, bool may_save)
{
	struct kept kept = { key, cached, cache_entry_memory_bytes(cached), now_ns(), may_save };

	table_intern(&cache->kept, &kept);
	cache->bytes += kept.bytes;
	while (cache->bytes > cache->max_bytes || cache->kept.count > MAX_KEPT)
		evict_one(cache, kept.used_ns);
	cache_blobs_tidy(cache->blobs);
	if (kept.used_ns - cache->saved_ns > SAVE_PERIOD_NS)
		save_all(cache);
}

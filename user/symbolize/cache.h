/* Entries by key: the recently used in memory, and more on disk. Both are bounded. */
#pragma once

#include "process/files.h"
#include "symbolize/cache_blobs.h"
#include "symbolize/cache_entry.h"

struct cache;

struct cache *cache_create(void);
/* Saves what has changed. */
void cache_destroy(struct cache *cache);
/* From now on, entries go straight to disk. */
void cache_keep_nothing(struct cache *cache);
/* The directory on disk, or -1 if there is none that we can trust. */
int cache_directory_fd(const struct cache *cache);
struct cache_blobs *cache_blobs_of(const struct cache *cache);

/* It changes with the file, or the running kernel, and with our own build. */
struct cache_key cache_key(const struct cache *cache, const struct code_file *file,
			   uint64_t client);
/* Removes the entry from the cache and hands it over; NULL if it has none. */
struct cache_entry *cache_take(struct cache *cache, struct cache_key key);
/* Takes it over. */
void cache_put(struct cache *cache, struct cache_key key, struct cache_entry *cached,
	       bool may_save);

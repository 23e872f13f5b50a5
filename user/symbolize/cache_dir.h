/* The cache's files. Any of them may be deleted at any time, and no failure here is reported. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	CACHE_DIR_MAX_BYTES = 64 << 20,
	CACHE_FILE_MAX_BYTES = 16 << 20,
};

#define CACHE_DIR_SYSTEM_HOME "/var/cache"

/*
 * What a file of the cache is about. Whoever chooses the input of a fast hash can choose its value,
 * so each thing that another party may choose has a part of its own.
 */
struct cache_key {
	uint64_t client; /* whose binary it is */
	uint64_t file;	 /* the binary's identity, and our own */
	uint64_t build_id, path;
	uint64_t blob; /* of the name that a worker gave it; 0 for the binary's entry */
};

/* Where caches go: $XDG_CACHE_HOME, or NULL; and failing that. The caller frees both. */
char *cache_dir_named_home(void);
char *cache_dir_default_home(void);
bool cache_dir_is_off(void);
/* Makes the directory if need be. -1 if caching is off, or if another user could write there. */
int cache_dir_open(void);
/* Changes with this program, whose records the files hold. Make it part of each key. */
uint64_t cache_dir_own_identity(void);
/* These give a negative number if they fail. A new file has no name until it is given one. */
int cache_dir_open_file(int directory_fd, struct cache_key key);
int cache_dir_create_file(int directory_fd, size_t bytes); /* only on a disk with room to spare */
void cache_dir_name_file(int directory_fd, struct cache_key key, int fd);
/* The contents, which the caller frees; NULL if the file is missing or damaged. */
void *cache_dir_read(int directory_fd, struct cache_key key, size_t *size);
/* The file appears whole or not at all. */
void cache_dir_write(int directory_fd, struct cache_key key, const void *bytes, size_t size);
/* Deletes the files that were used longest ago, until the rest fit. */
void cache_dir_prune(int directory_fd, uint64_t max_bytes);

/* The cache's files. Any of them may be deleted at any time, and no failure here is reported. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	CACHE_DIR_MAX_BYTES = 64 << 20,
	CACHE_FILE_MAX_BYTES = 16 << 20,
};

#define CACHE_DIR_SYSTEM_HOME "/var/cache"

/* Where caches go: $XDG_CACHE_HOME, or NULL; and failing that. The caller frees both. */
char *cache_dir_named_home(void);
char *cache_dir_default_home(void);
/* Makes the directory if need be. -1 if caching is off, or if another user could write there. */
int cache_dir_open(void);
/* Changes with this program, whose records the files hold. Make it part of each key. */
uint64_t cache_dir_own_identity(void);
/* These give a negative number if they fail. A new file has no name until it is given one. */
int cache_dir_open_file(int directory_fd, uint64_t key);
int cache_dir_create_file(int directory_fd);
void cache_dir_name_file(int directory_fd, uint64_t key, int fd);
/* The contents, which the caller frees; NULL if the file is missing or damaged. */
void *cache_dir_read(int directory_fd, uint64_t key, size_t *size);
/* The file appears whole or not at all. */
void cache_dir_write(int directory_fd, uint64_t key, const void *bytes, size_t size);
/* Deletes the files that were used longest ago, until the rest fit. */
void cache_dir_prune(int directory_fd, uint64_t max_bytes);

/*
 * What a worker has made of a binary and will map again, such as its inflated debug sections. We
 * never look inside. Blobs are files of the cache; else temporary files; else a few in memory.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct cache_blobs;

/* It borrows the directory, which may be -1. */
struct cache_blobs *cache_blobs_create(int directory_fd);
void cache_blobs_destroy(struct cache_blobs *blobs);

/* A descriptor that can only read, which the caller closes; or -ENOENT. A checksum follows. */
int cache_blobs_open(struct cache_blobs *blobs, uint64_t key);
/* Starts a new one, in place of any that is unfinished. 0, or -errno if there is no room. */
int cache_blobs_begin(struct cache_blobs *blobs, uint64_t key, size_t bytes);
/* It is kept once it has all its bytes. A failure drops it. */
void cache_blobs_append(struct cache_blobs *blobs, const void *bytes, size_t size);
/* Drops the unfinished one, and lets go of those that have long been unused. */
void cache_blobs_tidy(struct cache_blobs *blobs);

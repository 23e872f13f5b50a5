/*
 * What a worker has made of a binary and will map again, such as its inflated debug sections. We
 * never look inside. Blobs are files of the cache, or temporary files if it has no directory.
 * If it is turned off, or the disk is short of room, a few stay in memory.
 */
#pragma once

#include "symbolize/cache_dir.h"

struct cache_blobs;

/* It borrows the directory, which may be -1. */
struct cache_blobs *cache_blobs_create(int directory_fd);
void cache_blobs_destroy(struct cache_blobs *blobs);

/* No name leads to the key of another binary's blob, or of an entry. */
struct cache_key cache_blobs_key(struct cache_key binary, const char *name);
/*
 * A descriptor that can only read, which the caller closes. A checksum follows the blob's bytes.
 * -ENOENT if there is none; -ENOSPC if it is also no use to make it.
 */
int cache_blobs_open(struct cache_blobs *blobs, struct cache_key key);
/* Starts a new one, in place of any that is unfinished. 0, or -errno if there is no room. */
int cache_blobs_begin(struct cache_blobs *blobs, struct cache_key key, size_t bytes);
/* It is kept once it has all its bytes. A failure drops it. */
void cache_blobs_append(struct cache_blobs *blobs, const void *bytes, size_t size);
/* Drops the unfinished one, and lets go of those that have long been unused. */
void cache_blobs_tidy(struct cache_blobs *blobs);

/* What was made of a file in an earlier job, and is mapped in place of being made again. */
#pragma once

#include <stdio.h>

#include "debuginfo/elf_file.h"
#include "debuginfo/finder.h"

/* A zeroed one is absent and unwanted. */
struct mapped_blob {
	const void *bytes; /* NULL if there is none */
	size_t size;
	bool is_wanted; /* there is none, and one would be kept */
	const struct finder *finder;
	char *name;
};

#define vec_write(vec, out)                                                                        \
	((vec)->count ? fwrite((vec)->items, sizeof(*(vec)->items), (vec)->count, out) : 0)

/* Makes a VEC show items of a blob, and gives their end. It may be neither changed nor freed. */
#define vec_borrow(vec, start, item_count)                                                         \
	((vec)->items = (void *)(start), (vec)->count = (item_count),                              \
	 (const void *)((vec)->items + (vec)->count))

/* Changes with the file; NULL if `finder` keeps nothing. The caller frees it. */
char *blob_source_of(const struct finder *finder, const struct elf_file *file);
/* `subject` tells it from the others of that source, which may be NULL. */
struct mapped_blob blob_open(const struct finder *finder, const char *subject, const char *source);
/* Does nothing unless it is wanted. It is then mapped, if it was kept. */
void blob_offer(struct mapped_blob *blob, const void *bytes, size_t size);
/* Gives back the pages read so far. */
void blob_trim(const struct mapped_blob *blob);
void blob_close(struct mapped_blob *blob);

/* An input as the memory of a process. */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "runtime/remote.h"

enum {
	IMAGE_START = 0x10000,
	PAGE_BYTES = 4096,
};

struct image {
	const uint8_t *data;
	size_t size;
};

/* Zeros fill its last page. */
static inline size_t read_image(void *context, uint64_t address, void *bytes, size_t count)
{
	const struct image *image = context;
	uint64_t at = address - IMAGE_START, end = roundup(image->size, PAGE_BYTES);

	if (at >= end)
		return 0;
	count = MIN(count, end - at);
	memset(bytes, 0, count);
	if (at < image->size)
		memcpy(bytes, image->data + at, MIN(count, image->size - at));
	return count;
}

static inline struct remote *question(struct remote *remote)
{
	*remote = (struct remote){ read_image, remote->context, 1 << 13, 8 << 20, false };
	return remote;
}

/* Taking fields off the front of untrusted bytes. Past the end, all reads give zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
	const uint8_t *data;
	size_t size;
	bool overrun; /* more was asked for than there was */
};

/* The next `count` items, or none if there are fewer. */
static inline struct bytes bytes_take(struct bytes *bytes, uint64_t count, size_t item_bytes)
{
	struct bytes taken = { .data = bytes->data };

	if (count > bytes->size / item_bytes) {
		bytes->size = 0;
		bytes->overrun = taken.overrun = true;
		return taken;
	}
	taken.size = count * item_bytes;
	bytes->data = taken.size ? bytes->data + taken.size : bytes->data; /* it may be NULL */
	bytes->size -= taken.size;
	return taken;
}

static inline uint64_t bytes_number(struct bytes *bytes, size_t width)
{
	struct bytes taken = bytes_take(bytes, 1, width);
	uint64_t number = 0;

	if (taken.size)
		memcpy(&number, taken.data, width);
	return number;
}

static inline uint32_t bytes_u32(struct bytes *bytes)
{
	return bytes_number(bytes, sizeof(uint32_t));
}

static inline uint64_t bytes_u64(struct bytes *bytes)
{
	return bytes_number(bytes, sizeof(uint64_t));
}

/* The string that starts here, or NULL if it does not end. */
static inline const char *bytes_text(struct bytes bytes)
{
	return bytes.size && memchr(bytes.data, 0, bytes.size) ? (const char *)bytes.data : NULL;
}

/* Reads little-endian numbers from untrusted bytes. Past the end it gives zeros and sets `failed`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

/* Steps over `count` bytes, and returns them; NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t count)
{
	const uint8_t *bytes = cursor->at;

	if (count > cursor_left(cursor)) {
		cursor->at = cursor->end;
		cursor->failed = true;
		return NULL;
	}
	cursor->at += count;
	return bytes;
}

/* Of more than 8 bytes, the first 8 count. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t count)
{
	const uint8_t *bytes = cursor_take(cursor, count);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, count < sizeof(value) ? count : sizeof(value));
	return value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	uint64_t shift = 0;

	do {
		byte = cursor_number(cursor, 1);
		value |= shift < 64 ? (byte & 0x7f) << shift : 0;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~0ULL << shift : value;
}

/* "" if it has no end. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->at;

	return cursor_take(cursor, strnlen(text, cursor_left(cursor)) + 1) ? text : "";
}

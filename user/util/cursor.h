/*
 * Takes little-endian fields off the front of untrusted bytes, which it borrows. Past the end it
 * gives zeros and sets `failed`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

/* Steps over `count` items, and returns a cursor on them: empty and failed if there are fewer. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t count, size_t item_bytes)
{
	struct cursor slice = { .at = cursor->at };

	if (count > cursor->left / item_bytes) {
		cursor->left = 0;
		cursor->failed = slice.failed = true;
		return slice;
	}
	slice.left = count * item_bytes;
	cursor->at = slice.left ? cursor->at + slice.left : cursor->at; /* it may be NULL */
	cursor->left -= slice.left;
	return slice;
}

/* Steps over `count` bytes, and returns them; NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t count)
{
	struct cursor slice = cursor_slice(cursor, count, 1);

	return slice.failed ? NULL : slice.at;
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

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_number(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_number(cursor, sizeof(uint64_t));
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	uint64_t shift = 0;

	if (__builtin_expect(cursor->left && *cursor->at < (is_signed ? 0x40 : 0x80), 1)) {
		cursor->left--;
		return *cursor->at++;
	}
	do {
		byte = cursor_number(cursor, 1);
		value |= shift < 64 ? (byte & 0x7f) << shift : 0;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~0ULL << shift : value;
}

/* The string that starts here, or NULL if it does not end. */
static inline const char *cursor_peek_string(struct cursor cursor)
{
	return cursor.left && memchr(cursor.at, 0, cursor.left) ? (const char *)cursor.at : NULL;
}

/* Steps over a string; "" if it does not end. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = cursor_peek_string(*cursor);

	cursor_take(cursor, text ? strlen(text) + 1 : SIZE_MAX);
	return text ?: "";
}

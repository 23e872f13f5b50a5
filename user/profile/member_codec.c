/*
 * Each member is eight texts, each ended by a zero byte: how many bytes to cut off the path before,
 * what to append to it, the type's name, the step from the offset before, the size, the depth, the
 * bit offset and the bit count.
 */
#include "profile/member_codec.h"

#include <libdeflate.h>
#include <string.h>

#include "profile/snapshot_format.h"
#include "util/cursor.h"
#include "util/scope.h"

enum {
	COMPRESSION_LEVEL = 4,
	NUMBER_BYTES = sizeof("-18446744073709551615"),
	LONGEST_PATH = 4096,
	MEMBER_COST_BYTES = 64
};

/* Each returns the end of what it wrote. fprintf() took half the time of a snapshot's layouts. */
static char *put_text(char *at, const char *text, size_t length)
{
	at = mempcpy(at, text, length);
	*at = '\0';
	return at + 1;
}

static char *put_number(char *at, uint64_t number)
{
	char digits[NUMBER_BYTES], *end = digits + sizeof(digits), *first = end;

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	while (first < end)
		*at++ = *first++;
	*at = '\0';
	return at + 1;
}

static char *put_step(char *at, uint64_t step)
{
	if ((int64_t)step >= 0)
		return put_number(at, step);
	*at = '-';
	return put_number(at + 1, -step);
}

static char *members_text(const struct profile *profile, size_t *length)
{
	VEC(char) text = { 0 };
	const char *before = "";
	uint64_t offset = 0;

	vec_each(member, &profile->members) {
		const char *path = profile_text(profile, member->path) ?: "";
		const char *type_name = profile_text(profile, member->type_name) ?: "";
		size_t kept = 0, path_length = strnlen(path, LONGEST_PATH);
		size_t name_length = strlen(type_name);
		size_t most = text.count + path_length + name_length + 8 * (size_t)NUMBER_BYTES;

		if (!text.items || most > text.capacity) {
			text.capacity = 2 * most;
			text.items = mem_resize(text.items, text.capacity, 1);
		}
		while (kept < path_length && before[kept] == path[kept])
			kept++;
		char *at =
			put_number(text.items + text.count, strnlen(before, LONGEST_PATH) - kept);

		at = put_text(at, path + kept, path_length - kept);
		at = put_text(at, type_name, name_length);
		at = put_step(at, member->offset - offset);
		at = put_number(at, member->bytes);
		at = put_number(at, member->depth);
		at = put_number(at, member->bit_offset);
		text.count = put_number(at, member->bit_count) - text.items;
		before = path;
		offset = member->offset;
	}
	*length = text.count;
	return text.items ?: str_copy("");
}

struct packed_members members_pack(const struct profile *profile)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	struct packed_members packed = { 0 };
	scoped_free char *text = members_text(profile, &packed.inflated_length);

	if (!compressor)
		mem_exhausted();
	size_t room = libdeflate_zlib_compress_bound(compressor, packed.inflated_length);
	void *bytes = mem_resize(NULL, room, 1);

	packed.length =
		libdeflate_zlib_compress(compressor, text, packed.inflated_length, bytes, room);
	packed.bytes = bytes;
	libdeflate_free_compressor(compressor);
	return packed;
}

struct decoder {
	struct cursor in;
	char path[LONGEST_PATH + 1];
	size_t path_length;
	uint64_t offset;
};

/* Modulo 2^64, so that a negative step works. */
static uint64_t take_number(struct decoder *decoder)
{
	return strtoull(cursor_string(&decoder->in), NULL, 10);
}

static bool take_member(struct decoder *decoder, struct profile *profile)
{
	uint64_t cut = take_number(decoder);
	const char *suffix = cursor_string(&decoder->in), *type_name = cursor_string(&decoder->in);
	struct profile_member member = { 0 };

	if (cut > decoder->path_length ||
	    decoder->path_length - cut + strlen(suffix) > LONGEST_PATH)
		return false;
	decoder->path_length =
		stpcpy(decoder->path + decoder->path_length - cut, suffix) - decoder->path;
	member.path = decoder->path_length ? profile_name(profile, decoder->path) : 0;
	member.type_name = *type_name ? profile_name(profile, type_name) : 0;
	member.offset = decoder->offset += take_number(decoder);
	member.bytes = take_number(decoder);
	member.depth = take_number(decoder);
	member.bit_offset = take_number(decoder);
	member.bit_count = take_number(decoder);
	vec_push(&profile->members, member);
	return !decoder->in.failed;
}

static bool inflate_into(char *text, struct packed_members packed)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool whole = decompressor && packed.bytes &&
		     libdeflate_zlib_decompress(decompressor, packed.bytes, packed.length, text,
						packed.inflated_length, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decompressor);
	return whole;
}

bool members_unpack(struct packed_members packed, struct profile *profile)
{
	if (packed.inflated_length > SNAPSHOT_MOST_LAYOUT_BYTES)
		return false;
	scoped_free char *text = mem_resize(NULL, packed.inflated_length, 1);
	struct decoder decoder = { .in = { (uint8_t *)text, packed.inflated_length, false } };
	uint64_t spent = 0;

	if (!inflate_into(text, packed))
		return false;
	while (decoder.in.left)
		if (!take_member(&decoder, profile) ||
		    (spent += decoder.path_length + MEMBER_COST_BYTES) > SNAPSHOT_MOST_LAYOUT_BYTES)
			return false;
	return true;
}

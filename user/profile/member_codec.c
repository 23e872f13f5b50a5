/*
 * Each member is eight texts, each ended by a zero byte: how many bytes to cut off the path before,
 * what to append to it, the type's name, the step from the offset before, the size, the depth, the
 * bit offset and the bit count.
 */
#include "profile/member_codec.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <string.h>

#include "profile/snapshot_format.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	COMPRESSION_LEVEL = 6,
	LONGEST_PATH = 4096,
	MEMBER_COST_BYTES = 64
};

static void write_members(const struct profile *profile, FILE *out)
{
	const char *before = "";
	uint64_t offset = 0;

	vec_each(member, &profile->members) {
		const char *path = profile_text(profile, member->path) ?: "";
		int kept = 0;

		while (kept < LONGEST_PATH && before[kept] && before[kept] == path[kept])
			kept++;
		fprintf(out, "%zu%c%.*s%c%s%c%" PRId64 "%c%" PRIu64 "%c%u%c%u%c%u%c",
			strnlen(before, LONGEST_PATH) - kept, 0, LONGEST_PATH - kept, path + kept,
			0, profile_text(profile, member->type_name) ?: "", 0,
			(int64_t)(member->offset - offset), 0, member->bytes, 0, member->depth, 0,
			member->bit_offset, 0, member->bit_count, 0);
		before = path;
		offset = member->offset;
	}
}

struct packed_members members_pack(const struct profile *profile)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	struct packed_members packed = { 0 };
	scoped_free char *text = NULL;
	FILE *out = open_memstream(&text, &packed.inflated_length);

	if (out)
		write_members(profile, out);
	if (!out || fclose(out) || !compressor)
		exit(fail(EXIT_FAILURE, "out of memory."));
	size_t room = libdeflate_zlib_compress_bound(compressor, packed.inflated_length);
	void *bytes = mem_resize(NULL, room, 1);

	packed.length =
		libdeflate_zlib_compress(compressor, text, packed.inflated_length, bytes, room);
	packed.bytes = bytes;
	libdeflate_free_compressor(compressor);
	return packed;
}

struct decoder {
	const char *at, *end; /* a zero byte lies at `end` */
	bool overran;
	char path[LONGEST_PATH + 1];
	size_t path_length;
	uint64_t offset;
};

static const char *take_text(struct decoder *decoder)
{
	const char *text = decoder->at;

	if (text >= decoder->end) {
		decoder->overran = true;
		return "";
	}
	decoder->at += strlen(text) + 1;
	return text;
}

/* Modulo 2^64, so that a negative step works. */
static uint64_t take_number(struct decoder *decoder)
{
	const char *text = take_text(decoder);
	uint64_t number = 0;

	for (const char *digit = text + (*text == '-'); *digit; digit++)
		number = number * 10 + (*digit - '0');
	return *text == '-' ? -number : number;
}

static bool take_member(struct decoder *decoder, struct profile *profile)
{
	uint64_t cut = take_number(decoder);
	const char *suffix = take_text(decoder), *type_name = take_text(decoder);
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
	return !decoder->overran;
}

static bool inflate_into(char *text, struct packed_members packed)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool whole = decompressor && packed.bytes &&
		     libdeflate_zlib_decompress(decompressor, packed.bytes, packed.length, text,
						packed.inflated_length, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decompressor);
	text[packed.inflated_length] = '\0';
	return whole;
}

bool members_unpack(struct packed_members packed, struct profile *profile)
{
	if (packed.inflated_length > SNAPSHOT_MOST_LAYOUT_BYTES)
		return false;
	scoped_free char *text = mem_resize(NULL, packed.inflated_length + 1, 1);
	struct decoder decoder = { .at = text, .end = text + packed.inflated_length };
	uint64_t spent = 0;

	if (!inflate_into(text, packed))
		return false;
	while (decoder.at < decoder.end)
		if (!take_member(&decoder, profile) ||
		    (spent += decoder.path_length + MEMBER_COST_BYTES) > SNAPSHOT_MOST_LAYOUT_BYTES)
			return false;
	return true;
}

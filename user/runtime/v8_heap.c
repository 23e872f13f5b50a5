/* The objects that all else is built of: maps and strings. */
#include "runtime/v8.h"

enum {
	MAX_STRING_HOPS = 4,
	UNCACHED_EXTERNAL_STRING = 1 << 4, /* only its C++ object knows where its characters are */
};

static bool is_pointer(uint64_t word)
{
	return word % V8_WORD == V8_TAG && word >> 16 && !(word >> 48);
}

int v8_type_of(const struct v8 *v8, struct remote *remote, uint64_t object)
{
	struct remote trial = *remote;
	uint64_t map = is_pointer(object) ? v8_field(&trial, object, 0) : 0;
	uint16_t type;
	bool is_object =
		is_pointer(map) &&
		remote_read(&trial, map - V8_TAG + v8->map_instance_type, &type, sizeof(type));

	/* But an answer must not rest on a read that the budget refused. */
	trial.has_failed = remote->has_failed || !trial.reads_left || trial.bytes_left < V8_WORD;
	*remote = trial;
	return is_object ? type : V8_NO_TYPE;
}

uint64_t v8_field_of_type(const struct v8 *v8, struct remote *remote, uint64_t object,
			  uint64_t offset, int type)
{
	uint64_t field = object ? v8_field(remote, object, offset) : 0;

	return v8_type_of(v8, remote, field) == type ? field : 0;
}

static uint64_t number_at(const uint8_t *bytes, int32_t offset, size_t count)
{
	uint64_t number = 0;

	memcpy(&number, bytes + offset, count);
	return number;
}

bool v8_read_map(const struct v8 *v8, struct remote *remote, uint64_t object, struct v8_map *map)
{
	uint8_t bytes[V8_MAX_MAP_BYTES] = { 0 };

	/* That is the last field that we use, and the map may end its page. */
	if (v8_type_of(v8, remote, object) != v8->map_type ||
	    !remote_read(remote, object - V8_TAG, bytes, v8->map_dependent_code + V8_WORD))
		return false;
	uint32_t bits = number_at(bytes, v8->map_bit_field3, sizeof(bits));

	*map = (struct v8_map){
		.prototype = number_at(bytes, v8->map_prototype, V8_WORD),
		.back_pointer = number_at(bytes, v8->map_back_pointer, V8_WORD),
		.descriptors = number_at(bytes, v8->map_descriptors, V8_WORD),
		.dependent_code = number_at(bytes, v8->map_dependent_code, V8_WORD),
		.bytes = bytes[v8->map_words] * V8_WORD,
		.properties_at = bytes[v8->map_first_property] * V8_WORD,
		.descriptor_count = v8_bits(bits, v8->descriptor_count_mask),
		.type = number_at(bytes, v8->map_instance_type, sizeof(uint16_t)),
		.is_dictionary = bits >> v8->is_dictionary_shift & 1,
	};
	return true;
}

static uint32_t length_of(const struct v8 *v8, struct remote *remote, uint64_t string)
{
	return remote_number(remote, string - V8_TAG + v8->string_length, sizeof(uint32_t));
}

/* Each shape has its own fields where a sequential string has its characters. */
bool v8_find_text(const struct v8 *v8, struct remote *remote, uint64_t string, struct v8_text *text)
{
	uint64_t skipped = 0;

	for (int hops = 0; hops < MAX_STRING_HOPS; hops++) {
		int type = v8_type_of(v8, remote, string), shape = type & v8->string_shape_mask;
		uint64_t fields = string - V8_TAG + v8->string_chars;

		if (type == V8_NO_TYPE || type >= v8->first_nonstring_type)
			return false;
		uint32_t length = length_of(v8, remote, string);

		if (!hops)
			text->length = length;
		if (skipped + text->length > length)
			return false; /* the first half of a string that was never flattened */
		text->char_bytes = type & v8->one_byte_string ? 1 : 2;
		if (shape == v8->seq_string || shape == v8->external_string) {
			text->address = shape == v8->seq_string
						? fields
						: remote_word(remote, fields + V8_WORD);
			text->address += skipped * text->char_bytes;
			return shape == v8->seq_string || !(type & UNCACHED_EXTERNAL_STRING);
		}
		if (shape == v8->sliced_string)
			skipped += (uint32_t)v8_smi(remote_word(remote, fields + V8_WORD));
		string = remote_word(remote, fields);
	}
	return false;
}

bool v8_read_string(const struct v8 *v8, struct remote *remote, uint64_t string, char *text,
		    size_t room)
{
	struct v8_text found;

	text[0] = 0;
	if (!v8_find_text(v8, remote, string, &found) || found.char_bytes != 1 ||
	    found.length >= room || !remote_read(remote, found.address, text, found.length))
		return false;
	text[found.length] = 0;
	return strlen(text) == found.length;
}

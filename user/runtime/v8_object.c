/* The constructor and the properties of JavaScript objects, from their map. */
#include "runtime/identifier.h"
#include "runtime/v8.h"
#include "util/scope.h"

enum {
	MAX_DESCRIPTORS = 256, /* no object has more words */
	MAX_TRANSITIONS = 256,
	MAX_DICTIONARY_ENTRIES = 256,
	MAX_PROTOTYPES = 8,
	/* How far the search for code that uses a map goes. */
	MAX_USED_MAPS = 32,
	MAX_DEPENDENTS = 4,
	MAX_INLINED = 8,
};

struct descriptor {
	uint64_t key, value;
	uint32_t field_index;
	bool is_field; /* or else `value` is the property's */
};

static bool read_descriptor(const struct v8 *v8, struct remote *remote, const struct v8_map *map,
			    uint32_t index, struct descriptor *descriptor)
{
	uint64_t words[V8_MAX_DESCRIPTOR_WORDS], bytes = (uint64_t)v8->descriptor_words * V8_WORD;

	if (index >= map->descriptor_count || index >= MAX_DESCRIPTORS ||
	    !remote_read(remote, map->descriptors - V8_TAG + v8->descriptors_data + index * bytes,
			 words, bytes))
		return false;
	uint32_t details = v8_smi(words[v8->descriptor_details]);

	*descriptor = (struct descriptor){
		.key = words[v8->descriptor_key],
		.value = words[v8->descriptor_value],
		.field_index = v8_bits(details, v8->field_index_mask),
		.is_field = v8_bits(details, v8->location_mask) == (uint32_t)v8->location_field,
	};
	return true;
}

/* Fields fill the end of the object, and go on in its PropertyArray. */
static uint64_t offset_of(const struct v8_map *map, const struct descriptor *descriptor)
{
	return map->properties_at + (uint64_t)descriptor->field_index * V8_WORD;
}

static bool is_constructor_key(const struct v8 *v8, struct remote *remote, uint64_t key)
{
	char name[sizeof("constructor")];

	return v8_read_string(v8, remote, key, name, sizeof(name)) &&
	       same_text(name, "constructor");
}

static uint64_t constructor_in_dictionary(const struct v8 *v8, struct remote *remote,
					  uint64_t dictionary)
{
	uint64_t length = (uint32_t)v8_smi(v8_field(remote, dictionary, v8->array_length));
	uint64_t slot =
		(uint64_t)(uint32_t)v8->dictionary_prefix + (uint32_t)v8->dictionary_prefix_words;
	uint64_t previous = 0;

	for (int i = 0; i < MAX_DICTIONARY_ENTRIES && slot < length;
	     i++, slot += v8->dictionary_entry_words) {
		uint64_t at = v8->array_data + slot * V8_WORD,
			 key = v8_field(remote, dictionary, at);

		if (key != previous && is_constructor_key(v8, remote, key))
			return v8_field(remote, dictionary, at + V8_WORD);
		previous = key;
	}
	return 0;
}

/* The value of an object's own property `constructor`. */
static uint64_t own_constructor(const struct v8 *v8, struct remote *remote, uint64_t object,
				const struct v8_map *map)
{
	uint64_t properties = v8_field(remote, object, v8->object_properties);
	struct descriptor found;

	if (map->is_dictionary)
		return constructor_in_dictionary(v8, remote, properties);
	for (uint32_t i = 0; read_descriptor(v8, remote, map, i, &found); i++) {
		uint64_t offset = offset_of(map, &found);

		if (!is_constructor_key(v8, remote, found.key))
			continue;
		if (!found.is_field)
			return found.value;
		return offset < map->bytes
			       ? v8_field(remote, object, offset)
			       : v8_field(remote, properties, v8->array_data + offset - map->bytes);
	}
	return 0;
}

static uint64_t shared_of(const struct v8 *v8, struct remote *remote, uint64_t function)
{
	int type = v8_type_of(v8, remote, function);

	/* Classes and some builtins have types of their own, which follow and have no symbol. */
	if (type < v8->function_type || v8_kind_below(v8, type)->type != v8->function_type)
		return 0;
	return v8_field_of_type(v8, remote, function, v8->function_shared, v8->shared_type);
}

/* Gives the function that a prototype names as its constructor, and the prototype's map. */
static uint64_t shared_of_prototype(const struct v8 *v8, struct remote *remote, uint64_t prototype,
				    struct v8_map *map)
{
	if (v8_type_of(v8, remote, prototype) <= v8->proxy_type ||
	    !v8_read_map(v8, remote, v8_field(remote, prototype, 0), map)) {
		*map = (struct v8_map){ 0 };
		return 0;
	}
	return shared_of(v8, remote, own_constructor(v8, remote, prototype, map));
}

/* The first of a chain of maps has the constructor in place of a back pointer. */
static uint64_t shared_of_map(const struct v8 *v8, struct remote *remote, const struct v8_map *map)
{
	uint64_t back = map->back_pointer;

	for (int i = 0; i < MAX_TRANSITIONS && v8_type_of(v8, remote, back) == v8->map_type; i++)
		back = v8_field(remote, back, v8->map_back_pointer);
	return shared_of(v8, remote, back);
}

/* The prototype comes first, since the map of a derived class has its base's constructor. */
char *v8_constructor_name(const struct v8 *v8, struct remote *remote, const struct v8_map *map)
{
	uint64_t shared = shared_of_prototype(v8, remote, map->prototype, &(struct v8_map){ 0 })
				  ?: shared_of_map(v8, remote, map);

	if (!shared)
		return NULL;
	struct v8_function function = v8_read_function(v8, remote, shared);

	return str_copy(function.name[0] ? function.name : "(anonymous)");
}

static void scan_constructors(struct v8 *v8, struct remote *remote, struct v8_map map)
{
	v8_scan_script(v8, remote, v8_script_of(v8, remote, shared_of_map(v8, remote, &map)));
	for (int i = 0; i < MAX_PROTOTYPES && map.prototype; i++) {
		uint64_t shared = shared_of_prototype(v8, remote, map.prototype, &map);

		v8_scan_script(v8, remote, v8_script_of(v8, remote, shared));
	}
}

/* A WeakArrayList: its capacity and length, then pairs of weak code and what that relies on. */
static void scan_dependents(struct v8 *v8, struct remote *remote, uint64_t list)
{
	int32_t length = v8_smi(v8_field(remote, list, 2 * V8_WORD));

	for (int32_t i = 0; i < length && i < 2 * MAX_DEPENDENTS; i += 2) {
		uint64_t code = v8_field(remote, list, (3 + i) * V8_WORD) & ~(uint64_t)V8_WEAK;
		uint64_t shared[MAX_INLINED];
		size_t count = v8_functions_of_code(v8, remote, code, shared, MAX_INLINED);

		while (count--)
			v8_scan_script(v8, remote, v8_script_of(v8, remote, shared[count]));
	}
}

/* A literal has no constructor. Code that uses a field depends on the map that added the field. */
static void scan_users(struct v8 *v8, struct remote *remote, struct v8_map map)
{
	int maps = 0;

	do
		scan_dependents(v8, remote, map.dependent_code);
	while (++maps < MAX_USED_MAPS && v8_read_map(v8, remote, map.back_pointer, &map));
}

/* The key of a private field is a symbol, whose description is its name. */
static bool read_key(const struct v8 *v8, struct remote *remote, uint64_t key, char *name)
{
	bool is_symbol = v8_type_of(v8, remote, key) == v8->symbol_type;

	return v8_read_string(v8, remote, is_symbol ? v8_field(remote, key, v8->symbol_name) : key,
			      name, V8_NAME_BYTES) &&
	       is_identifier(name, "$#") && (!is_symbol || name[0] == '#');
}

void v8_add_properties(struct v8 *v8, struct remote *remote, const struct v8_map *map,
		       struct class_layout *layout)
{
	struct descriptor descriptor;
	bool has_scanned = false;

	for (uint32_t i = 0; read_descriptor(v8, remote, map, i, &descriptor); i++) {
		char name[V8_NAME_BYTES];

		if (!descriptor.is_field || offset_of(map, &descriptor) >= map->bytes)
			continue;
		bool is_name = read_key(v8, remote, descriptor.key, name);

		if (is_name && !v8_is_accessed(v8, name) && !has_scanned) {
			scan_constructors(v8, remote, *map);
			scan_users(v8, remote, *map);
			has_scanned = true;
		}
		if (!is_name || !v8_is_accessed(v8, name))
			snprintf(name, sizeof(name), "(property %u)", descriptor.field_index);
		class_layout_fill(layout, name, NULL, offset_of(map, &descriptor), V8_WORD);
	}
}

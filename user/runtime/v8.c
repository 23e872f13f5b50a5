/*
 * V8, as Node has it. An object's class is its map, which names a JavaScript object's constructor
 * and properties, or else one of V8's own kinds. Those get the prefix "v8::": both have a Map.
 */
#include "runtime/v8.h"

enum {
	HASH_TABLE_TYPES = 11, /* that follow FixedArray's; they have no symbols */
};

/* Kinds whose size varies. Their elements follow the map and the length, and any further words. */
static const struct array_kind {
	const char *name;
	uint8_t element_bytes, further_words;
} array_kinds[] = {
	{ "FixedArray", 8, 0 },
	{ "FixedDoubleArray", 8, 0 },
	{ "WeakFixedArray", 8, 0 },
	{ "TrustedFixedArray", 8, 0 },
	{ "ProtectedFixedArray", 8, 0 },
	{ "ClosureFeedbackCellArray", 8, 0 },
	{ "PropertyArray", 8, 0 },
	{ "HashTable", 8, 0 },
	{ "Context", 8, 0 },
	{ "WeakArrayList", 8, 1 },
	{ "ByteArray", 1, 0 },
	{ "TrustedByteArray", 1, 0 },
	{ "SeqOneByteString", 1, 0 },
	{ "SeqTwoByteString", 2, 0 },
};

/* What JavaScript's own classes have right after `elements`, with no symbol. */
static const struct first_field {
	const char *kind, *name;
} first_fields[] = {
	{ "JSArray", "length" },  { "JSMap", "table" },	    { "JSSet", "table" },
	{ "JSWeakMap", "table" }, { "JSWeakSet", "table" }, { "JSTypedArray", "buffer" },
};

static void v8_close(void *state)
{
	v8_free_symbols(state);
	v8_free_sources(state);
	free(state);
}

static int v8_open(struct remote *remote, const struct exports *exports,
		   struct runtime_facts *facts, void **state)
{
	struct v8 *v8 = mem_alloc(1, sizeof(*v8));
	int error = v8_read_symbols(v8, remote, exports, facts);

	v8_init_sources(v8);
	if (error) {
		v8_close(v8);
		return error;
	}
	facts->rule = (struct object_rule){
		.low = 1 << 16,
		.high = (1ULL << 48) - 1,
		.pointer_tag = V8_TAG,
		.header_bytes = V8_WORD,
		/* So a word with no tag, such as the address of a moved object, is misaligned. */
		.class_base = -(uint64_t)V8_TAG,
		/* 32 bits of flags, and then padding: unlike any pointer or small integer. */
		.check_offset = v8->map_bit_field3,
		.check_mask = UINT64_MAX,
		.check_low = 1,
		.check_span = UINT32_MAX - 1,
		/* Maps of one class share their prototype, and siblings their back pointer. */
		.stamp_offset = v8->map_descriptors,
	};
	*state = v8;
	return 0;
}

static const char *string_kind(const struct v8 *v8, int type)
{
	int shape = type & v8->string_shape_mask;

	if (shape == v8->seq_string)
		return type & v8->one_byte_string ? "SeqOneByteString" : "SeqTwoByteString";
	return shape == v8->cons_string	    ? "ConsString"
	       : shape == v8->sliced_string ? "SlicedString"
	       : shape == v8->thin_string   ? "ThinString"
					    : "ExternalString";
}

/* That of a base, where the type itself has no symbol. */
static const char *kind_of(const struct v8 *v8, int type)
{
	const struct v8_kind *below = v8_kind_below(v8, type);

	if (type < v8->first_nonstring_type)
		return string_kind(v8, type);
	if (below->type == type)
		return below->name;
	if (type >= v8->first_context_type && type <= v8->last_context_type)
		return "Context";
	if (below->type == v8->array_type)
		return type - below->type <= HASH_TABLE_TYPES ? "HashTable" : below->name;
	return type > v8->proxy_type ? "JSObject" : "HeapObject";
}

static void add_members(const struct v8 *v8, const char *kind, struct class_layout *layout)
{
	vec_each(member, &v8->members)
		if (same_text(member->kind, kind))
			class_layout_fill(layout, member->name, NULL, member->offset,
					  member->bytes);
}

static void describe_own_kind(const struct v8 *v8, const struct v8_map *map, const char *kind,
			      struct class_layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(array_kinds); i++) {
		if (!same_text(array_kinds[i].name, kind))
			continue;
		layout->bytes = (uint32_t)v8->array_data + array_kinds[i].further_words * V8_WORD;
		layout->element_bytes = array_kinds[i].element_bytes;
	}
	if (map->type < v8->first_nonstring_type) {
		class_layout_fill(layout, "hash", NULL, V8_WORD, sizeof(uint32_t));
		class_layout_fill(layout, "length", NULL, v8->string_length, sizeof(uint32_t));
	} else if (layout->element_bytes) {
		class_layout_fill(layout, "length", NULL, layout->bytes - V8_WORD, V8_WORD);
	}
	add_members(v8, kind, layout);
}

static void describe_object(struct v8 *v8, struct remote *remote, const struct v8_map *map,
			    const char *kind, struct class_layout *layout)
{
	layout->name = v8_constructor_name(v8, remote, map);
	class_layout_fill(layout, "(properties)", NULL, v8->object_properties, V8_WORD);
	class_layout_fill(layout, "(elements)", NULL, v8->object_elements, V8_WORD);
	v8_add_properties(v8, remote, map, layout);
	for (size_t i = 0; i < ARRAY_SIZE(first_fields); i++)
		if (same_text(first_fields[i].kind, kind))
			class_layout_fill(layout, first_fields[i].name, NULL,
					  (uint64_t)v8->object_elements + V8_WORD, V8_WORD);
	/* Its only other symbol is where its subclasses' fields begin. */
	if (!same_text(kind, "JSObject"))
		add_members(v8, kind, layout);
}

static bool v8_read_class(void *state, struct remote *remote, const struct class_key *key,
			  struct class_layout *layout)
{
	struct v8 *v8 = state;
	uint64_t object = key->address + V8_TAG;
	struct v8_map map;

	/* The map of maps describes itself. */
	if (!v8_read_map(v8, remote, object, &map) ||
	    v8_type_of(v8, remote, v8_field(remote, object, 0)) != v8->map_type)
		return false;
	const char *kind = kind_of(v8, map.type);

	layout->bytes = map.bytes;
	class_layout_add(layout, "(map)", NULL, 0, V8_WORD);
	if (map.type > v8->proxy_type)
		describe_object(v8, remote, &map, kind, layout);
	else
		describe_own_kind(v8, &map, kind, layout);
	if (!layout->name)
		layout->name = str_format("v8::%s", kind);
	return true;
}

const struct runtime_ops v8_ops = {
	.mark = "v8dbg_HeapObjectTag",
	.prefixes = (const char *const[]){ "v8dbg_", NULL },
	.open = v8_open,
	.close = v8_close,
	.read_class = v8_read_class,
	.read_code = v8_read_code,
};

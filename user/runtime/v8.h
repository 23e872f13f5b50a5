/*
 * What the parts of V8's reader share. Objects are passed as V8 passes them, as tagged words. A
 * function that gives one gives 0 for none, and takes any word.
 */
#pragma once

#include "runtime/runtime.h"
#include "util/table.h"

enum {
	V8_WORD = 8,
	V8_TAG = 1, /* in the low bits of a pointer */
	V8_WEAK = 2,
	V8_NO_TYPE = -1,
	V8_ABSENT = -2, /* a constant of something that this V8 does not have */
	V8_NAME_BYTES = 64,
	V8_MAX_MAP_BYTES = 128,
	V8_MAX_DESCRIPTOR_WORDS = 8,
};

/* In place of a default: the reader cannot do without the symbol. */
#define V8_NEEDED INT32_MIN

/*
 * Member, start of the symbol after "v8dbg_", default. A symbol ends in a type, which changes
 * between releases. A script makes them from V8's source and misses some: a default is for those
 * releases.
 */
#define V8_CONSTANTS(X)                                                                            \
	X(tagged_bytes, "TaggedSize", V8_NEEDED)                                                   \
	X(first_nonstring_type, "FirstNonstringType", V8_NEEDED)                                   \
	X(string_shape_mask, "StringRepresentationMask", V8_NEEDED)                                \
	X(seq_string, "SeqStringTag", V8_NEEDED)                                                   \
	X(cons_string, "ConsStringTag", V8_NEEDED)                                                 \
	X(external_string, "ExternalStringTag", V8_NEEDED)                                         \
	X(sliced_string, "SlicedStringTag", V8_NEEDED)                                             \
	X(thin_string, "ThinStringTag", V8_NEEDED)                                                 \
	X(one_byte_string, "OneByteStringTag", V8_NEEDED)                                          \
	X(string_length, "class_String__length__", V8_NEEDED)                                      \
	X(string_chars, "class_SeqOneByteString__chars__", V8_NEEDED)                              \
	X(symbol_type, "type_Symbol__", V8_NEEDED)                                                 \
	X(symbol_name, "class_Symbol__name__", V8_NEEDED)                                          \
	X(array_type, "type_FixedArray__", V8_NEEDED)                                              \
	X(array_length, "class_FixedArrayBase__length__", V8_NEEDED)                               \
	X(array_data, "class_FixedArray__data__", V8_NEEDED)                                       \
	X(first_context_type, "FirstContextType", V8_NEEDED)                                       \
	X(last_context_type, "LastContextType", V8_NEEDED)                                         \
	X(map_type, "type_Map__", V8_NEEDED)                                                       \
	X(map_words, "class_Map__instance_size_in_words__", V8_NEEDED)                             \
	X(map_first_property,                                                                      \
	  "class_Map__inobject_properties_start_or_constructor_function_index__", V8_NEEDED)       \
	X(map_instance_type, "class_Map__instance_type__", V8_NEEDED)                              \
	X(map_bit_field3, "class_Map__bit_field3__", V8_NEEDED)                                    \
	X(map_prototype, "class_Map__prototype__", V8_NEEDED)                                      \
	X(map_back_pointer, "class_Map__constructor_or_back_pointer__", V8_NEEDED)                 \
	X(map_descriptors, "class_Map__instance_descriptors__", V8_NEEDED)                         \
	X(map_dependent_code, "class_Map__dependent_code__", V8_NEEDED)                            \
	X(is_dictionary_shift, "bit_field3_is_dictionary_map_shift", V8_NEEDED)                    \
	X(descriptor_count_mask, "bit_field3_number_of_own_descriptors_mask", V8_NEEDED)           \
	X(descriptors_data, "class_DescriptorArray__header_size__", V8_NEEDED)                     \
	X(descriptor_words, "prop_desc_size", V8_NEEDED)                                           \
	X(descriptor_key, "prop_desc_key", V8_NEEDED)                                              \
	X(descriptor_details, "prop_desc_details", V8_NEEDED)                                      \
	X(descriptor_value, "prop_desc_value", V8_NEEDED)                                          \
	X(location_mask, "prop_location_mask", V8_NEEDED)                                          \
	X(location_field, "prop_location_Field", V8_NEEDED)                                        \
	X(field_index_mask, "prop_index_mask", V8_NEEDED)                                          \
	X(dictionary_prefix, "namedictionary_prefix_start_index", V8_NEEDED)                       \
	X(dictionary_prefix_words, "namedictionaryshape_prefix_size", V8_NEEDED)                   \
	X(dictionary_entry_words, "namedictionaryshape_entry_size", V8_NEEDED)                     \
	X(proxy_type, "type_JSProxy__", V8_NEEDED)                                                 \
	X(object_properties, "class_JSReceiver__raw_properties_or_hash__", V8_NEEDED)              \
	X(object_elements, "class_JSObject__elements__", V8_NEEDED)                                \
	X(function_type, "type_JSFunction__", V8_NEEDED)                                           \
	X(function_shared, "class_JSFunction__shared__", V8_NEEDED)                                \
	X(shared_type, "type_SharedFunctionInfo__", V8_NEEDED)                                     \
	X(shared_name, "class_SharedFunctionInfo__name_or_scope_info__", V8_NEEDED)                \
	X(shared_script, "class_SharedFunctionInfo__script", V8_NEEDED)                            \
	X(scope_type, "type_ScopeInfo__", V8_NEEDED)                                               \
	X(scope_local_count, "scopeinfo_idx_ncontextlocals", V8_NEEDED)                            \
	X(scope_locals, "scopeinfo_idx_first_vars", V8_NEEDED)                                     \
	X(script_type, "type_Script__", V8_NEEDED)                                                 \
	X(script_name, "class_Script__name__", V8_NEEDED)                                          \
	X(script_source, "class_Script__source__", V8_NEEDED)                                      \
	X(code_type, "type_Code__", V8_NEEDED)                                                     \
	X(code_wrapper_type, "type_CodeWrapper__", V8_ABSENT)                                      \
	X(stream_type, "type_InstructionStream__", V8_ABSENT)                                      \
	X(code_stream, "class_Code__instruction_stream__", 32)                                     \
	X(code_start, "class_Code__instruction_start__", 40)                                       \
	X(code_bytes, "class_Code__instruction_size__", 56)                                        \
	X(trusted_array_type, "type_TrustedFixedArray__", V8_ABSENT)                               \
	X(protected_array_type, "type_ProtectedFixedArray__", V8_ABSENT)                           \
	X(shared_wrapper_type, "type_SharedFunctionInfoWrapper__", V8_ABSENT)                      \
	X(deopt_inlined_count, "DeoptimizationDataInlinedFunctionCountIndex", 1)                   \
	X(deopt_literals, "DeoptimizationDataLiteralArrayIndex", 2)                                \
	X(deopt_shared, "DeoptimizationDataSharedFunctionInfoIndex", 6)                            \
	X(deopt_wrapped_shared, "DeoptimizationDataWrappedSharedFunctionInfoIndex", V8_ABSENT)

/* V8's own classes, and those of their fields that have a symbol. */
struct v8_kind {
	char *name;
	int32_t type;
};

struct v8_member {
	char *kind, *name;
	uint32_t offset, bytes;
};

struct v8 {
#define X(member, symbol, fallback) int32_t member;
	V8_CONSTANTS(X)
#undef X
	VEC(struct v8_kind) kinds;
	VEC(struct v8_member) members;
	struct table sources, accessed_names; /* v8_source.c's */
};

/* v8_symbols.c. -ENOTSUP, with the problem in `facts`. Free it even then. */
int v8_read_symbols(struct v8 *v8, struct remote *remote, const struct exports *exports,
		    struct runtime_facts *facts);
void v8_free_symbols(struct v8 *v8);
/* The kind with the highest type up to this one. Subclasses follow their base, many unnamed. */
const struct v8_kind *v8_kind_below(const struct v8 *v8, int type);

/* v8_heap.c */
static inline uint64_t v8_field(struct remote *remote, uint64_t object, uint64_t offset)
{
	return remote_word(remote, object - V8_TAG + offset);
}

static inline int32_t v8_smi(uint64_t word)
{
	return (int64_t)word >> 32;
}

/* The bits of `word` under `mask`, as a number. */
static inline uint32_t v8_bits(uint32_t word, uint32_t mask)
{
	return mask ? (word & mask) >> __builtin_ctz(mask) : 0;
}

/* Its instance type, or V8_NO_TYPE. Reading a word that is no object is no failure. */
int v8_type_of(const struct v8 *v8, struct remote *remote, uint64_t object);
/* The field at `offset`, if it holds an object of this type. */
uint64_t v8_field_of_type(const struct v8 *v8, struct remote *remote, uint64_t object,
			  uint64_t offset, int type);

struct v8_map {
	uint64_t prototype, back_pointer, descriptors, dependent_code;
	uint32_t bytes; /* of an instance; 0 if that varies */
	uint32_t properties_at, descriptor_count;
	int type;
	bool is_dictionary;
};

bool v8_read_map(const struct v8 *v8, struct remote *remote, uint64_t object, struct v8_map *map);

/* Where a string's characters are. */
struct v8_text {
	uint64_t address;
	uint32_t length, char_bytes;
};

/* False unless it is a string, and in one piece. */
bool v8_find_text(const struct v8 *v8, struct remote *remote, uint64_t string,
		  struct v8_text *text);
/* False unless it fits in `room`, and has one byte a character. */
bool v8_read_string(const struct v8 *v8, struct remote *remote, uint64_t string, char *text,
		    size_t room);

/* v8_function.c. These take a SharedFunctionInfo. */
struct v8_function {
	char name[V8_NAME_BYTES]; /* empty if it has none */
	int32_t position;	  /* in its script; -1 if unknown */
};

struct v8_function v8_read_function(const struct v8 *v8, struct remote *remote, uint64_t shared);
uint64_t v8_script_of(const struct v8 *v8, struct remote *remote, uint64_t shared);

/* v8_source.c */
void v8_init_sources(struct v8 *v8);
void v8_free_sources(struct v8 *v8);
/* Reads as much of a script as the question can afford, and remembers what it accesses. */
void v8_scan_script(struct v8 *v8, struct remote *remote, uint64_t script);
/* Whether a script that was scanned has `.name`. */
bool v8_is_accessed(const struct v8 *v8, const char *name);
/* 0 if unknown. */
uint32_t v8_line_of(struct v8 *v8, struct remote *remote, uint64_t script, uint32_t position);

/* v8_code.c */
/* Of optimized code, also weak or wrapped: its function, and then some that it inlined. */
size_t v8_functions_of_code(const struct v8 *v8, struct remote *remote, uint64_t word,
			    uint64_t *shared, size_t room);
bool v8_read_code(void *state, struct remote *remote, uint64_t address, struct code_frames *code);

/* v8_object.c. Of a map of JavaScript objects: the name of their constructor, or NULL. */
char *v8_constructor_name(const struct v8 *v8, struct remote *remote, const struct v8_map *map);
void v8_add_properties(struct v8 *v8, struct remote *remote, const struct v8_map *map,
		       struct class_layout *layout);

/* The v8dbg_* symbols, which V8 has for debuggers. Each is a 32-bit constant. */
#include <errno.h>

#include "runtime/identifier.h"
#include "runtime/v8.h"

#define PREFIX "v8dbg_"

static const struct constant {
	const char *symbol;
	size_t offset;
	int32_t fallback;
} constants[] = {
#define X(member, symbol, fallback) { PREFIX symbol, offsetof(struct v8, member), fallback },
	V8_CONSTANTS(X)
#undef X
};

static uint64_t find_constant(const struct exports *exports, const char *name)
{
	uint64_t exact = exports_find(exports, name);

	if (exact)
		return exact;
	vec_each(symbol, &exports->symbols)
		if (starts_with(symbol->name, name))
			return symbol->address;
	return 0;
}

/* Copies what precedes the next "__", and moves past that. NULL if there is no such word. */
static char *take_word(const char **text)
{
	const char *start = *text, *end = strstr(start, "__");

	if (!end || end - start >= V8_NAME_BYTES)
		return NULL;
	*text = end + 2;
	char *word = str_format("%.*s", (int)(end - start), start);

	if (is_identifier(word, ""))
		return word;
	free(word);
	return NULL;
}

static uint32_t bytes_of_type(const char *name)
{
	if (same_text(name, "char") || strstr(name, "int8_t"))
		return 1;
	if (strstr(name, "int16_t"))
		return 2;
	return same_text(name, "int") || strstr(name, "int32_t") ? 4 : V8_WORD;
}

/* type_KIND__CONSTANT */
static void add_kind(struct v8 *v8, const char *text, int32_t type)
{
	char *name = take_word(&text);

	if (name)
		vec_push(&v8->kinds, { name, type });
}

/* class_KIND__FIELD__TYPE */
static void add_member(struct v8 *v8, const char *text, uint32_t offset)
{
	char *kind = take_word(&text), *name = take_word(&text);

	if (kind && name) {
		vec_push(&v8->members, { kind, name, offset, bytes_of_type(text) });
		return;
	}
	free(kind);
	free(name);
}

static int compare_members(const void *a, const void *b)
{
	return strcmp(((const struct v8_member *)a)->name, ((const struct v8_member *)b)->name);
}

static void read_kinds(struct v8 *v8, struct remote *remote, const struct exports *exports)
{
	vec_each(symbol, &exports->symbols) {
		if (starts_with(symbol->name, PREFIX "type_"))
			add_kind(v8, symbol->name + strlen(PREFIX "type_"),
				 remote_number(remote, symbol->address, sizeof(int32_t)));
		else if (starts_with(symbol->name, PREFIX "class_"))
			add_member(v8, symbol->name + strlen(PREFIX "class_"),
				   remote_number(remote, symbol->address, sizeof(int32_t)));
	}
	/* Some fields have two names. The first counts. */
	vec_sort(&v8->members, compare_members);
}

static bool is_below(int32_t value, uint32_t limit)
{
	return (uint32_t)value < limit;
}

/* Of those that index our own memory, or bound a loop. */
static bool are_plausible(const struct v8 *v8)
{
	const int32_t in_map[] = { v8->map_words,	v8->map_first_property,
				   v8->map_bit_field3,	v8->map_instance_type,
				   v8->map_prototype,	v8->map_back_pointer,
				   v8->map_descriptors, v8->map_dependent_code };

	for (size_t i = 0; i < ARRAY_SIZE(in_map); i++)
		if (!in_map[i] || !is_below(in_map[i], V8_MAX_MAP_BYTES - V8_WORD))
			return false;
	return is_below(v8->descriptor_words, V8_MAX_DESCRIPTOR_WORDS) &&
	       is_below(v8->descriptor_key, v8->descriptor_words) &&
	       is_below(v8->descriptor_details, v8->descriptor_words) &&
	       is_below(v8->descriptor_value, v8->descriptor_words) &&
	       is_below(v8->is_dictionary_shift, 32) && v8->dictionary_entry_words > 0;
}

static int refuse(struct runtime_facts *facts, const char *problem, const char *symbol)
{
	snprintf(facts->problem, sizeof(facts->problem), "its V8 %s%s", problem, symbol);
	return -ENOTSUP;
}

int v8_read_symbols(struct v8 *v8, struct remote *remote, const struct exports *exports,
		    struct runtime_facts *facts)
{
	for (const struct constant *each = constants; each < constants + ARRAY_SIZE(constants);
	     each++) {
		uint64_t address = find_constant(exports, each->symbol);
		int32_t *value = (void *)v8 + each->offset;

		if (!address && each->fallback == V8_NEEDED)
			return refuse(facts, "lacks ", each->symbol);
		*value = address ? (int32_t)remote_number(remote, address, sizeof(*value))
				 : each->fallback;
	}
	read_kinds(v8, remote, exports);
	if (remote->has_failed || !are_plausible(v8))
		return refuse(facts, "has damaged symbols: ", PREFIX "*");
	if (v8->tagged_bytes != V8_WORD)
		return refuse(facts, "was built with pointer compression", "");
	return 0;
}

const struct v8_kind *v8_kind_below(const struct v8 *v8, int type)
{
	static const struct v8_kind none = { "HeapObject", V8_NO_TYPE };
	const struct v8_kind *best = &none;

	/* Some types have two names, and the choice should not be the linker's. */
	vec_each(kind, &v8->kinds)
		if (kind->type <= type &&
		    (kind->type > best->type ||
		     (kind->type == best->type && strcmp(kind->name, best->name) > 0)))
			best = kind;
	return best;
}

void v8_free_symbols(struct v8 *v8)
{
	vec_each(kind, &v8->kinds)
		free(kind->name);
	vec_each(member, &v8->members) {
		free(member->kind);
		free(member->name);
	}
	vec_free(&v8->kinds);
	vec_free(&v8->members);
}

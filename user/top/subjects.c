#include "top/subjects.h"

#include "output/brief_name.h"
#include "util/scope.h"

enum data_kind {
	DATA_NO_ACCESS,
	DATA_STACK,
	DATA_TYPE,
	DATA_GLOBAL,
	DATA_MAPPING,
	DATA_UNKNOWN,
};

struct key_list subject_keys(void)
{
	struct key_list keys = HOT_DATA_KEYS;

	key_list_add(&keys, KEY_SERVICE);
	return keys;
}

bool is_kernel_data(const struct key_value *values)
{
	return is_of_kernel(values[values[KEY_MAPPING].known ? KEY_MAPPING : KEY_DSO]);
}

static enum data_kind kind_of(const struct key_value *values)
{
	if (values[KEY_TYPE].known)
		return DATA_TYPE;
	if (!touches_data(values))
		return DATA_NO_ACCESS;
	if (is_stack_operation(values))
		return DATA_STACK;
	if (values[KEY_VARIABLE].known)
		return DATA_GLOBAL;
	return values[KEY_MAPPING].known ? DATA_MAPPING : DATA_UNKNOWN;
}

/* A scalar's type says little, so it is told apart by where it was found. */
static struct key_list keys_of_data(const struct key_value *values)
{
	switch (kind_of(values)) {
	case DATA_TYPE:
		if (values[KEY_FIELD].known ||
		    !(values[KEY_VIA].known || values[KEY_VARIABLE].known))
			return KEYS(KEY_TYPE);
		return KEYS(KEY_TYPE, values[KEY_VIA].known ? KEY_VIA : KEY_VARIABLE);
	case DATA_GLOBAL:
		return KEYS(KEY_VARIABLE);
	case DATA_MAPPING:
		return KEYS(KEY_MAPPING);
	default:
		return (struct key_list){ 0 };
	}
}

/* As in the summary: the user's own line, or for a library's untyped code its caller. */
static enum key key_of_place(const struct key_value *values)
{
	if (values[KEY_OWN_SRCLINE].known)
		return KEY_OWN_SRCLINE;
	if (values[KEY_CALLER].known && !values[KEY_TYPE].known &&
	    strstr(values[KEY_DSO].text ?: "", ".so"))
		return KEY_CALLER;
	return values[KEY_SRCLINE].known ? KEY_SRCLINE : KEY_DSO;
}

uint64_t subject_id(enum level level, const struct key_value *values)
{
	struct key_list keys = level == TOP_SERVICES ? KEYS(KEY_SERVICE)
			       : level == TOP_DATA   ? keys_of_data(values)
			       : level == TOP_FIELDS
				       ? KEYS(KEY_FIELD)
				       : KEYS(KEY_SYMBOL, KEY_DSO, key_of_place(values));
	uint64_t id = level == TOP_DATA ? 2 * kind_of(values) + is_kernel_data(values) : 0;

	for (size_t i = 0; i < keys.count; i++) {
		struct key_value value = values[keys.items[i]];

		id = str_hash(value.text, id + (value.number << 8) + keys.items[i]);
	}
	return id + 1 ?: 1;
}

static char *type_name(const struct key_value *values, bool is_brief)
{
	scoped_free char *type = (is_brief ? brief_type : str_copy)(values[KEY_TYPE].text);
	const char *via = values[KEY_VIA].text;

	if (values[KEY_FIELD].known)
		return str_copy(type);
	if (!via)
		return typed_data_name(type, NULL, values[KEY_VARIABLE].text);
	return is_brief ? brief_via(type, via) : str_format("%s via %s", type, via);
}

static char *data_name(const struct key_value *values, bool is_brief)
{
	const char *mapping = values[KEY_MAPPING].text;

	switch (kind_of(values)) {
	case DATA_NO_ACCESS:
		return str_copy("(no memory access)");
	case DATA_STACK:
		return str_copy("(push, pop, call)");
	case DATA_TYPE:
		return type_name(values, is_brief);
	case DATA_GLOBAL:
		return str_format("%s (global)", values[KEY_VARIABLE].text);
	case DATA_MAPPING:
		if (is_kernel_data(values))
			return str_copy("(no type)");
		return str_format("%s%s (no type)", is_brief ? basename(mapping) : mapping,
				  *mapping == '/' ? " file" : "");
	default:
		return str_copy("(unknown address)");
	}
}

static char *code_name(const struct key_value *values, bool is_brief)
{
	char *(*shown)(const char *) = is_brief ? brief_function : str_copy;
	enum key key = key_of_place(values);

	if (!values[KEY_SYMBOL].known)
		return str_format("(unknown) in %s", values[KEY_DSO].text ?: "unknown code");
	scoped_free char *function = shown(values[KEY_SYMBOL].text);
	scoped_free char *place =
		key == KEY_CALLER ? shown(values[key].text) : key_value_format(key, values[key]);
	const char *dso = values[KEY_DSO].text, *comm = values[KEY_COMM].text;

	/* The program itself goes without saying. */
	if (is_brief && key == KEY_DSO && comm && starts_with(dso, comm))
		return str_copy(function);
	const char *word = key == KEY_CALLER ? "from" : key == KEY_DSO ? "in" : "at";

	return place ? str_format("%s %s %s", function, word, place) : str_copy(function);
}

char *subject_name(enum level level, const struct key_value *values, bool is_brief)
{
	if (level == TOP_SERVICES)
		return str_copy(values[KEY_SERVICE].text ?: "(unknown)");
	if (level == TOP_FIELDS)
		return (is_brief ? brief_field : str_copy)(values[KEY_FIELD].text ?: "(no field)");
	if (level == TOP_CODE)
		return code_name(values, is_brief);
	scoped_free char *name = data_name(values, is_brief);

	return str_format("%s%s", is_kernel_data(values) ? "kernel: " : "", name);
}

bool subject_is_known(enum level level, const struct key_value *values)
{
	static const enum key names[] = {
		[TOP_SERVICES] = KEY_SERVICE, [TOP_FIELDS] = KEY_FIELD, [TOP_CODE] = KEY_SYMBOL
	};

	if (level != TOP_DATA)
		return values[names[level]].known;
	return keys_of_data(values).count &&
	       !(kind_of(values) == DATA_MAPPING && is_kernel_data(values));
}

enum level subject_next_level(enum level level, const struct key_value *values)
{
	if (level == TOP_SERVICES)
		return TOP_DATA;
	return level == TOP_DATA && values[KEY_TYPE].known && values[KEY_FIELD].known ? TOP_FIELDS
										      : TOP_CODE;
}

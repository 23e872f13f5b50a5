#include "profile/keys.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "profile/own_frame.h"
#include "profile/snapshot_format.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	USUAL_CACHE_LINE_BYTES = 64
};

const struct key_alias key_aliases[] = {
	{ "sym", { 1, { KEY_SYMBOL } } },
	{ "data_page_size", { 1, { KEY_PAGE_SIZE } } },
	{ "typeoff", { 3, { KEY_TYPE, KEY_OFFSET, KEY_FIELD } } },
	{ "typecln", { 2, { KEY_TYPE, KEY_CACHELINE } } },
	{ "mem", { 2, { KEY_LEVEL, KEY_HIT } } },
};

bool key_list_has(const struct key_list *keys, enum key key)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i] == key)
			return true;
	return false;
}

void key_list_add(struct key_list *keys, enum key key)
{
	if (!key_list_has(keys, key))
		keys->items[keys->count++] = key;
}

static int add_named(struct key_list *keys, const char *name)
{
	const char *names[KEY_COUNT + ARRAY_SIZE(key_aliases)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		names[i] = i < KEY_COUNT ? key_infos[i].name : key_aliases[i - KEY_COUNT].name;
	int found = word_parse(&(struct words){ names, ARRAY_SIZE(names) }, "key", name);

	if (found < 0)
		return found;
	struct key_list meant =
		found < KEY_COUNT ? KEYS(found) : key_aliases[found - KEY_COUNT].keys;

	for (size_t i = 0; i < meant.count; i++)
		key_list_add(keys, meant.items[i]);
	return 0;
}

int key_list_parse(struct key_list *keys, const char *text)
{
	scoped_free char *copy = str_copy(text);
	char *rest = copy;

	if (!text[strspn(text, ", \t")])
		return fail(-EINVAL, "no key is named. Try type,field,page_size.");
	for (char *name; (name = strsep(&rest, ", \t"));)
		if (*name && add_named(keys, name))
			return -EINVAL;
	return 0;
}

bool key_list_can_join(const struct key_list *keys)
{
	for (size_t i = 0; i < keys->count; i++)
		if (key_infos[keys->items[i]].differs_by_source)
			return false;
	return true;
}

unsigned int key_parts(enum key key)
{
	return key_infos[key].parts | (key_infos[key].needs_pmu ? CHOOSE_PMU : 0);
}

unsigned int key_list_parts(const struct key_list *keys)
{
	unsigned int parts = PART_ROWS;

	for (size_t i = 0; i < keys->count; i++)
		parts |= key_parts(keys->items[i]);
	return parts;
}

static const struct key_value unknown;

static struct key_value number(uint64_t value)
{
	return (struct key_value){ .known = true, .number = value };
}

/* For what is stored plus 1, and for enum answer, so that 0 is unknown. */
static struct key_value less_one(uint64_t stored)
{
	return stored ? number(stored - 1) : unknown;
}

static struct key_value word(uint8_t value)
{
	return value ? number(value) : unknown;
}

static struct key_value size(uint8_t shift)
{
	return shift ? number(1ULL << shift) : unknown;
}

static struct key_value detailed(const struct profile *profile, name_id name, uint32_t detail)
{
	return name ? (struct key_value){ true, profile_text(profile, name), detail } : unknown;
}

static struct key_value named(const struct profile *profile, name_id name)
{
	return detailed(profile, name, 0);
}

static struct key_value last_component(struct key_value path)
{
	path.text = path.known ? basename(path.text) : NULL;
	return path;
}

uint64_t profile_cache_line_bytes(const struct profile *profile, uint32_t run)
{
	uint64_t bytes = run && run <= profile->runs.count
				 ? profile->runs.items[run - 1].cache_line_bytes
				 : 0;

	return bytes ?: USUAL_CACHE_LINE_BYTES;
}

static struct key_value start_time(const struct profile *profile, const struct profile_row *row)
{
	return row->run ? number(profile->runs.items[row->run - 1].start_unix_ns / NS_PER_SECOND)
			: unknown;
}

static struct key_value image_name(const struct profile *profile, const struct profile_site *site)
{
	const struct profile_image *image = table_at(&profile->images, site->image);

	return image ? last_component(named(profile, image->path)) : unknown;
}

static struct key_value debug_package(const struct profile *profile,
				      const struct profile_site *site)
{
	const struct profile_image *image = table_at(&profile->images, site->image);

	return image ? named(profile, image->debug_package) : unknown;
}

static struct key_value source_line(const struct profile *profile, const struct profile_site *site)
{
	const struct profile_frame *frame = table_at(&profile->frames, site->frame);

	return frame ? last_component(detailed(profile, frame->file, frame->line)) : unknown;
}

static struct key_value own_line(const struct profile *profile, const struct profile_row *row)
{
	const struct profile_frame *frame = profile_own_frame(profile, row->site, row->stack);

	return frame ? last_component(detailed(profile, frame->file, frame->line)) : unknown;
}

static struct key_value caller_name(const struct profile *profile, const struct profile_row *row)
{
	const struct profile_stack *stack = table_at(&profile->stacks, row->stack);
	const struct profile_site *site = stack ? table_at(&profile->sites, stack->site) : NULL;

	return site ? named(profile, site->symbol) : unknown;
}

static struct key_value type_name(const struct profile *profile, uint32_t id)
{
	const struct profile_type *type = table_at(&profile->types, id);

	return type ? detailed(profile, type->name, type->layout_hash) : unknown;
}

static struct key_value object_name(const struct profile *profile, const struct profile_row *row)
{
	const struct profile_own_type *own = table_at(&profile->own_types, row->own_type);
	const struct profile_type *type = own ? table_at(&profile->types, own->type) : NULL;

	return type ? named(profile, type->name) : unknown;
}

static enum type_from type_source(const struct profile *profile, const struct profile_row *row)
{
	const struct profile_site *site = table_at(&profile->sites, row->site);

	if (site && site->type)
		return site->type_from;
	return row->own_type ? TYPE_FROM_OBJECT : TYPE_FROM_UNKNOWN;
}

static struct key_value mapping_name(const struct profile *profile, const struct profile_row *row)
{
	const struct profile_mapping *mapping = table_at(&profile->mappings, row->mapping);

	if (mapping && (mapping->flags & MAPPING_THREAD_STACK))
		return (struct key_value){ true, "[stack]", 0 };
	return mapping ? named(profile, mapping->name) : unknown;
}

static struct key_value data_name(const struct profile *profile, const struct profile_row *row)
{
	const struct profile_site *site = table_at(&profile->sites, row->site);
	struct row_data data = profile_row_data(profile, row);
	struct key_value type = type_name(profile, data.type);
	/* With no type, only a global's symbol gives a variable. */
	struct key_value variable =
		named(profile, site && site->type == data.type ? site->variable : 0);

	if (type.known) {
		scoped_free char *name = typed_data_name(
			type.text, profile_text(profile, data.field), variable.text);
		name_id id = names_add(profile->joined_names, name);

		return (struct key_value){ true, names_text(profile->joined_names, id), 0 };
	}
	if (variable.known)
		return variable;
	struct key_value mapping = mapping_name(profile, row);

	if (mapping.known || !row->facts.address_quality)
		return mapping;
	return (struct key_value){ true, UNKNOWN_MAPPING, 0 };
}

/* Each owner gives a key's expression one variable, so a key with the wrong owner is an error. */
#define READ_PROCESS(value)                                                                        \
	const struct profile_process *process = table_at(&profile->processes, row->process);       \
	return process ? (value) : unknown
#define READ_SITE(value)                                                                           \
	const struct profile_site *site = table_at(&profile->sites, row->site);                    \
	return site ? (value) : unknown
#define READ_DATA(value)                                                                           \
	struct row_data data = profile_row_data(profile, row);                                     \
	return value
#define READ_ROW(value)                                                                            \
	(void)profile;                                                                             \
	return value

#define KEY(id, name, title, topic, kind, owner, value, ...)                                       \
	static struct key_value read_##id(const struct profile *profile,                           \
					  const struct profile_row *row)                           \
	{                                                                                          \
		READ_##owner(value);                                                               \
	}
#include "profile/keys.def"
#undef KEY

const struct key_info key_infos[KEY_COUNT] = {
#define KEY(id, name, title, topic, kind, owner, value, in_sql, ...)                               \
	{ name,		 title,	    TOPIC_##topic, VALUE_##kind,                                   \
	  OWNER_##owner, read_##id, .sql = in_sql, __VA_ARGS__ },
#include "profile/keys.def"
#undef KEY
};

char *key_value_format(enum key key, struct key_value value)
{
	if (!value.known)
		return NULL;
	switch (key_infos[key].kind) {
	case VALUE_LINE:
		return str_format("%s:%" PRIu64, value.text, value.number);
	case VALUE_PLACE:
		return str_format("%s+0x%" PRIx64, value.text, value.number);
	case VALUE_WORD:
		return str_copy(word_of(key_infos[key].words, value.number));
	case VALUE_NUMBER:
		return str_format("%" PRIu64, value.number);
	case VALUE_SIZE:
		return str_copy(format_size(value.number).text);
	case VALUE_FLAG:
		return str_copy(value.number ? "yes" : "no");
	case VALUE_TIME:
		return str_copy(format_time(value.number * NS_PER_SECOND).text);
	case VALUE_TEXT:
	case VALUE_TYPE:
		break;
	}
	return str_copy(value.text);
}

int key_value_compare(struct key_value a, struct key_value b)
{
	if (!a.known || !b.known)
		return b.known - a.known;
	return (a.text && b.text ? strcmp(a.text, b.text) : 0)
		       ?: compare_numbers(a.number, b.number);
}

#include "profile/keys.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	USUAL_CACHE_LINE_BYTES = 64
};

const struct key_info key_infos[KEY_COUNT] = {
	[KEY_TIME] = { "time", "Time (UTC)", VALUE_TIME, PART_TIMES, NULL },
	[KEY_HOST] = { "host", "Host", VALUE_TEXT, 0, NULL },
	[KEY_CGROUP] = { "cgroup", "Cgroup", VALUE_TEXT, 0, NULL },
	[KEY_CONTAINER] = { "container", "Container", VALUE_TEXT, 0, NULL },
	[KEY_POD] = { "pod", "Pod", VALUE_TEXT, 0, NULL },
	[KEY_COMM] = { "comm", "Process", VALUE_TEXT, 0, NULL },
	[KEY_PID] = { "pid", "PID", VALUE_NUMBER, 0, NULL },
	[KEY_DSO] = { "dso", "Object", VALUE_TEXT, 0, NULL },
	[KEY_SYMBOL] = { "symbol", "Symbol", VALUE_TEXT, 0, NULL },
	[KEY_SYMOFF] = { "symoff", "Location", VALUE_PLACE, PART_OFFSETS, NULL },
	[KEY_CALLER] = { "caller", "Caller", VALUE_TEXT, PART_STACKS, NULL },
	[KEY_SRCLINE] = { "srcline", "Source line", VALUE_LINE, PART_FRAMES, NULL },
	[KEY_CODE_PAGE_SIZE] = { "code_page_size", "Code page", VALUE_SIZE, 0, NULL },
	[KEY_TYPE] = { "type", "Type", VALUE_TYPE, 0, NULL },
	[KEY_FIELD] = { "field", "Field", VALUE_TEXT, 0, NULL },
	[KEY_OFFSET] = { "offset", "Offset", VALUE_NUMBER, PART_OFFSETS, NULL },
	[KEY_CACHELINE] = { "cacheline", "Cache line", VALUE_NUMBER, PART_OFFSETS, NULL },
	[KEY_VARIABLE] = { "variable", "Variable", VALUE_TEXT, 0, NULL },
	[KEY_MAPPING] = { "mapping", "Mapping", VALUE_TEXT, 0, NULL },
	[KEY_PAGE_SIZE] = { "page_size", "Page size", VALUE_SIZE, 0, NULL },
	[KEY_PAGE_SIZE_FROM] = { "page_size_from", "Size from", VALUE_WORD, 0, &page_from_words },
	[KEY_TLB_PAGE_SIZE] = { "tlb_page_size", "TLB entry", VALUE_SIZE, 0, NULL },
	[KEY_BACKING] = { "backing", "Backing", VALUE_WORD, 0, &backing_words },
	[KEY_NODE] = { "node", "Node", VALUE_NUMBER, 0, NULL },
	[KEY_ADDRESS] = { "address", "Address", VALUE_WORD, 0, &address_words },
	[KEY_OP] = { "op", "Op", VALUE_WORD, 0, &op_words },
	[KEY_LEVEL] = { "level", "Level", VALUE_WORD, 0, &level_words },
	[KEY_HIT] = { "hit", "Hit", VALUE_FLAG, 0, NULL },
	[KEY_REMOTE] = { "remote", "Remote", VALUE_FLAG, 0, NULL },
	[KEY_HOPS] = { "hops", "Hops", VALUE_NUMBER, 0, NULL },
	[KEY_TLB] = { "tlb", "TLB", VALUE_WORD, 0, &tlb_words },
	[KEY_SNOOP] = { "snoop", "Snoop", VALUE_WORD, 0, &snoop_words },
	[KEY_LOCKED] = { "locked", "Locked", VALUE_FLAG, 0, NULL },
	[KEY_TYPE_MISS] = { "type_miss", "No type because", VALUE_WORD, 0, &type_miss_words },
	[KEY_PAGE_MISS] = { "page_miss", "No size because", VALUE_WORD, 0, &page_miss_words },
};

/* perf's names. */
static const struct alias {
	const char *name;
	struct key_list keys;
} aliases[] = {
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

static int add_named(struct key_list *keys, const char *name)
{
	const char *names[KEY_COUNT + ARRAY_SIZE(aliases)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		names[i] = i < KEY_COUNT ? key_infos[i].name : aliases[i - KEY_COUNT].name;
	int found = word_parse(&(struct words){ names, ARRAY_SIZE(names) }, "key", name);

	if (found < 0)
		return found;
	struct key_list meant = found < KEY_COUNT ? KEYS(found) : aliases[found - KEY_COUNT].keys;

	for (size_t i = 0; i < meant.count; i++)
		if (!key_list_has(keys, meant.items[i]))
			keys->items[keys->count++] = meant.items[i];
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

unsigned int key_list_parts(const struct key_list *keys)
{
	unsigned int parts = PART_ROWS;

	for (size_t i = 0; i < keys->count; i++)
		parts |= key_infos[keys->items[i]].parts;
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

static struct key_value named(const struct profile *profile, name_id name, uint32_t detail)
{
	return name ? (struct key_value){ true, profile_text(profile, name), detail } : unknown;
}

static struct key_value last_component(struct key_value path)
{
	const char *slash = path.known ? strrchr(path.text, '/') : NULL;

	path.text = slash ? slash + 1 : path.text;
	return path;
}

static struct key_value process_value(enum key key, const struct profile *profile, uint32_t id)
{
	const struct profile_process *process = table_at(&profile->processes, id);

	if (!process)
		return unknown;
	switch (key) {
	case KEY_HOST:
		return named(profile, process->host, 0);
	case KEY_CGROUP:
		return named(profile, process->cgroup, 0);
	case KEY_CONTAINER:
		return named(profile, process->container, 0);
	case KEY_POD:
		return named(profile, process->pod, 0);
	case KEY_COMM:
		return named(profile, process->comm, 0);
	default:
		return number(process->pid);
	}
}

uint64_t profile_cache_line_bytes(const struct profile *profile, uint32_t run)
{
	uint64_t bytes = run && run <= profile->runs.count
				 ? profile->runs.items[run - 1].cache_line_bytes
				 : 0;

	return bytes ?: USUAL_CACHE_LINE_BYTES;
}

static struct key_value site_value(enum key key, const struct profile *profile, uint32_t id,
				   uint32_t run)
{
	const struct profile_site *site = table_at(&profile->sites, id);

	if (!site)
		return unknown;
	const struct profile_image *image = table_at(&profile->images, site->image);
	const struct profile_frame *frame = table_at(&profile->frames, site->frame);
	const struct profile_type *type = table_at(&profile->types, site->type);

	switch (key) {
	case KEY_DSO:
		return last_component(named(profile, image ? image->path : 0, 0));
	case KEY_SYMBOL:
		return named(profile, site->symbol, 0);
	case KEY_SYMOFF:
		return named(profile, site->symbol, site->symbol_offset);
	case KEY_SRCLINE:
		return frame ? last_component(named(profile, frame->file, frame->line)) : unknown;
	case KEY_TYPE:
		return type ? named(profile, type->name, type->layout_hash) : unknown;
	case KEY_FIELD:
		return named(profile, site->field, 0);
	case KEY_OFFSET:
		return type ? number(site->type_offset) : unknown;
	case KEY_CACHELINE:
		return type ? number(site->type_offset / profile_cache_line_bytes(profile, run))
			    : unknown;
	case KEY_VARIABLE:
		return named(profile, site->variable, 0);
	default:
		return word(site->type_miss);
	}
}

static struct key_value fact_value(enum key key, const struct access_facts *facts)
{
	switch (key) {
	case KEY_CODE_PAGE_SIZE:
		return size(facts->code_page_shift);
	case KEY_PAGE_SIZE:
		return size(facts->page_shift);
	case KEY_PAGE_SIZE_FROM:
		return word(facts->page_size_from);
	case KEY_TLB_PAGE_SIZE:
		return size(facts->tlb_page_shift);
	case KEY_BACKING:
		return word(facts->backing);
	case KEY_NODE:
		return less_one(facts->node);
	case KEY_ADDRESS:
		return word(facts->address_quality);
	case KEY_OP:
		return word(facts->op);
	case KEY_LEVEL:
		return word(facts->memory.level);
	case KEY_HIT:
		return less_one(facts->memory.hit);
	case KEY_REMOTE:
		return less_one(facts->memory.remote);
	case KEY_HOPS:
		return less_one(facts->memory.hops);
	case KEY_TLB:
		return word(facts->memory.tlb_hit);
	case KEY_SNOOP:
		return word(facts->memory.snoop);
	case KEY_LOCKED:
		return less_one(facts->memory.locked);
	default:
		return word(facts->page_miss);
	}
}

enum key_owner key_owner_of(enum key key)
{
	switch (key) {
	case KEY_HOST ... KEY_PID:
		return OWNER_PROCESS;
	case KEY_DSO ... KEY_SYMOFF:
	case KEY_SRCLINE:
	case KEY_TYPE ... KEY_VARIABLE:
	case KEY_TYPE_MISS:
		return OWNER_SITE;
	default:
		return OWNER_ROW;
	}
}

static struct key_value row_value(enum key key, const struct profile *profile,
				  const struct profile_row *row)
{
	if (key == KEY_TIME && row->run)
		return number(profile->runs.items[row->run - 1].start_unix_ns / NS_PER_SECOND);
	if (key == KEY_CALLER && row->stack) {
		const struct profile_stack *stack = table_at(&profile->stacks, row->stack);

		return site_value(KEY_SYMBOL, profile, stack->site, row->run);
	}
	if (key == KEY_MAPPING && row->mapping) {
		const struct profile_mapping *mapping = table_at(&profile->mappings, row->mapping);

		return named(profile, mapping->name, 0);
	}
	if (key == KEY_TIME || key == KEY_CALLER || key == KEY_MAPPING)
		return unknown;
	return fact_value(key, &row->facts);
}

struct key_value key_value_of(enum key key, const struct profile *profile,
			      const struct profile_row *row)
{
	switch (key_owner_of(key)) {
	case OWNER_PROCESS:
		return process_value(key, profile, row->process);
	case OWNER_SITE:
		return site_value(key, profile, row->site, row->run);
	default:
		return row_value(key, profile, row);
	}
}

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
	default:
		return str_copy(value.text);
	}
}

int key_value_compare(struct key_value a, struct key_value b)
{
	if (!a.known || !b.known)
		return b.known - a.known;
	return (a.text && b.text ? strcmp(a.text, b.text) : 0)
		       ?: compare_numbers(a.number, b.number);
}

#include "debuginfo/kallsyms.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "util/scope.h"

enum {
	MAX_SYMBOL_BYTES = 1 << 20,
	LAST_SYMBOL_BYTES = 4096,
};

/* Followed by the functions, the objects and the strings. */
struct file_header {
	uint64_t counts[2], string_bytes;
};

struct part {
	VEC(struct symbol_entry) entries[2];
	VEC(char) strings;
	uint32_t last_module;
};

uint64_t kallsyms_likely_bytes(uint64_t gap)
{
	return gap <= MAX_SYMBOL_BYTES ? gap : LAST_SYMBOL_BYTES;
}

bool kallsyms_is_marker(const char *name)
{
	return name[0] == '$' || strncmp(name, "__pfx_", strlen("__pfx_")) == 0;
}

static uint32_t add_string(struct part *part, const char *text)
{
	size_t at = part->strings.count ?: 1, end = at + strlen(text) + 1;

	if (end > part->strings.capacity) {
		part->strings.capacity = end * 2;
		part->strings.items = mem_resize(part->strings.items, end * 2, 1);
		part->strings.items[0] = '\0';
	}
	memcpy(part->strings.items + at, text, end - at);
	part->strings.count = end;
	return at;
}

static uint32_t add_module(struct part *part, const char *module)
{
	if (!part->last_module || strcmp(part->strings.items + part->last_module, module) != 0)
		part->last_module = add_string(part, module);
	return part->last_module;
}

/* strtoull would take as long as all the rest of the parsing. */
static uint64_t read_hex(char *text, char **rest)
{
	uint64_t value = 0;

	for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
		value = value << 4 | ((*text & 15) + 9 * (*text >> 6));
	*rest = text;
	return value;
}

static void add_line(struct part *parts, char *line)
{
	char *rest;
	uint64_t address = read_hex(line, &rest);

	if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;
	char type = rest[1], *name = rest + 3, *end = name + strcspn(name, "\t\n");
	char *module = end[0] == '\t' && end[1] == '[' ? end + 2 : NULL;
	struct part *part = &parts[module ? KALLSYMS_LOADED : KALLSYMS_CORE];
	int kind = (type | 0x20) == 't' || (type | 0x20) == 'w' ? SYMBOL_FUNCTION : SYMBOL_OBJECT;

	*end = '\0';
	if (module)
		module[strcspn(module, "]")] = '\0';
	if (!address || !name[0] || kallsyms_is_marker(name))
		return;
	struct symbol_entry entry = { .address = address, .rank = symbol_rank(name, type < 'a') };

	entry.group = module ? add_module(part, module) : 0;
	entry.name = add_string(part, name);
	vec_push(&part->entries[kind], entry);
}

/* The core comes sorted but for the ranks, which insertion mends in linear time. */
static void sort_entries(struct symbol_entry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (entries[i].address < entries[i - 1].address) {
			qsort(entries, count, sizeof(*entries), symbol_entry_compare);
			return;
		}
		struct symbol_entry moved = entries[i];
		size_t at = i;

		for (; at > 0 && symbol_entry_compare(&entries[at - 1], &moved) > 0; at--)
			entries[at] = entries[at - 1];
		entries[at] = moved;
	}
}

static void set_sizes(struct symbol_entry *entries, size_t count)
{
	uint64_t next = UINT64_MAX;

	for (size_t i = count; i-- > 0;) {
		if (i + 1 < count && entries[i + 1].address > entries[i].address)
			next = entries[i + 1].address;
		entries[i].bytes = kallsyms_likely_bytes(next - entries[i].address);
	}
}

static int write_part(struct part *part, int fd)
{
	struct file_header header = { .string_bytes = part->strings.count };
	struct iovec pieces[4] = {
		{ &header, sizeof(header) }, [3] = { part->strings.items, part->strings.count }
	};
	size_t bytes = sizeof(header) + part->strings.count;

	for (int kind = 0; kind < 2; kind++) {
		struct symbol_entry *entries = part->entries[kind].items;
		size_t count = part->entries[kind].count;

		sort_entries(entries, count);
		set_sizes(entries, count);
		header.counts[kind] = count;
		pieces[1 + kind] = (struct iovec){ entries, count * sizeof(*entries) };
		bytes += count * sizeof(*entries);
	}
	return writev(fd, pieces, ARRAY_SIZE(pieces)) == (ssize_t)bytes ? 0 : -EIO;
}

int kallsyms_write(FILE *text, const int fds[KALLSYMS_PARTS])
{
	struct part parts[KALLSYMS_PARTS] = { 0 };
	char line[1024];

	while (fgets_unlocked(line, sizeof(line), text))
		add_line(parts, line);
	int error = parts[KALLSYMS_CORE].entries[SYMBOL_FUNCTION].count ? 0 : -EPERM;

	for (int i = 0; i < KALLSYMS_PARTS; i++) {
		error = error ?: write_part(&parts[i], fds[i]);
		vec_free(&parts[i].entries[SYMBOL_FUNCTION]);
		vec_free(&parts[i].entries[SYMBOL_OBJECT]);
		vec_free(&parts[i].strings);
	}
	return error;
}

static void find_table(struct kallsyms *symbols)
{
	const struct file_header *header = symbols->mapping;
	struct symbol_entry *entries = (struct symbol_entry *)(header + 1);
	const char *end = (const char *)symbols->mapping + symbols->mapping_bytes;
	uint64_t count = header->counts[0] + header->counts[1];

	if ((header->counts[0] | header->counts[1] | header->string_bytes) > UINT32_MAX ||
	    sizeof(*header) + count * sizeof(*entries) + header->string_bytes !=
		    symbols->mapping_bytes ||
	    end[-1])
		return;
	for (int kind = 0; kind < 2; kind++) {
		symbols->table.entries[kind].items = entries;
		symbols->table.entries[kind].count = header->counts[kind];
		entries += header->counts[kind];
	}
	symbols->table.strings = (const char *)entries;
	symbols->table.string_bytes = header->string_bytes;
	symbols->table.groups_are_modules = true;
}

void kallsyms_map(struct kallsyms *symbols, int fd)
{
	scoped_fd owned = fd;
	struct stat status;

	*symbols = (struct kallsyms){ 0 };
	if (owned < 0 || fstat(owned, &status) ||
	    status.st_size < (off_t)sizeof(struct file_header))
		return;
	void *mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, owned, 0);

	if (mapping == MAP_FAILED)
		return;
	symbols->mapping = mapping;
	symbols->mapping_bytes = status.st_size;
	find_table(symbols);
}

void kallsyms_unmap(struct kallsyms *symbols)
{
	symbol_table_clear(&symbols->table);
	if (symbols->mapping)
		munmap(symbols->mapping, symbols->mapping_bytes);
	symbols->mapping = NULL;
}

void kallsyms_trim(struct kallsyms *symbols)
{
	if (symbols->mapping)
		madvise(symbols->mapping, symbols->mapping_bytes, MADV_DONTNEED);
}

#include "debuginfo/symbol_table.h"

#include <string.h>
#include <xxhash.h>

#include "debuginfo/range_index.h"
#include "util/bisect.h"
#include "util/scope.h"

enum {
	RANK_SIZED = 1 << 16,
	MAX_NESTED_SYMBOLS = 16,
};

static const char *text_at(const struct symbol_table *table, uint32_t offset)
{
	return offset < table->string_bytes ? table->strings + offset : "";
}

/* Makes public names win over internal ones: malloc over __libc_malloc. */
static uint32_t symbol_rank(const char *name, bool is_global)
{
	size_t underscores = strspn(name, "_"), length = strnlen(name, 255);

	return (underscores < 7 ? 7 - underscores : 0) << 9 | is_global << 8 | (255 - length);
}

static int compare_entries(const void *left, const void *right)
{
	const struct symbol_entry *a = left, *b = right;

	return compare_numbers(a->address, b->address)	 ?:
	       compare_numbers(a->rank, b->rank) ?:
							   compare_numbers(a->name, b->name);
}

/* SYMBOL_KINDS for one that names nothing. `section_end` bounds a function with no size. */
static enum symbol_kind kind_of(const struct elf_file *file, const GElf_Sym *symbol,
				const char *name, uint64_t *section_end)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !name[0])
		return SYMBOL_KINDS;
	if (type == STT_OBJECT || type == STT_TLS)
		return type == STT_TLS ? SYMBOL_TLS : SYMBOL_OBJECT;
	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
		return SYMBOL_KINDS;
	if (type != STT_NOTYPE && symbol->st_size)
		return SYMBOL_FUNCTION;
	/* Labels in assembly count, but not arm64's "$x" and "$d" or the linker's "_etext". */
	if (name[0] == '$' || name[0] == '.' ||
	    !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return SYMBOL_KINDS;
	*section_end = section.sh_addr + section.sh_size;
	return SYMBOL_FUNCTION;
}

static void add_symbol(struct symbol_table *table, const struct elf_file *file,
		       const GElf_Sym *symbol, uint32_t source_file)
{
	const char *name = text_at(table, symbol->st_name);
	bool is_global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
	uint64_t section_end = symbol->st_value;
	enum symbol_kind kind = kind_of(file, symbol, name, &section_end);
	uint64_t bytes = symbol->st_size ?: section_end - symbol->st_value;

	if (kind == SYMBOL_KINDS)
		return;
	struct symbol_entry entry = {
		.address = symbol->st_value,
		.bytes = bytes < UINT32_MAX ? bytes : UINT32_MAX,
		.name = symbol->st_name,
		.group = is_global ? 0 : source_file,
		.rank = symbol_rank(name, is_global) | (symbol->st_size ? RANK_SIZED : 0),
	};

	vec_push(&table->entries[kind], entry);
}

/* A label runs up to the next symbol, and names nothing if it lies inside a function. */
static void size_labels(struct symbol_entry *entries, size_t count)
{
	uint64_t next = UINT64_MAX, covered = 0;

	for (size_t i = count; i-- > 0;) {
		if (i + 1 < count && entries[i + 1].address > entries[i].address)
			next = entries[i + 1].address;
		if (!(entries[i].rank & RANK_SIZED) && entries[i].bytes > next - entries[i].address)
			entries[i].bytes = next - entries[i].address;
	}
	for (size_t i = 0; i < count; i++) {
		if (entries[i].rank & RANK_SIZED)
			covered = entries[i].address + entries[i].bytes;
		else if (entries[i].address < covered)
			entries[i].bytes = 0;
	}
}

bool symbol_table_read(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
	GElf_Shdr header, names;
	Elf_Data *data = elf_getdata(elf_file_section_of_type(file, type, &header), NULL);
	uint32_t source_file = 0;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &names))
		return false;
	const uint8_t *strings = elf_file_bytes(file, names.sh_offset, names.sh_size);

	if (!strings || !names.sh_size || strings[names.sh_size - 1])
		return false;
	table->strings = (const char *)strings;
	table->string_bytes = names.sh_size;
	for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			source_file = i;
		else
			add_symbol(table, file, &symbol, source_file);
	}
	for (int kind = 0; kind < SYMBOL_KINDS; kind++)
		vec_sort(&table->entries[kind], compare_entries);
	size_labels(table->entries[SYMBOL_FUNCTION].items, table->entries[SYMBOL_FUNCTION].count);
	return true;
}

void symbol_table_clear(struct symbol_table *table)
{
	for (int kind = 0; kind < SYMBOL_KINDS; kind++)
		vec_free(&table->entries[kind]);
	vec_free(&table->cold_parts);
	*table = (struct symbol_table){ 0 };
}

static bool give(const struct symbol_table *table, const struct symbol_entry *entry,
		 struct symbol *symbol)
{
	*symbol = (struct symbol){
		.address = entry->address,
		.bytes = entry->bytes,
		.name = text_at(table, entry->name),
	};
	return true;
}

bool symbol_table_at(const struct symbol_table *table, enum symbol_kind kind, uint64_t address,
		     struct symbol *symbol)
{
	const struct symbol_entry *entries = table->entries[kind].items;
	size_t low = bisect(at, table->entries[kind].count, entries[at].address <= address);

	for (size_t back = 1; back <= low && back <= MAX_NESTED_SYMBOLS; back++) {
		if (address - entries[low - back].address < entries[low - back].bytes)
			return give(table, &entries[low - back], symbol);
	}
	return false;
}

bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *symbol)
{
	for (int kind = SYMBOL_FUNCTION; kind <= SYMBOL_OBJECT; kind++) {
		vec_each(entry, &table->entries[kind]) {
			const char *text = text_at(table, entry->name);

			if (text[0] == name[0] && strcmp(text, name) == 0)
				return give(table, entry, symbol);
		}
	}
	return false;
}

/* Half a hash, so that `key + 1` makes a range. */
static uint64_t name_key(const char *name, size_t length)
{
	return XXH3_64bits(name, length) >> 1;
}

/* Static functions may share a name: the one of the same source file is meant, or the only one. */
static const struct symbol_entry *owner_of(const struct symbol_table *table,
					   const struct range_index *owners,
					   const struct symbol_entry *cold, uint64_t key)
{
	const struct symbol_entry *functions = table->entries[SYMBOL_FUNCTION].items;
	const struct symbol_entry *only = NULL, *local = NULL;
	size_t count = 0, local_count = 0;

	for (const struct indexed_range *hit = NULL;
	     count < MAX_NESTED_SYMBOLS && (hit = range_index_find(owners, key, hit)); count++) {
		only = &functions[hit->value];
		if (only->group == cold->group) {
			local = only;
			local_count++;
		}
	}
	return local_count == 1 ? local : count == 1 ? only : NULL;
}

static void find_cold_parts(struct symbol_table *table)
{
	const struct symbol_entry *functions = table->entries[SYMBOL_FUNCTION].items;
	scoped(range_index_clear) struct range_index colds = { 0 }, owners = { 0 };

	table->cold_parts_known = true;
	vec_each(entry, &table->entries[SYMBOL_FUNCTION]) {
		const char *name = text_at(table, entry->name), *suffix = strstr(name, ".cold");
		uint64_t key = suffix ? name_key(name, suffix - name) : 0;

		if (suffix && entry->bytes)
			range_index_add(&colds, key, key + 1, entry - functions);
	}
	range_index_sort(&colds);
	for (size_t i = 0; colds.ranges.count && i < table->entries[SYMBOL_FUNCTION].count; i++) {
		const char *name = text_at(table, functions[i].name);
		uint64_t key = name_key(name, strlen(name));

		if (range_index_find(&colds, key, NULL))
			range_index_add(&owners, key, key + 1, i);
	}
	range_index_sort(&owners);
	vec_each(hit, &colds.ranges) {
		const struct symbol_entry *cold = &functions[hit->value];
		const struct symbol_entry *owner = owner_of(table, &owners, cold, hit->start);

		if (owner)
			vec_push(
				&table->cold_parts,
				{ owner->address, { cold->address, cold->address + cold->bytes } });
	}
}

size_t symbol_table_ranges(struct symbol_table *table, uint64_t address, struct code_range *ranges,
			   size_t capacity)
{
	struct symbol function;
	size_t count = 0;

	if (!capacity || !symbol_table_at(table, SYMBOL_FUNCTION, address, &function))
		return 0;
	if (!table->cold_parts_known)
		find_cold_parts(table);
	vec_each(part, &table->cold_parts) {
		if (part->range.start == function.address) {
			symbol_table_at(table, SYMBOL_FUNCTION, part->function, &function);
			break;
		}
	}
	ranges[count++] =
		(struct code_range){ function.address, function.address + function.bytes };
	vec_each(part, &table->cold_parts) {
		if (part->function == function.address && count < capacity &&
		    part->range.start != ranges[count - 1].start)
			ranges[count++] = part->range;
	}
	return count;
}

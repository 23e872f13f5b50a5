#include "debuginfo/symbol_table.h"

#include <string.h>
#include <xxhash.h>

#include "util/bisect.h"
#include "util/scope.h"
#include "util/sort.h"
#include "util/table.h"

enum {
	MAX_NESTED_SYMBOLS = 16,
	MAX_NAMESAKES = 64,
	LEAST_KEPT_BYTES = 4096 * sizeof(Elf64_Sym), /* fewer are sorted in under a millisecond */
};

/* A blob's start. The entries of each kind follow, and then the links, each way round. */
struct kept_counts {
	uint64_t entries[SYMBOL_KINDS], links;
};

static const char *text_at(const struct symbol_table *table, uint32_t offset)
{
	return offset < table->string_bytes ? table->strings + offset : "";
}

static bool read_symbol(const struct symbol_table *table, uint32_t number, GElf_Sym *symbol)
{
	elf_file_trim_in_passing(table->file, number);
	return gelf_getsym(table->symbols, (int)number, symbol);
}

/* SYMBOL_KINDS for one that names nothing. A function with no size gets the rest of its section. */
static enum symbol_kind kind_of(const struct symbol_table *table, const GElf_Sym *symbol,
				uint64_t *bytes)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	*bytes = symbol->st_size;
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !symbol->st_name ||
	    symbol->st_name >= table->string_bytes)
		return SYMBOL_KINDS;
	if (type == STT_OBJECT || type == STT_TLS)
		return type == STT_TLS ? SYMBOL_TLS : SYMBOL_OBJECT;
	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
		return SYMBOL_KINDS;
	if (type != STT_NOTYPE && symbol->st_size)
		return SYMBOL_FUNCTION;
	/* Labels in assembly count, but not arm64's "$x" and "$d" or the linker's "_etext". */
	if (strchr("$.", text_at(table, symbol->st_name)[0]) ||
	    !gelf_getshdr(elf_getscn(table->file->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return SYMBOL_KINDS;
	*bytes = symbol->st_size ?: section.sh_addr + section.sh_size - symbol->st_value;
	return SYMBOL_FUNCTION;
}

/* Makes public names win over internal ones: malloc over __libc_malloc. */
static uint64_t rank_of(const struct symbol_table *table, const GElf_Sym *symbol)
{
	const char *name = text_at(table, symbol->st_name);
	size_t underscores = strspn(name, "_"), length = strnlen(name, 255);
	bool is_global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
	uint64_t rank = (symbol->st_size != 0) << 16 |
			(underscores < 7 ? 7 - underscores : 0) << 9 | is_global << 8 |
			(255 - length);

	return rank << 32 | symbol->st_name;
}

/* Puts the names of one address in order, the one to show last. */
static void rank_aliases(const struct symbol_table *table, struct symbol_entry *aliases,
			 size_t count)
{
	uint64_t address = aliases->address;
	GElf_Sym symbol = { 0 };

	for (size_t i = 0; i < count; i++) {
		gelf_getsym(table->symbols, (int)aliases[i].name, &symbol);
		aliases[i].address = rank_of(table, &symbol);
	}
	sort_by_key(aliases, count, sizeof(*aliases), NULL);
	for (size_t i = 0; i < count; i++)
		aliases[i].address = address;
}

/* Gives sorted entries their names, and drops those that are never shown. Returns the new count. */
static size_t settle(const struct symbol_table *table, struct symbol_entry *entries, size_t count)
{
	size_t kept = 0, end = 0;
	uint64_t covered = 0;
	GElf_Sym symbol = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (i == end) {
			while (end < count && entries[end].address == entries[i].address)
				end++;
			if (end - i > 1)
				rank_aliases(table, entries + i, end - i);
		}
		struct symbol_entry entry = entries[i];

		elf_file_trim_in_passing(table->file, i);
		gelf_getsym(table->symbols, (int)entry.name, &symbol);
		entry.name = symbol.st_name;
		/* A function keeps all its names, as they may be those of folded twins. */
		bool is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size;

		/* A label runs up to the next symbol, and names nothing inside a function. */
		if (symbol.st_size)
			covered = entry.address + entry.bytes;
		else if (entry.address < covered)
			continue;
		else if (end < count && entry.bytes > entries[end].address - entry.address)
			entry.bytes = entries[end].address - entry.address;
		while (kept && entries[kept - 1].address == entry.address &&
		       entries[kept - 1].bytes < entry.bytes + !is_function)
			kept--;
		entries[kept++] = entry;
	}
	return kept;
}

static void build_index(struct symbol_table *table, enum symbol_kind kind)
{
	__typeof__(&table->entries[kind]) index = &table->entries[kind];
	GElf_Sym symbol;
	uint64_t bytes;

	table->is_indexed[kind] = true;
	for (uint32_t i = 1; read_symbol(table, i, &symbol); i++) {
		if (kind_of(table, &symbol, &bytes) == kind && bytes)
			vec_push(index,
				 { symbol.st_value, bytes < UINT32_MAX ? bytes : UINT32_MAX, i });
	}
	vec_sort_by_key(index, NULL);
	index->capacity = index->count = settle(table, index->items, index->count);
	index->items = mem_resize(index->items, index->count, sizeof(*index->items));
}

bool symbol_table_at(struct symbol_table *table, enum symbol_kind kind, uint64_t address,
		     struct symbol *symbol)
{
	if (!table->is_indexed[kind])
		build_index(table, kind);
	const struct symbol_entry *entries = table->entries[kind].items;
	size_t low = bisect(at, table->entries[kind].count, entries[at].address <= address);

	for (size_t back = 1; back <= low && back <= MAX_NESTED_SYMBOLS; back++) {
		const struct symbol_entry *entry = &entries[low - back];

		if (address - entry->address < entry->bytes) {
			*symbol = (struct symbol){ .address = entry->address,
						   .bytes = entry->bytes,
						   .name = text_at(table, entry->name) };
			return true;
		}
	}
	return false;
}

size_t symbol_table_names(struct symbol_table *table, uint64_t entry, const char **names,
			  size_t capacity)
{
	if (!table->is_indexed[SYMBOL_FUNCTION])
		build_index(table, SYMBOL_FUNCTION);
	const struct symbol_entry *entries = table->entries[SYMBOL_FUNCTION].items;
	size_t end =
		bisect(at, table->entries[SYMBOL_FUNCTION].count, entries[at].address <= entry);
	size_t count = 0;

	while (count < capacity && end-- && entries[end].address == entry)
		names[count++] = text_at(table, entries[end].name);
	return count;
}

bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *symbol)
{
	bool is_found = false;
	GElf_Sym entry;
	uint64_t bytes;

	for (uint32_t i = 1; read_symbol(table, i, &entry); i++) {
		const char *text = text_at(table, entry.st_name);

		if (text[0] != name[0] || strcmp(text, name) != 0 ||
		    kind_of(table, &entry, &bytes) > SYMBOL_OBJECT ||
		    (is_found && entry.st_value >= symbol->address))
			continue;
		*symbol = (struct symbol){ entry.st_value, entry.st_size, text, NULL };
		is_found = true;
	}
	return is_found;
}

/* A cold part, and the functions that it is named after. */
struct cold_part {
	uint64_t address;
	uint32_t source_file; /* the number of its symbol */
	uint32_t next;	      /* of the same name, counted from 1 */
	uint32_t owner_count, local_count;
	uint64_t owner, local_owner;
};

struct cold_name {
	uint64_t hash;

	uint32_t first, count;
};

struct cold_search {
	VEC(struct cold_part) parts;
	struct table names;
};

static void note_cold_part(struct cold_search *search, const char *name, uint64_t address,
			   uint32_t source_file)
{
	const char *suffix = source_file == UINT32_MAX ? NULL : strstr(name, ".cold");

	if (!suffix)
		return;
	uint64_t hash = XXH3_64bits(name, suffix - name);
	struct cold_name *known = table_put(&search->names, &hash, NULL);

	vec_push(&search->parts,
		 { .address = address, .source_file = source_file, .next = known->first });
	known->first = search->parts.count;
}

static void note_owner(struct cold_search *search, const char *name, uint64_t address,
		       uint32_t source_file)
{
	uint64_t hash = XXH3_64bits(name, strlen(name));
	struct cold_name *known = table_find(&search->names, &hash);

	if (!known || known->count++ >= MAX_NAMESAKES)
		return;
	for (uint32_t id = known->first; id; id = search->parts.items[id - 1].next) {
		struct cold_part *part = &search->parts.items[id - 1];

		part->owner = address;
		part->owner_count++;
		if (part->source_file == source_file) {
			part->local_owner = address;
			part->local_count++;
		}
	}
}

/* A global function's source file is UINT32_MAX. */
static void visit_functions(const struct symbol_table *table, struct cold_search *search,
			    void (*visit)(struct cold_search *, const char *, uint64_t, uint32_t))
{
	GElf_Sym symbol;
	uint64_t bytes;

	for (uint32_t i = 1, source_file = 0; read_symbol(table, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			source_file = i;
		else if (kind_of(table, &symbol, &bytes) == SYMBOL_FUNCTION)
			visit(search, text_at(table, symbol.st_name), symbol.st_value,
			      GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? source_file : UINT32_MAX);
	}
}

static int compare_ends(const void *left, const void *right)
{
	const struct part_link *a = left, *b = right;

	return compare_numbers(a->to, b->to);
}

static void find_cold_parts(struct symbol_table *table)
{
	struct cold_search search = { .names = TABLE(struct cold_name, first) };

	table->cold_parts_known = true;
	visit_functions(table, &search, note_cold_part);
	if (search.parts.count)
		visit_functions(table, &search, note_owner);
	/* Static functions may share a name: that of the same source file is meant, or the only
	 * one. */
	vec_each(part, &search.parts) {
		uint64_t owner = part->local_count == 1 ? part->local_owner : part->owner;

		if (part->local_count != 1 && part->owner_count != 1)
			continue;
		vec_push(&table->to_cold_parts, { owner, part->address });
		vec_push(&table->to_functions, { part->address, owner });
	}
	vec_sort_by_key(&table->to_cold_parts, compare_ends);
	vec_sort_by_key(&table->to_functions, compare_ends);
	vec_free(&search.parts);
	table_clear(&search.names);
}

/* The first link from `address` after `previous`, which may be NULL. */
static const struct part_link *next_link(const part_links *links, uint64_t address,
					 const struct part_link *previous)
{
	size_t at = previous ? (size_t)(previous - links->items) + 1
			     : bisect(i, links->count, links->items[i].from < address);

	return at < links->count && links->items[at].from == address ? &links->items[at] : NULL;
}

size_t symbol_table_ranges(struct symbol_table *table, uint64_t address, struct code_range *ranges,
			   size_t capacity)
{
	struct symbol function, part;
	size_t count = 0;

	if (!capacity || !symbol_table_at(table, SYMBOL_FUNCTION, address, &function))
		return 0;
	if (!table->cold_parts_known)
		find_cold_parts(table);
	const struct part_link *link = next_link(&table->to_functions, function.address, NULL);

	if (link)
		symbol_table_at(table, SYMBOL_FUNCTION, link->to, &function);
	ranges[count++] =
		(struct code_range){ function.address, function.address + function.bytes };
	for (link = NULL; count < capacity &&
			  (link = next_link(&table->to_cold_parts, function.address, link));) {
		if (link->to != ranges[count - 1].start &&
		    symbol_table_at(table, SYMBOL_FUNCTION, link->to, &part) &&
		    part.address == link->to)
			ranges[count++] = (struct code_range){ link->to, link->to + part.bytes };
	}
	return count;
}

static void free_lists(struct symbol_table *table)
{
	for (int kind = 0; kind < SYMBOL_KINDS; kind++)
		vec_free(&table->entries[kind]);
	vec_free(&table->to_cold_parts);
	vec_free(&table->to_functions);
}

static void offer_lists(struct symbol_table *table)
{
	struct kept_counts counts;
	scoped_free char *bytes = NULL;
	size_t size = 0;
	FILE *out = mem_stream(&bytes, &size);

	for (int kind = 0; kind < SYMBOL_KINDS; kind++) {
		build_index(table, kind);
		counts.entries[kind] = table->entries[kind].count;
	}
	if (!table->cold_parts_known)
		find_cold_parts(table);
	counts.links = table->to_functions.count;
	fwrite(&counts, sizeof(counts), 1, out);
	for (int kind = 0; kind < SYMBOL_KINDS; kind++)
		vec_write(&table->entries[kind], out);
	vec_write(&table->to_cold_parts, out);
	vec_write(&table->to_functions, out);
	fclose(out);
	blob_offer(&table->kept, bytes, size);
}

static void use_kept_lists(struct symbol_table *table)
{
	const struct kept_counts *counts = table->kept.bytes;
	const void *at = counts + 1;

	free_lists(table);
	for (int kind = 0; kind < SYMBOL_KINDS; kind++) {
		at = vec_borrow(&table->entries[kind], at, counts->entries[kind]);
		table->is_indexed[kind] = true;
	}
	at = vec_borrow(&table->to_cold_parts, at, counts->links);
	(void)vec_borrow(&table->to_functions, at, counts->links);
	table->cold_parts_known = true;
}

bool symbol_table_read(struct symbol_table *table, const struct elf_file *file, uint32_t type,
		       const struct finder *finder)
{
	GElf_Shdr header, names;
	Elf_Data *data = elf_getdata(elf_file_section_of_type(file, type, &header), NULL);

	if (!data || !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &names))
		return false;
	const uint8_t *strings = elf_file_bytes(file, names.sh_offset, names.sh_size);

	if (!strings || !names.sh_size || strings[names.sh_size - 1])
		return false;
	*table =
		(struct symbol_table){ .file = file,
				       .symbols = data,
				       .strings = (const char *)strings,
				       .string_bytes = names.sh_size,
				       /* Cold parts are local, so the dynamic symbols have none. */
				       .cold_parts_known = type == SHT_DYNSYM };
	if (header.sh_size < LEAST_KEPT_BYTES)
		return true;
	scoped_free char *source = blob_source_of(finder, file);

	table->kept = blob_open(finder, type == SHT_DYNSYM ? "dynamic symbols" : "symbols", source);
	if (table->kept.is_wanted)
		offer_lists(table);
	if (table->kept.bytes)
		use_kept_lists(table);
	return true;
}

void symbol_table_clear(struct symbol_table *table)
{
	if (!table->kept.bytes)
		free_lists(table);
	blob_close(&table->kept);
	*table = (struct symbol_table){ 0 };
}

#include "runtime/reader.h"

#include <errno.h>

enum {
	MOST_EXPORTS = 4096,
	OPENING_READS = 1 << 15,
	QUESTION_READS = 1 << 13,
	MOST_BYTES_READ = 8 << 20,
};

static const struct runtime_ops *const readers[READER_KINDS] = {
	[READER_RTTI] = &rtti_ops,
	[READER_CPYTHON] = &cpython_ops,
	[READER_V8] = &v8_ops,

	[READER_HOTSPOT] = &hotspot_ops,
};

typedef void export_visitor(void *context, const char *name, const GElf_Sym *symbol);

/* A runtime's tables and types are data, and so the names of functions are never read. */
static void each_exported_object(const struct elf_file *file, export_visitor *visit, void *context)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section_of_type(file, SHT_DYNSYM, &header), NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = symbol.st_shndx && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT
					   ? elf_strptr(file->elf, header.sh_link, symbol.st_name)
					   : NULL;

		if (name)
			visit(context, name, &symbol);
	}
}

static void match_mark(void *context, const char *name, const GElf_Sym *symbol)
{
	enum reader_kind *best = context;

	(void)symbol;
	for (enum reader_kind kind = *best + 1; kind < READER_KINDS; kind++)
		if (readers[kind] && readers[kind]->mark && strcmp(readers[kind]->mark, name) == 0)
			*best = kind;
}

enum reader_kind reader_kind_of(const struct elf_file *file)
{
	enum reader_kind kind = READER_NONE;
	GElf_Shdr header;

	if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return READER_NONE;
	each_exported_object(file, match_mark, &kind);
	/* A stripped program with a static C++ library has no other sign of it. */
	if (!kind && elf_file_section(file, ".gcc_except_table", &header))
		return READER_RTTI;
	return kind;
}

struct gathering {
	const struct runtime_ops *ops;
	uint64_t bias;
	struct exports exports;
};

static void gather(void *context, const char *name, const GElf_Sym *symbol)
{
	struct gathering *gathering = context;
	const char *const *prefix = gathering->ops->prefixes;

	while (prefix && *prefix && !starts_with(name, *prefix))
		prefix++;
	if (prefix && *prefix && gathering->exports.symbols.count < MOST_EXPORTS)
		vec_push(&gathering->exports.symbols,
			 { str_copy(name), symbol->st_value + gathering->bias, symbol->st_size });
}

static uint64_t load_bias(const struct elf_file *file, uint64_t address, uint64_t file_offset)
{
	GElf_Phdr segment;
	uint64_t bias = 0;

	/* A mapping starts at a page, which may lie before its segment. */
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		bias = address - file_offset - (segment.p_vaddr - segment.p_offset);
		if (file_offset < segment.p_offset + segment.p_filesz)
			break;
	}
	return bias;
}

static struct remote *begin_question(struct reader *reader, size_t reads)
{
	reader->remote.reads_left = reads;
	reader->remote.bytes_left = MOST_BYTES_READ;
	reader->remote.has_failed = false;
	return &reader->remote;
}

int reader_open(struct reader *reader, const struct elf_file *file, uint64_t address,
		uint64_t file_offset)
{
	struct gathering gathering = { .ops = readers[reader_kind_of(file)],
				       .bias = load_bias(file, address, file_offset) };

	if (!gathering.ops)
		return -ENOENT;
	each_exported_object(file, gather, &gathering);
	reader->facts = (struct runtime_facts){ 0 };
	int error = gathering.ops->open(begin_question(reader, OPENING_READS), &gathering.exports,
					&reader->facts, &reader->state);

	vec_each(symbol, &gathering.exports.symbols)
		free(symbol->name);
	vec_free(&gathering.exports.symbols);
	reader->ops = error ? NULL : gathering.ops;
	return error;
}

void reader_close(struct reader *reader)
{
	if (reader->ops && reader->ops->close)
		reader->ops->close(reader->state);
	reader->ops = NULL;
}

/* Whether the class that a sample saw still lies at its address. */
static bool has_stamp(struct reader *reader, const struct class_key *key)
{
	const struct object_rule *rule = &reader->facts.rule;
	uint64_t word = remote_word(&reader->remote, key->address + rule->stamp_offset);
	uint32_t target = 0;

	if (rule->stamp_target_offset)
		remote_read(&reader->remote, word + rule->stamp_target_offset, &target,
			    sizeof(target));
	return class_stamp(word, target) == key->stamp;
}

bool reader_class(struct reader *reader, const struct class_key *key, struct class_layout *layout)
{
	struct remote *remote = begin_question(reader, QUESTION_READS);

	if (has_stamp(reader, key) && reader->ops->read_class(reader->state, remote, key, layout) &&
	    has_stamp(reader, key) && !remote->has_failed && layout->name)
		return true;
	class_layout_clear(layout);
	return false;
}

bool reader_code(struct reader *reader, uint64_t address, struct code_frames *code)
{
	struct remote *remote = begin_question(reader, QUESTION_READS);

	if (reader->ops->read_code &&
	    reader->ops->read_code(reader->state, remote, address, code) && !remote->has_failed &&
	    code->frames.count)
		return true;
	code_frames_clear(code);
	return false;
}

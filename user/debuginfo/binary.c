#include "debuginfo/binary.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "arch/host.h"
#include "debuginfo/binary_private.h"
#include "debuginfo/debug_file.h"
#include "debuginfo/mini_debug_info.h"
#include "debuginfo/unwind_table.h"
#include "util/scope.h"
#include "util/trouble.h"

enum {
	MAX_SEGMENTS = 1024,
};

static struct binary *create(const char *path, const struct finder *finder)
{
	return mem_new(struct binary, .path = str_copy(path ?: ""), .finder = finder);
}

int binary_open(int fd, const char *path, const struct finder *finder, struct binary **result)
{
	return binary_open_at(fd, 0, path, finder, result);
}

int binary_open_at(int fd, uint64_t start, const char *path, const struct finder *finder,
		   struct binary **result)
{
	struct elf_file *file = elf_file_open_at(fcntl(fd, F_DUPFD_CLOEXEC, 0), start);
	int error = file ? 0 : -errno;
	GElf_Phdr segment;

	if (error_is_transient(error))
		finder_transient_failure(finder, path ?: "", error);
	if (!file)
		return error;
	struct binary *binary = create(path, finder);

	binary->file = file;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++)
		vec_push(&binary->segments, segment);
	*result = binary;
	return 0;
}

int binary_open_kernel(const struct finder *finder, struct binary **binary)
{
	*binary = create("[kernel]", finder);
	(*binary)->kernel = kernel_open((*binary)->finder);
	return 0;
}

static void close_cfi(struct binary *binary)
{
	dwarf_cfi_end(binary->cfi);
	elf_file_close(binary->cfi_file);
	binary->cfi = NULL;
	binary->cfi_file = NULL;
	binary->cfi_read = false;
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	outline_clear(&binary->outline);
	kernel_close(binary->kernel);
	close_cfi(binary);
	slots_clear(&binary->slots);
	unwind_table_close(binary->unwind);
	symbol_table_clear(&binary->symbols);
	symbol_table_clear(&binary->mini_symbols);
	elf_file_close(binary->mini_debug_file);
	debug_source_close(&binary->debug);
	vec_free(&binary->segments);
	elf_file_close(binary->file);
	free(binary->path);
	free(binary);
}

void binary_trim(struct binary *binary)
{
	if (binary->kernel)
		kernel_trim(binary->kernel);
	/* libdw keeps every FDE that it has read. */
	close_cfi(binary);
	elf_file_trim(binary->file);
	blob_trim(&binary->symbols.kept);
	elf_file_trim(binary->mini_debug_file);
	blob_trim(&binary->mini_symbols.kept);
	debug_source_trim(&binary->debug);
}

enum arch binary_arch(const struct binary *binary)
{
	if (binary->kernel)
		return host_ops.arch->id;
	const GElf_Ehdr *header = &binary->file->header;
	const struct arch_ops *arch = arch_of_elf(header->e_machine);

	return arch && header->e_ident[EI_CLASS] == ELFCLASS64 &&
			       header->e_ident[EI_DATA] == ELFDATA2LSB
		       ? arch->id
		       : ARCH_UNKNOWN;
}

bool binary_is_kernel(const struct binary *binary)
{
	return binary->kernel;
}

static const GElf_Phdr *segment_of_type(const struct binary *binary, uint32_t type)
{
	vec_each(segment, &binary->segments) {
		if (segment->p_type == type)
			return segment;
	}
	return NULL;
}

const char *binary_build_id(const struct binary *binary)
{
	const char *id = binary->kernel ? kernel_build_id(binary->kernel) : binary->file->build_id;

	return id[0] ? id : NULL;
}

bool binary_offset_to_address(const struct binary *binary, uint64_t offset, uint64_t *address)
{
	*address = offset;
	vec_each(segment, &binary->segments) {
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return binary->kernel;
}

bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	*offset = address;
	vec_each(segment, &binary->segments) {
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	}
	return binary->kernel;
}

uint64_t binary_base_address(const struct binary *binary)
{
	const GElf_Phdr *first = segment_of_type(binary, PT_LOAD);

	return first ? first->p_vaddr - first->p_offset : 0;
}

static const uint8_t *mapped_bytes(const struct binary *binary, uint64_t address, size_t count)
{
	const uint64_t page_mask = 4095;

	/* The second round takes in the rest of a segment's pages, which are mapped with it. */
	for (uint64_t mask = 0; mask <= page_mask; mask += page_mask) {
		vec_each(segment, &binary->segments) {
			uint64_t lead = segment->p_vaddr & mask,
				 into = address - segment->p_vaddr + lead;
			uint64_t bytes = (lead + segment->p_filesz + mask) & ~mask;

			if (segment->p_type == PT_LOAD && (!mask || segment->p_flags & PF_X) &&
			    into < bytes && count <= bytes - into)
				return elf_file_bytes(binary->file, segment->p_offset - lead + into,
						      count);
		}
	}
	return NULL;
}

static const uint8_t *read_ahead(struct binary *binary, uint64_t offset, size_t count)
{
	__typeof__(binary->ahead) *ahead = &binary->ahead;

	if (offset < ahead->offset || offset + count > ahead->offset + ahead->count) {
		ahead->offset = offset;
		ahead->count = MIN(sizeof(ahead->bytes), binary->file->size - offset);
		if (!elf_file_read(binary->file, offset, ahead->bytes, ahead->count))
			ahead->count = 0;
	}
	return ahead->count ? ahead->bytes + (offset - ahead->offset) : NULL;
}

bool binary_has_byte(struct binary *binary, uint64_t address)
{
	return binary->kernel ? kernel_read(binary->kernel, address, &(uint8_t){ 0 }, 1)
			      : mapped_bytes(binary, address, 1) != NULL;
}

bool binary_read(struct binary *binary, uint64_t address, void *bytes, size_t count)
{
	if (binary->kernel)
		return kernel_read(binary->kernel, address, bytes, count);
	const uint8_t *source = mapped_bytes(binary, address, count);

	if (!source)
		return false;
	uint64_t offset = source - binary->file->bytes;

	if (count > sizeof(binary->ahead.bytes))
		return elf_file_read(binary->file, offset, bytes, count);
	source = read_ahead(binary, offset, count);
	if (source)
		memcpy(bytes, source, count);
	return source;
}

static const struct elf_file *separate_debug_file(struct binary *binary)
{
	if (!binary->debug.file_sought)
		binary->debug.file =
			debug_file_of_binary(binary->finder, binary->file, binary->path);
	binary->debug.file_sought = true;
	return binary->debug.file;
}

static struct symbol_table *symbols_of(struct binary *binary)
{
	struct symbol_table *table = &binary->symbols;

	if (binary->symbols_read)
		return table;
	binary->symbols_read = true;
	if (symbol_table_read(table, binary->file, SHT_SYMTAB, binary->finder) ||
	    (separate_debug_file(binary) &&
	     symbol_table_read(table, binary->debug.file, SHT_SYMTAB, binary->finder)))
		return table;
	symbol_table_read(table, binary->file, SHT_DYNSYM, binary->finder);
	binary->mini_debug_file = mini_debug_info_open(binary->file, binary->path, binary->finder);
	if (binary->mini_debug_file)
		symbol_table_read(&binary->mini_symbols, binary->mini_debug_file, SHT_SYMTAB,
				  binary->finder);
	return table;
}

static bool symbol_at(struct binary *binary, enum symbol_kind kind, uint64_t address,
		      struct symbol *symbol)
{
	return symbol_table_at(symbols_of(binary), kind, address, symbol) ||
	       symbol_table_at(&binary->mini_symbols, kind, address, symbol);
}

static const struct unwind_table *unwind_of(struct binary *binary)
{
	if (!binary->unwind)
		binary->unwind = unwind_table_open(binary->file);
	return binary->unwind;
}

void binary_expect_targets(struct binary *binary, const uint64_t *addresses, size_t count)
{
	if (binary->kernel)
		kernel_symbols_prefetch(kernel_symbols(binary->kernel), addresses, count);
}

bool binary_function_at(struct binary *binary, uint64_t address, struct symbol *function)
{
	if (binary->kernel)
		return kernel_symbols_function_at(kernel_symbols(binary->kernel), address,
						  function);
	if (symbol_at(binary, SYMBOL_FUNCTION, address, function))
		return true;
	struct code_range stub;
	uint64_t slot;

	if (!slots_find_stub(&binary->slots, binary->file, address, &stub, &slot))
		return unwind_table_function_at(unwind_of(binary), address, function);
	*function = (struct symbol){ .address = stub.start, .bytes = stub.end - stub.start };
	return true;
}

size_t binary_function_names(struct binary *binary, uint64_t entry, const char **names,
			     size_t capacity)
{
	return binary->kernel ? 0 : symbol_table_names(symbols_of(binary), entry, names, capacity);
}

bool binary_is_entry(const struct binary *binary, const struct symbol *function, uint64_t address)
{
	const struct isa *isa = isa_of(binary_arch(binary));

	return address == function->address ||
	       (isa && address - function->address == isa->abi.fixed.local_entry_bytes);
}

const char *binary_callee_name(struct binary *binary, uint64_t entry)
{
	struct symbol function;
	struct slot slot;

	if (binary_plt_slot(binary, entry, &slot))
		return slot.name;
	/* The search of .eh_frame is spared, which would give no name. */
	bool is_found = binary->kernel || unwind_table_has_names(unwind_of(binary))
				? binary_function_at(binary, entry, &function)
				: symbol_at(binary, SYMBOL_FUNCTION, entry, &function);

	return is_found && binary_is_entry(binary, &function, entry) ? function.name : NULL;
}

bool binary_object_at(struct binary *binary, uint64_t address, struct symbol *object)
{
	if (binary->kernel)
		return kernel_object_at(binary->kernel, address, object);
	return symbol_at(binary, SYMBOL_OBJECT, address, object);
}

bool binary_tls_object_at(struct binary *binary, uint64_t offset, struct symbol *object)
{
	return !binary->kernel && symbol_at(binary, SYMBOL_TLS, offset, object);
}

bool binary_symbol_named(struct binary *binary, const char *name, struct symbol *symbol)
{
	if (binary->kernel)
		return kernel_symbol_named(binary->kernel, name, symbol);
	return symbol_table_named(symbols_of(binary), name, symbol) ||
	       symbol_table_named(&binary->mini_symbols, name, symbol);
}

size_t binary_function_ranges(struct binary *binary, uint64_t address, struct code_range *ranges,
			      size_t capacity)
{
	if (binary->kernel)
		return kernel_symbols_ranges(kernel_symbols(binary->kernel), address, ranges,
					     capacity);
	size_t count =
		symbol_table_ranges(symbols_of(binary), address, ranges, capacity)
			?: symbol_table_ranges(&binary->mini_symbols, address, ranges, capacity);
	struct symbol function;

	if (count || !capacity || !binary_function_at(binary, address, &function))
		return count;
	ranges[0] = (struct code_range){ function.address, function.address + function.bytes };
	return 1;
}

struct outline *binary_outline(struct binary *binary)
{
	return &binary->outline;
}

void binary_tell_limit(const struct binary *binary, const char *text)
{
	finder_warn(binary->finder, "%s: %s", binary->path, text);
}

bool binary_slot_at(struct binary *binary, uint64_t address, struct slot *slot)
{
	return !binary->kernel && slots_find(&binary->slots, binary->file, address, slot);
}

/* Such a stub is known by its instructions alone, and only from its start. */
static bool stub_among_code(struct binary *binary, uint64_t address, uint64_t *slot_address)
{
	const struct arch_ops *arch = arch_of(binary_arch(binary));
	uint8_t code[LONGEST_STUB_BYTES];

	if (!arch || !arch->global_pointer_bias ||
	    !binary_read(binary, address, code, sizeof(code)))
		return false;
	struct stub_place place = { address, slots_got_address(&binary->slots, binary->file) +
						     arch->global_pointer_bias };

	return arch->stub_slot(code, sizeof(code), place, slot_address);
}

bool binary_plt_slot(struct binary *binary, uint64_t address, struct slot *slot)
{
	struct code_range stub;
	uint64_t slot_address;

	return !binary->kernel &&
	       (slots_find_stub(&binary->slots, binary->file, address, &stub, &slot_address) ||
		stub_among_code(binary, address, &slot_address)) &&
	       binary_slot_at(binary, slot_address, slot);
}

bool binary_tls_segment(const struct binary *binary, struct tls_segment *tls)
{
	const GElf_Phdr *segment = segment_of_type(binary, PT_TLS);

	if (segment)
		*tls = (struct tls_segment){ segment->p_memsz, segment->p_align ?: 1 };
	return segment;
}

static bool rule_from(Dwarf_CFI *cfi, uint64_t address, struct frame_rule *rule)
{
	scoped_free Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) ||
	    dwarf_frame_cfa(frame, &operations, &count) || count != 1 ||
	    operations[0].atom != DW_OP_bregx)
		return false;
	*rule = (struct frame_rule){ operations[0].number, (int64_t)operations[0].number2 };
	return true;
}

/*
 * libdw misses an index that follows its .eh_frame, as gold puts it, and then reads and keeps every
 * rule before the one that is wanted. In a file with no sections it finds the index's segment.
 */
static Dwarf_CFI *open_cfi(struct binary *binary)
{
	const GElf_Phdr *index = segment_of_type(binary, PT_GNU_EH_FRAME);
	GElf_Shdr rules;

	if (index && elf_file_section(binary->file, ".eh_frame", &rules) &&
	    rules.sh_offset < index->p_offset)
		binary->cfi_file = elf_file_open_segments(binary->file);
	return dwarf_getcfi_elf((binary->cfi_file ?: binary->file)->elf);
}

Dwarf_CFI *binary_cfi(struct binary *binary)
{
	if (!binary->kernel && !binary->cfi_read)
		binary->cfi = open_cfi(binary);
	binary->cfi_read = true;
	return binary->cfi;
}

bool binary_frame_rule(struct binary *binary, uint64_t address, struct frame_rule *rule)
{
	if (rule_from(binary_cfi(binary), address, rule))
		return true;
	/* Go and the kernel have .debug_frame alone. */
	struct debug_info *info = binary_debug_info(binary, address);

	return info && rule_from(dwarf_getcfi(debug_info_dwarf(info)),
				 address - debug_info_bias(info), rule);
}

const struct finder *binary_finder(const struct binary *binary)
{
	return binary->finder;
}

const void *binary_kernel_btf(struct binary *binary, const char *module, size_t *bytes)
{
	return binary->kernel ? kernel_btf(binary->kernel, module, bytes) : NULL;
}

static struct debug_source *debug_source_at(struct binary *binary, uint64_t address)
{
	if (binary->kernel)
		return kernel_debug_source(binary->kernel, address);
	if (binary->debug.dwarf_tried)
		return &binary->debug;
	struct debug_info_origin origin = { .finder = binary->finder, .path = binary->path };

	origin.file = elf_file_has_dwarf(binary->file) ? binary->file : separate_debug_file(binary);
	debug_source_open(&binary->debug, &origin);
	return &binary->debug;
}

struct debug_info *binary_debug_info(struct binary *binary, uint64_t address)
{
	return debug_source_at(binary, address)->info;
}

bool binary_debug_info_is_damaged(struct binary *binary, uint64_t address)
{
	return debug_source_at(binary, address)->is_damaged;
}

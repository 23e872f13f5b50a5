#include "debuginfo/kernel.h"

#include <string.h>
#include <sys/param.h>

#include "debuginfo/binary_private.h"
#include "debuginfo/debug_file.h"
#include "util/contents.h"
#include "util/scope.h"
#include "util/table.h"

enum {
	TEXT_PAGE_BYTES = 4096,
	MAX_READ_BYTES = 1 << 20,
};

/* vmlinux, or a module. */
struct part {
	struct kernel *kernel;
	char *name;
	struct debug_source debug;
	struct contents btf;
};

struct text_page {
	uint64_t address;

	uint8_t *bytes; /* NULL if it cannot be read */
};

struct kernel {
	const struct finder *finder;
	char build_id[BUILD_ID_TEXT_BYTES];
	struct kernel_symbols *symbols;
	VEC(struct part *) parts;	     /* vmlinux is first */
	struct symbol_table vmlinux_symbols; /* has the sizes and the data that kallsyms may lack */
	uint64_t slide;
	struct table pages;
};

static struct contents read_place(const struct kernel *kernel, enum place place, const char *name)
{
	scoped_fd fd = kernel->finder->open(kernel->finder->context, place, 0, name);

	return place == PLACE_KERNEL_BTF ? contents_map(fd) : contents_read(fd);
}

static void read_build_id(const struct kernel *kernel, const char *name, char *text)
{
	struct contents notes = read_place(kernel, PLACE_KERNEL_NOTES, name);

	build_id_from_notes(notes.bytes, notes.size, text);
	free(notes.bytes);
}

static struct part *part_named(struct kernel *kernel, const char *module)
{
	const char *name = module ?: "vmlinux";

	vec_each(part, &kernel->parts) {
		if (strcmp((*part)->name, name) == 0)
			return *part;
	}
	struct part *part = mem_alloc(1, sizeof(*part));

	part->kernel = kernel;
	part->name = str_copy(name);
	vec_push(&kernel->parts, part);
	return part;
}

struct kernel *kernel_open(const struct finder *finder)
{
	struct kernel *kernel = mem_alloc(1, sizeof(*kernel));

	kernel->finder = finder;
	kernel->symbols = kernel_symbols_open(finder);
	kernel->pages = TABLE(struct text_page, bytes);
	read_build_id(kernel, part_named(kernel, NULL)->name, kernel->build_id);
	return kernel;
}

void kernel_trim(struct kernel *kernel)
{
	table_each(struct text_page, page, &kernel->pages)
		free(page->bytes);
	table_clear(&kernel->pages);
	vec_each(part, &kernel->parts)
		debug_source_trim(&(*part)->debug);
}

void kernel_close(struct kernel *kernel)
{
	if (!kernel)
		return;
	kernel_trim(kernel);
	symbol_table_clear(&kernel->vmlinux_symbols);
	vec_each(part, &kernel->parts) {
		debug_source_close(&(*part)->debug);
		contents_release(&(*part)->btf);
		free((*part)->name);
		free(*part);
	}
	vec_free(&kernel->parts);
	kernel_symbols_close(kernel->symbols);
	free(kernel);
}

const char *kernel_build_id(const struct kernel *kernel)
{
	return kernel->build_id;
}

static const uint8_t *page_at(struct kernel *kernel, uint64_t address)
{
	bool added;
	struct text_page *page = table_put(&kernel->pages, &address, &added);

	if (!added)
		return page->bytes;
	uint8_t *bytes = mem_alloc(1, TEXT_PAGE_BYTES);

	if (kernel->finder->read_kernel(kernel->finder->context, address, bytes, TEXT_PAGE_BYTES))
		free(bytes);
	else
		page->bytes = bytes;
	return page->bytes;
}

bool kernel_read(struct kernel *kernel, uint64_t address, void *bytes, size_t count)
{
	for (size_t done = 0, part; done < count; done += part) {
		size_t skip = (address + done) % TEXT_PAGE_BYTES;
		const uint8_t *page =
			count <= MAX_READ_BYTES ? page_at(kernel, address + done - skip) : NULL;

		if (!page)
			return false;
		part = MIN(count - done, TEXT_PAGE_BYTES - skip);
		memcpy((uint8_t *)bytes + done, page + skip, part);
	}
	return true;
}

struct kernel_symbols *kernel_symbols(struct kernel *kernel)
{
	return kernel->symbols;
}

/* Finds vmlinux, and how far KASLR has moved it. */
static void seek_vmlinux(struct kernel *kernel)
{
	struct debug_source *debug = &kernel->parts.items[0]->debug;
	struct symbol linked, running;

	if (debug->file_sought)
		return;
	debug->file_sought = true;
	debug->file = debug_file_of_kernel(kernel->finder, kernel->build_id, NULL);
	if (debug->file &&
	    symbol_table_read(&kernel->vmlinux_symbols, debug->file, SHT_SYMTAB, kernel->finder) &&
	    symbol_table_named(&kernel->vmlinux_symbols, "schedule", &linked) &&
	    kernel_symbols_named(kernel->symbols, "schedule", &running)) {
		kernel->slide = running.address - linked.address;
		return;
	}
	symbol_table_clear(&kernel->vmlinux_symbols);
	debug_source_close(debug);
}

/* Per-CPU variables may be linked from address 0, and then do not move. */
static uint64_t slide_of(const struct kernel *kernel, uint64_t address)
{
	return (int64_t)address < 0 ? kernel->slide : 0;
}

bool kernel_object_at(struct kernel *kernel, uint64_t address, struct symbol *object)
{
	bool is_listed = kernel_symbols_object_at(kernel->symbols, address, object);

	if (is_listed && object->module)
		return true;
	seek_vmlinux(kernel);
	if (!kernel->vmlinux_symbols.strings)
		return is_listed;
	uint64_t slide = slide_of(kernel, address);

	if (!symbol_table_at(&kernel->vmlinux_symbols, SYMBOL_OBJECT, address - slide, object))
		return false;
	object->address += slide;
	return true;
}

bool kernel_symbol_named(struct kernel *kernel, const char *name, struct symbol *symbol)
{
	if (kernel_symbols_named(kernel->symbols, name, symbol))
		return true;
	seek_vmlinux(kernel);
	if (!symbol_table_named(&kernel->vmlinux_symbols, name, symbol))
		return false;
	symbol->address += slide_of(kernel, symbol->address);
	return true;
}

static uint64_t section_address(void *context, const char *section)
{
	const struct part *part = context;
	scoped_free char *name = str_format("%s/%s", part->name, section);
	scoped_free uint8_t *text = read_place(part->kernel, PLACE_MODULE_SECTION, name).bytes;

	return text ? strtoull((const char *)text, NULL, 16) : 0;
}

static void seek_module(struct part *part)
{
	char build_id[BUILD_ID_TEXT_BYTES];

	read_build_id(part->kernel, part->name, build_id);
	part->debug.file = debug_file_of_kernel(part->kernel->finder, build_id, part->name);
}

static const char *module_at(struct kernel *kernel, uint64_t address)
{
	struct symbol symbol;

	if (kernel_symbols_function_at(kernel->symbols, address, &symbol) ||
	    kernel_symbols_object_at(kernel->symbols, address, &symbol))
		return symbol.module;
	return NULL;
}

struct debug_source *kernel_debug_source(struct kernel *kernel, uint64_t address)
{
	const char *module = module_at(kernel, address);
	struct part *part = part_named(kernel, module);
	struct section_placer placer = { section_address, part };

	if (part->debug.dwarf_tried)
		return &part->debug;
	if (module)
		seek_module(part);
	else
		seek_vmlinux(kernel);
	debug_source_open(&part->debug, &(struct debug_info_origin){
						.finder = kernel->finder,
						.path = part->name,
						.file = part->debug.file,
						.placer = module ? &placer : NULL,
						.bias = module ? 0 : kernel->slide,
					});
	return &part->debug;
}

const void *kernel_btf(struct kernel *kernel, const char *module, size_t *bytes)
{
	struct part *part = part_named(kernel, module);

	if (!part->btf.bytes)
		part->btf = read_place(kernel, PLACE_KERNEL_BTF, part->name);
	*bytes = part->btf.size;
	return part->btf.size ? part->btf.bytes : NULL;
}

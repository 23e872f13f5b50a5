#include "debuginfo/slots.h"

#include <string.h>

#include "arch/arch.h"
#include "util/bisect.h"
#include "util/sort.h"

/* False for a relocation that tells us nothing. */
static bool kind_of(const struct relocation_types *types, unsigned int type, enum slot_kind *kind)
{
	if (type == types->absolute_64 || type == types->got_entry || type == types->jump_slot ||
	    type == types->relative)
		*kind = SLOT_ADDRESS;
	else if (type == types->tls_offset)
		*kind = SLOT_TLS_OFFSET;
	else if (type == types->tls_module || type == types->tls_descriptor)
		*kind = SLOT_TLS_MODULE;
	else
		return false;
	return true;
}

static void find_sections(struct slots *slots, const struct elf_file *file)
{
	GElf_Shdr header;

	if (slots->are_sections_known)
		return;
	slots->are_sections_known = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			vec_push(&slots->relocations, { .section = section });
		if (header.sh_flags & SHF_EXECINSTR &&
		    starts_with(elf_file_section_name(file, &header), ".plt"))
			vec_push(&slots->stubs, header);
		if (!strcmp(elf_file_section_name(file, &header), ".got"))
			slots->got_address = header.sh_addr;
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct relocation_place *a = left, *b = right;

	return compare_numbers(a->index, b->index);
}

static void index_section(struct relocation_section *table, const struct elf_file *file)
{
	uint64_t last = 0;
	GElf_Rela entry;

	table->data = elf_getdata(table->section, NULL);
	for (int i = 0; gelf_getrela(table->data, i, &entry); i++) {
		if (table->rest.count || entry.r_offset < last)
			vec_push(&table->rest, { entry.r_offset, i });
		else
			table->sorted_count++;
		last = entry.r_offset;
		elf_file_trim_in_passing(file, i);
	}
	vec_sort_by_key(&table->rest, compare_places);
}

/* Of several at one address, the last counts. */
static bool find_in_section(struct relocation_section *table, const struct elf_file *file,
			    uint64_t address, GElf_Rela *entry)
{
	if (!table->data)
		index_section(table, file);
	const struct relocation_place *rest = table->rest.items;
	size_t end = bisect(at, table->rest.count, rest[at].address <= address);

	if (end && rest[end - 1].address == address)
		return gelf_getrela(table->data, (int)rest[end - 1].index, entry);
	end = bisect(at, table->sorted_count,
		     gelf_getrela(table->data, (int)at, entry) && entry->r_offset <= address);
	return end && gelf_getrela(table->data, (int)end - 1, entry) && entry->r_offset == address;
}

static bool add_symbol(const struct elf_file *file, Elf_Scn *relocations, uint32_t index,
		       struct slot *slot)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(relocations, &header))
		return false;
	Elf_Scn *symbols = elf_getscn(file->elf, header.sh_link);

	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)index, &symbol))
		return false;
	slot->name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
	/* The value of an indirect function is its resolver, not what the slot will hold. */
	slot->is_local =
		symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC;
	slot->value += symbol.st_value;
	return true;
}

bool slots_find(struct slots *slots, const struct elf_file *file, uint64_t address,
		struct slot *slot)
{
	const struct arch_ops *arch = arch_of_elf(file->header.e_machine);
	Elf_Scn *section = NULL;
	GElf_Rela entry;

	find_sections(slots, file);
	/* The PLT's come last, so a stub's slot is found before the large section is read. */
	for (size_t i = slots->relocations.count; !section && i--;) {
		if (find_in_section(&slots->relocations.items[i], file, address, &entry))
			section = slots->relocations.items[i].section;
	}
	if (!section)
		return false;
	*slot = (struct slot){ .is_local = true, .value = entry.r_addend };
	if (!arch || !kind_of(&arch->relocations, GELF_R_TYPE(entry.r_info), &slot->kind))
		return false;
	return !GELF_R_SYM(entry.r_info) ||
	       add_symbol(file, section, GELF_R_SYM(entry.r_info), slot);
}

bool slots_find_stub(struct slots *slots, const struct elf_file *file, uint64_t address,
		     struct code_range *stub, uint64_t *slot_address)
{
	const struct arch_ops *arch = arch_of_elf(file->header.e_machine);

	find_sections(slots, file);
	vec_each(header, &slots->stubs) {
		if (!arch || address - header->sh_addr >= header->sh_size)
			continue;
		uint64_t bytes = header->sh_entsize == arch->short_stub_bytes ? header->sh_entsize
									      : PLT_STUB_BYTES;
		uint64_t offset = (address - header->sh_addr) / bytes * bytes;
		const uint8_t *code = elf_file_bytes(file, header->sh_offset + offset, bytes);

		*stub = (struct code_range){ header->sh_addr + offset,
					     header->sh_addr + offset + bytes };
		return code && arch->stub_slot(code, bytes, (struct stub_place){ stub->start, 0 },
					       slot_address);
	}
	return false;
}

uint64_t slots_got_address(struct slots *slots, const struct elf_file *file)
{
	find_sections(slots, file);
	return slots->got_address;
}

void slots_clear(struct slots *slots)
{
	vec_each(table, &slots->relocations)
		vec_free(&table->rest);
	vec_free(&slots->relocations);
	vec_free(&slots->stubs);
}

#include "debuginfo/slots.h"

#include <string.h>

#include "arch/arch.h"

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

static void read_relocations(struct slots *slots, const struct elf_file *file)
{
	GElf_Shdr header;
	GElf_Rela entry;

	slots->is_read = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; gelf_getrela(data, i, &entry); i++)
			range_index_add(&slots->relocations, entry.r_offset, entry.r_offset + 1,
					elf_ndxscn(section) << 32 | i);
	}
	range_index_sort(&slots->relocations);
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
	GElf_Rela entry;

	if (!slots->is_read)
		read_relocations(slots, file);
	const struct indexed_range *found = range_index_find(&slots->relocations, address, NULL);
	Elf_Scn *section = found ? elf_getscn(file->elf, found->value >> 32) : NULL;

	if (!section || !gelf_getrela(elf_getdata(section, NULL), (int)found->value, &entry))
		return false;
	*slot = (struct slot){ .is_local = true, .value = entry.r_addend };
	if (!arch || !kind_of(&arch->relocations, GELF_R_TYPE(entry.r_info), &slot->kind))
		return false;
	return !GELF_R_SYM(entry.r_info) ||
	       add_symbol(file, section, GELF_R_SYM(entry.r_info), slot);
}

bool slots_find_stub(const struct elf_file *file, uint64_t address, struct code_range *stub,
		     uint64_t *slot_address)
{
	const struct arch_ops *arch = arch_of_elf(file->header.e_machine);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; arch && (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    address - header.sh_addr >= header.sh_size ||
		    !starts_with(elf_file_section_name(file, &header), ".plt"))
			continue;
		uint64_t bytes = header.sh_entsize == arch->short_stub_bytes ? header.sh_entsize
									     : PLT_STUB_BYTES;
		uint64_t offset = (address - header.sh_addr) / bytes * bytes;
		const uint8_t *code = elf_file_bytes(file, header.sh_offset + offset, bytes);

		*stub = (struct code_range){ header.sh_addr + offset,
					     header.sh_addr + offset + bytes };
		return code && arch->stub_slot(code, bytes, stub->start, slot_address);
	}
	return false;
}

void slots_clear(struct slots *slots)
{
	range_index_clear(&slots->relocations);
}

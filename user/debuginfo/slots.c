#include "debuginfo/slots.h"

#include <string.h>

enum {
	STUB_BYTES = 16,
};

/* False for a relocation that tells us nothing. */
static bool kind_of(unsigned int machine, unsigned int type, enum slot_kind *kind)
{
	static const struct {
		uint16_t x86_64, arm64;
		enum slot_kind kind;
	} kinds[] = {
		{ R_X86_64_64, R_AARCH64_ABS64, SLOT_ADDRESS },
		{ R_X86_64_GLOB_DAT, R_AARCH64_GLOB_DAT, SLOT_ADDRESS },
		{ R_X86_64_JUMP_SLOT, R_AARCH64_JUMP_SLOT, SLOT_ADDRESS },
		{ R_X86_64_RELATIVE, R_AARCH64_RELATIVE, SLOT_ADDRESS },
		{ R_X86_64_TPOFF64, R_AARCH64_TLS_TPREL, SLOT_TLS_OFFSET },
		{ R_X86_64_DTPMOD64, R_AARCH64_TLS_DTPMOD, SLOT_TLS_MODULE },
		{ R_X86_64_TLSDESC, R_AARCH64_TLSDESC, SLOT_TLS_MODULE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (type == (machine == EM_AARCH64 ? kinds[i].arm64 : kinds[i].x86_64)) {
			*kind = kinds[i].kind;
			return true;
		}
	}
	return false;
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
	GElf_Rela entry;

	if (!slots->is_read)
		read_relocations(slots, file);
	const struct indexed_range *found = range_index_find(&slots->relocations, address, NULL);
	Elf_Scn *section = found ? elf_getscn(file->elf, found->value >> 32) : NULL;

	if (!section || !gelf_getrela(elf_getdata(section, NULL), (int)found->value, &entry))
		return false;
	*slot = (struct slot){ .is_local = true, .value = entry.r_addend };
	if (!kind_of(file->header.e_machine, GELF_R_TYPE(entry.r_info), &slot->kind))
		return false;
	return !GELF_R_SYM(entry.r_info) ||
	       add_symbol(file, section, GELF_R_SYM(entry.r_info), slot);
}

/* jmp [rip+slot], perhaps after endbr64 and a bnd prefix. */
static bool x86_stub_slot(const uint8_t *code, const struct address_range *stub, uint64_t *slot)
{
	size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
	int32_t distance;

	at += code[at] == 0xf2;
	if (at + 6 > stub->end - stub->start || code[at] != 0xff || code[at + 1] != 0x25)
		return false;
	memcpy(&distance, code + at + 2, sizeof(distance));
	*slot = stub->start + at + 6 + distance;
	return true;
}

/* adrp x16, page; ldr x17, [x16, offset]; perhaps after bti. */
static bool arm64_stub_slot(const uint8_t *code, const struct address_range *stub, uint64_t *slot)
{
	uint32_t words[3];

	memcpy(words, code, sizeof(words));
	size_t at = words[0] == 0xd503245f;
	uint32_t adrp = words[at], load = words[at + 1];

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;
	int64_t pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;

	*slot = ((stub->start + 4 * at) & ~0xfffULL) + pages * 4096 + (load >> 10 & 0xfff) * 8ULL;
	return true;
}

bool slots_find_stub(const struct elf_file *file, uint64_t address, struct address_range *stub,
		     uint64_t *slot_address)
{
	bool is_arm64 = file->header.e_machine == EM_AARCH64;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    address - header.sh_addr >= header.sh_size ||
		    strncmp(elf_file_section_name(file, &header), ".plt", 4) != 0)
			continue;
		uint64_t bytes = header.sh_entsize == 8 && !is_arm64 ? 8 : STUB_BYTES;
		uint64_t offset = (address - header.sh_addr) / bytes * bytes;
		const uint8_t *code = elf_file_bytes(file, header.sh_offset + offset, bytes);

		*stub = (struct address_range){ header.sh_addr + offset,
						header.sh_addr + offset + bytes };
		return code &&
		       (is_arm64 ? arm64_stub_slot : x86_stub_slot)(code, stub, slot_address);
	}
	return false;
}

void slots_clear(struct slots *slots)
{
	range_index_clear(&slots->relocations);
}

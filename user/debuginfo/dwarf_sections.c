#include "debuginfo/dwarf_sections.h"

#include <gelf.h>

#include "util/alloc.h"
#include "util/table.h"

struct known_file {
	Dwarf *dwarf;

	struct dwarf_sections sections;
};

static struct table known = { .record_bytes = sizeof(struct known_file),
			      .key_bytes = sizeof(Dwarf *) };

static struct section_bytes *place_of(struct dwarf_sections *sections, const char *name)
{
	const struct {
		const char *name;
		struct section_bytes *place;
	} places[] = {
		{ "debug_info", &sections->info },
		{ "debug_abbrev", &sections->abbreviations },
		{ "debug_line", &sections->lines },
		{ "debug_line_str", &sections->line_strings },
		{ "debug_str", &sections->strings },
		{ "debug_loclists", &sections->location_lists },
		{ "debug_addr", &sections->addresses },
		{ "debug_loc", &sections->old_location_lists },
	};

	/* libdw has inflated the old ".zdebug_" form in place. */
	for (size_t i = 0; name && name[0] == '.' && i < ARRAY_SIZE(places); i++) {
		if (strcmp(name + 1 + (name[1] == 'z'), places[i].name) == 0)
			return places[i].place;
	}
	return NULL;
}

static void find_sections(Elf *elf, struct dwarf_sections *sections)
{
	GElf_Shdr header;
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		struct section_bytes *place =
			gelf_getshdr(section, &header)
				? place_of(sections, elf_strptr(elf, names, header.sh_name))
				: NULL;
		Elf_Data *data = place && !place->bytes ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf)
			*place = (struct section_bytes){ data->d_buf, data->d_size };
	}
}

const struct dwarf_sections *dwarf_sections_of(Dwarf *dwarf)
{
	bool added;
	struct known_file *file = table_put(&known, &dwarf, &added);

	if (added)
		find_sections(dwarf_getelf(dwarf), &file->sections);
	return &file->sections;
}

void dwarf_sections_forget(void)
{
	table_clear(&known);
}

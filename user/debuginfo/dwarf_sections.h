/* The plain contents of the sections that we read without libdw. Only one thread may call. */
#pragma once

#include <elfutils/libdw.h>

#include "util/cursor.h"

struct section_bytes {
	const uint8_t *bytes;
	size_t size;
};

/* Those that a file lacks are empty, as are all of a file of split units. */
struct dwarf_sections {
	struct section_bytes info, abbreviations, lines, line_strings, strings;
	struct section_bytes location_lists, old_location_lists, addresses;
};

/* The result lasts until the next call. */
const struct dwarf_sections *dwarf_sections_of(Dwarf *dwarf);
/* Call it when any Dwarf is closed. */
void dwarf_sections_forget(void);

/* A cursor on the rest of a section. */
static inline struct cursor section_from(const struct section_bytes *section, uint64_t offset)
{
	struct cursor in = { .at = section->bytes, .left = section->size };

	cursor_take(&in, offset);
	return in;
}

#include "util/build_id.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void build_id_format(const uint8_t *id, size_t id_bytes, char *text)
{
	text[0] = '\0';
	for (size_t i = 0; id_bytes <= BUILD_ID_MAX_BYTES && i < id_bytes; i++)
		snprintf(text + 2 * i, 3, "%02x", id[i]);
}

void build_id_from_notes(const uint8_t *notes, size_t notes_bytes, char *text)
{
	Elf64_Nhdr note;

	text[0] = '\0';
	for (uint64_t at = 0; at + sizeof(note) <= notes_bytes;) {
		memcpy(&note, notes + at, sizeof(note));
		uint64_t name = at + sizeof(note), id = name + roundup(note.n_namesz, 4ULL);

		if (id + note.n_descsz > notes_bytes)
			return;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
		    memcmp(notes + name, "GNU", sizeof("GNU")) == 0) {
			build_id_format(notes + id, note.n_descsz, text);
			return;
		}
		at = id + roundup(note.n_descsz, 4ULL);
	}
}

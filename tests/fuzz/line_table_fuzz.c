#include "debuginfo/line_table.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct section_bytes all = { data, size };
	struct line_table *table = line_table_open(
		&(struct dwarf_sections){ .lines = all, .line_strings = all, .strings = all }, 0,
		NULL);

	for (uint64_t address = 0; table && address < 0x2000; address += 61) {
		uint64_t file;
		uint32_t line;

		if (line_table_find(table, address, &file, &line))
			free(str_copy(line_table_file(table, file)));
	}
	line_table_close(table);
	return 0;
}

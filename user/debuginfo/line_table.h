/*
 * A unit's source lines. It keeps a checkpoint every few hundred bytes of the line program, and
 * decodes from there. libdw keeps every row until the file is closed.
 * All units of an LTO build of CPython take 1.7 MiB against 43, and 200 of Linux 2.1 against 21.
 */
#pragma once

#include "debuginfo/blob.h"
#include "debuginfo/dwarf_sections.h"

struct line_table;

/* The checkpoints of all units, if they are kept or can be. `source` is as for blob_open. */
struct mapped_blob line_checkpoints_open(const struct dwarf_sections *sections,
					 const struct finder *finder, const char *source);

/* The sections and `checkpoints`, which may be NULL, must outlive it. NULL if the table at `offset`
 * is damaged. */
struct line_table *line_table_open(const struct dwarf_sections *sections, uint64_t offset,
				   const struct mapped_blob *checkpoints);
void line_table_close(struct line_table *table);

bool line_table_find(struct line_table *table, uint64_t address, uint64_t *file, uint32_t *line);
/* The path of a file, relative to the build directory if it lies below it; NULL if unknown. */
const char *line_table_file(struct line_table *table, uint64_t index);

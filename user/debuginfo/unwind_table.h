/* Function bounds that survive stripping: those of .eh_frame, and of Go's own table. */
#pragma once

#include "debuginfo/elf_file.h"
#include "debuginfo/range_index.h"

/* Adds them to `functions`, sorted. A range's value is the file offset of its name, or 0. */
void unwind_table_read(const struct elf_file *file, struct range_index *functions);

/* MiniDebugInfo: the symbols that Fedora and RHEL leave in a stripped file's .gnu_debugdata. */
#pragma once

#include "debuginfo/elf_file.h"
#include "debuginfo/finder.h"

/* The ELF file in that section, for the caller to close. NULL if there is none, or once told. */
struct elf_file *mini_debug_info_open(const struct elf_file *file, const char *path,
				      const struct finder *finder);

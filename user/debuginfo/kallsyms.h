/* The kernel's symbols: parsed once by the privileged process into files that the workers map. */
#pragma once

#include <stdio.h>

#include "debuginfo/symbol_table.h"

enum kallsyms_part {
	KALLSYMS_CORE,	 /* vmlinux: fixed until the next boot */
	KALLSYMS_LOADED, /* modules, BPF programs and trampolines */
	KALLSYMS_PARTS,
};

struct kallsyms {
	struct symbol_table table;
	void *mapping;
	size_t mapping_bytes;
};

/* kallsyms has no sizes: a symbol runs up to the next, unless that lies too far on. */
uint64_t kallsyms_likely_bytes(uint64_t gap);
/* Of the padding before a function, or of code and data on arm64. */
bool kallsyms_is_marker(const char *name);

/* Reads text as /proc/kallsyms gives it. 0, -EPERM if its addresses are hidden, or -errno. */
int kallsyms_write(FILE *text, const int fds[KALLSYMS_PARTS]);
/* Takes `fd` over. Leaves the table empty if `fd` is negative or the file is not one of ours. */
void kallsyms_map(struct kallsyms *symbols, int fd);
void kallsyms_unmap(struct kallsyms *symbols);
void kallsyms_trim(struct kallsyms *symbols);

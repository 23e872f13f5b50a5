/*
 * libdw opens a split unit's .dwo file by itself, which the worker may not do. So we find the file
 * first and offer it here, and the sandbox answers libdw's open() with it.
 */
#pragma once

#include "debuginfo/elf_file.h"

/* Takes `file` over. NULL withdraws the offer. */
void split_file_offer(struct elf_file *file);
/* A descriptor that the caller owns, or -ENOENT. Safe in a signal handler. */
int split_file_take(void);

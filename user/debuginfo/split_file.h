/*
 * libdw opens the file of a split unit by itself, which the worker may not do. So we find the file
 * first and offer it here, and the sandbox answers libdw's open() with it.
 */
#pragma once

#include "debuginfo/elf_file.h"

enum split_kind {
	SPLIT_UNIT,    /* a .dwo file */
	SPLIT_PACKAGE, /* a .dwp file: libdw 0.191 and later ask for it first, once for a binary */
	SPLIT_KINDS,
};

/* Takes `file` over, which may be NULL. 0, or -errno if it cannot be made ready for libdw. */
int split_file_offer(enum split_kind kind, struct elf_file *file);
/* Ends an offer. Returns whether libdw opened the file. */
bool split_file_withdraw(enum split_kind kind);
/* The offer that `path` stands for, for the caller to close; or -errno. Async-signal-safe. */
int split_file_open(const char *path);

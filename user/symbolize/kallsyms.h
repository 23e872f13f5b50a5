/*
 * Answers for the kernel's symbols from /proc/kallsyms, where BPF cannot: before Linux 5.16, or
 * with no right to load it. The file is read at the first question, and again once modules have
 * changed. Threads may share one.
 */
#pragma once

#include <stdint.h>

struct kallsyms;

/* Borrows `path`, a file in the format of /proc/kallsyms. */
struct kallsyms *kallsyms_create(const char *path);
void kallsyms_destroy(struct kallsyms *kallsyms);
/*
 * As finder.ask_symbols. If the addresses are hidden it says so once, and answers with empty lines.
 * NULL, with errno set, only after a transient error.
 */
char *kallsyms_answer(struct kallsyms *kallsyms, const char *questions);

/* A hash of the boot, and of the name and address of each module. */
uint64_t kernel_identity(void);

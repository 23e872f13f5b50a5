/* The running kernel and its modules. Each function is the kernel's case of one in binary.h. */
#pragma once

#include "debuginfo/kernel_symbols.h"

struct kernel;
struct debug_source;

struct kernel *kernel_open(const struct finder *finder);
void kernel_close(struct kernel *kernel);
void kernel_trim(struct kernel *kernel);

/* Empty if there is none. */
const char *kernel_build_id(const struct kernel *kernel);
bool kernel_read(struct kernel *kernel, uint64_t address, void *bytes, size_t count);
struct kernel_symbols *kernel_symbols(struct kernel *kernel);
bool kernel_object_at(struct kernel *kernel, uint64_t address, struct symbol *object);
bool kernel_symbol_named(struct kernel *kernel, const char *name, struct symbol *symbol);
/* That of vmlinux or of the module at `address`, opened. */
struct debug_source *kernel_debug_source(struct kernel *kernel, uint64_t address);
const void *kernel_btf(struct kernel *kernel, const char *module, size_t *bytes);

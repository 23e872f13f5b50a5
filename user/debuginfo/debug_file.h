/* Finds the files that hold a binary's debug info. One that does not match is never returned. */
#pragma once

#include "debuginfo/elf_file.h"
#include "debuginfo/finder.h"

/* Each returns a file that the caller closes, or NULL. `path` is the binary's. */

/* By build id and debug link. It has DWARF, or failing that a symbol table. */
struct elf_file *debug_file_of_binary(const struct finder *finder, const struct elf_file *binary,
				      const char *path);
/* `module` is NULL for vmlinux. */
struct elf_file *debug_file_of_kernel(const struct finder *finder, const char *build_id,
				      const char *module);
/* The file that dwz moved shared DWARF to. */
struct elf_file *debug_file_shared(const struct finder *finder, const char *build_id,
				   const char *link, const char *path);
/* A .dwo file. libdw checks its id. `build_dir` may be NULL. */
struct elf_file *debug_file_split(const struct finder *finder, const char *name,
				  const char *build_dir, const char *path);
/* A .dwp file. libdw checks the id of each unit in it. */
struct elf_file *debug_file_package(const struct finder *finder, const char *path);
/* The binary itself, for a snapshot from another machine. */
struct elf_file *debug_file_executable(const struct finder *finder, const char *build_id,
				       const char *path);

/* Says that `path` could not be read this time, for lack of memory or the like, and is to be again.
 */
void finder_transient_failure(const struct finder *finder, const char *path, int error);
/* Passes a message to the finder. */
void finder_warn(const struct finder *finder, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

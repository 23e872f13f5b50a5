/*
 * An opened ELF file or the running kernel: its bytes, symbols and unwind rules. Everything is read
 * on first use. A file's contents are untrusted, so only the worker process and tests open one.
 *
 * Addresses are those of the ELF file, before it is loaded; for the kernel, the running ones.
 * Returned pointers last until the binary is closed, unless a function says otherwise.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "debuginfo/finder.h"
#include "insn/function.h"
#include "vocabulary.h"

struct binary;
struct outline;

struct symbol {
	uint64_t address, bytes;
	const char *name;   /* mangled; NULL for a function that only the unwind table knows */
	const char *module; /* of the kernel; NULL elsewhere */
};

enum slot_kind {
	SLOT_ADDRESS,	 /* the address of a function or an object */
	SLOT_TLS_OFFSET, /* a variable's distance from the thread pointer */
	SLOT_TLS_MODULE, /* the argument of __tls_get_addr, or a TLS descriptor */
};

/* A word that the dynamic linker fills: a GOT entry, or a pointer in initialised data. */
struct slot {
	enum slot_kind kind;
	const char *name; /* NULL if the relocation has no symbol */
	bool is_local;	  /* this binary defines it, and `value` is valid */
	uint64_t value;	  /* an address; for the TLS kinds, an offset in the TLS segment */
};

struct tls_segment {
	uint64_t bytes, alignment;
};

/* The canonical frame address, which is the caller's stack pointer: a register plus an offset. */
struct frame_rule {
	unsigned int dwarf_register;
	int64_t offset;
};

/*
 * The caller keeps `fd`, and keeps `finder` alive. `path` is the file's name as its process sees
 * it. 0 or -errno.
 */
int binary_open(int fd, const char *path, const struct finder *finder, struct binary **result);
/* The same for an ELF file that lies inside another, as in an archive. */
int binary_open_at(int fd, uint64_t start, const char *path, const struct finder *finder,
		   struct binary **result);
/* The running kernel with its modules and BPF programs, all of it read through `finder`. */
int binary_open_kernel(const struct finder *finder, struct binary **binary);
const struct finder *binary_finder(const struct binary *binary);
void binary_close(struct binary *binary);
/* Gives back the memory of the pages read so far. */
void binary_trim(struct binary *binary);

/* ARCH_UNKNOWN for code that we cannot decode, such as a 32-bit program's. */
enum arch binary_arch(const struct binary *binary);
bool binary_is_kernel(const struct binary *binary);
/* In hex; NULL if there is none. */
const char *binary_build_id(const struct binary *binary);

/* For the kernel, an offset is the address itself. */
bool binary_offset_to_address(const struct binary *binary, uint64_t offset, uint64_t *address);
bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset);
/* The address of the file's first byte. */
uint64_t binary_base_address(const struct binary *binary);
bool binary_has_byte(struct binary *binary, uint64_t address);
/* False unless all `count` bytes are there. Relocations are not applied: see binary_slot_at. */
bool binary_read(struct binary *binary, uint64_t address, void *bytes, size_t count);

/* Tells of what some code refers to. The kernel's cold parts may be known only after this. */
void binary_expect_targets(struct binary *binary, const uint64_t *addresses, size_t count);
/* The function, or the cold part of one, that holds `address`; in stripped code too. */
bool binary_function_at(struct binary *binary, uint64_t address, struct symbol *function);
/* All the names of the function that starts at `entry`; none in the kernel. Returns how many. */
size_t binary_function_names(struct binary *binary, uint64_t entry, const char **names,
			     size_t capacity);
/* Whether calls of it lead to `address`: its start, or on POWER its local entry. */
bool binary_is_entry(const struct binary *binary, const struct symbol *function, uint64_t address);
/* The name of the function that starts at `entry`, or that a PLT stub there leads to; or NULL. */
const char *binary_callee_name(struct binary *binary, uint64_t entry);
/* The global or static variable that holds `address`. */
bool binary_object_at(struct binary *binary, uint64_t address, struct symbol *object);
/* The thread-local variable that holds this offset in the TLS segment. */
bool binary_tls_object_at(struct binary *binary, uint64_t offset, struct symbol *object);
/* A function or an object. This searches them all: keep the answer. */
bool binary_symbol_named(struct binary *binary, const char *name, struct symbol *symbol);
/*
 * The code of the function at `address`: the part with its entry first, then its cold parts, which
 * only symbol names reveal here. Returns how many of `capacity` ranges it filled; 0 if unknown.
 */
size_t binary_function_ranges(struct binary *binary, uint64_t address, struct code_range *ranges,
			      size_t capacity);
/* A place for that of the large function that was decoded last. */
struct outline *binary_outline(struct binary *binary);
/* Tells the user that a limit of ours costs this binary some types. */
void binary_tell_limit(const struct binary *binary, const char *text);

bool binary_slot_at(struct binary *binary, uint64_t address, struct slot *slot);
/* If `address` is a PLT stub, the slot that it jumps through. */
bool binary_plt_slot(struct binary *binary, uint64_t address, struct slot *slot);
bool binary_tls_segment(const struct binary *binary, struct tls_segment *segment);
/* The rule in force before the instruction at `address` runs. */
bool binary_frame_rule(struct binary *binary, uint64_t address, struct frame_rule *rule);

/* Raw BTF of the kernel (`module` NULL), or a module's split BTF. NULL if there is none. */
const void *binary_kernel_btf(struct binary *binary, const char *module, size_t *bytes);

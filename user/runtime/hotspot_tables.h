/*
 * The tables in which HotSpot describes its own structs, constants and flags to debuggers. Entries
 * go by these names: "Klass._name", "sizeof Klass", "markWord::klass_shift", "-XX:UseZGC".
 * "a|b" asks for the first that exists, as releases move and rename things.
 */
#pragma once

#include "runtime/runtime.h"
#include "util/names.h"

enum {
	VM_STRUCT_BYTES = 1024
};

/* A member of a struct. A static one has its address for an offset. Zeroed if there is none. */
struct vm_field {
	uint64_t offset;
	uint32_t bytes; /* 1 to 8 */
};

struct vm_tables {
	struct names names;
	VEC(struct vm_field) entries; /* by name_id - 1. A constant's value is its offset */
	const char *missing;	      /* the first name that was needed in vain */
};

/* False if they cannot be read, or are not filled in yet. Clear them in any case. */
bool vm_tables_read(struct vm_tables *tables, struct remote *remote, const struct exports *exports);
void vm_tables_clear(struct vm_tables *tables);

struct vm_field vm_optional(const struct vm_tables *tables, const char *names);
/* These set `missing` if there is no such entry. `names` must outlive the tables. */
struct vm_field vm_field(struct vm_tables *tables, const char *names);
uint64_t vm_constant(struct vm_tables *tables, const char *names);
/* A size, offset or shift. It counts as missing unless it is below `limit`. */
uint32_t vm_bounded(struct vm_tables *tables, const char *names, uint32_t limit);

/* `base` is 0 for a static member. */
static inline uint64_t vm_read(struct remote *remote, uint64_t base, struct vm_field field)
{
	return remote_number(remote, base + field.offset, field.bytes);
}

/* False also if this JVM has no such flag. */
bool vm_flag_is_on(const struct vm_tables *tables, struct remote *remote, const char *name);

/* A struct of the JVM's, taken in one read. */
struct vm_struct {
	uint64_t address;
	uint32_t size;
	uint8_t bytes[VM_STRUCT_BYTES];
};

bool vm_struct_read(struct vm_struct *copy, struct remote *remote, uint64_t address, uint32_t size);
/* 0 if the member lies outside it. */
uint64_t vm_get(const struct vm_struct *copy, struct vm_field field);

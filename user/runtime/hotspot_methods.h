/* The names, source files and lines of HotSpot's methods. It remembers the latest. */
#pragma once

#include "runtime/hotspot_symbols.h"
#include "util/table.h"

struct hotspot_methods {
	const struct hotspot_symbols *symbols;
	struct vm_field const_method, pool, name_index, words, bytecode_bytes, flags, file_index;
	uint32_t const_method_bytes, instance_klass_bytes, has_lines_flag;
	bool pool_has_file_index; /* else the class has it */
	struct table known;
	size_t known_bytes;
	uint32_t newest_compile_id;
};

/* It borrows `symbols`. */
void hotspot_methods_init(struct hotspot_methods *methods, struct vm_tables *tables,
			  const struct hotspot_symbols *symbols);
void hotspot_methods_clear(struct hotspot_methods *methods);

/* A place in a method that is part of the living compilation `compile_id`. */
struct java_place {
	uint64_t method;
	int64_t bytecode; /* its index; negative if unknown */
	uint32_t compile_id;
};

bool hotspot_methods_add_frame(struct hotspot_methods *methods, struct remote *remote,
			       struct java_place place, struct code_frames *code);

/* HotSpot's code cache: from an address to the compiled method or the stub that holds it. */
#pragma once

#include "runtime/hotspot_scopes.h"

enum {
	MAX_CODE_HEAPS = 8
};

struct hotspot_code {
	struct hotspot_methods methods;
	struct hotspot_scopes scopes;
	struct code_heap {
		uint64_t start, end, segment_map;
		uint32_t segment_shift;
	} heaps[MAX_CODE_HEAPS];
	struct vm_field block_is_used, blob_name, blob_size, code_begin, code_offset;
	uint32_t block_bytes, blob_bytes, nmethod_bytes;
	uint64_t nmethod_name; /* where the JVM has that string, once it is seen */
};

/* Adds the area of the code cache. It borrows `symbols`. */
void hotspot_code_init(struct hotspot_code *cache, struct vm_tables *tables, struct remote *remote,
		       const struct hotspot_symbols *symbols, struct runtime_facts *facts);
void hotspot_code_clear(struct hotspot_code *cache);
bool hotspot_code_read(struct hotspot_code *cache, struct remote *remote, uint64_t address,
		       struct code_frames *code);

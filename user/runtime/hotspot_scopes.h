/* Which methods HotSpot inlined at a place in a compiled method, an nmethod. */
#pragma once

#include "runtime/hotspot_methods.h"

struct hotspot_scopes {
	struct vm_field method, compile_id;
	/* Where an nmethod has a table: at the sum of these members, where it has them. */
	struct nmethod_part {
		struct vm_field pointer; /* without one, from the nmethod itself */
		struct vm_field offset, further;
	} metadata, scopes, points, points_end, null_checks, null_checks_end;
	struct vm_field point_offset, point_scope; /* of a PcDesc */
	uint32_t point_bytes;
};

void hotspot_scopes_init(struct hotspot_scopes *scopes, struct vm_tables *tables);
/* Adds the frames of the instruction that holds this offset into the nmethod's code. */
bool hotspot_scopes_read(const struct hotspot_scopes *scopes, struct hotspot_methods *methods,
			 struct remote *remote, const struct vm_struct *nmethod, uint32_t offset,
			 struct code_frames *code);

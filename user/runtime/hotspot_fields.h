/* The fields that one Java class declares, from either of the forms that HotSpot keeps them in. */
#pragma once

#include "runtime/hotspot_symbols.h"

struct hotspot_fields {
	struct vm_field list, list_length;
	uint32_t list_items;
	bool is_stream; /* of packed numbers, from JDK 21; before that, rows of 16-bit slots */
	uint32_t injected_flag, generic_flag, optional_flags;
	struct {
		uint32_t count, access, name, descriptor, low, high, tag_bits;
	} slots;
};

struct java_field {
	uint32_t name, descriptor; /* in the class's pool; if injected, among the JVM's own */
	uint32_t offset;
	bool is_static, is_injected;
};

struct java_fields {
	VEC(struct java_field) all;
};

void hotspot_fields_init(struct hotspot_fields *fields, struct vm_tables *tables);
/* `klass` is an InstanceKlass. The caller frees `found`, also on failure. */
bool hotspot_fields_read(const struct hotspot_fields *fields, const struct hotspot_symbols *symbols,
			 struct remote *remote, const struct vm_struct *klass,
			 struct java_fields *found);

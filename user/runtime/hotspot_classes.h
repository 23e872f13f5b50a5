/* The layout of a Java class, an array or a class's static fields, from HotSpot's Klass. */
#pragma once

#include "runtime/hotspot_fields.h"

struct hotspot_classes {
	const struct hotspot_symbols *symbols;
	struct hotspot_fields fields;
	struct object_rule rule;
	uint32_t klass_bytes, instance_klass_bytes;
	struct vm_field super, super_check_offset, layout_helper, pool, static_words;
	uint32_t secondary_super_cache;
	struct {
		uint32_t slow_path_bit, header_shift, header_mask, element_shift, element_mask;
	} helper; /* what Klass._layout_helper packs */
	uint64_t own_symbols, own_symbol_count;
};

/* It borrows `symbols`. */
void hotspot_classes_init(struct hotspot_classes *classes, struct vm_tables *tables,
			  const struct hotspot_symbols *symbols, const struct object_rule *rule);
bool hotspot_classes_read(const struct hotspot_classes *classes, struct remote *remote,
			  const struct class_key *key, struct class_layout *layout);

/* HotSpot's names and packed numbers, which its classes and its methods both use. */
#pragma once

#include "runtime/hotspot_tables.h"
#include "util/cursor.h"

struct hotspot_symbols {
	struct vm_field symbol_length, pool_holder, pool_length, klass_name;
	uint32_t symbol_body, pool_bytes;
	uint32_t excluded_bytes; /* how many of the lowest byte values no packed number has */
};

void hotspot_symbols_init(struct hotspot_symbols *symbols, struct vm_tables *tables,
			  struct remote *remote);

/* Each of these gives a string for the caller to free, or NULL for what is no name. */
char *hotspot_symbol(const struct hotspot_symbols *symbols, struct remote *remote, uint64_t symbol);
/* `pool` is a ConstantPool. */
char *hotspot_pool_symbol(const struct hotspot_symbols *symbols, struct remote *remote,
			  const struct vm_struct *pool, uint32_t index);
/* As Java spells it, and with nothing that differs between runs. */
char *hotspot_class_name(const struct hotspot_symbols *symbols, struct remote *remote,
			 const struct vm_struct *klass);
/* "[Ljava/lang/String;" gives "java.lang.String[]". NULL gives NULL. */
char *hotspot_type_name(const char *descriptor);

/* Of a value of that type. */
uint32_t hotspot_type_bytes(const char *descriptor, uint32_t reference_bytes);
bool hotspot_is_name(const char *text, size_t length);
/* The next number in the coding that HotSpot calls UNSIGNED5. */
uint32_t hotspot_unpack(const struct hotspot_symbols *symbols, struct cursor *cursor);

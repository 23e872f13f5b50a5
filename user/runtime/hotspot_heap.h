/* Where HotSpot keeps its objects, and how their headers lead to their classes. */
#pragma once

#include "runtime/hotspot_tables.h"

/* Whether the JVM has set up its heap and loaded its first classes. */
bool hotspot_has_started(struct vm_tables *tables, struct remote *remote);
/* Fills in the rule, and adds the areas of the heap, the card table and the classes. */
void hotspot_heap_describe(struct vm_tables *tables, struct remote *remote,
			   struct runtime_facts *facts);

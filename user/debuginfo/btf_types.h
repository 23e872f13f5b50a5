/* Reads the type graph, prototypes and variables from the BTF of the kernel or of one module. */
#pragma once

#include <stddef.h>

#include "debuginfo/btf_view.h"
#include "debuginfo/finder.h"
#include "debuginfo/type_graph.h"

struct btf_types;

/* A variable of static storage. */
struct object {
	const char *name;
	struct type *type;
	uint64_t address; /* in a thread-local or per-CPU section, the offset */
	uint64_t bytes;
};

/* For a module, `base` is the kernel's. That and `raw` must outlive it. NULL if it is not BTF. */
struct btf_types *btf_types_create(struct raw_btf raw, struct btf_types *base,
				   struct type_pool *pool);
/* For the running kernel's own, whose indexes `finder` may keep. */
struct btf_types *btf_types_of_kernel(struct raw_btf raw, const struct finder *finder,
				      struct type_pool *pool);
void btf_types_destroy(struct btf_types *types);

/* These give NULL where BTF has no such name, or has it with two meanings. */
struct type *btf_prototype_named(struct btf_types *types, const char *name);
struct type *btf_record_named(struct btf_types *types, const char *name);
struct type *btf_integer_named(struct btf_types *types, const char *name);
struct type *btf_variable_named(struct btf_types *types, const char *name);

/* Offsets count from the start of the per-CPU section. */
bool btf_per_cpu_at(struct btf_types *types, uint64_t offset, struct object *object);
bool btf_per_cpu_named(struct btf_types *types, const char *name, struct object *object);

/* Appends the structs that hold a `part`. */
void btf_containers(struct btf_types *types, struct type *part, container_list *containers);
bool btf_has_array_of(struct btf_types *types, struct type *element);

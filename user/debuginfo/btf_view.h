/*
 * BTF, read where it lies. libbpf would copy the kernel's 5 MiB, and before 1.4 again for each
 * module, since it takes split BTF only from a path, which the worker cannot open.
 */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#include "util/vec.h"

struct raw_btf {
	const void *data;
	size_t bytes;
};

struct btf_view {
	const struct btf_view *base; /* the kernel's, if this is a module's */
	const char *types, *strings;
	uint32_t first_id, first_string, string_bytes;
	VEC(uint32_t) offsets; /* in `types` */
};

/* `raw` and `base`, which may be NULL, must outlive the view. False if it is not BTF. */
bool btf_view_open(struct btf_view *view, struct raw_btf raw, const struct btf_view *base);
/* The same, but it leaves `offsets` for the caller to fill. */
bool btf_view_open_header(struct btf_view *view, struct raw_btf raw, const struct btf_view *base);
void btf_view_close(struct btf_view *view);

/* One past its last. */
static inline uint32_t btf_view_end_id(const struct btf_view *view)
{
	return view->first_id + view->offsets.count;
}

/* NULL for void, and for an id that it lacks. */
static inline const struct btf_type *btf_view_type(const struct btf_view *view, uint32_t id)
{
	if (id < view->first_id && view->base)
		view = view->base;
	if (id - view->first_id >= view->offsets.count)
		return NULL;
	return (const struct btf_type *)(view->types + view->offsets.items[id - view->first_id]);
}

/* Of a type that a view gave, with its members. */
size_t btf_view_type_bytes(const struct btf_type *type);
/* NULL for no name. */
const char *btf_view_name(const struct btf_view *view, uint32_t offset);
/* The id behind typedefs and qualifiers. */
uint32_t btf_view_resolve(const struct btf_view *view, uint32_t id);

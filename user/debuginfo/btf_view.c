#include "debuginfo/btf_view.h"

enum {
	MAX_RESOLVED_DEPTH = 32,
};

/* What follows a type's header; SIZE_MAX for a kind that is newer than we are. */
static size_t tail_bytes(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, each;
	} tails[BTF_KIND_ENUM64 + 1] = {
		[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { sizeof(uint32_t), 0 },
		[BTF_KIND_ENUM64] = { 0, 3 * sizeof(uint32_t) },
	};
	unsigned int kind = btf_kind(type);

	return kind < ARRAY_SIZE(tails)
		       ? tails[kind].fixed + (size_t)tails[kind].each * btf_vlen(type)
		       : SIZE_MAX;
}

size_t btf_view_type_bytes(const struct btf_type *type)
{
	return sizeof(*type) + tail_bytes(type);
}

static bool is_whole(struct raw_btf raw)
{
	const struct btf_header *header = raw.data;

	return raw.bytes >= sizeof(*header) && header->magic == BTF_MAGIC &&
	       (header->hdr_len | header->type_off) % sizeof(uint32_t) == 0 &&
	       (uint64_t)header->hdr_len + header->type_off + header->type_len <= raw.bytes &&
	       (uint64_t)header->hdr_len + header->str_off + header->str_len <= raw.bytes;
}

bool btf_view_open_header(struct btf_view *view, struct raw_btf raw, const struct btf_view *base)
{
	const struct btf_header *header = raw.data;

	*view = (struct btf_view){ .base = base };
	if (!is_whole(raw))
		return false;
	view->types = (const char *)header + header->hdr_len + header->type_off;
	view->strings = (const char *)header + header->hdr_len + header->str_off;
	view->string_bytes = header->str_len;
	view->first_id = base ? btf_view_end_id(base) : 1;
	view->first_string = base ? base->string_bytes : 0;
	return !view->string_bytes || !view->strings[view->string_bytes - 1];
}

bool btf_view_open(struct btf_view *view, struct raw_btf raw, const struct btf_view *base)
{
	const struct btf_header *header = raw.data;

	if (!btf_view_open_header(view, raw, base))
		return false;
	/* The types before an unknown kind are still good. */
	for (size_t at = 0; header->type_len - at >= sizeof(struct btf_type);) {
		size_t tail = tail_bytes((const struct btf_type *)(view->types + at));

		if (tail > header->type_len - at - sizeof(struct btf_type))
			break;
		vec_push(&view->offsets, at);
		at += sizeof(struct btf_type) + tail;
	}
	return true;
}

void btf_view_close(struct btf_view *view)
{
	vec_free(&view->offsets);
}

const char *btf_view_name(const struct btf_view *view, uint32_t offset)
{
	if (offset < view->first_string)
		view = view->base;
	offset -= view->first_string;
	return offset < view->string_bytes && view->strings[offset] ? view->strings + offset : NULL;
}

uint32_t btf_view_resolve(const struct btf_view *view, uint32_t id)
{
	for (int depth = 0; depth < MAX_RESOLVED_DEPTH; depth++) {
		const struct btf_type *type = btf_view_type(view, id);

		if (!type || !(btf_is_mod(type) || btf_is_typedef(type)))
			break;
		id = type->type;
	}
	return id;
}

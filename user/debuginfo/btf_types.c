#include "debuginfo/btf_types.h"

#include <string.h>

#include "debuginfo/blob.h"
#include "util/scope.h"
#include "util/table.h"

enum {
	TYPEDEF_MAX_DISTANCE = 64
};

/* A record that has a member of the record type `part`; with no `holder`, an array of them. */
struct holding {
	uint32_t part, holder, offset;
};

struct known_type {
	uint64_t id;

	struct type *type;
};

struct btf_types {
	struct btf_view view;
	struct btf_types *base; /* the kernel's, if these are a module's */
	struct type_pool *pool;
	struct table known;
	VEC(uint32_t) named; /* ids by the hash of their kind and name; open addressing */
	VEC(struct holding) holdings;
	bool has_holdings;
	uint32_t per_cpu_section;
	int depth;
	struct mapped_blob kept; /* if it has bytes, the view's offsets and our lists lie in it */
};

/* A blob's start. The lists follow in this order. */
struct kept_counts {
	uint32_t offsets, named, holdings, per_cpu_section;
};

static const struct type_reader btf_reader;

static struct type *read_type(struct btf_types *types, uint32_t id);

static const char *text_at(const struct btf_types *types, uint32_t offset)
{
	return btf_view_name(&types->view, offset);
}

static bool is_sought_by_name(const struct btf_type *raw)
{
	return btf_is_func(raw) || btf_is_var(raw) || btf_is_struct(raw) || btf_is_int(raw);
}

static uint32_t *name_slot(const struct btf_types *types, uint32_t hash)
{
	return &types->named.items[hash & (types->named.count - 1)];
}

static void index_names(struct btf_types *types)
{
	/* More slots than types, of which about half have such a name. */
	types->named.count =
		(size_t)(UINT32_MAX >> __builtin_clz(types->view.offsets.count | 1)) + 1;
	types->named.items = mem_alloc(types->named.count, sizeof(*types->named.items));
	for (uint32_t id = types->view.first_id; id < btf_view_end_id(&types->view); id++) {
		const struct btf_type *raw = btf_view_type(&types->view, id);
		const char *name = is_sought_by_name(raw) ? text_at(types, raw->name_off) : NULL;

		if (btf_is_datasec(raw) && !types->per_cpu_section &&
		    same_text(text_at(types, raw->name_off), ".data..percpu"))
			types->per_cpu_section = id;
		if (!name)
			continue;
		uint32_t at = str_hash(name, btf_kind(raw));

		while (*name_slot(types, at))
			at++;
		*name_slot(types, at) = id;
	}
}

static void add_holding(struct btf_types *types, struct holding holding)
{
	holding.part = btf_view_resolve(&types->view, holding.part);
	const struct btf_type *held = btf_view_type(&types->view, holding.part);

	if (held && btf_is_composite(held))
		vec_push(&types->holdings, holding);
}

static void list_holdings(struct btf_types *types, uint32_t id)
{
	const struct btf_type *raw = btf_view_type(&types->view, id);

	if (btf_is_array(raw))
		add_holding(types, (struct holding){ .part = btf_array(raw)->type });
	for (uint32_t i = 0; btf_is_composite(raw) && i < btf_vlen(raw); i++)
		add_holding(types, (struct holding){ btf_members(raw)[i].type, id,
						     btf_member_bit_offset(raw, i) / 8 });
}

static void index_holdings(struct btf_types *types)
{
	for (uint32_t id = types->view.first_id;
	     !types->has_holdings && id < btf_view_end_id(&types->view); id++)
		list_holdings(types, id);
	types->has_holdings = true;
}

static struct btf_types *create_empty(struct btf_types *base, struct type_pool *pool)
{
	return mem_new(struct btf_types, .base = base, .pool = pool,
		       .known = TABLE(struct known_type, type));
}

struct btf_types *btf_types_create(struct raw_btf raw, struct btf_types *base,
				   struct type_pool *pool)
{
	struct btf_types *types = create_empty(base, pool);

	if (!btf_view_open(&types->view, raw, base ? &base->view : NULL)) {
		btf_types_destroy(types);
		return NULL;
	}
	index_names(types);
	return types;
}

static void offer_lists(struct btf_types *types, struct mapped_blob *blob)
{
	scoped_free char *bytes = NULL;
	size_t size = 0;
	FILE *out = mem_stream(&bytes, &size);

	index_holdings(types);
	struct kept_counts counts = { types->view.offsets.count, types->named.count,
				      types->holdings.count, types->per_cpu_section };

	fwrite(&counts, sizeof(counts), 1, out);
	vec_write(&types->view.offsets, out);
	vec_write(&types->named, out);
	vec_write(&types->holdings, out);
	fclose(out);
	blob_offer(blob, bytes, size);
}

/* Takes the blob over, unless it gives NULL. */
static struct btf_types *create_from_kept(struct raw_btf raw, struct mapped_blob *blob,
					  struct type_pool *pool)
{
	const struct kept_counts *counts = blob->bytes;
	struct btf_view view;

	if (!btf_view_open_header(&view, raw, NULL))
		return NULL;
	struct btf_types *types = create_empty(NULL, pool);
	const void *at = vec_borrow(&view.offsets, counts + 1, counts->offsets);

	at = vec_borrow(&types->named, at, counts->named);
	(void)vec_borrow(&types->holdings, at, counts->holdings);
	types->view = view;
	types->has_holdings = true;
	types->per_cpu_section = counts->per_cpu_section;
	types->kept = *blob;
	*blob = (struct mapped_blob){ 0 };
	return types;
}

struct btf_types *btf_types_of_kernel(struct raw_btf raw, const struct finder *finder,
				      struct type_pool *pool)
{
	/* The kernel's blobs last only as long as this boot. */
	scoped_free char *source = finder->open_blob ? str_format("%zx", raw.bytes) : NULL;
	scoped(blob_close) struct mapped_blob blob = blob_open(finder, "BTF", source);

	if (blob.bytes)
		return create_from_kept(raw, &blob, pool);
	struct btf_types *types = btf_types_create(raw, NULL, pool);

	if (types && blob.is_wanted)
		offer_lists(types, &blob);
	return types;
}

void btf_types_destroy(struct btf_types *types)
{
	if (!types)
		return;
	if (!types->kept.bytes) {
		btf_view_close(&types->view);
		vec_free(&types->named);
		vec_free(&types->holdings);
	}
	blob_close(&types->kept);
	table_clear(&types->known);
	free(types);
}

static struct type *add_type(struct btf_types *types, uint32_t id, struct type model)
{
	const struct btf_type *raw = btf_view_type(&types->view, id);

	if (model.kind != TYPE_FUNCTION && !model.is_declaration)
		model.bytes = raw->size;
	model.short_name = text_at(types, raw->name_off);
	model.reader = &btf_reader;
	model.source = types;
	model.source_id = id;
	return type_pool_add(types->pool, &model);
}

static struct type *read_new_type(struct btf_types *types, uint32_t id, const struct btf_type *raw)
{
	switch (btf_kind(raw)) {
	case BTF_KIND_INT:
		return add_type(types, id, (struct type){ .kind = TYPE_INTEGER });
	case BTF_KIND_FLOAT:
		return add_type(types, id, (struct type){ .kind = TYPE_FLOAT });
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return add_type(types, id,
				(struct type){ .kind = TYPE_INTEGER, .keyword = "enum" });
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
		return add_type(types, id,
				(struct type){ .kind = TYPE_RECORD,
					       .keyword = btf_is_union(raw) ? "union" : "struct",
					       .is_declaration = btf_is_fwd(raw) });
	case BTF_KIND_FUNC_PROTO:
		return add_type(types, id,
				(struct type){ .kind = TYPE_FUNCTION,
					       .target = read_type(types, raw->type),
					       .has_standard_call = true });
	case BTF_KIND_PTR:
		return type_pointer_to(read_type(types, raw->type));
	case BTF_KIND_ARRAY:
		return type_array_of(read_type(types, btf_array(raw)->type),
				     btf_array(raw)->nelems);
	case BTF_KIND_TYPEDEF:
		return type_renamed(read_type(types, raw->type), text_at(types, raw->name_off));
	case BTF_KIND_CONST:
	case BTF_KIND_VOLATILE:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
	case BTF_KIND_FUNC:
	case BTF_KIND_VAR:
		return read_type(types, raw->type);
	default:
		return type_void(types->pool);
	}
}

static struct type *read_type(struct btf_types *types, uint32_t id)
{
	if (types->base && id < types->view.first_id)
		return read_type(types->base, id);
	const struct btf_type *raw = btf_view_type(&types->view, id);
	struct known_type fresh = { .id = id };
	const struct known_type *known = table_find(&types->known, &fresh);

	if (known)
		return known->type;
	if (!raw || types->depth > TYPE_MAX_DEPTH)
		return type_void(types->pool);
	types->depth++;
	fresh.type = read_new_type(types, id, raw);
	types->depth--;
	table_intern(&types->known, &fresh);
	return fresh.type;
}

static struct type *type_named(struct btf_types *types, int kind, const char *name)
{
	uint32_t found = 0;

	for (uint32_t at = str_hash(name, kind), id; (id = *name_slot(types, at)); at++) {
		const struct btf_type *raw = btf_view_type(&types->view, id);

		if (btf_kind(raw) != kind || !same_text(text_at(types, raw->name_off), name))
			continue;
		/* The name has two meanings. */
		if (found && btf_view_type(&types->view, found)->type != raw->type)
			return NULL;
		found = found ?: id;
	}
	if (!found && types->base)
		return type_named(types->base, kind, name);
	return found ? read_type(types, found) : NULL;
}

struct type *btf_prototype_named(struct btf_types *types, const char *name)
{
	struct type *type = type_named(types, BTF_KIND_FUNC, name);

	return type && type->kind == TYPE_FUNCTION ? type : NULL;
}

struct type *btf_record_named(struct btf_types *types, const char *name)
{
	return type_named(types, BTF_KIND_STRUCT, name);
}

struct type *btf_integer_named(struct btf_types *types, const char *name)
{
	return type_named(types, BTF_KIND_INT, name);
}

struct type *btf_variable_named(struct btf_types *types, const char *name)
{
	return type_named(types, BTF_KIND_VAR, name);
}

static bool find_per_cpu(struct btf_types *types, const char *name, uint64_t offset,
			 struct object *object)
{
	const struct btf_type *section = btf_view_type(&types->view, types->per_cpu_section);

	for (uint32_t i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = btf_var_secinfos(section) + i;
		const struct btf_type *variable;

		if (!name && offset - place->offset >= place->size)
			continue;
		variable = btf_view_type(&types->view, place->type);
		object->name = variable ? text_at(types, variable->name_off) : NULL;
		if (!object->name || (name && strcmp(name, object->name) != 0))
			continue;
		object->type = read_type(types, place->type);
		object->address = place->offset;
		object->bytes = place->size;
		return true;
	}
	return false;
}

bool btf_per_cpu_at(struct btf_types *types, uint64_t offset, struct object *object)
{
	return find_per_cpu(types, NULL, offset, object);
}

bool btf_per_cpu_named(struct btf_types *types, const char *name, struct object *object)
{
	return find_per_cpu(types, name, 0, object);
}

static struct member member_at(struct btf_types *types, const struct btf_type *raw, uint32_t index)
{
	uint32_t bit = btf_member_bit_offset(raw, index);

	return (struct member){
		.name = text_at(types, btf_members(raw)[index].name_off),
		.type = read_type(types, btf_members(raw)[index].type),
		.offset = bit / 8,
		.bit_offset = bit % 8,
		.bit_count = btf_member_bitfield_size(raw, index),
		.overlaps = btf_is_union(raw),
	};
}

static void read_members(struct type *type, member_list *members)
{
	struct btf_types *types = type->source;
	const struct btf_type *raw = btf_view_type(&types->view, type->source_id);

	for (uint32_t i = 0; i < btf_vlen(raw); i++) {
		if (btf_is_composite(raw))
			vec_push(members, member_at(types, raw, i));
		else if (btf_is_func_proto(raw) && btf_params(raw)[i].type)
			vec_push(members,
				 (struct member){
					 .name = text_at(types, btf_params(raw)[i].name_off),
					 .type = read_type(types, btf_params(raw)[i].type) });
	}
}

void btf_containers(struct btf_types *types, struct type *part, container_list *containers)
{
	const struct btf_types *owner = part->source;

	if (types->base)
		btf_containers(types->base, part, containers);
	/* Another module's id would mean another type here. */
	if (owner != types && owner != types->base)
		return;
	index_holdings(types);
	vec_each(holding, &types->holdings) {
		if (holding->part == part->source_id && holding->holder)
			vec_push(containers,
				 { read_type(types, holding->holder), holding->offset });
	}
}

bool btf_has_array_of(struct btf_types *types, struct type *element)
{
	if (element->source != types)
		return types->base && btf_has_array_of(types->base, element);
	index_holdings(types);
	vec_each(holding, &types->holdings) {
		if (holding->part == element->source_id && !holding->holder)
			return true;
	}
	return false;
}

/* An unnamed record takes the name of its first typedef, however it was reached. */
static char *qualified_name(struct type *type)
{
	const struct btf_types *types = type->source;

	uint32_t id =
		type->source_id > TYPEDEF_MAX_DISTANCE ? type->source_id - TYPEDEF_MAX_DISTANCE : 1;

	for (; !type->short_name && id < btf_view_end_id(&types->view); id++) {
		const struct btf_type *raw = btf_view_type(&types->view, id);

		if (btf_is_typedef(raw) && raw->type == type->source_id)
			return str_copy(text_at(types, raw->name_off));
		if (id > type->source_id + TYPEDEF_MAX_DISTANCE)
			break;
	}
	return NULL;
}

static struct type *find_definition(struct type *type)
{
	return type->short_name ? btf_record_named(type->source, type->short_name) : NULL;
}

static const struct type_reader btf_reader = { read_members, qualified_name, find_definition };

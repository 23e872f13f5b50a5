#include "debuginfo/btf_types.h"

#include <bpf/btf.h>
#include <string.h>
#include <xxhash.h>

#include "util/scope.h"
#include "util/table.h"

enum {
	TYPEDEF_MAX_DISTANCE = 64
};

struct named_id {
	uint64_t hash; /* of the kind and the name */

	uint32_t id; /* 0 if the name has two meanings */
};

/* A struct that has a member of the record type `part`. */
struct holding {
	uint32_t part, holder, offset;
};

struct known_type {
	uint32_t id;

	struct type *type;
};

struct btf_types {
	struct btf *btf;
	struct type_pool *pool;
	struct table known, names;
	VEC(struct holding) holdings; /* listed on first use */
	uint32_t per_cpu_section;
	int depth;
};

static const struct type_reader btf_reader;

static struct type *read_type(struct btf_types *types, uint32_t id);

static const struct btf_header *checked_header(struct raw_btf raw)
{
	const struct btf_header *header = raw.data;

	if (raw.bytes < sizeof(*header) ||
	    (uint64_t)header->hdr_len + header->type_off + header->type_len > raw.bytes ||
	    (uint64_t)header->hdr_len + header->str_off + header->str_len > raw.bytes)
		return NULL;
	return header;
}

static char *append_section(char *end, const struct btf_header *header, uint32_t offset,
			    uint32_t bytes)
{
	return mempcpy(end, (const char *)header + header->hdr_len + offset, bytes);
}

/*
 * A module's ids and string offsets go on from the kernel's, so the two joined are plain BTF.
 * libbpf before 1.4 takes split BTF only from a path, which the worker cannot open.
 */
static struct btf *parse_joined(const struct btf_header *base, const struct btf_header *split)
{
	struct btf_header header = {
		.magic = base->magic,
		.version = base->version,
		.hdr_len = sizeof(header),
		.type_len = base->type_len + split->type_len,
		.str_off = base->type_len + split->type_len,
		.str_len = base->str_len + split->str_len,
	};
	size_t bytes =
		sizeof(header) + base->type_len + split->type_len + base->str_len + split->str_len;
	scoped_free char *joined = mem_alloc(bytes, 1);
	char *end = mempcpy(joined, &header, sizeof(header));

	end = append_section(end, base, base->type_off, base->type_len);
	end = append_section(end, split, split->type_off, split->type_len);
	end = append_section(end, base, base->str_off, base->str_len);
	append_section(end, split, split->str_off, split->str_len);
	return btf__new(joined, bytes);
}

static uint64_t hash_name(int kind, const char *name)
{
	return XXH3_64bits_withSeed(name, strlen(name), kind);
}

static const char *text_at(const struct btf_types *types, uint32_t offset)
{
	const char *text = btf__name_by_offset(types->btf, offset);

	return text && *text ? text : NULL;
}

static void index_names(struct btf_types *types)
{
	uint32_t count = btf__type_cnt(types->btf);

	table_reserve(&types->names, count / 2);
	for (uint32_t id = 1; id < count; id++) {
		const struct btf_type *raw = btf__type_by_id(types->btf, id);
		const char *name = text_at(types, raw->name_off);
		struct named_id *named;
		uint64_t hash;
		bool added;

		if (name && btf_is_datasec(raw) && strcmp(name, ".data..percpu") == 0 &&
		    !types->per_cpu_section)
			types->per_cpu_section = id;
		if (!name ||
		    !(btf_is_func(raw) || btf_is_var(raw) || btf_is_struct(raw) || btf_is_int(raw)))
			continue;
		hash = hash_name(btf_kind(raw), name);
		named = table_put(&types->names, &hash, &added);
		if (added)
			named->id = id;
		else if (btf__type_by_id(types->btf, named->id)->type != raw->type)
			named->id = 0;
	}
}

struct btf_types *btf_types_create(struct raw_btf kernel, struct raw_btf module,
				   struct type_pool *pool)
{
	static const struct btf_header no_module;
	const struct btf_header *base = checked_header(kernel);
	const struct btf_header *split = module.data ? checked_header(module) : &no_module;
	struct btf_types *types;
	struct btf *btf = NULL;

	if (base && split && !module.data && base->hdr_len == sizeof(*base))
		btf = btf__new(kernel.data, kernel.bytes);
	else if (base && split)
		btf = parse_joined(base, split);
	if (!btf)
		return NULL;
	types = mem_alloc(1, sizeof(*types));
	types->btf = btf;
	types->pool = pool;
	types->known = TABLE(struct known_type, type);
	types->names = TABLE(struct named_id, id);
	index_names(types);
	return types;
}

void btf_types_destroy(struct btf_types *types)
{
	if (!types)
		return;
	btf__free(types->btf);
	table_clear(&types->known);
	table_clear(&types->names);
	vec_free(&types->holdings);
	free(types);
}

static struct type *add_type(struct btf_types *types, uint32_t id, struct type model)
{
	const struct btf_type *raw = btf__type_by_id(types->btf, id);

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
	const struct btf_type *raw = btf__type_by_id(types->btf, id);
	const struct known_type *known = table_find(&types->known, &id);
	struct known_type fresh = { .id = id };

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
	uint64_t hash = hash_name(kind, name);
	const struct named_id *named = table_find(&types->names, &hash);

	return named && named->id ? read_type(types, named->id) : NULL;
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
	const struct btf_type *section = btf__type_by_id(types->btf, types->per_cpu_section);

	for (uint32_t i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = btf_var_secinfos(section) + i;
		const struct btf_type *variable;

		if (!name && offset - place->offset >= place->size)
			continue;
		variable = btf__type_by_id(types->btf, place->type);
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
	const struct btf_type *raw = btf__type_by_id(types->btf, type->source_id);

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

static void list_holdings(struct btf_types *types, uint32_t id)
{
	const struct btf_type *raw = btf__type_by_id(types->btf, id);

	for (uint32_t i = 0; btf_is_struct(raw) && i < btf_vlen(raw); i++) {
		int part = btf__resolve_type(types->btf, btf_members(raw)[i].type);

		if (part > 0 && btf_is_composite(btf__type_by_id(types->btf, part)))
			vec_push(&types->holdings, { part, id, btf_member_bit_offset(raw, i) / 8 });
	}
}

void btf_containers(struct btf_types *types, struct type *part, container_list *containers)
{
	bool is_listed = types->holdings.count;

	for (uint32_t id = 1; !is_listed && id < btf__type_cnt(types->btf); id++)
		list_holdings(types, id);
	vec_each(holding, &types->holdings) {
		if (holding->part == part->source_id)
			vec_push(containers,
				 { read_type(types, holding->holder), holding->offset });
	}
}

/* An unnamed record takes the name of its first typedef, however it was reached. */
static char *qualified_name(struct type *type)
{
	const struct btf_types *types = type->source;

	uint32_t id =
		type->source_id > TYPEDEF_MAX_DISTANCE ? type->source_id - TYPEDEF_MAX_DISTANCE : 1;

	for (; !type->short_name && id < btf__type_cnt(types->btf); id++) {
		const struct btf_type *raw = btf__type_by_id(types->btf, id);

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

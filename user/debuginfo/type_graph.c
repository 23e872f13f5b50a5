#include "debuginfo/type_graph.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "util/bisect.h"
#include "util/scope.h"

enum {
	NAME_MAX_BYTES = 1000
};

void type_pool_clear(struct type_pool *pool)
{
	vec_each(type, &pool->types) {
		vec_free(&(*type)->members);
		free(*type);
	}
	vec_free(&pool->types);
	vec_free_all(&pool->texts);
	pool->void_type = NULL;
}

struct type *type_pool_add(struct type_pool *pool, const struct type *model)
{
	struct type *type = mem_copy(model, sizeof(*type));

	type->pool = pool;
	if (type->bytes > TYPE_MAX_BYTES)
		type->bytes = 0;
	vec_push(&pool->types, type);
	return type;
}

struct type *type_void(struct type_pool *pool)
{
	if (!pool->void_type)
		pool->void_type = type_pool_add(pool, &(struct type){ .name = "void" });
	return pool->void_type;
}

struct type *type_pointer_to(struct type *target)
{
	struct type model = { .kind = TYPE_POINTER, .bytes = 8, .target = target };

	if (!target->pointer)
		target->pointer = type_pool_add(target->pool, &model);
	return target->pointer;
}

struct type *type_array_of(struct type *element, uint64_t count)
{
	struct type model = { .kind = TYPE_ARRAY, .target = type_definition(element) };

	if (__builtin_mul_overflow(count, model.target->bytes, &model.bytes))
		model.bytes = 0;
	return type_pool_add(element->pool, &model);
}

struct type *type_renamed(struct type *type, const char *name)
{
	struct type model = { .kind = type->kind, .bytes = type->bytes, .target = type->target };

	if (type->kind == TYPE_RECORD && !type->alias)
		type->alias = name;
	if (!name || !type_is_scalar(type))
		return type;
	model.short_name = name;
	return type_pool_add(type->pool, &model);
}

/* Rust and Go also name slices, tuples and strings as structs: those read best bare. */
static bool takes_keyword(const struct type *type)
{
	const char *name = type->short_name;

	if (!type->keyword || !name || !(isalpha((unsigned char)name[0]) || name[0] == '_'))
		return false;
	return type->language != LANGUAGE_GO || (strchr(name, '.') && !strchr(name, ' '));
}

static char *tag_name(struct type *type)
{
	scoped_free char *qualified = type->reader ? type->reader->qualified_name(type) : NULL;
	const char *name = qualified ?: type->short_name ?: type->alias;

	if (!name)
		return str_format("%s (unnamed)", type->keyword ?: "type");
	if (takes_keyword(type))
		return str_format("%s %.*s", type->keyword, NAME_MAX_BYTES, name);
	return str_format("%.*s", NAME_MAX_BYTES, name);
}

static char *make_name(struct type *type, int depth);

static char *array_name(struct type *type, int depth)
{
	char *name = make_name(type_element(type), depth + 1);

	for (; type->kind == TYPE_ARRAY && depth < TYPE_MAX_DEPTH; type = type->target, depth++) {
		scoped_free char *shorter = name;

		if (type->bytes && type->target->bytes)
			name = str_format("%s[%" PRIu64 "]", shorter,
					  type->bytes / type->target->bytes);
		else
			name = str_format("%s[]", shorter);
	}
	return name;
}

static char *pointer_name(struct type *type, int depth)
{
	bool to_function = type->target->kind == TYPE_FUNCTION;
	scoped_free char *target =
		make_name(to_function ? type->target->target : type->target, depth + 1);
	const char *space = *target && target[strlen(target) - 1] == '*' ? "" : " ";

	if (to_function)
		return str_format("%s%s(*)()", target, space);
	return str_format("%s%s%c", target, space, type->is_reference ? '&' : '*');
}

static char *make_name(struct type *type, int depth)
{
	if (type->name || depth > TYPE_MAX_DEPTH)
		return str_copy(type->name ?: "...");
	if (type->kind == TYPE_ARRAY)
		return array_name(type, depth);
	if (type->kind == TYPE_POINTER && !type->short_name)
		return pointer_name(type, depth);
	return tag_name(type);
}

const char *type_name(struct type *type)
{
	if (!type->name) {
		char *name = make_name(type, 0);

		vec_push(&type->pool->texts, name);
		type->name = name;
	}
	return type->name;
}

/* A bit-field is matched by accesses near it. What is only declared may be of any size. */
static uint64_t member_end(const struct type *record, const struct member *member)
{
	const struct member *next = member + 1;

	if (next == record->members.items + record->members.count)
		return UINT64_MAX;
	if (member->bit_count)
		return member->offset + BIT_FIELD_MAX_BYTES;
	if (member->type->is_declaration)
		return next->offset > member->offset ? next->offset : UINT64_MAX;
	return member->offset + member->type->bytes;
}

const member_list *type_members(struct type *type)
{
	uint64_t reach = 0;

	if (type->has_members)
		return &type->members;
	type->has_members = true;
	if (type->reader && (type->kind == TYPE_RECORD || type->kind == TYPE_FUNCTION))
		type->reader->read_members(type, &type->members);
	type->has_ordered_members = true;
	vec_each(member, &type->members) {
		member->reach = reach = MAX(reach, member_end(type, member));
		type->has_ordered_members &=
			member == type->members.items || member[-1].offset <= member->offset;
	}
	return &type->members;
}

member_list type_members_near(struct type *type, int64_t offset)
{
	member_list near = *type_members(type);

	if (!type->has_ordered_members || offset < 0 || !near.count)
		return near;
	size_t low = bisect(at, near.count, near.items[at].reach <= (uint64_t)offset), high = low;

	while (high < near.count && near.items[high].offset < (uint64_t)offset + sizeof(uint64_t))
		high++;
	return (member_list){ .items = near.items + low, .count = high - low };
}

struct type *type_definition(struct type *type)
{
	if (!type->is_declaration)
		return type;
	if (!type->definition) {
		type->definition = type;
		type->definition = type->reader->find_definition(type) ?: type;
	}
	return type->definition;
}

static uint32_t shape_hash(struct type *type)
{
	uint32_t hash = 0;

	if (type->shape_hash)
		return type->shape_hash;
	vec_each(member, type_members(type)) {
		hash = XXH32(&member->offset, sizeof(member->offset), hash);
		if (member->name)
			hash = XXH32(member->name, strlen(member->name), hash);
	}
	return type->shape_hash = hash | 1;
}

/* Without its keyword: C++ may declare a class and define a struct. */
static const char *bare_name(struct type *type)
{
	return type_name(type) + (takes_keyword(type) ? strlen(type->keyword) + 1 : 0);
}

static bool same_record(struct type *a, struct type *b)
{
	bool both_defined = !a->is_declaration && !b->is_declaration;

	if (both_defined && a->bytes != b->bytes)
		return false;
	if (!same_text(a->short_name, b->short_name))
		return false;
	if (both_defined && shape_hash(a) != shape_hash(b))
		return false;
	return strcmp(bare_name(a), bare_name(b)) == 0;
}

bool type_same(struct type *a, struct type *b)
{
	for (; a != b; a = a->target, b = b->target) {
		if (a->kind != b->kind)
			return false;
		if (a->kind == TYPE_RECORD)
			return same_record(a, b);
		if (a->bytes != b->bytes)
			return false;
		if (a->kind != TYPE_POINTER && a->kind != TYPE_ARRAY)
			break;
	}
	return true;
}

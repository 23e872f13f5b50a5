#include "types/layout.h"

#include <string.h>

#include "util/member_hash.h"
#include "util/scope.h"

enum {
	/* A larger type is flattened less deeply. */
	LAYOUT_MAX_MEMBERS = 1500,
	PATH_MAX_BYTES = 400,
};

struct known_layout {
	struct type *type;

	struct type_layout *layout;
};

struct flattening {
	struct layout_cache *layouts;
	VEC(struct layout_member) members;
	int max_depth;
	bool only_counts;
	size_t count;
};

void layout_cache_init(struct layout_cache *layouts)
{
	*layouts = (struct layout_cache){ .known = TABLE(struct known_layout, layout) };
}

void layout_cache_clear(struct layout_cache *layouts)
{
	table_each(struct known_layout, known, &layouts->known) {
		free((void *)known->layout->members);
		free(known->layout);
	}
	table_clear(&layouts->known);
	names_clear(&layouts->texts);
}

const char *layout_cache_text(struct layout_cache *layouts, const char *text)
{
	return names_text(&layouts->texts, names_add(&layouts->texts, text));
}

static char *member_path(const char *prefix, const struct member *member)
{
	char *path = str_format("%.*s%s%.200s", PATH_MAX_BYTES, prefix ?: "", prefix ? "." : "",
				member->name);

	for (const struct type *type = member->type; type->kind == TYPE_ARRAY;
	     type = type->target) {
		scoped_free char *shorter = path;

		path = str_format("%s[]", shorter);
	}
	return path;
}

static void add_member(struct flattening *flat, const struct member *member, const char *path,
		       uint64_t offset, int depth)
{
	uint64_t bytes = member->bit_count ? (member->bit_offset + member->bit_count + 7U) / 8
					   : type_definition(member->type)->bytes;

	vec_push(&flat->members, (struct layout_member){
					 .path = layout_cache_text(flat->layouts, path),
					 .type_name = type_name(member->type),
					 .offset = offset,
					 .bytes = bytes,
					 .depth = depth,
					 .bit_offset = member->bit_offset,
					 .bit_count = member->bit_count,
				 });
}

/* The members of base classes and of anonymous members count as the record's own. */
static void flatten(struct flattening *flat, struct type *record, const char *prefix,
		    uint64_t offset, int depth, int nesting)
{
	if (record->kind != TYPE_RECORD || depth > flat->max_depth || nesting >= TYPE_MAX_DEPTH)
		return;
	vec_each(member, type_members(type_definition(record))) {
		scoped_free char *path = NULL;

		if (++flat->count > (flat->max_depth ? LAYOUT_MAX_MEMBERS : 2 * TYPE_MAX_MEMBERS))
			return;
		if (member->name && !flat->only_counts) {
			path = member_path(prefix, member);
			add_member(flat, member, path, offset + member->offset, depth);
		}
		flatten(flat, type_element(member->type), path ?: prefix, offset + member->offset,
			depth + (member->name != NULL), nesting + 1);
	}
}

static int depth_that_fits(struct type *type)
{
	int depth = 12;

	for (; depth; depth = depth > 4 ? depth / 2 : depth - 1) {
		struct flattening trial = { .max_depth = depth, .only_counts = true };

		flatten(&trial, type, NULL, 0, 0, 0);
		if (trial.count <= LAYOUT_MAX_MEMBERS)
			break;
	}
	return depth;
}

/* Of the direct members' names and places: compilers spell one type in different ways. */
static uint32_t hash_members(const struct type_layout *layout)
{
	uint32_t hash = 0;

	for (uint32_t i = 0; i < layout->member_count; i++) {
		const struct layout_member *member = &layout->members[i];

		if (!member->depth)
			hash = member_hash(hash, member->path, member->offset, member->bit_offset,
					   member->bit_count);
	}
	return hash;
}

static struct type_layout *make_layout(struct layout_cache *layouts, struct type *type)
{
	struct flattening flat = { .layouts = layouts, .max_depth = depth_that_fits(type) };
	struct type_layout *layout = mem_alloc(1, sizeof(*layout));

	flatten(&flat, type, NULL, 0, 0, 0);
	layout->name = type_name(type);
	layout->bytes = type->bytes;
	layout->members = flat.members.items;
	layout->member_count = flat.members.count;
	layout->hash = hash_members(layout);
	return layout;
}

const struct type_layout *layout_cache_of(struct layout_cache *layouts, struct type *type)
{
	struct known_layout *known = table_put(&layouts->known, &type, NULL);

	if (!known->layout)
		known->layout = make_layout(layouts, type);
	return known->layout;
}

/* The records that have a given record as a member. Each unit is searched once, for all of them. */
#include "debuginfo/die.h"
#include "debuginfo/dwarf_types_private.h"

enum {
	SEARCH_MAX_ENTRIES = 1 << 20,
	HEIRS_MAX_ENTRIES = 3 << 20,
	REMEMBERED_TYPES = 509,
};

struct search {
	struct unit_embeddings *found;
	size_t budget;
	const void *scalars[REMEMBERED_TYPES]; /* most members have one of a few types */
};

static bool is_transparent(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* Looks at the entries alone, to keep the unit's other types unread. */
static bool record_of(Dwarf_Die *member, Dwarf_Die *type)
{
	*type = *member;
	for (int depth = 0; depth < TYPE_MAX_DEPTH && die_reference(type, DW_AT_type, type);
	     depth++) {
		if (!is_transparent(die_tag(type)))
			return die_is_record(type);
	}
	return false;
}

static bool is_embedding(struct search *search, Dwarf_Die *member, Dwarf_Die *type)
{
	if (!die_reference(member, DW_AT_type, type))
		return false;
	const void *declared = type->addr;
	const void **scalar = &search->scalars[(uintptr_t)declared % REMEMBERED_TYPES];

	if (*scalar != declared && record_of(member, type))
		return !die_has(member, DW_AT_declaration);
	*scalar = declared;
	return false;
}

static void search_scope(struct search *search, Dwarf_Die *scope, int depth)
{
	bool is_record = die_is_record(scope);

	die_each_child(child, scope)
	{
		int tag = die_tag(&child);
		Dwarf_Die other;

		if (!search->budget || depth > TYPE_MAX_DEPTH)
			return;
		search->budget--;
		if (tag == DW_TAG_namespace || tag_is_record(tag))
			search_scope(search, &child, depth + 1);
		else if (tag == DW_TAG_imported_unit && die_reference(&child, DW_AT_import, &other))
			search_scope(search, &other, depth + 1);
		else if (tag == DW_TAG_array_type && is_embedding(search, &child, &other))
			vec_push(&search->found->all,
				 (struct embedding){ str_hash(die_name(&other), 0), scope->cu, NULL,
						     child.addr });
		else if (is_record && (tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
			 is_embedding(search, &child, &other))
			vec_push(&search->found->all,
				 (struct embedding){ str_hash(die_name(&other), 0), scope->cu,
						     scope->addr, child.addr });
	}
}

static struct unit_embeddings embeddings_of(struct dwarf_types *types, Dwarf_Die *unit)
{
	bool added;
	struct search search = { .found = table_put(&types->embeddings, &unit->addr, &added),
				 .budget = SEARCH_MAX_ENTRIES };

	if (added) {
		search_scope(&search, unit, 0);
		search.found->entries = SEARCH_MAX_ENTRIES - search.budget;
		search.found->is_cut = !search.budget;
	}
	return *search.found;
}

static void add_once(container_list *containers, struct container container)
{
	vec_each(known, containers) {
		if (known->offset == container.offset && type_same(known->type, container.type))
			return;
	}
	vec_push(containers, container);
}

/* False if the unit is too large. */
static bool add_containers(struct dwarf_types *types, Dwarf_Die *unit, struct type *part,
			   bool as_base, container_list *containers)
{
	const struct unit_embeddings embeddings = embeddings_of(types, unit);
	uint64_t name_hash = str_hash(part->short_name, 0);

	vec_each(embedding, &embeddings.all) {
		if (embedding->name_hash != name_hash || !embedding->record ||
		    containers->count > CONTAINERS_MAX)
			continue;
		Dwarf_Die record = { .addr = embedding->record, .cu = embedding->cu };
		Dwarf_Die member = { .addr = embedding->member, .cu = embedding->cu }, type;
		Dwarf_Word offset;

		if (as_base && die_tag(&member) != DW_TAG_inheritance)
			continue;
		if (record_of(&member, &type) && type_same(dwarf_read_type(types, &type), part) &&
		    dwarf_member_offset(&member, &offset) && offset <= TYPE_MAX_BYTES)
			add_once(containers,
				 (struct container){ dwarf_read_type(types, &record), offset });
	}
	return !embeddings.is_cut;
}

/* With LTO, types stay in the units of their source files. False if that is `unit`. */
static bool home_unit(struct dwarf_types *types, const Dwarf_Die *unit, const struct type *type,
		      Dwarf_Die *home)
{
	if (type->source != types)
		return false;
	*home = dwarf_type_die(type);
	return dwarf_diecu(home, home, NULL, NULL) && home->addr != unit->addr;
}

void dwarf_containers(struct dwarf_types *types, Dwarf_Die *unit, struct type *part,
		      container_list *containers)
{
	bool is_whole = add_containers(types, unit, part, false, containers);
	Dwarf_Die home;

	if (is_whole && containers->count <= CONTAINERS_MAX && home_unit(types, unit, part, &home))
		is_whole = add_containers(types, &home, part, false, containers);
	if (is_whole)
		return;
	/* The only container among some may not be the only one among all. */
	containers->count = 0;
	debug_info_tell_limit(
		types->info,
		"a unit has too many types to search for those that embed another, so container_of stays outside-type");
}

/* gcc defines a class with a vtable only where that is, and clang any with a constructor. */
static bool may_lack_heirs(struct dwarf_types *types, Dwarf_Die *unit, struct type *base)
{
	if (base->source != types)
		return false;
	Dwarf_Die die = dwarf_type_die(base);

	return die_has(&die, DW_AT_containing_type) || !dwarf_is_by_gcc(unit);
}

void dwarf_heirs(struct dwarf_types *types, Dwarf_Die *unit, struct type *base,
		 container_list *containers)
{
	Dwarf_CU *cursor = NULL;
	size_t entries = 0;
	Dwarf_Die other;

	if (!may_lack_heirs(types, unit, base))
		return;
	while (containers->count <= CONTAINERS_MAX &&
	       debug_info_next_unit(types->info, &cursor, &other)) {
		entries += embeddings_of(types, &other).entries;
		if (entries <= HEIRS_MAX_ENTRIES &&
		    add_containers(types, &other, base, true, containers))
			continue;
		containers->count = 0;
		debug_info_tell_limit(
			types->info,
			"its debug info is too large to search for all derived classes, so a downcast with no variable stays outside-type");
		return;
	}
}

static bool unit_has_array(struct dwarf_types *types, Dwarf_Die *unit, struct type *element)
{
	const struct unit_embeddings embeddings = embeddings_of(types, unit);
	uint64_t name_hash = str_hash(element->short_name, 0);

	vec_each(embedding, &embeddings.all) {
		Dwarf_Die array = { .addr = embedding->member, .cu = embedding->cu }, type;

		if (embedding->name_hash == name_hash && !embedding->record &&
		    record_of(&array, &type) && type_same(dwarf_read_type(types, &type), element))
			return true;
	}
	return false;
}

bool dwarf_has_array_of(struct dwarf_types *types, Dwarf_Die *unit, struct type *element)
{
	Dwarf_Die home;

	return unit_has_array(types, unit, element) ||
	       (home_unit(types, unit, element, &home) && unit_has_array(types, &home, element));
}

#include "worker/description.h"

#include "debuginfo/unwind_rules.h"
#include "util/scope.h"

static uint32_t add_type(struct profile *store, const struct type_layout *layout)
{
	struct profile_type type = { .name = site_map_name(store, layout->name),
				     .layout_hash = layout->hash,
				     .bytes = layout->bytes,
				     .member_count = layout->member_count };
	const struct profile_type *known = table_find(&store->types, &type);

	if (known)
		return table_id(&store->types, known);
	scoped_free struct profile_member *members = mem_alloc(type.member_count, sizeof(*members));

	for (uint32_t i = 0; i < type.member_count; i++) {
		const struct layout_member *member = &layout->members[i];

		members[i].path = site_map_name(store, member->path);
		members[i].type_name = site_map_name(store, member->type_name);
		members[i].offset = member->offset;
		members[i].bytes = member->bytes;
		members[i].depth = member->depth;
		members[i].bit_offset = member->bit_offset;
		members[i].bit_count = member->bit_count;
	}
	return profile_add_type(store, &type, members);
}

static const struct data_range *data_of(const struct visit *visit, const struct site_key *key,
					struct data_range *range)
{
	uint64_t base = binary_base_address(visit->binary);

	*range = (struct data_range){ base + key->data_low, base + key->data_high };
	return key->data_high ? range : NULL;
}

static struct typed_access type_access(const struct visit *visit, const struct insn *insn)
{
	struct typed_access access = { .miss = TYPE_MISS_BAD_DEBUG_INFO };

	if (!insn_accesses_data(insn))
		access.miss =
			insn->op == OP_STACK ? TYPE_MISS_STACK_OPERATION : TYPE_MISS_NO_ACCESS;
	else if (visit->typed)
		access = typed_function_access(visit->typed, insn, NULL);
	return access;
}

static void set_data(struct profile *store, struct typed_access access, struct profile_site *site)
{
	site->type_miss = access.miss;
	site->type = access.type ? add_type(store, access.type) : 0;
	if (access.type)
		site->type_from = access.is_from_btf ? TYPE_FROM_BTF : TYPE_FROM_DWARF;
	site->type_offset = access.type ? access.offset : 0;
	site->field = site_map_name(store, access.field);
	site->variable = site_map_name(store, access.variable);
	site->via = site_map_name(store, access.via);
}

/* Few can move the kernel's fields, and every run would pay for typing more of its code. */
static name_id add_companions(struct visit *visit, const struct insn *insn)
{
	scoped_free char *text =
		binary_is_kernel(visit->binary)
			? NULL
			: companions_find(&visit->companions, visit->function, visit->typed, insn);

	return site_map_name(visit->store, text);
}

static void add_access(struct visit *visit, const struct insn *insn, struct profile_site *site)
{
	set_data(visit->store, type_access(visit, insn), site);
	site->op = site->type_miss == TYPE_MISS_STACK_OPERATION ? OP_STACK : insn->op;
	if (!insn_accesses_data(insn))
		return;
	site->access_bytes = insn->memory.bytes;
	site->companions = site->type ? add_companions(visit, insn) : 0;
	site->pattern =
		access_pattern_of(&visit->patterns, visit->function, insn, &site->stride_bytes);
	site->wave = access_wave_of(&visit->patterns, visit->function, insn);
}

static uint8_t return_slot_at(struct visit *visit, uint64_t address)
{
	const struct insn *insn = function_insn_at(visit->function, address);

	if (!visit->return_slots)
		visit->return_slots = unwind_return_slots(visit->binary, visit->function);
	return insn ? visit->return_slots[insn - visit->function->insns.items] : RETURN_SLOT_NONE;
}

struct profile_site describe_site(struct visit *visit, const struct site_key *key)
{
	struct profile_site site = { .offset = key->offset,
				     .kind = key->kind,
				     .symbol = visit->name,
				     .type_miss = TYPE_MISS_NO_CODE };
	enum type_miss miss;
	uint64_t address;

	if (!binary_offset_to_address(visit->binary, code_offset(key), &address))
		return site;
	if (visit->name)
		site.symbol_offset = address + (key->kind == SITE_RETURN) - visit->symbol.address;
	const struct insn *insn = find_access(visit, address, key->kind, &miss);

	site.frame = add_frames(visit, insn ? insn->address : address);
	site.type_miss = miss;
	if (key->kind != SITE_RETURN && miss != TYPE_MISS_NO_CODE && miss != TYPE_MISS_TOO_LARGE)
		site.op = miss == TYPE_MISS_STACK_OPERATION ? OP_STACK : OP_NONE;
	if (insn)
		add_access(visit, insn, &site);
	if (visit->function && key->kind != SITE_RETURN)
		site.return_slot = return_slot_at(visit, address);
	return site;
}

struct profile_site describe_range(struct visit *visit, const struct site_key *key)
{
	struct profile_site site = { .offset = key->offset, .kind = key->kind };
	struct typed_access access = { .miss = TYPE_MISS_NO_VARIABLE };
	const struct insn *insn = NULL;
	struct data_range range;
	enum type_miss miss;
	uint64_t address;

	if (binary_offset_to_address(visit->binary, key->offset, &address))
		insn = find_access(visit, address, key->kind, &miss);
	if (insn && visit->typed && data_of(visit, key, &range))
		typed_function_add_range(visit->typed, insn, &range, &access);
	set_data(visit->store, access, &site);
	return site;
}

char *explain_site(struct visit *visit, const struct site_key *key)
{
	enum type_miss miss = TYPE_MISS_NO_CODE;
	const struct insn *insn = NULL;
	struct data_range range;
	uint64_t address;

	if (binary_offset_to_address(visit->binary, key->offset, &address))
		insn = find_access(visit, address, key->kind, &miss);
	if (insn)
		return typed_function_explain(visit->typed, insn, data_of(visit, key, &range));
	if (miss == TYPE_MISS_BRANCH_TARGET)
		return str_copy(
			"Several instructions can run just before this one. A sample that shows which is charged to that one, and the rest stay here.\n");
	if (miss == TYPE_MISS_NO_ACCESS && key->kind != SITE_RETURN)
		return str_copy("No instruction that can run just before this one touches data.\n");
	if (miss == TYPE_MISS_STACK_OPERATION)
		return str_copy("A call returns to this instruction, so a return ran before it.\n");
	if (miss == TYPE_MISS_TOO_LARGE)
		return str_copy("This function is too large to decode.\n");
	return str_copy("No instruction could be decoded here.\n");
}

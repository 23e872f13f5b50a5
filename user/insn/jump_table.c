#include "insn/jump_table.h"

enum {
	NEAR_INSNS = 16,       /* the bounds check and the load are this close to the jump */
	HOISTED_INSNS = 32768, /* the table's address may be set far away, outside a loop */
};

/* A target is base + (entry << shift). */
struct jump_table {
	uint64_t address, base;
	uint8_t entry_bytes, shift;
	bool is_signed;
};

/* The instruction just before `user` that gives `reg` its value. */
static const struct insn *near_definition(const struct function *function, const struct insn *user,
					  unsigned int reg)
{
	const struct insn *insn = user;

	while (insn > function->insns.items && user - insn < NEAR_INSNS &&
	       insn_falls_through(--insn))
		if (insn->written & register_bit(reg))
			return insn;
	return NULL;
}

static bool is_from_global_pointer(const struct function *function, const struct insn *insn)
{
	return function->global_pointer && insn->kind == INSN_ADD &&
	       insn->a.reg == function->abi->fixed.global && insn->b.kind == OPERAND_IMMEDIATE;
}

/* The address that `insn` puts in its result with lea, adr, adrp and add, or from the TOC pointer;
 * else 0. */
static uint64_t address_set_by(const struct function *function, const struct insn *insn)
{
	const struct insn *page;

	if (insn->kind == INSN_LEA && (insn->flags & INSN_PC_RELATIVE))
		return insn->memory.displacement;
	if (insn->kind != INSN_ADD || insn->b.kind != OPERAND_IMMEDIATE)
		return 0;
	if (is_from_global_pointer(function, insn))
		return function->global_pointer + insn->b.immediate;
	page = near_definition(function, insn, insn->a.reg);
	if (page && is_from_global_pointer(function, page))
		return function->global_pointer + page->b.immediate + insn->b.immediate;
	if (!page || !(page->flags & INSN_PAGE))
		return 0;
	return (uint64_t)page->memory.displacement + insn->b.immediate;
}

/* Far from `user` this goes by address order, not by control flow: the entries must bear it out. */
static uint64_t address_in(const struct function *function, const struct insn *user,
			   unsigned int reg)
{
	const struct insn *insn = near_definition(function, user, reg);

	if (insn)
		return address_set_by(function, insn);
	for (insn = user; insn > function->insns.items && user - insn < HOISTED_INSNS;)
		if ((--insn)->dst.reg == reg && address_set_by(function, insn))
			return address_set_by(function, insn);
	return 0;
}

static bool find_entries(const struct function *function, const struct insn *load,
			 struct jump_table *table)
{
	const struct memory_operand *memory;
	unsigned int base;

	if (!load || load->a.kind != OPERAND_MEMORY || load->memory.index == REGISTER_NONE)
		return false;
	memory = &load->memory;
	base = memory->base;
	table->address = memory->displacement;
	table->entry_bytes = load->a.bytes;
	table->is_signed = load->a.is_signed;
	if (base != REGISTER_NONE)
		table->address +=
			address_in(function, load, base)
				?: (memory->shift ? 0 : address_in(function, load, memory->index));
	return table->address && table->entry_bytes && table->entry_bytes <= 8;
}

static bool find_relative_entries(const struct function *function, const struct insn *sum,
				  const struct operand *base, const struct operand *entry,
				  struct jump_table *table)
{
	if (base->kind != OPERAND_REGISTER ||
	    !find_entries(function, near_definition(function, sum, entry->reg), table))
		return false;
	table->base = address_in(function, sum, base->reg);
	table->shift = entry->shift;
	table->is_signed |= entry->is_signed;
	return table->base;
}

static bool find_table(const struct function *function, const struct insn *jump,
		       struct jump_table *table)
{
	const struct insn *source = jump->a.kind == OPERAND_MEMORY
					    ? jump
					    : near_definition(function, jump, jump->a.reg);

	if (source && source->kind == INSN_MOVE && source->dst.reg >= REGISTER_VECTOR) /* mtctr */
		source = near_definition(function, source, source->a.reg);
	if (source && source->kind == INSN_ADD)
		return find_relative_entries(function, source, &source->a, &source->b, table) ||
		       find_relative_entries(function, source, &source->b, &source->a, table);
	return find_entries(function, source, table) && table->entry_bytes == 8;
}

/* It leaves for the default case, or jumps over the way there. */
static bool is_bounds_branch(const struct insn *insn, const struct insn *jump)
{
	return insn->condition == CONDITION_ABOVE ||
	       (insn->condition == CONDITION_BELOW_OR_EQUAL && insn->target > insn->address &&
		insn->target <= jump->address);
}

/* The number of entries that a bounds check before the jump allows; 0 if there is none. */
static uint64_t checked_entries(const struct function *function, const struct insn *jump)
{
	const struct insn *insn = jump;
	bool after_check = false;

	while (insn > function->insns.items && jump - insn < NEAR_INSNS) {
		insn--;
		if (after_check && ((insn->flags & INSN_SETS_FLAGS) || insn->kind == INSN_COMPARE))
			return insn->kind == INSN_COMPARE && insn->b.kind == OPERAND_IMMEDIATE
				       ? (uint64_t)insn->b.immediate + 1
				       : 0;
		if (is_bounds_branch(insn, jump))
			after_check = true;
		else if (insn->kind == INSN_BRANCH || insn->kind == INSN_CALL)
			break;
	}
	return 0;
}

/* 0 if the entry leads to no instruction. */
static uint64_t read_target(const struct function *function, const struct jump_table *table,
			    uint64_t index)
{
	uint64_t entry = 0, sign = table->is_signed ? 1ULL << (table->entry_bytes * 8 - 1) : 0;

	if (function->reader.read(function->reader.context,
				  table->address + index * table->entry_bytes, &entry,
				  table->entry_bytes))
		return 0;
	uint64_t target = table->base + (((entry ^ sign) - sign) << table->shift);
	const struct insn *insn = function_insn_holding(function, target);

	return (insn ? insn->address == target : code_range_holds(function->whole, target)) ? target
											    : 0;
}

void jump_table_targets(const struct function *function, const struct insn *jump,
			address_list *targets)
{
	struct jump_table table = { 0 };
	uint64_t checked = checked_entries(function, jump);

	if (checked > FUNCTION_MAX_TABLE_ENTRIES)
		checked = 0;
	/* Unchecked, a table ends at its first bad entry; but any short entry looks good. */
	if (!find_table(function, jump, &table) || (!checked && table.entry_bytes < 4))
		return;
	for (uint64_t i = 0; i < (checked ? checked : FUNCTION_MAX_TABLE_ENTRIES); i++) {
		uint64_t target = read_target(function, &table, i);

		if (target)
			vec_push(targets, target);
		else if (!checked)
			break;
	}
}

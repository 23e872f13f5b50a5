#include "insn/formula.h"

#include <sys/param.h>

enum {
	MOST_TRIES = 64,
};

/*
 * A moment is the number of the path's instructions that ran after it. So the one at `index` ran
 * from the moment index + 1 to the moment `index`.
 */
static bool value_at(struct formula *formula, unsigned int reg, unsigned int moment,
		     unsigned int bytes);

void path_find(struct path *path, const struct function *function, const struct insn *last,
	       uint64_t ip)
{
	path->count = 0;
	path->ip = ip;
	for (; last && last->kind != INSN_CALL && path->count < PATH_INSNS;
	     last = function_only_previous(function, last))
		path->insns[path->count++] = last;
}

static struct operand plain_register(unsigned int reg, unsigned int bytes)
{
	return (struct operand){ .kind = OPERAND_REGISTER, .reg = reg, .bytes = bytes };
}

bool formula_base(struct formula *formula, unsigned int index, const struct memory_operand *memory,
		  unsigned int bytes)
{
	const struct insn *insn = formula->path->insns[index];
	struct operand base = plain_register(memory->base, 8);

	if (memory->segment == SEGMENT_GS ||
	    ((insn->flags & INSN_ODD_ADDRESS) && !insn_is_gather(insn)))
		return false;
	if (insn->flags & INSN_PC_RELATIVE)
		script_add(formula->script, ACTION_SET, RECIPE_REGISTER_IP, 0);
	else if (memory->base == REGISTER_NONE)
		script_add_number(formula->script, ACTION_SET, 0);
	else if (!formula_operand(formula, index, &base, bytes))
		return false;
	if (memory->segment == SEGMENT_FS)
		script_add(formula->script, ACTION_ADD, RECIPE_REGISTER_TLS, 0);
	return true;
}

bool formula_add_index(struct formula *formula, unsigned int index,
		       const struct memory_operand *memory, unsigned int bytes)
{
	struct operand scaled = plain_register(memory->index, memory->index_bytes);

	scaled.shift = memory->shift;
	scaled.is_signed = memory->index_signed;
	return memory->index == REGISTER_NONE ||
	       formula_apply(formula, ACTION_ADD, index, &scaled, bytes);
}

/* Of that instruction's operand, less the displacement. */
static bool address_of(struct formula *formula, unsigned int index, unsigned int bytes)
{
	const struct memory_operand *memory = &formula->path->insns[index]->memory;

	return formula_base(formula, index, memory, bytes) &&
	       formula_add_index(formula, index, memory, bytes);
}

/* False if it has been overwritten for certain. */
static bool may_remain(struct formula *formula, unsigned int index)
{
	const struct insn *insn = formula->path->insns[index];

	for (unsigned int i = 0; i < index && formula->reach != REACH_AHEAD; i++) {
		const struct insn *later = formula->path->insns[i];

		if (!insn_stores(later))
			continue;
		if (same_place(&later->memory, &insn->memory))
			return false;
		formula->may_be_stale = true;
	}
	return true;
}

/* Reads, now, what that instruction loaded or stored at this offset of its operand. */
static bool read_again(struct formula *formula, unsigned int index, unsigned int offset,
		       unsigned int bytes)
{
	const struct insn *insn = formula->path->insns[index];

	if (formula->reach == REACH_REGISTERS || insn->op == OP_RMW ||
	    !(insn->flags & INSN_HAS_MEMORY) || (insn->flags & INSN_ODD_ADDRESS) ||
	    !may_remain(formula, index) || !address_of(formula, index, 8))
		return false;
	script_add_number(formula->script, ACTION_LOAD,
			  (int64_t)(insn_displacement(insn, formula->path->ip) + offset));
	script_narrow(formula->script, bytes, false);
	formula->has_loaded = true;
	return true;
}

static bool shifted_right(struct formula *formula, unsigned int index,
			  const struct operand *operand)
{
	if (!value_at(formula, operand->source, index + 1, operand->bytes))
		return false;
	script_narrow(formula->script, operand->bytes, operand->is_signed);
	script_add_number(formula->script,
			  operand->is_signed ? ACTION_SHIFT_SIGNED : ACTION_SHIFT_RIGHT,
			  operand->shift);
	return true;
}

bool formula_operand(struct formula *formula, unsigned int index, const struct operand *operand,
		     unsigned int bytes)
{
	unsigned int own_bytes = MIN(bytes, operand->bytes);

	if (operand->kind == OPERAND_IMMEDIATE) {
		script_add_number(formula->script, ACTION_SET,
				  bytes == 8 ? operand->immediate : (int32_t)operand->immediate);
		return true;
	}
	if (operand->kind == OPERAND_SHIFTED_RIGHT)
		return shifted_right(formula, index, operand);
	if (operand->kind == OPERAND_NONE || operand->high_half ||
	    __builtin_popcount(own_bytes) != 1)
		return false;
	if (operand->kind == OPERAND_MEMORY
		    ? !read_again(formula, index, 0, own_bytes)
		    : !value_at(formula, operand->reg, index + 1, own_bytes))
		return false;
	if (own_bytes < bytes)
		script_narrow(formula->script, own_bytes, operand->is_signed);
	if (operand->shift)
		script_add_number(formula->script, ACTION_SHIFT_LEFT, operand->shift);
	return true;
}

bool formula_apply(struct formula *formula, enum action_op op, unsigned int index,
		   const struct operand *operand, unsigned int bytes)
{
	size_t start = formula->script->count;

	if (op == ACTION_ADD && operand->kind == OPERAND_IMMEDIATE) {
		script_add_number(formula->script, op, operand->immediate);
		return true;
	}
	if (!formula_operand(formula, index, operand, bytes))
		return false;
	script_combine(formula->script, op, start);
	return true;
}

static bool shift_result(struct formula *formula, unsigned int index, unsigned int bytes)
{
	const struct insn *insn = formula->path->insns[index];
	bool is_left = insn->kind == INSN_SHIFT_LEFT, is_signed = insn->flags & INSN_FILLS_SIGN;
	enum action_op op = is_left	? ACTION_SHIFT_LEFT
			    : is_signed ? ACTION_SHIFT_SIGNED
					: ACTION_SHIFT_RIGHT;
	unsigned int count_mask = insn->dst.bytes * 8 - 1;

	if (insn->dst.bytes < 4 ||
	    !formula_operand(formula, index, &insn->a, is_left ? bytes : insn->dst.bytes))
		return false;
	if (!is_left)
		script_narrow(formula->script, insn->dst.bytes, is_signed);
	if (insn->b.kind == OPERAND_IMMEDIATE) {
		script_add_number(formula->script, op, insn->b.immediate & count_mask);
		return true;
	}
	size_t start = formula->script->count;

	if (!formula_operand(formula, index, &insn->b, 1))
		return false;
	if (insn->dst.bytes < 8)
		script_add_number(formula->script, ACTION_AND, count_mask);
	script_combine(formula->script, op, start);
	return true;
}

/* Moves the field to the top, and from there to its place. */
static bool field_result(struct formula *formula, unsigned int index)
{
	const struct insn *insn = formula->path->insns[index];
	int64_t low = insn->b.immediate, width = insn->c.immediate;
	int64_t from = insn->kind == INSN_EXTRACT ? low : 0;

	if ((insn->kind == INSN_INSERT && !(insn->flags & INSN_CLEARS_REST)) || width < 1 ||
	    low < 0 || low + width > 64 ||
	    !formula_operand(formula, index, &insn->a, from + width > 32 ? 8 : 4))
		return false;
	script_add_number(formula->script, ACTION_SHIFT_LEFT, 64 - from - width);
	script_add_number(formula->script,
			  insn->flags & INSN_FILLS_SIGN ? ACTION_SHIFT_SIGNED : ACTION_SHIFT_RIGHT,
			  64 - width - (low - from));
	if (insn->dst.shift)
		script_add_number(formula->script, ACTION_SHIFT_LEFT, insn->dst.shift);
	return true;
}

/* Bytes that a mask clears need not be known. */
static unsigned int bytes_kept(const struct insn *insn, unsigned int bytes)
{
	uint64_t mask = insn->b.immediate;

	if (insn->kind != INSN_AND || insn->b.kind != OPERAND_IMMEDIATE)
		return bytes;
	return MIN(bytes, mask <= UINT8_MAX    ? 1U
			  : mask <= UINT16_MAX ? 2
			  : mask <= UINT32_MAX ? 4
					       : 8);
}

static bool binary_result(struct formula *formula, unsigned int index, enum action_op op,
			  unsigned int bytes)
{
	const struct insn *insn = formula->path->insns[index];

	return formula_operand(formula, index, &insn->a, bytes_kept(insn, bytes)) &&
	       formula_apply(formula, op, index, &insn->b, bytes) &&
	       (insn->c.kind == OPERAND_NONE ||
		formula_apply(formula, ACTION_ADD, index, &insn->c, bytes));
}

static bool computed_result(struct formula *formula, unsigned int index, unsigned int bytes)
{
	static const uint8_t binary_ops[INSN_TRAP + 1] = {
		[INSN_ADD] = ACTION_ADD, [INSN_SUB] = ACTION_SUB, [INSN_MUL] = ACTION_MUL,
		[INSN_AND] = ACTION_AND, [INSN_OR] = ACTION_OR,	  [INSN_XOR] = ACTION_XOR,
	};
	const struct insn *insn = formula->path->insns[index];

	if (insn->kind == INSN_MOVE || insn->kind == INSN_LOAD || insn->kind == INSN_PACK)
		return formula_operand(formula, index, &insn->a, bytes);
	if (insn->dst.reg >= REGISTER_VECTOR)
		return false;
	if (insn->kind == INSN_SHIFT_LEFT || insn->kind == INSN_SHIFT_RIGHT)
		return shift_result(formula, index, bytes);
	if (insn->kind == INSN_EXTRACT || insn->kind == INSN_INSERT)
		return field_result(formula, index);
	if (insn->kind != INSN_LEA)
		return binary_ops[insn->kind] &&
		       binary_result(formula, index, binary_ops[insn->kind], bytes);
	if (insn->memory.segment || !address_of(formula, index, bytes))
		return false;
	script_add_number(formula->script, ACTION_ADD,
			  (int64_t)insn_displacement(insn, formula->path->ip));
	return true;
}

/* What it added to `reg` as the base of its address. */
static int32_t base_moved_by(const struct insn *insn, unsigned int reg)
{
	bool is_moved = reg == insn->memory.base && reg != insn->dst.reg && reg != insn->dst2.reg;

	return is_moved && !(insn->flags & INSN_REPEATS) ? insn->memory.writeback : 0;
}

bool formula_result(struct formula *formula, unsigned int index, unsigned int reg,
		    unsigned int bytes)
{
	const struct insn *insn = formula->path->insns[index];

	if (base_moved_by(insn, reg)) {
		if (!value_at(formula, reg, index + 1, bytes))
			return false;
		script_add_number(formula->script, ACTION_ADD, base_moved_by(insn, reg));
		return true;
	}
	if (insn->kind == INSN_LOAD && reg == insn->dst2.reg)
		return bytes <= insn->a.bytes && read_again(formula, index, insn->a.bytes, bytes);
	return reg == insn->dst.reg && bytes <= insn->dst.bytes &&
	       computed_result(formula, index, bytes);
}

static bool is_whole(const struct operand *operand, unsigned int reg, unsigned int bytes)
{
	return operand->kind == OPERAND_REGISTER && operand->reg == reg && !operand->shift &&
	       operand->bytes >= bytes;
}

/* The first instruction from that moment on that wrote `reg`; or -1. */
static int overwriter_of(const struct path *path, unsigned int reg, unsigned int moment)
{
	int index = (int)moment - 1;

	while (index >= 0 && !(path->insns[index]->written & register_bit(reg)))
		index--;
	return index;
}

/* The last one before that moment that wrote it; or the path's count. */
static unsigned int maker_of(const struct path *path, unsigned int reg, unsigned int moment)
{
	while (moment < path->count && !(path->insns[moment]->written & register_bit(reg)))
		moment++;
	return moment;
}

static bool from_copies(struct formula *formula, unsigned int reg, unsigned int moment,
			unsigned int bytes);

static bool undo_sum(struct formula *formula, unsigned int index, unsigned int reg,
		     unsigned int bytes)
{
	const struct insn *insn = formula->path->insns[index];
	bool is_first = is_whole(&insn->a, reg, bytes);
	const struct operand *other = is_first ? &insn->b : &insn->a;
	enum action_op inverse = insn->kind == INSN_XOR	  ? ACTION_XOR
				 : insn->kind == INSN_ADD ? ACTION_SUB
							  : ACTION_ADD;

	return (is_first || (insn->kind != INSN_SUB && is_whole(&insn->b, reg, bytes))) &&
	       (other->kind == OPERAND_SHIFTED_RIGHT ? other->source : other->reg) != reg &&
	       from_copies(formula, insn->dst.reg, index, bytes) &&
	       formula_apply(formula, inverse, index, other, bytes);
}

static bool undo_offset(struct formula *formula, unsigned int index, unsigned int reg,
			uint64_t offset, unsigned int bytes)
{
	if (!from_copies(formula, reg, index, bytes))
		return false;
	script_add_number(formula->script, ACTION_ADD, (int64_t)-offset);
	return true;
}

/* From what this instruction made of `reg`. */
static bool undo(struct formula *formula, unsigned int index, unsigned int reg, unsigned int bytes)
{
	const struct insn *insn = formula->path->insns[index];
	const struct memory_operand *memory = &insn->memory;

	if (base_moved_by(insn, reg))
		return undo_offset(formula, index, reg, base_moved_by(insn, reg), bytes);
	if (insn->kind == INSN_STORE)
		return is_whole(&insn->a, reg, bytes) && read_again(formula, index, 0, bytes);
	if (insn->dst.reg >= REGISTER_VECTOR || insn->dst.bytes < bytes)
		return false;
	if (insn->kind == INSN_MOVE)
		return is_whole(&insn->a, reg, bytes) &&
		       undo_offset(formula, index, insn->dst.reg, 0, bytes);
	if (insn->kind == INSN_LEA)
		return memory->base == reg && memory->index == REGISTER_NONE &&
		       undo_offset(formula, index, insn->dst.reg, memory->displacement, bytes);
	return (insn->kind == INSN_ADD || insn->kind == INSN_SUB || insn->kind == INSN_XOR) &&
	       undo_sum(formula, index, reg, bytes);
}

/* From the register itself, or from what was made of it after that moment. */
static bool from_copies(struct formula *formula, unsigned int reg, unsigned int moment,
			unsigned int bytes)
{
	int last_reader = overwriter_of(formula->path, reg, moment);
	size_t start = formula->script->count;

	if (reg >= REGISTER_VECTOR)
		return false;
	if (last_reader < 0) {
		script_add(formula->script, ACTION_SET, reg, 0);
		return true;
	}
	for (unsigned int index = last_reader; index < moment; index++) {
		const struct insn *insn = formula->path->insns[index];

		if (!(insn->read & register_bit(reg)) || insn == formula->tested)
			continue;
		if (formula->tries++ < MOST_TRIES && undo(formula, index, reg, bytes))
			return true;
		formula->script->count = start;
	}
	return false;
}

/* A result of 4 bytes clears the rest of its register. */
static bool clears_top(const struct insn *insn, unsigned int reg)
{
	return reg < REGISTER_VECTOR && insn->dst.reg == reg && insn->dst.bytes == 4 &&
	       insn->kind != INSN_EXCHANGE;
}

static bool value_at(struct formula *formula, unsigned int reg, unsigned int moment,
		     unsigned int bytes)
{
	const struct path *path = formula->path;
	unsigned int maker = maker_of(path, reg, moment);
	bool is_ahead = formula->reach == REACH_AHEAD, is_made = maker < path->count;
	size_t start = formula->script->count;

	if (reg < REGISTER_VECTOR && (is_ahead ? !is_made : overwriter_of(path, reg, moment) < 0)) {
		script_add(formula->script, ACTION_SET, reg, 0);
		return true;
	}
	if (formula->tries++ >= MOST_TRIES)
		return false;
	unsigned int known_bytes =
		is_made && clears_top(path->insns[maker], reg) ? MIN(bytes, 4) : bytes;

	if (is_ahead || !from_copies(formula, reg, maker, known_bytes)) {
		formula->script->count = start;
		if (!is_made || !formula_result(formula, maker, reg, known_bytes))
			return false;
	}
	if (known_bytes < bytes)
		script_narrow(formula->script, known_bytes, false);
	return true;
}

bool formula_after(struct formula *formula, unsigned int index, unsigned int reg,
		   unsigned int bytes)
{
	return from_copies(formula, reg, index, bytes);
}

/* What each instruction does to the registers and the stack slots. */
#include "types/flow.h"

/* The results of one instruction, which take effect together. */
struct results {
	struct value values[3];
	uint8_t registers[3];
	unsigned int count;
};

static void set_register(struct results *results, unsigned int reg, struct value value)
{
	results->values[results->count] = value;
	results->registers[results->count++] = reg;
}

static void put(struct flow_point *at, struct results *results, const struct operand *operand,
		struct value value)
{
	if (operand->kind == OPERAND_MEMORY) {
		struct value address = point_address(at);

		point_store(at, &address, at->insn->memory.bytes, &value);
	} else if (operand->kind == OPERAND_REGISTER && !operand->high_half) {
		set_register(results, operand->reg, value_cut(&value, operand->bytes));
	}
}

static struct value second_of_pair(struct flow_point *at, uint32_t bytes)
{
	struct value address = point_effective_address(at);

	if (at->flow->insns[point_index(at)].hint)
		address = point_address(at);
	value_add_constant(&address, bytes);
	storage_locate(at, &address);
	return address;
}

static void run_load(struct flow_point *at, struct results *results)
{
	const struct insn *insn = at->insn;
	bool is_pair = insn->dst2.kind == OPERAND_REGISTER;
	uint32_t bytes = insn->memory.bytes >> is_pair;
	struct value address = point_address(at);

	put(at, results, &insn->dst,
	    point_load(at, &address, bytes, point_origin(at, insn->dst.reg)));
	if (!is_pair)
		return;
	address = second_of_pair(at, bytes);
	put(at, results, &insn->dst2,
	    point_load(at, &address, bytes, point_origin(at, insn->dst2.reg)));
}

static void run_store(struct flow_point *at)
{
	const struct insn *insn = at->insn;
	bool is_pair = insn->b.kind != OPERAND_NONE;
	uint32_t bytes = insn->memory.bytes >> is_pair;
	struct value address = point_address(at), value = point_operand(at, &insn->a);

	point_store(at, &address, bytes, &value);
	if (!is_pair)
		return;
	address = second_of_pair(at, bytes);
	value = point_operand(at, &insn->b);
	point_store(at, &address, bytes, &value);
}

/* An `or` sets a tag in a pointer, or adds to a multiple of something larger. */
static struct value or_value(const struct value *a, const struct value *b, uint32_t origin)
{
	if (value_is_constant(a) && value_is_constant(b))
		return value_constant(a->number | b->number);
	if (value_is_constant(b) && (uint64_t)b->number < 16 && (a->pointee || a->base))
		return value_add(a, b, origin);
	if (value_is_constant(b) && b->number > 0 && !a->stride && !a->number &&
	    (a->scale & -a->scale) > b->number)
		return value_add(a, b, origin);
	return value_unknown(origin);
}

/* Whether it was made by an instruction that we do not model, as `sbb` makes all ones or zero. */
static bool may_be_all_ones(const struct flow_point *at, const struct value *value)
{
	const struct insn *maker = flow_maker_of(at->flow, value);

	return maker && maker->kind == INSN_OTHER && !value->pointee && !value->number;
}

/* Guards against speculation keep a pointer, or make it NULL. */
static struct value and_value(const struct flow_point *at, const struct value *a,
			      const struct value *b, uint32_t origin)
{
	if (a->pointee && may_be_all_ones(at, b))
		return *a;
	if (b->pointee && may_be_all_ones(at, a))
		return *b;
	return (a->flags | b->flags) & VALUE_INTEGER && !a->pointee && !b->pointee
		       ? value_unknown_integer(origin)
		       : value_unknown(origin);
}

/* Builds a wide constant, or scales a masked index. */
static struct value inserted(const struct flow_point *at, const struct value *bits, uint32_t origin)
{
	const struct insn *insn = at->insn;
	uint64_t shift = insn->b.immediate & 63, mask = ~(~0ULL << (insn->c.immediate & 63))
							<< shift;
	struct value rest = point_get(at, insn->dst.reg);

	if (!(insn->read & register_bit(insn->dst.reg)) || insn->a.reg == insn->dst.reg)
		return value_mask(&(struct value){ .scale = 1 }, (int64_t)mask, origin);
	if (!value_is_constant(&rest) || !value_is_constant(bits))
		return value_unknown(origin);
	return value_constant(
		(int64_t)((rest.number & ~mask) | ((uint64_t)bits->number << shift & mask)));
}

static struct value compute(struct flow_point *at)
{
	const struct insn *insn = at->insn;
	struct value a = point_operand(at, &insn->a), b = point_operand(at, &insn->b), c;
	uint32_t origin = point_origin(at, ORIGIN_RESULT);
	bool by_constant = value_is_constant(&b) || insn->b.kind == OPERAND_IMMEDIATE;

	switch (insn->kind) {
	case INSN_ADD:
		return value_add(&a, &b, origin);
	case INSN_SUB:
		return value_subtract(&a, &b, origin);
	case INSN_MUL:
		if (by_constant || value_is_constant(&a))
			a = value_multiply(by_constant ? &a : &b, by_constant ? b.number : a.number,
					   origin);
		else
			a = value_unknown_integer(origin);
		if (insn->c.kind == OPERAND_NONE)
			return a;
		c = point_operand(at, &insn->c);
		return value_add(&c, &a, point_origin(at, ORIGIN_ADDRESS));
	case INSN_AND:
		if (by_constant || value_is_constant(&a))
			return value_mask(by_constant ? &a : &b, by_constant ? b.number : a.number,
					  origin);
		return and_value(at, &a, &b, origin);
	case INSN_OR:
		return or_value(&a, &b, origin);
	case INSN_SHIFT_LEFT:
		return by_constant && (uint64_t)b.number < 30
			       ? value_multiply(&a, 1LL << b.number, origin)
			       : value_unknown_integer(origin);
	case INSN_INSERT:
		return inserted(at, &a, origin);
	case INSN_EXTRACT:
		c = value_unknown_integer(origin);
		return value_multiply(&c, 1LL << (insn->dst.shift & 31), origin);
	case INSN_SHIFT_RIGHT:
		return value_unknown_integer(origin);
	case INSN_SELECT:
		return point_join_values(at, a, b, false, origin);
	default:
		return value_unknown(origin);
	}
}

static void run_stack_operation(struct flow_point *at, struct results *results)
{
	const struct abi *abi = at->flow->function->abi;
	const struct insn *insn = at->insn;
	struct value top = point_get(at, insn->kind == INSN_LEAVE ? abi->fp : abi->sp), value;

	if (insn->kind == INSN_PUSH) {
		value = point_operand(at, &insn->a);
		value_add_constant(&top, -8);
		point_store(at, &top, 8, &value);
	} else {
		value = point_load(at, &top, 8, point_origin(at, ORIGIN_RESULT));
		if (value_is_slot(&top))
			state_forget(&at->state, &top, 8);
		set_register(results, insn->kind == INSN_LEAVE ? abi->fp : insn->dst.reg, value);
		value_add_constant(&top, 8);
	}
	set_register(results, abi->sp, top);
}

static void forget_stored(struct flow_point *at)
{
	struct value address;

	if (at->insn->op != OP_STORE && at->insn->op != OP_RMW)
		return;
	address = point_effective_address(at);
	if (value_is_slot(&address) && !(at->insn->flags & INSN_REPEATS))
		state_forget(&at->state, &address, at->insn->memory.bytes);
	else if (address.base == BASE_FRAME)
		storage_forget(at, &address);
}

static void run(struct flow_point *at, struct results *results)
{
	const struct insn *insn = at->insn;

	switch (insn->kind) {
	case INSN_MOVE:
		put(at, results, &insn->dst, point_operand(at, &insn->a));
		break;
	case INSN_LOAD:
		run_load(at, results);
		break;
	case INSN_STORE:
		run_store(at);
		break;
	case INSN_LEA:
		put(at, results, &insn->dst, point_effective_address(at));
		break;
	case INSN_ADD:
	case INSN_SUB:
	case INSN_MUL:
	case INSN_AND:
	case INSN_OR:
	case INSN_SHIFT_LEFT:
	case INSN_SHIFT_RIGHT:
	case INSN_EXTRACT:
	case INSN_INSERT:
	case INSN_SELECT:
		put(at, results, &insn->dst, compute(at));
		break;
	case INSN_SWAP:
		put(at, results, &insn->dst, point_operand(at, &insn->a));
		put(at, results, &insn->a, point_operand(at, &insn->dst));
		break;
	case INSN_EXCHANGE:
		put(at, results, &insn->dst,
		    point_operand(at, &(struct operand){ .kind = OPERAND_MEMORY }));
		forget_stored(at);
		break;
	case INSN_PUSH:
	case INSN_POP:
	case INSN_LEAVE:
		run_stack_operation(at, results);
		break;
	case INSN_THREAD_BASE:
		put(at, results, &insn->dst, storage_thread_pointer(at->flow));
		break;
	case INSN_CURRENT_TASK:
		put(at, results, &insn->dst, storage_kernel_record(at, "task_struct", "current"));
		break;
	default:
		forget_stored(at);
	}
}

static void write_back(struct flow_point *at, struct results *results)
{
	const struct memory_operand *memory = &at->insn->memory;
	struct value base;

	if (at->insn->flags & INSN_KEEPS_ADDRESS) {
		base = point_effective_address(at);
		/* A frame that was aligned so is a place of its own. */
		if (base.base == BASE_FRAME && base.stride &&
		    memory->base == at->flow->function->abi->sp)
			base = (struct value){ .base = BASE_FRAME,
					       .origin = point_origin(at, memory->base) };
		set_register(results, memory->base, base);
	}
	if (!(at->insn->flags & INSN_HAS_MEMORY) || !memory->writeback ||
	    (at->insn->flags & INSN_REPEATS))
		return;
	base = point_get(at, memory->base);
	value_add_constant(&base, memory->writeback);
	set_register(results, memory->base, base);
}

void point_transfer(struct flow_point *at)
{
	const struct insn *insn = at->insn;
	register_set unknown = insn->written;
	struct results results;

	if (insn->kind == INSN_CALL || insn->kind == INSN_JUMP || insn->kind == INSN_RETURN) {
		calls_transfer(at);
		return;
	}
	results.count = 0;
	run(at, &results);
	write_back(at, &results);
	for (unsigned int i = 0; i < results.count; i++) {
		point_set(at, results.registers[i], results.values[i]);
		unknown &= ~register_bit(results.registers[i]);
	}
	point_forget(at, unknown);
	if (insn->written & register_bit(at->flow->function->abi->fixed.global))
		storage_fix_registers(at);
}

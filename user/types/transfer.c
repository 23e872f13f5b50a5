/* What each instruction does to the registers and the stack slots. */
#include "types/flow.h"
#include "types/shape.h"

/* Unknowns that are made on the way to a result, numbered after the registers. */
enum {
	ORIGIN_ADDRESS = REGISTER_COUNT,
	ORIGIN_INDEX,
	ORIGIN_OPERAND,
	ORIGIN_RESULT,
};

static struct value unknown_integer(uint32_t origin)
{
	struct value value = value_unknown(origin);

	value.flags = VALUE_INTEGER;
	return value;
}

/* Programs that are not position-independent keep addresses in 4 bytes. */
static struct value cut(const struct value *value, unsigned int bytes)
{
	return bytes >= 8 || (bytes == 4 && value->base == BASE_IMAGE) ? *value
								       : value_as_integer(value);
}

static struct value effective_address(struct cursor *at)
{
	const struct memory_operand *memory = &at->insn->memory;
	uint32_t origin = cursor_origin(at, ORIGIN_ADDRESS);
	struct value address = value_constant(0), term;

	if (at->insn->flags & INSN_PC_RELATIVE)
		return (struct value){ .base = BASE_IMAGE, .number = memory->displacement };
	if (memory->base != REGISTER_NONE)
		address = cursor_get(at, memory->base);
	if (memory->index != REGISTER_NONE) {
		term = cursor_get(at, memory->index);
		if (memory->index >= REGISTER_VECTOR)
			term = value_unknown(0);
		term = cut(&term, memory->index_bytes);
		term = value_multiply(&term, 1LL << (memory->shift & 7),
				      cursor_origin(at, ORIGIN_INDEX));
		address = value_add(&address, &term, origin);
	}
	term = storage_immediate(at->flow, memory->displacement);
	if (term.base && !address.base && !address.pointee)
		return value_add(&term, &address, origin);
	value_add_constant(&address, memory->displacement);
	return address;
}

struct value transfer_address(struct cursor *at)
{
	struct value address = effective_address(at), segment = { .flags = VALUE_SEGMENT };
	value_id hint = at->flow->insns[cursor_index(at)].hint;

	if (at->insn->memory.segment) {
		segment.base = BASE_CPU;
		if (at->insn->memory.segment == SEGMENT_FS)
			segment = storage_thread_pointer(at->flow);
		address = value_add(&segment, &address, cursor_origin(at, ORIGIN_ADDRESS));
	}
	storage_locate(at, &address);
	if (hint && !at->flow->probe) {
		struct value hinted = values_get(&at->flow->values, hint);

		value_copy_pointee(&address, &hinted);
	}
	return address;
}

/* The declared type of the word at `address`; NULL, with the reason, if that is not known. */
static struct claim declared_at(struct cursor *at, const struct value *address, uint32_t bytes,
				enum type_miss *miss)
{
	struct claim claim = { .evidence = EVIDENCE_LOAD, .insn = cursor_index(at) };
	struct member_query shape = { .bytes = bytes, .is_vector = shape_is_vector(at->insn) };
	struct target target;

	target_find(&at->flow->scope, address, shape, &target);
	*miss = target.miss == TYPE_MISS_STACK_TEMPORARY ? TYPE_MISS_NO_VARIABLE : target.miss;
	if (target.miss)
		return claim;
	if (target.match.leaf && target.match.is_exact) {
		claim.type = target.match.leaf;
	} else if (bytes == 8) {
		claim.type = target.match.only_pointer;
		claim.is_weak = claim.is_tentative = true;
		*miss = TYPE_MISS_VOID_POINTER;
		if (target.match.has_many_pointers && target.match.rivals_in->bytes == 8)
			claim.type = target.match.rivals_in;
	}
	/* "char" alone says little. A library's inner members say less than the outer one. */
	if (type_pointee(claim.type) && type_is_scalar(claim.type->target))
		claim.variable =
			member_match_word(&target.match, target.type->language != LANGUAGE_C);
	if (address->evidence == EVIDENCE_ADDRESS && !target.match.path.count &&
	    !(address->flags & VALUE_INDEXED))
		claim.variable = address->variable;
	return claim;
}

struct value transfer_load(struct cursor *at, const struct value *address, uint32_t bytes,
			   uint32_t origin)
{
	struct value value = bytes < 8 ? unknown_integer(origin) : value_unknown(origin);
	const struct stack_slot *slot = NULL;
	enum type_miss miss;
	struct claim claim;

	if (bytes > 8)
		return value;
	if (bytes == 8 && storage_fixed_word(at, address, &value))
		return value;
	if (value_is_slot(address))
		slot = state_slot(&at->state, address->origin, address->number);
	claim = declared_at(at, address, bytes, &miss);
	if (slot && slot->bytes >= bytes) {
		value = values_get(&at->flow->values, slot->value);
		value = cut(&value, bytes);
		value.variable = claim.variable ?: value.variable;
	} else if (bytes == 8) {
		value.miss = miss;
		value.evidence = EVIDENCE_LOAD;
		value.evidence_insn = claim.insn;
	}
	if (claim.type && slot)
		cursor_learn(at, &value, claim);
	if (claim.type)
		value_claim(&value, &claim);
	return value;
}

struct value transfer_operand(struct cursor *at, const struct operand *operand)
{
	uint32_t origin = cursor_origin(at, ORIGIN_OPERAND);
	struct value value;

	switch (operand->kind) {
	case OPERAND_IMMEDIATE:
		value = storage_immediate(at->flow, operand->immediate);
		break;
	case OPERAND_REGISTER:
		value = cursor_get(at, operand->high_half ? REGISTER_NONE : operand->reg);
		value = cut(&value, operand->bytes);
		break;
	case OPERAND_MEMORY:
		value = transfer_address(at);
		value = transfer_load(at, &value, at->insn->memory.bytes, origin);
		break;
	default:
		return value_unknown(origin);
	}
	return value_multiply(&value, 1LL << (operand->shift < 32 ? operand->shift : 32), origin);
}

static void store(struct cursor *at, const struct value *address, uint32_t bytes,
		  const struct value *value)
{
	enum type_miss miss;
	struct claim claim;

	if (value_is_slot(address))
		state_store(&at->state, address, bytes, values_add(&at->flow->values, value));
	else if (address->base == BASE_FRAME && address->pointee)
		storage_forget(at, address);
	if (bytes != 8 || value->scale != 1 || (value->pointee && value->pointee->bytes > 16))
		return;
	claim = declared_at(at, address, bytes, &miss);
	if (claim.type && !claim.is_weak)
		cursor_learn(at, value,
			     (struct claim){ .type = claim.type,
					     .evidence = EVIDENCE_USE,
					     .is_tentative = true });
}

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

static void put(struct cursor *at, struct results *results, const struct operand *operand,
		struct value value)
{
	if (operand->kind == OPERAND_MEMORY) {
		struct value address = transfer_address(at);

		store(at, &address, at->insn->memory.bytes, &value);
	} else if (operand->kind == OPERAND_REGISTER && !operand->high_half) {
		set_register(results, operand->reg, cut(&value, operand->bytes));
	}
}

static struct value second_of_pair(struct cursor *at, uint32_t bytes)
{
	struct value address = effective_address(at);

	if (at->flow->insns[cursor_index(at)].hint)
		address = transfer_address(at);
	value_add_constant(&address, bytes);
	storage_locate(at, &address);
	return address;
}

static void run_load(struct cursor *at, struct results *results)
{
	const struct insn *insn = at->insn;
	bool is_pair = insn->dst2.kind == OPERAND_REGISTER;
	uint32_t bytes = insn->memory.bytes >> is_pair;
	struct value address = transfer_address(at);

	put(at, results, &insn->dst,
	    transfer_load(at, &address, bytes, cursor_origin(at, insn->dst.reg)));
	if (!is_pair)
		return;
	address = second_of_pair(at, bytes);
	put(at, results, &insn->dst2,
	    transfer_load(at, &address, bytes, cursor_origin(at, insn->dst2.reg)));
}

static void run_store(struct cursor *at)
{
	const struct insn *insn = at->insn;
	bool is_pair = insn->b.kind != OPERAND_NONE;
	uint32_t bytes = insn->memory.bytes >> is_pair;
	struct value address = transfer_address(at), value = transfer_operand(at, &insn->a);

	store(at, &address, bytes, &value);
	if (!is_pair)
		return;
	address = second_of_pair(at, bytes);
	value = transfer_operand(at, &insn->b);
	store(at, &address, bytes, &value);
}

/* An `or` sets a tag in a pointer, or adds to a multiple of something larger. */
static struct value or_value(const struct value *a, const struct value *b, uint32_t origin)
{
	if (value_is_constant(b) && (uint64_t)b->number < 16 && (a->pointee || a->base))
		return value_add(a, b, origin);
	if (value_is_constant(b) && b->number > 0 && !a->stride && !a->number &&
	    (a->scale & -a->scale) > b->number)
		return value_add(a, b, origin);
	return value_unknown(origin);
}

/* Whether it was made by an instruction that we do not model, as `sbb` makes all ones or zero. */
static bool may_be_all_ones(const struct cursor *at, const struct value *value)
{
	const struct insn *maker = flow_maker_of(at->flow, value);

	return maker && maker->kind == INSN_OTHER && !value->pointee && !value->number;
}

/* Guards against speculation keep a pointer, or make it NULL. */
static struct value and_value(const struct cursor *at, const struct value *a, const struct value *b,
			      uint32_t origin)
{
	if (a->pointee && may_be_all_ones(at, b))
		return *a;
	if (b->pointee && may_be_all_ones(at, a))
		return *b;
	return (a->flags | b->flags) & VALUE_INTEGER && !a->pointee && !b->pointee
		       ? unknown_integer(origin)
		       : value_unknown(origin);
}

/* Builds a wide constant, or scales a masked index. */
static struct value inserted(const struct cursor *at, const struct value *bits, uint32_t origin)
{
	const struct insn *insn = at->insn;
	uint64_t shift = insn->b.immediate & 63, mask = ~(~0ULL << (insn->c.immediate & 63))
							<< shift;
	struct value rest = cursor_get(at, insn->dst.reg);

	if (!(insn->read & register_bit(insn->dst.reg)) || insn->a.reg == insn->dst.reg)
		return value_mask(&(struct value){ .scale = 1 }, (int64_t)mask, origin);
	if (!value_is_constant(&rest) || !value_is_constant(bits))
		return value_unknown(origin);
	return value_constant(
		(int64_t)((rest.number & ~mask) | ((uint64_t)bits->number << shift & mask)));
}

static struct value compute(struct cursor *at)
{
	const struct insn *insn = at->insn;
	struct value a = transfer_operand(at, &insn->a), b = transfer_operand(at, &insn->b), c;
	uint32_t origin = cursor_origin(at, ORIGIN_RESULT);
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
			a = unknown_integer(origin);
		if (insn->c.kind == OPERAND_NONE)
			return a;
		c = transfer_operand(at, &insn->c);
		return value_add(&c, &a, cursor_origin(at, ORIGIN_ADDRESS));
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
			       : unknown_integer(origin);
	case INSN_INSERT:
		return inserted(at, &a, origin);
	case INSN_EXTRACT:
	case INSN_SHIFT_RIGHT:
		return unknown_integer(origin);
	case INSN_SELECT:
		return cursor_join_values(at, a, b, false, origin);
	default:
		return value_unknown(origin);
	}
}

static void run_stack_operation(struct cursor *at, struct results *results)
{
	const struct abi *abi = at->flow->function->abi;
	const struct insn *insn = at->insn;
	struct value top = cursor_get(at, insn->kind == INSN_LEAVE ? abi->fp : abi->sp), value;

	if (insn->kind == INSN_PUSH) {
		value = transfer_operand(at, &insn->a);
		value_add_constant(&top, -8);
		store(at, &top, 8, &value);
	} else {
		value = transfer_load(at, &top, 8, cursor_origin(at, ORIGIN_RESULT));
		if (value_is_slot(&top))
			state_forget(&at->state, &top, 8);
		set_register(results, insn->kind == INSN_LEAVE ? abi->fp : insn->dst.reg, value);
		value_add_constant(&top, 8);
	}
	set_register(results, abi->sp, top);
}

static struct value current_task(struct cursor *at)
{
	struct value value = value_unknown(cursor_origin(at, ORIGIN_RESULT));
	struct btf_types *btf = catalog_kernel_btf(at->flow->scope.catalog);
	struct type *task = btf ? btf_record_named(btf, "task_struct")
				: scope_record_named(&at->flow->scope, "task_struct");

	if (task)
		value_claim(&value, &(struct claim){ .type = type_pointer_to(task),
						     .variable = "current",
						     .evidence = EVIDENCE_CONVENTION,
						     .insn = cursor_index(at) });
	return value;
}

static void forget_stored(struct cursor *at)
{
	struct value address;

	if (at->insn->op != OP_STORE && at->insn->op != OP_RMW)
		return;
	address = effective_address(at);
	if (value_is_slot(&address) && !(at->insn->flags & INSN_REPEATS))
		state_forget(&at->state, &address, at->insn->memory.bytes);
	else if (address.base == BASE_FRAME)
		storage_forget(at, &address);
}

static void run(struct cursor *at, struct results *results)
{
	const struct insn *insn = at->insn;

	switch (insn->kind) {
	case INSN_MOVE:
		put(at, results, &insn->dst, transfer_operand(at, &insn->a));
		break;
	case INSN_LOAD:
		run_load(at, results);
		break;
	case INSN_STORE:
		run_store(at);
		break;
	case INSN_LEA:
		put(at, results, &insn->dst, effective_address(at));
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
		put(at, results, &insn->dst, transfer_operand(at, &insn->a));
		put(at, results, &insn->a, transfer_operand(at, &insn->dst));
		break;
	case INSN_EXCHANGE:
		put(at, results, &insn->dst,
		    transfer_operand(at, &(struct operand){ .kind = OPERAND_MEMORY }));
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
		put(at, results, &insn->dst, current_task(at));
		break;
	default:
		forget_stored(at);
	}
}

static void write_back(struct cursor *at, struct results *results)
{
	const struct memory_operand *memory = &at->insn->memory;
	struct value base;

	if (!(at->insn->flags & INSN_HAS_MEMORY) || !memory->writeback ||
	    (at->insn->flags & INSN_REPEATS))
		return;
	base = cursor_get(at, memory->base);
	value_add_constant(&base, memory->writeback);
	set_register(results, memory->base, base);
}

void transfer(struct cursor *at)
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
		cursor_set(at, results.registers[i], results.values[i]);
		unknown &= ~register_bit(results.registers[i]);
	}
	for (; unknown; unknown &= unknown - 1) {
		unsigned int reg = __builtin_ctzll(unknown);

		at->state.registers[reg] = 0;
		if (reg < REGISTER_VECTOR)
			cursor_set(at, reg, value_unknown(cursor_origin(at, reg)));
	}
}

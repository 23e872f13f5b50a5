#include "insn/trace.h"

#include <string.h>

enum {
	/* A larger shift or factor would leave too few random bits. */
	MAX_SHIFT = 16,
};

static uint64_t mix(uint64_t a, uint64_t b)
{
	uint64_t mixed = (a ^ a >> 31) * 0x9e3779b97f4a7c15ULL + b + 0x632be59bd9b4e019ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return mixed ^ mixed >> 31;
}

static uint64_t fresh(struct trace *trace)
{
	return mix(++trace->random, 0);
}

void trace_start(struct trace *trace, const struct abi *abi, uint64_t origin)
{
	*trace = (struct trace){ .origin = origin, .sp = abi->sp };
	for (unsigned int reg = 0; reg < REGISTER_VECTOR; reg++)
		trace->registers[reg].number = fresh(trace);
	trace->origin_value = fresh(trace);
	trace->origin_page_value = fresh(trace);
	trace->thread_value = fresh(trace);
}

uint64_t trace_extend(uint64_t number, unsigned int bytes, bool is_signed)
{
	if (bytes >= 8 || (bytes && number < 1ULL << (bytes * 8 - 1)))
		return number;
	return mix(number, bytes * 2 + is_signed);
}

static struct traced extend(const struct trace *trace, struct traced value, unsigned int bytes,
			    bool is_signed)
{
	if (!trace->ignores_overflow || bytes < 4)
		value.number = trace_extend(value.number, bytes, is_signed);
	return value;
}

static struct traced from_both(uint64_t number, struct traced a, struct traced b)
{
	return (struct traced){ number, a.loads > b.loads ? a.loads : b.loads };
}

static uint64_t shift_left(uint64_t number, uint64_t count)
{
	return count <= MAX_SHIFT ? number << count : mix(number, count);
}

static struct traced register_value(const struct trace *trace, unsigned int reg)
{
	return reg < REGISTER_VECTOR ? trace->registers[reg] : (struct traced){ 0 };
}

struct traced trace_address(const struct trace *trace, const struct insn *insn)
{
	const struct memory_operand *memory = &insn->memory;
	struct traced base = register_value(trace, memory->base);
	struct traced index = extend(trace, register_value(trace, memory->index),
				     memory->index_bytes, memory->index_signed);
	uint64_t address = base.number + (index.number << memory->shift) + memory->displacement;

	if (insn->flags & INSN_PAGE)
		address += trace->origin_page_value - (trace->origin & ~0xfffULL);
	else if (insn->flags & INSN_PC_RELATIVE)
		address += trace->origin_value - trace->origin;
	if (memory->segment == SEGMENT_FS)
		address += trace->thread_value;
	if (memory->segment == SEGMENT_GS || (insn->flags & INSN_ODD_ADDRESS))
		address = mix(address, insn->address);
	return from_both(address, base, index);
}

static void remember(struct trace *trace, uint64_t address, unsigned int bytes,
		     struct traced content)
{
	if (trace->cell_count == TRACE_CELLS)
		memmove(trace->cells, trace->cells + 1, --trace->cell_count * sizeof(struct cell));
	trace->cells[trace->cell_count++] = (struct cell){ address, content, bytes };
}

/* Addresses that are not known to overlap are taken not to. */
static void forget(struct trace *trace, uint64_t address, unsigned int bytes)
{
	size_t kept = 0;

	for (size_t i = 0; i < trace->cell_count; i++) {
		const struct cell *cell = &trace->cells[i];

		if (cell->address - address >= bytes && address - cell->address >= cell->bytes)
			trace->cells[kept++] = *cell;
	}
	trace->cell_count = kept;
}

static struct traced load(struct trace *trace, struct traced address, unsigned int bytes)
{
	struct traced content = { trace->ignores_overflow ? mix(address.number, 1) : fresh(trace),
				  address.loads + 1 };

	for (size_t i = 0; i < trace->cell_count; i++)
		if (trace->cells[i].address == address.number && trace->cells[i].bytes >= bytes)
			return trace->cells[i].content;
	if (bytes && bytes <= 8)
		remember(trace, address.number, bytes, content);
	return content;
}

static struct traced source_value(struct trace *trace, const struct operand *operand,
				  struct traced address)
{
	struct traced value = { operand->immediate, 0 };

	if (operand->kind == OPERAND_MEMORY)
		value = load(trace, address, operand->bytes);
	else if (operand->kind != OPERAND_REGISTER)
		return value;
	else if (operand->reg < REGISTER_VECTOR)
		value = trace->registers[operand->reg];
	else
		value.number = fresh(trace);
	value = extend(trace, value, operand->bytes, operand->is_signed);
	value.number = shift_left(value.number, operand->shift);
	return value;
}

/* The result of a computation that is no sum: the same inputs give the same one. */
static struct traced opaque_result(struct trace *trace, const struct insn *insn,
				   struct traced address)
{
	struct traced result = { insn->address, 0 };
	register_set inputs = insn->read;

	if (insn_accesses_data(insn)) {
		struct traced content = load(trace, address, insn->memory.bytes);

		result = from_both(mix(result.number, content.number), result, content);
	}
	for (register_set left = inputs & ~VECTOR_REGISTERS; left; left &= left - 1) {
		struct traced input = trace->registers[__builtin_ctzll(left)];

		result = from_both(mix(result.number, input.number), result, input);
	}
	/* These have inputs that we do not follow: flags, vectors, or a callee's state. */
	if (insn->kind == INSN_OTHER || insn->kind == INSN_SELECT || insn->kind == INSN_CALL ||
	    insn->kind == INSN_EXCHANGE || inputs >> REGISTER_VECTOR)
		result.number = fresh(trace);
	return result;
}

static bool is_factor(uint64_t number)
{
	return number && number <= 1U << MAX_SHIFT;
}

/* False if the result is not a sum of the operands. */
static bool compute(struct trace *trace, const struct insn *insn, struct traced address,
		    struct traced *result)
{
	struct traced a = source_value(trace, &insn->a, address);
	struct traced b = source_value(trace, &insn->b, address);
	struct traced c = source_value(trace, &insn->c, address);

	*result = from_both(0, a, from_both(0, b, c));
	if (insn->a.kind == OPERAND_SHIFTED_RIGHT || insn->b.kind == OPERAND_SHIFTED_RIGHT)
		return false;
	switch (insn->kind) {
	case INSN_MOVE:
	case INSN_LOAD:
	case INSN_STORE:
	case INSN_PUSH:
		*result = a;
		return insn->a.kind != OPERAND_NONE;
	case INSN_LEA:
		*result = address;
		return true;
	case INSN_THREAD_BASE:
		result->number = trace->thread_value;
		return insn->a.kind == OPERAND_MEMORY; /* BPF has no thread pointer on arm64 */
	case INSN_ADD:
		result->number = a.number + b.number;
		return true;
	case INSN_SUB:
		result->number = a.number - b.number;
		return true;
	case INSN_MUL:
		result->number = a.number * b.number + c.number;
		return is_factor(a.number) || is_factor(b.number);
	case INSN_SHIFT_LEFT:
		result->number = shift_left(a.number, b.number);
		return true;
	default:
		return false;
	}
}

static void write_register(struct trace *trace, const struct insn *insn, const struct operand *dst,
			   struct traced value)
{
	bool is_extended_already = (insn->kind == INSN_LOAD || insn->kind == INSN_MOVE) &&
				   !insn->a.is_signed && !insn->a.shift &&
				   (insn->a.bytes <= 4 || insn->a.kind == OPERAND_IMMEDIATE);

	if (dst->reg >= REGISTER_VECTOR || dst->bytes < 4)
		return;
	trace->registers[dst->reg] =
		is_extended_already ? value : extend(trace, value, dst->bytes, false);
}

static void write_memory(struct trace *trace, const struct insn *insn, uint64_t address,
			 const struct traced *result)
{
	bool is_single = insn->dst.kind == OPERAND_MEMORY && insn->memory.bytes == insn->a.bytes;
	bool has_immediate = insn->dst.kind == OPERAND_MEMORY && insn->a.kind == OPERAND_IMMEDIATE;

	forget(trace, address, insn->memory.bytes);
	if (insn->memory.bytes > 8)
		return;
	/* A narrow source was extended as it was read; a load of it would extend it again. */
	if (result && (is_single || has_immediate) &&
	    (insn->memory.bytes == 8 || trace->ignores_overflow))
		remember(trace, address, insn->memory.bytes, *result);
	else if (insn->memory.bytes)
		remember(trace, address, insn->memory.bytes, (struct traced){ fresh(trace), 0 });
}

static void move_stack(struct trace *trace, const struct insn *insn, struct traced sp,
		       const struct traced *pushed)
{
	if (insn->dst.reg == trace->sp)
		return;
	sp.number += insn->kind == INSN_PUSH ? -8 : 8;
	trace->registers[trace->sp] = sp;
	if (insn->kind == INSN_PUSH)
		forget(trace, sp.number, 8);
	if (insn->kind == INSN_PUSH && pushed)
		remember(trace, sp.number, 8, *pushed);
}

void trace_step(struct trace *trace, const struct insn *insn)
{
	struct traced address = trace_address(trace, insn), sp = trace->registers[trace->sp];
	struct traced base = register_value(trace, insn->memory.base), result;
	bool is_sum = compute(trace, insn, address, &result);
	struct traced opaque = opaque_result(trace, insn, address);

	for (register_set left = insn->written & ~VECTOR_REGISTERS; left; left &= left - 1) {
		unsigned int reg = __builtin_ctzll(left);

		trace->registers[reg] = (struct traced){ mix(opaque.number, reg), opaque.loads };
	}
	if (insn->memory.writeback && insn->memory.base < REGISTER_VECTOR) {
		base.number += insn->memory.writeback;
		trace->registers[insn->memory.base] = base;
	}
	if ((insn->flags & INSN_KEEPS_ADDRESS) && insn->memory.base < REGISTER_VECTOR)
		trace->registers[insn->memory.base] = address;
	if (is_sum)
		write_register(trace, insn, &insn->dst, result);
	if (insn->kind == INSN_LOAD && insn->dst2.bytes == 8) {
		address.number += 8;
		write_register(trace, insn, &insn->dst2, load(trace, address, 8));
	}
	if (insn->op == OP_STORE || insn->op == OP_RMW || insn->kind == INSN_STORE)
		write_memory(trace, insn, address.number, is_sum ? &result : NULL);
	if (insn->kind == INSN_PUSH || insn->kind == INSN_POP)
		move_stack(trace, insn, sp, is_sum ? &result : NULL);
}

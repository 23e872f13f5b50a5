/*
 * arm64's loads and stores, from their encoding. Capstone 4 gives no access size, and knows nothing
 * after Armv8.0: no LSE atomics, LDAPR or SVE.
 */
#include <sys/param.h>

#include "arch/arm64/decode.h"

enum {
	ZERO_REGISTER = 31,
	FIRST_SAVED_REGISTER = 19,
};

static bool is_vector(uint32_t word)
{
	return bits(word, 26, 1);
}

static struct operand general(unsigned int number, unsigned int bytes)
{
	struct operand zero = immediate_operand(0);

	zero.bytes = bytes;
	return number == ZERO_REGISTER ? zero : register_operand(number, bytes);
}

static struct operand data_register(uint32_t word, unsigned int low_bit, unsigned int bytes)
{
	unsigned int number = bits(word, low_bit, 5);

	return is_vector(word) ? register_operand(REGISTER_VECTOR + number, bytes)
			       : general(number, bytes);
}

static struct operand as_result(struct operand operand)
{
	if (operand.kind != OPERAND_REGISTER)
		return no_operand();
	if (operand.reg < REGISTER_VECTOR && operand.bytes < 4)
		operand.bytes = 4;
	return operand;
}

/* `second` is no operand unless it is a pair. */
static void set_transfer(struct insn *insn, bool loads, struct operand first, struct operand second)
{
	insn->memory.bytes = first.bytes + second.bytes;
	insn->op = loads ? OP_LOAD : OP_STORE;
	insn->kind = loads ? INSN_LOAD : INSN_STORE;
	if (loads) {
		insn->a = memory_operand(first.bytes);
		insn->dst = as_result(first);
		insn->dst2 = as_result(second);
	} else {
		insn->dst = memory_operand(insn->memory.bytes);
		insn->a = first;
		insn->b = second;
	}
}

static void extend_sign(struct insn *insn, unsigned int result_bytes)
{
	insn->a.is_signed = true;
	insn->dst.bytes = result_bytes;
}

static void set_exchange(struct insn *insn, struct operand old, struct operand source)
{
	insn->kind = INSN_EXCHANGE;
	insn->op = OP_RMW;
	insn->flags |= INSN_ATOMIC;
	insn->memory.bytes = source.bytes;
	insn->dst = as_result(old);
	insn->a = source;
}

/* The two bits that choose among a plain offset, post-index (1) and pre-index (3). */
static void set_offset(struct insn *insn, unsigned int mode, int64_t offset)
{
	insn->memory.displacement = mode == 1 ? 0 : offset;
	if (mode & 1)
		insn->memory.writeback = (int32_t)offset;
}

static unsigned int single_shift(uint32_t word)
{
	return is_vector(word) && bits(word, 23, 1) ? 4 : bits(word, 30, 2);
}

/* ldr, str, their byte, halfword and signed forms, and prfm, whatever the addressing. */
static void set_single(uint32_t word, bool may_be_vector, struct insn *insn)
{
	unsigned int opcode = bits(word, 22, 2), size = bits(word, 30, 2);

	if (may_be_vector && is_vector(word)) {
		set_transfer(insn, opcode & 1, data_register(word, 0, 1U << single_shift(word)),
			     no_operand());
	} else if (size == 3 && opcode >= 2) {
		set_prefetch(insn);
	} else {
		set_transfer(insn, opcode, general(bits(word, 0, 5), 1U << size), no_operand());
		if (opcode >= 2)
			extend_sign(insn, opcode == 2 ? 8 : 4);
	}
}

static void decode_register_offset(uint32_t word, struct insn *insn)
{
	unsigned int index = bits(word, 16, 5);

	set_single(word, true, insn);
	insn->memory.index = index == ZERO_REGISTER ? REGISTER_NONE : index;
	insn->memory.index_bytes = bits(word, 13, 1) ? 8 : 4;
	insn->memory.index_signed = bits(word, 15, 1);
	insn->memory.shift = bits(word, 12, 1) ? single_shift(word) : 0;
}

/* ldadd and its kin, swp, and ldapr. */
static void decode_atomic(uint32_t word, struct insn *insn)
{
	unsigned int bytes = 1U << bits(word, 30, 2);
	struct operand old = general(bits(word, 0, 5), bytes);

	if (bits(word, 12, 4) == 0xc)
		set_transfer(insn, true, old, no_operand());
	else
		set_exchange(insn, old, general(bits(word, 16, 5), bytes));
}

static void decode_authenticated_load(uint32_t word, struct insn *insn)
{
	int64_t offset = (signed_bits(word, 22, 1) * 512 + bits(word, 12, 9)) * 8;

	set_transfer(insn, true, general(bits(word, 0, 5), 8), no_operand());
	set_offset(insn, bits(word, 11, 1) ? 3 : 0, offset);
}

static void decode_single(uint32_t word, struct insn *insn)
{
	unsigned int mode = bits(word, 10, 2);

	if (bits(word, 24, 1)) {
		set_single(word, true, insn);
		insn->memory.displacement = (int64_t)bits(word, 10, 12) << single_shift(word);
	} else if (!bits(word, 21, 1)) {
		set_single(word, true, insn);
		set_offset(insn, mode, signed_bits(word, 12, 9));
	} else if (mode == 2) {
		decode_register_offset(word, insn);
	} else if (mode == 0) {
		decode_atomic(word, insn);
	} else {
		decode_authenticated_load(word, insn);
	}
}

/* A prologue's or an epilogue's pair is what push and pop are on x86. */
static bool saves_registers(uint32_t word, unsigned int bytes)
{
	/* gcc names the lower register first, and clang the higher. */
	unsigned int low = MIN(bits(word, 0, 5), bits(word, 10, 5));
	unsigned int high = MAX(bits(word, 0, 5), bits(word, 10, 5));

	return bits(word, 5, 5) == ARM64_SP && !is_vector(word) && bytes == 8 &&
	       low >= FIRST_SAVED_REGISTER && high <= ARM64_LR && high == low + 1;
}

static void decode_pair(uint32_t word, struct insn *insn)
{
	unsigned int opcode = bits(word, 30, 2);
	bool loads = bits(word, 22, 1), special = !is_vector(word) && opcode == 1;
	unsigned int bytes = 4U << (is_vector(word) ? opcode : opcode >> 1), scale = bytes;

	if (special && !loads) { /* stgp */
		bytes = 8;
		scale = 16;
	}
	set_transfer(insn, loads, data_register(word, 0, bytes), data_register(word, 10, bytes));
	set_offset(insn, bits(word, 23, 2), signed_bits(word, 15, 7) * scale);
	if (special && loads) /* ldpsw: its results are wider than their sources */
		insn->kind = INSN_OTHER;
	if (saves_registers(word, bytes))
		insn->op = OP_STACK;
}

static void decode_literal(uint32_t word, struct insn *insn)
{
	unsigned int opcode = bits(word, 30, 2);
	bool is_signed = !is_vector(word) && opcode == 2;

	insn->flags |= INSN_PC_RELATIVE;
	insn->memory.base = REGISTER_NONE;
	insn->memory.displacement = (int64_t)(insn->address + signed_bits(word, 5, 19) * 4);
	if (opcode == 3) {
		set_prefetch(insn);
		return;
	}
	set_transfer(insn, true, data_register(word, 0, is_signed ? 4 : 4U << opcode),
		     no_operand());
	if (is_signed)
		extend_sign(insn, 8);
}

/* ldxr, stxr, ldar, stlr, cas and their pairs. */
static void decode_exclusive(uint32_t word, struct insn *insn)
{
	unsigned int bytes = 1U << bits(word, 30, 2), status = bits(word, 16, 5);
	bool ordered = bits(word, 23, 1), loads = bits(word, 22, 1), two = bits(word, 21, 1);
	struct operand data = general(bits(word, 0, 5), bytes);

	if (two && ordered) {
		set_exchange(insn, general(status, bytes), data);
		insn->read |= register_bit(insn->dst.reg);
	} else if (two && bytes < 4) { /* casp */
		set_exchange(insn, no_operand(), no_operand());
		insn->kind = INSN_OTHER;
		insn->memory.bytes = bytes * 8;
		insn->written |= 3ULL << (status & ~1U) & ~register_bit(ARM64_SP);
	} else {
		set_transfer(insn, loads, data,
			     two ? general(bits(word, 10, 5), bytes) : no_operand());
		if (!ordered)
			insn->flags |= INSN_ATOMIC;
		if (!ordered && !loads)
			insn->written |= register_bit(general(status, 4).reg);
	}
}

static unsigned int structure_registers(uint32_t word)
{
	static const uint8_t by_opcode[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };

	if (bits(word, 24, 1))
		return (bits(word, 13, 1) << 1 | bits(word, 21, 1)) + 1;
	return by_opcode[bits(word, 12, 4)];
}

static unsigned int structure_bytes_each(uint32_t word)
{
	unsigned int scale = bits(word, 14, 2);

	if (!bits(word, 24, 1))
		return 8U << bits(word, 30, 1);
	if (scale == 3) /* ld1r and its kin */
		return 1U << bits(word, 10, 2);
	return 1U << (scale == 2 ? 2 + bits(word, 10, 1) : scale);
}

/* ld1 to ld4 and st1 to st4. */
static void decode_structures(uint32_t word, struct insn *insn)
{
	unsigned int count = structure_registers(word), step = bits(word, 16, 5);
	register_set *used = bits(word, 22, 1) ? &insn->written : &insn->read;

	insn->op = bits(word, 22, 1) ? OP_LOAD : OP_STORE;
	insn->memory.bytes = count * structure_bytes_each(word);
	for (unsigned int i = 0; i < count; i++)
		*used |= register_bit(REGISTER_VECTOR + (bits(word, 0, 5) + i) % 32);
	if (bits(word, 23, 1) && step == ZERO_REGISTER) {
		insn->memory.writeback = insn->memory.bytes;
	} else if (bits(word, 23, 1)) {
		insn->read |= register_bit(step);
		insn->written |= register_bit(insn->memory.base);
	}
}

/* Vector-length scaling, gathers and memory tags: an access, with no address that we can give. */
static void set_unsupported(struct insn *insn, enum access_op op, register_set written)
{
	insn->op = op;
	insn->flags |= INSN_ODD_ADDRESS;
	insn->written |= written;
}

/* SVE's contiguous forms are followed where the vector length does not enter the address. */
static void decode_sve(uint32_t word, struct insn *insn)
{
	unsigned int group = bits(word, 29, 2), form = bits(word, 13, 3);
	bool stores = group == 3;
	bool is_first_vector = form == (stores ? 7U : 5U) && !bits(word, 16, 5);

	insn->op = stores ? OP_STORE : OP_LOAD;
	if (!stores)
		insn->written |= register_bit(REGISTER_VECTOR + bits(word, 0, 5));
	if (!(group & 1) || !is_first_vector)
		insn->flags |= INSN_ODD_ADDRESS;
}

static bool decode_class(uint32_t word, struct insn *insn)
{
	if ((word & 0x3a000000) == 0x38000000) {
		decode_single(word, insn);
	} else if ((word & 0x3a000000) == 0x28000000) {
		decode_pair(word, insn);
	} else if ((word & 0x3b000000) == 0x18000000) {
		decode_literal(word, insn);
	} else if ((word & 0x3f000000) == 0x08000000) {
		decode_exclusive(word, insn);
	} else if ((word & 0xbe000000) == 0x0c000000) {
		decode_structures(word, insn);
	} else if ((word & 0x3f200c00) == 0x19000000) { /* ldapur, stlur */
		set_single(word, false, insn);
		insn->memory.displacement = signed_bits(word, 12, 9);
	} else if ((word & 0x0a000000) == 0x08000000) { /* memory tags, and cpy and set */
		set_unsupported(insn, OP_STORE,
				register_bit(bits(word, 0, 5)) | register_bit(bits(word, 5, 5)) |
					register_bit(bits(word, 16, 5)));
	} else if ((word & 0x9e000000) == 0x84000000) {
		decode_sve(word, insn);
	} else if ((word & 0xffffffe0) == 0xd50b7420) { /* dc zva */
		insn->op = OP_STORE;
		insn->memory.base = general(bits(word, 0, 5), 8).reg;
	} else {
		return false;
	}
	return true;
}

bool arm64_decode_memory(uint32_t word, struct insn *insn)
{
	struct memory_operand *memory = &insn->memory;

	memory->base = bits(word, 5, 5);
	if (!decode_class(word, insn)) {
		memory->base = REGISTER_NONE;
		return false;
	}
	insn->flags |= INSN_HAS_MEMORY;
	insn->read |= register_bit(memory->base) | register_bit(memory->index) |
		      register_bit(insn->a.reg) | register_bit(insn->b.reg);
	insn->written |= register_bit(insn->dst.reg) | register_bit(insn->dst2.reg);
	if (memory->writeback)
		insn->written |= register_bit(memory->base);
	return true;
}

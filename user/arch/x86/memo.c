#include "arch/x86/memo.h"

#include <endian.h>
#include <string.h>

enum {
	SHAPES = 4096,
	SLOT_BITS = 15,
	LONGEST_HEAD_BYTES = 7, /* the eighth byte of a tag is the length */
	/* A number is read as a whole word, which may reach past its instruction. */
	READ_BYTES = INSN_MAX_BYTES + sizeof(uint64_t),
};

enum immediate_use {
	USE_NONE,
	USE_A,
	USE_B,
	USE_TARGET,
};

/* The instructions that begin with the same head, and differ in the numbers after it. */
struct shape {
	uint64_t tag;
	uint8_t displacement_bytes, immediate_bytes; /* 0 for one that is in the head */
	uint8_t immediate_use, length;
	bool is_signed, is_pc_relative;
};

static uint16_t slots[1 << SLOT_BITS];
static struct shape shapes[1 + SHAPES]; /* the first has no tag, for empty slots */
/* Apart, so that the search, and so the next instruction, waits for none of these cold lines. */
static struct insn insns[1 + SHAPES];
static unsigned int added;

static uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return le64toh(word);
}

static uint64_t tag_of(uint64_t word, unsigned int length)
{
	return (word & ((1ULL << 8 * length) - 1)) | (uint64_t)length << 8 * LONGEST_HEAD_BYTES;
}

static uint16_t *slot_of(uint64_t tag)
{
	return &slots[tag * 0x9e3779b97f4a7c15ULL >> (64 - SLOT_BITS)];
}

static int64_t number_at(const uint8_t *bytes, unsigned int count, bool is_signed)
{
	unsigned int unused_bits = 64 - 8 * count;
	uint64_t high = word_at(bytes) << unused_bits;

	return is_signed ? (int64_t)high >> unused_bits : (int64_t)(high >> unused_bits);
}

static void fill(const struct shape *shape, const uint8_t *numbers, struct insn *insn)
{
	uint64_t address = insn->address, end = address + shape->length;

	*insn = insns[shape - shapes];
	insn->address = address;
	insn->length = shape->length;
	if (shape->displacement_bytes)
		insn->memory.displacement =
			(int64_t)(number_at(numbers, shape->displacement_bytes, true) +
				  (shape->is_pc_relative ? end : 0));
	if (!shape->immediate_use)
		return;
	int64_t immediate = number_at(numbers + shape->displacement_bytes, shape->immediate_bytes,
				      shape->is_signed);

	if (shape->immediate_use == USE_TARGET)
		insn->target = end + immediate;
	else
		(shape->immediate_use == USE_A ? &insn->a : &insn->b)->immediate = immediate;
}

bool x86_memo_find(const uint8_t *bytes, size_t count, struct insn *insn)
{
	uint8_t padded[READ_BYTES];

	if (count < READ_BYTES)
		bytes = memcpy(memset(padded, 0, sizeof(padded)), bytes, count);
	for (unsigned int length = 1; length <= LONGEST_HEAD_BYTES; length++) {
		uint64_t tag = tag_of(word_at(bytes), length);
		const struct shape *shape = &shapes[*slot_of(tag)];

		if (shape->tag == tag && shape->length <= count) {
			fill(shape, bytes + length, insn);
			return true;
		}
	}
	return false;
}

/* Elsewhere a number can change the meaning: a lane, a scaled offset, the canary's place. */
static bool has_plain_numbers(const ZydisDecodedInstruction *decoded, const struct insn *insn)
{
	if (decoded->raw.imm[0].size && !decoded->raw.imm[0].is_relative &&
	    (decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || decoded->raw.imm[1].size))
		return false;
	return (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
		decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) &&
	       decoded->address_width == 64 && !insn->memory.segment;
}

static void note_numbers(const ZydisDecodedInstruction *decoded, const struct insn *insn,
			 struct shape *shape)
{
	shape->displacement_bytes = decoded->raw.disp.size / 8;
	shape->immediate_bytes = decoded->raw.imm[0].size / 8;
	shape->is_signed =
		decoded->raw.imm[0].is_signed && !(insn->kind == INSN_MOVE && insn->dst.bytes == 4);
	shape->is_pc_relative = decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE;
	if (decoded->raw.imm[0].is_relative)
		shape->immediate_use = insn->kind == INSN_OTHER ? USE_NONE : USE_TARGET;
	else if (shape->immediate_bytes && insn->a.kind == OPERAND_IMMEDIATE)
		shape->immediate_use = USE_A;
	else if (shape->immediate_bytes && insn->b.kind == OPERAND_IMMEDIATE)
		shape->immediate_use = USE_B;
}

void x86_memo_add(const uint8_t *bytes, const ZydisDecodedInstruction *decoded,
		  const struct insn *insn)
{
	struct shape shape = { .length = insn->length };
	uint8_t head[sizeof(uint64_t)] = { 0 };

	if (has_plain_numbers(decoded, insn))
		note_numbers(decoded, insn, &shape);
	else if (decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
		return;
	unsigned int length = insn->length - shape.displacement_bytes - shape.immediate_bytes;

	if (length > LONGEST_HEAD_BYTES)
		return;
	shape.tag = tag_of(word_at(memcpy(head, bytes, length)), length);
	uint16_t index = 1 + added++ % SHAPES;

	shapes[index] = shape;
	insns[index] = *insn;
	*slot_of(shape.tag) = index;
}

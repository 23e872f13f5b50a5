#include "arch/x86/memo.h"

#include <endian.h>
#include <string.h>

enum {
	SLOT_BITS = 11,
	LONGEST_BYTES = 7, /* the eighth byte of a tag is the length */
};

static uint64_t tags[1 << SLOT_BITS];
static struct insn insns[1 << SLOT_BITS];

static uint64_t tag_of(uint64_t word, unsigned int length)
{
	return (word & ((1ULL << 8 * length) - 1)) | (uint64_t)length << 8 * LONGEST_BYTES;
}

static size_t slot_of(uint64_t tag)
{
	return tag * 0x9e3779b97f4a7c15ULL >> (64 - SLOT_BITS);
}

/* No instruction is the start of another, so at most one length can match. */
bool x86_memo_find(const uint8_t *bytes, size_t count, struct insn *insn)
{
	uint64_t word, address = insn->address;

	if (count < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	for (unsigned int length = 1; length <= LONGEST_BYTES; length++) {
		uint64_t tag = tag_of(le64toh(word), length);

		if (tags[slot_of(tag)] != tag)
			continue;
		*insn = insns[slot_of(tag)];
		insn->address = address;
		return true;
	}
	return false;
}

void x86_memo_add(const uint8_t *bytes, const struct insn *insn)
{
	uint64_t word = 0;

	if (insn->length > LONGEST_BYTES)
		return;
	memcpy(&word, bytes, insn->length);
	uint64_t tag = tag_of(le64toh(word), insn->length);

	tags[slot_of(tag)] = tag;
	insns[slot_of(tag)] = *insn;
}

/*
 * The Power ISA's encodings, up to version 3.1, as one table that both the decoder and the printer
 * read. An instruction is 64 bits here: its prefix, if it has one, lies above its word.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	PPC64_WORD_BYTES = 4,
	PPC64_MOST_FIELDS = 6,
};

enum field_sort {
	SORT_GENERAL,
	SORT_GENERAL_OR_ZERO, /* r0 stands for the number 0 */
	SORT_FLOAT,
	SORT_VECTOR,
	SORT_VSX, /* the floating-point registers, and then the vectors */
	SORT_CONDITION,
	SORT_LINK,
	SORT_COUNT,
	SORT_UNSIGNED,
	SORT_SIGNED,
	SORT_DISPLACEMENT, /* from the base that follows it */
	SORT_RECORD,	   /* the dot of a mnemonic: it also sets a condition field */
};

enum field_use {
	USE_READ = 1 << 0,
	USE_WRITTEN = 1 << 1,
	USE_PAIR = 1 << 2,  /* and the next register */
	USE_UPPER = 1 << 3, /* a number for bits 16 to 31 */
};

struct bit_run {
	uint8_t low, count;
};

/* Its value is `high` above `low`, shifted left. */
struct field {
	uint8_t sort, use;
	struct bit_run low, high;
	uint8_t shift;
};

/* What a family's instructions do, beyond the kind of each. */
enum role {
	ROLE_COMPUTES, /* its fields are dst, a, b and c */
	ROLE_SUBTRACTS_FROM,
	ROLE_ROTATES,
	ROLE_BRANCHES,
	ROLE_CALLS_SYSTEM,
	ROLE_LOADS,
	ROLE_STORES,
	ROLE_RESERVES,
	ROLE_STORES_IF_RESERVED,
	ROLE_UPDATES_ATOMICALLY,
	ROLE_PREFETCHES,
};

struct opcode {
	char name[14];
	uint8_t kind; /* enum insn_kind */
	int8_t bytes; /* accessed, or taken from each source; negative if the sign is extended */
	uint32_t code;
};

/* An instruction, taken apart. */
struct parsed {
	uint64_t bits;
	uint8_t length;
	const struct opcode *opcode; /* NULL if the table lacks it; then the rest is empty */
	enum role role;
	unsigned int count;
	const struct field *fields[PPC64_MOST_FIELDS];
	int64_t values[PPC64_MOST_FIELDS];
};

/* False if the bytes are too few. */
bool ppc64_parse(const uint8_t *bytes, size_t count, struct parsed *parsed);

/* `count` bits, from bit `low` up. The ISA's book numbers them from the other end. */
static inline uint32_t bits_at(uint64_t bits, unsigned int low, unsigned int count)
{
	return bits >> low & ((1ULL << count) - 1);
}

/* Of the word, and not of its prefix. */
static inline unsigned int primary_opcode(uint64_t bits)
{
	return bits_at(bits, 26, 6);
}

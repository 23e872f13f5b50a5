#include "arch/ppc64/opcodes.h"

#include <pthread.h>
#include <string.h>

#include "insn/insn.h"
#include "util/vec.h"

enum {
	PREFIX_OPCODE = 1,
	PRIMARY_OPCODES = 64,
};

enum field_name {
	NO_FIELD,
#define FIELD(name, ...) name,
#include "arch/ppc64/fields.def"
#undef FIELD
};

static const struct field fields[] = {
#define FIELD(name, sort, use, low, count, high, high_count, shift)                                \
	[name] = { SORT_##sort, use, { low, count }, { high, high_count }, shift },
#include "arch/ppc64/fields.def"
#undef FIELD
};

/* Instructions with the same fields. All other bits are those of `bits` and a member's code. */
struct family {
	uint64_t bits;
	uint8_t code_shift, role;
	uint8_t fields[PPC64_MOST_FIELDS];
	uint8_t count;
	const struct opcode *members;
};

#define PRIMARY(number) ((uint64_t)(number) << 26)
#define PREFIX(type) (PRIMARY(PREFIX_OPCODE) << 32 | (uint64_t)(type) << 56)
#define LIST(...) __VA_ARGS__
/* clang-format off */
#define AS(name, code, kind, bytes) { #name, INSN_##kind, bytes, code }
#define OP(name, code) AS(name, code, OTHER, 0)
#define MEMBERS(...) ((const struct opcode[]){ __VA_ARGS__ })
#define FAMILY_OF(bits, shift, role, fields, ...) \
	{ bits, shift, ROLE_##role, { LIST fields }, \
	  sizeof(MEMBERS(__VA_ARGS__)) / sizeof(struct opcode), MEMBERS(__VA_ARGS__) },
/* clang-format on */
#define FAMILY(...) FAMILY_OF(__VA_ARGS__)

static const struct family families[] = {
#include "arch/ppc64/scalar.def"
#include "arch/ppc64/vector.def"
};

struct pattern {
	uint64_t mask, bits;
	const struct family *family;
	const struct opcode *opcode;
};

/* By the primary opcode of the first word. */
static VEC(struct pattern) patterns[PRIMARY_OPCODES];

static uint64_t mask_of(struct bit_run run)
{
	return ((1ULL << run.count) - 1) << run.low;
}

static void index_family(const struct family *family)
{
	uint64_t mask = UINT64_MAX;

	for (int i = 0; i < PPC64_MOST_FIELDS; i++)
		mask &= ~mask_of(fields[family->fields[i]].low) &
			~mask_of(fields[family->fields[i]].high);
	for (int i = 0; i < family->count; i++) {
		const struct opcode *opcode = &family->members[i];
		uint64_t bits = family->bits | (uint64_t)opcode->code << family->code_shift;

		vec_push(&patterns[primary_opcode(bits >> 32 ?: bits)],
			 { mask, bits, family, opcode });
	}
}

static void index_families(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		index_family(&families[i]);
}

static int64_t value_of(const struct field *field, uint64_t bits)
{
	uint64_t high = bits_at(bits, field->high.low, field->high.count);
	uint64_t value = high << field->low.count | bits_at(bits, field->low.low, field->low.count);
	bool is_signed = field->sort == SORT_SIGNED || field->sort == SORT_DISPLACEMENT;
	uint64_t sign = is_signed ? 1ULL << (field->low.count + field->high.count - 1) : 0;

	return (int64_t)(((value ^ sign) - sign) << field->shift);
}

static void take_fields(const struct pattern *pattern, struct parsed *parsed)
{
	const uint8_t *names = pattern->family->fields;

	parsed->opcode = pattern->opcode;
	parsed->role = pattern->family->role;
	for (; parsed->count < PPC64_MOST_FIELDS && names[parsed->count]; parsed->count++) {
		const struct field *field = &fields[names[parsed->count]];

		parsed->fields[parsed->count] = field;
		parsed->values[parsed->count] = value_of(field, parsed->bits);
	}
}

bool ppc64_parse(const uint8_t *bytes, size_t count, struct parsed *parsed)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint32_t words[2] = { 0 };

	memcpy(words, bytes, count < sizeof(words) ? count : sizeof(words));
	unsigned int first = primary_opcode(words[0]);

	*parsed = (struct parsed){ .bits = words[0], .length = PPC64_WORD_BYTES };
	if (first == PREFIX_OPCODE) {
		parsed->bits = parsed->bits << 32 | words[1];
		parsed->length += PPC64_WORD_BYTES;
	}
	pthread_once(&once, index_families);
	vec_each(pattern, &patterns[first]) {
		if ((parsed->bits & pattern->mask) == pattern->bits) {
			take_fields(pattern, parsed);
			break;
		}
	}
	return count >= parsed->length;
}

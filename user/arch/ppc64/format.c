/* Assembly text, as the GNU assembler reads it with -mregnames. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "arch/ppc64/decode.h"

struct line {
	char *text;
	size_t room;
	const char *separator; /* before the next operand */
};

__attribute__((format(printf, 2, 3))) static void append(struct line *line, const char *format, ...)
{
	size_t used = strlen(line->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line->text + used, line->room - used, format, arguments);
	va_end(arguments);
}

static void start_operand(struct line *line)
{
	append(line, "%s", line->separator);
	line->separator = ", ";
}

static void append_field(struct line *line, const struct field *field, int64_t value)
{
	static const char *const banks[SORT_RECORD] = {
		[SORT_GENERAL] = "r", [SORT_FLOAT] = "f",      [SORT_VECTOR] = "v",
		[SORT_VSX] = "vs",    [SORT_CONDITION] = "cr",
	};
	bool is_base = *line->separator == '(';

	if (field->sort == SORT_RECORD || !field->low.count)
		return;
	start_operand(line);
	append(line, "%s%" PRId64 "%s",
	       field->sort == SORT_GENERAL_OR_ZERO && value ? "r" : banks[field->sort] ?: "", value,
	       is_base ? ")" : "");
	if (field->sort == SORT_DISPLACEMENT)
		line->separator = "(";
}

/* An extended mnemonic, and the one field after the first two that it keeps; 0 for none. */
struct alias {
	const char *name;
	unsigned int kept;
};

static struct alias alias_of(const struct parsed *parsed)
{
	const char *name = parsed->opcode->name;
	const int64_t *values = parsed->values;
	bool is_word = !strcmp(name, "rlwinm");

	if (!strcmp(name, "or") && values[1] == values[2])
		return (struct alias){ "mr", 0 };
	if (!strcmp(name, "rldicr") && values[2] + values[3] == 63)
		return (struct alias){ "sldi", 2 };
	if (is_word && !values[3] && values[2] + values[4] == 31)
		return (struct alias){ "slwi", 2 };
	if (is_word ? values[4] != 31 : strcmp(name, "rldicl") != 0)
		return (struct alias){ NULL, 0 };
	if (!values[2])
		return (struct alias){ is_word ? "clrlwi" : "clrldi", 3 };
	if (values[2] + values[3] == (is_word ? 32 : 64))
		return (struct alias){ is_word ? "srwi" : "srdi", 3 };
	return (struct alias){ NULL, 0 };
}

static void append_plain(struct line *line, const struct parsed *parsed)
{
	struct alias alias = alias_of(parsed);
	unsigned int last = parsed->count - 1;
	bool records =
		parsed->count && parsed->fields[last]->sort == SORT_RECORD && parsed->values[last];

	append(line, "%s%s", alias.name ?: parsed->opcode->name, records ? "." : "");
	for (unsigned int i = 0; i < parsed->count; i++)
		if (!alias.name || i < 2 || i == alias.kept)
			append_field(line, parsed->fields[i], parsed->values[i]);
}

/* What follows the "b" of an extended mnemonic, and its hint; NULL if there is none. */
static const char *test_of(const struct branch *branch, const char **hint)
{
	static const char *const conditions[2][4] = { { "ge", "le", "ne", "ns" },
						      { "lt", "gt", "eq", "so" } };
	static const char *const hints[] = { "", NULL, "-", "+" };
	unsigned int options = branch->options;

	if ((options & BO_ALWAYS) == BO_KEEPS_COUNT) {
		*hint = hints[options & 3];
		return *hint ? conditions[!!(options & BO_IF_SET)][branch->condition_bit % 4]
			     : NULL;
	}
	if (branch->condition_bit)
		return NULL;
	if ((options & ~BO_IF_COUNT_IS_ZERO) == BO_IGNORES_CONDITION)
		return options & BO_IF_COUNT_IS_ZERO ? "dz" : "dnz";
	return options == BO_ALWAYS ? "" : NULL;
}

static void append_branch(struct line *line, const struct parsed *parsed, uint64_t address)
{
	static const char *const ways[] = { "", "lr", "ctr" };
	struct branch branch = ppc64_branch_of(parsed);
	unsigned int use = branch.via == VIA_DISTANCE ? 0 : parsed->values[2]; /* BH, a hint */
	const char *hint = "", *test = use ? NULL : test_of(&branch, &hint);

	append(line, "b%s%s%s%s", test ?: "c", ways[branch.via], branch.links ? "l" : "",
	       test ? hint : "");
	if (!test) {
		start_operand(line);
		append(line, "%u, %u", branch.options, branch.condition_bit);
	} else if (branch.condition_bit / 4) {
		start_operand(line);
		append(line, "cr%u", branch.condition_bit / 4);
	}
	if (branch.via == VIA_DISTANCE) {
		start_operand(line);
		append(line, "0x%" PRIx64, address + branch.distance);
	} else if (use) {
		append(line, ", %u", use);
	}
}

bool ppc64_format(const uint8_t *bytes, size_t count, uint64_t address, char *text,
		  size_t text_bytes)
{
	struct line line = { text, text_bytes, " " };
	struct parsed parsed;

	if (!ppc64_parse(bytes, count, &parsed))
		return false;
	*text = '\0';
	if (parsed.opcode && parsed.role == ROLE_BRANCHES)
		append_branch(&line, &parsed, address);
	else if (parsed.opcode)
		append_plain(&line, &parsed);
	else if (parsed.length > PPC64_WORD_BYTES)
		append(&line, ".long 0x%08x, 0x%08x", bits_at(parsed.bits, 32, 32),
		       bits_at(parsed.bits, 0, 32));
	else
		append(&line, ".long 0x%08x", bits_at(parsed.bits, 0, 32));
	return true;
}

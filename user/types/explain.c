/* Tells how an access got its type, by following the evidence back from load to load. */
#include <inttypes.h>
#include <stdio.h>

#include "types/flow.h"

enum {
	EXPLAIN_MAX_STEPS = 12
};

static const char *const miss_texts[] = {
	[TYPE_MISS_NO_ACCESS] = "the instruction accesses no memory",
	[TYPE_MISS_STACK_OPERATION] = "the instruction only saves or restores registers",
	[TYPE_MISS_NO_DEBUG_INFO] = "this function has no debug info",
	[TYPE_MISS_BAD_DEBUG_INFO] = "the debug info cannot be read",
	[TYPE_MISS_NO_VARIABLE] = "nothing tells what the base register holds",
	[TYPE_MISS_VOID_POINTER] = "the pointer is declared as void * or as an integer",
	[TYPE_MISS_PATHS_DISAGREE] = "the paths that lead here do not agree on the pointer's type",
	[TYPE_MISS_OUTSIDE_TYPE] = "the offset lies outside the type",
	[TYPE_MISS_UNKNOWN_OFFSET] = "the place within the type is not known",
	[TYPE_MISS_INCOMPLETE_TYPE] = "the type is declared, and has no single definition",
	[TYPE_MISS_STACK_TEMPORARY] = "the stack slot belongs to no variable",
	[TYPE_MISS_UNNAMED_DATA] = "no variable is declared at this address",
	[TYPE_MISS_TOO_LARGE] = "the function is too large to follow the pointer all the way",
	[TYPE_MISS_FOLDED] = "several functions with their own types share this code",
};

static void write_insn(FILE *out, const struct flow *flow, const struct insn *insn)
{
	const struct function *function = flow->function;
	int64_t offset = (int64_t)(insn->address - function->entry);
	char text[128];

	function_format_insn(function, insn, text, sizeof(text));
	fprintf(out, "%c0x%llx  %s\n", offset < 0 ? '-' : '+', llabs(offset), text);
}

static void write_pointee(FILE *out, const struct value *address)
{
	static const char *const places[] = {
		[BASE_NONE] = "an address of unknown type",
		[BASE_IMAGE] = "a fixed address",
		[BASE_FRAME] = "a stack address",
		[BASE_THREAD] = "a thread-local address",
		[BASE_CPU] = "a per-CPU address",
	};

	if (!address->pointee) {
		fprintf(out, "    accesses %s", places[address->base]);
		if (address->declared)
			fprintf(out, ", declared as %s", type_name(address->declared));
		return;
	}
	fprintf(out, "    accesses %s%s at offset %" PRId64,
		address->flags & VALUE_INDEXED ? "an element of an array of " : "",
		type_name(address->pointee), address->offset);
	if (address->inner_stride)
		fprintf(out, " plus a multiple of %" PRIu32, address->inner_stride);
}

static void write_evidence(FILE *out, const struct value *address)
{
	static const char *const texts[] = {
		[EVIDENCE_NONE] = "",
		[EVIDENCE_VARIABLE] = ", as the debug info says from",
		[EVIDENCE_PARAMETER] = ", by the function's prototype",
		[EVIDENCE_LOAD] = ", through a pointer loaded at",
		[EVIDENCE_RESULT] = ", through the result of the call at",
		[EVIDENCE_USE] = ", as the pointer is passed, stored or returned at",
		[EVIDENCE_ADDRESS] = ", by the address of a variable",
		[EVIDENCE_COPY] = ", by what was copied there",
		[EVIDENCE_ALLOCATION] = ", the only kind of array that fits what is allocated at",
		[EVIDENCE_CONVENTION] = ", by the register's fixed use",
	};

	if (address->variable)
		fprintf(out, " (%s)", address->variable);
	fprintf(out, "%s\n", texts[address->evidence]);
}

static void write_steps(FILE *out, const struct flow *flow, const struct insn *insn)
{
	const struct insn *insns = flow->function->insns.items;

	for (int step = 0; step < EXPLAIN_MAX_STEPS && flow->insns[insn - insns].address; step++) {
		struct value address = values_get(&flow->values, flow->insns[insn - insns].address);
		const struct insn *source = &insns[address.evidence_insn];

		write_pointee(out, &address);
		write_evidence(out, &address);
		if (address.evidence != EVIDENCE_VARIABLE && address.evidence != EVIDENCE_LOAD &&
		    address.evidence != EVIDENCE_RESULT && address.evidence != EVIDENCE_USE &&
		    address.evidence != EVIDENCE_ALLOCATION)
			return;
		write_insn(out, flow, source);
		if (address.evidence != EVIDENCE_LOAD || source == insn)
			return;
		insn = source;
	}
}

static void write_result(FILE *out, const struct typed_access *access)
{
	if (!access->type) {
		fprintf(out, "No type: %s.\n", miss_texts[access->miss]);
		return;
	}
	fprintf(out, "Type: %s, offset %" PRIu64, access->type->name, access->offset);
	if (access->field)
		fprintf(out, ", field %s", access->field);
	if (access->variable)
		fprintf(out, ", variable %s", access->variable);
	if (access->via)
		fprintf(out, ", via %s", access->via);
	fputs(".\n", out);
}

char *explain_access(struct flow *flow, const struct insn *insn, const struct typed_access *access)
{
	char *text = NULL;
	size_t bytes;
	FILE *out = mem_stream(&text, &bytes);

	write_insn(out, flow, insn);
	write_steps(out, flow, insn);
	write_result(out, access);
	fclose(out);
	return text;
}

#include "insn/function.h"

#include <errno.h>

#include "insn/blocks.h"
#include "util/scope.h"

#define ARM64_SAVED_REGISTERS (0x3ffULL << 19) /* x19 to x28 */

enum {
	SHORT_MEAN_INSN_BYTES = 3,
};

static int compare_ranges(const void *a, const void *b)
{
	return compare_numbers(((const struct code_range *)a)->start,
			       ((const struct code_range *)b)->start);
}

static int check_ranges(const struct code_range *sorted, size_t count)
{
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++) {
		if (sorted[i].end <= sorted[i].start || (i && sorted[i].start < sorted[i - 1].end))
			return -EINVAL;
		total += sorted[i].end - sorted[i].start;
		if (total > FUNCTION_MAX_BYTES)
			return -E2BIG;
	}
	return count ? 0 : -EINVAL;
}

static int decode_range(struct function *function, const struct code_range *range)
{
	size_t count = range->end - range->start;
	scoped_free uint8_t *bytes = mem_alloc(count, 1);
	int error = function->reader.read(function->reader.context, range->start, bytes, count);

	vec_reserve(&function->insns, function->insns.count + count / SHORT_MEAN_INSN_BYTES);
	for (size_t at = 0; !error && at < count;) {
		struct insn *insn = vec_extend(&function->insns);

		insn_decode(function->abi->arch, bytes + at, count - at, range->start + at, insn);
		at += insn->length;
	}
	return error;
}

/* The canary is copied to the stack as it is read, and read from there as it is checked. */
static void mark_canary_copies(struct function *function)
{
	for (size_t i = 1; i < function->insns.count; i++) {
		struct insn *first = &function->insns.items[i - 1], *second = first + 1;

		if (first->kind != INSN_LOAD || first->dst.reg != second->a.reg)
			continue;
		if (first->op == OP_STACK && first->memory.segment && second->kind == INSN_STORE)
			second->op = OP_STACK;
		if (second->op == OP_STACK && second->memory.segment)
			first->op = OP_STACK;
	}
}

static bool moves_word_at_sp(const struct abi *abi, const struct insn *insn)
{
	return (insn->kind == INSN_LOAD || insn->kind == INSN_STORE) && insn->memory.bytes == 8 &&
	       insn->memory.base == abi->sp && insn->memory.index == REGISTER_NONE;
}

/*
 * arm64 saves an odd register with a plain store, where x86 pushes it. It shows by holding the
 * caller's value still, and by being loaded from the same place later.
 */
static void mark_lone_saves(struct function *function)
{
	const struct insn *saves[REGISTER_VECTOR] = { 0 };
	register_set unchanged = ARM64_SAVED_REGISTERS;

	vec_each(insn, &function->insns) {
		unsigned int reg = insn->kind == INSN_LOAD ? insn->dst.reg : insn->a.reg;

		if (moves_word_at_sp(function->abi, insn) && reg < REGISTER_VECTOR) {
			if (insn->kind == INSN_STORE && (unchanged & register_bit(reg)))
				saves[reg] = insn;
			if (saves[reg] &&
			    saves[reg]->memory.displacement == insn->memory.displacement)
				insn->op = OP_STACK;
		}
		unchanged &= ~insn->written;
	}
}

int function_decode(const struct code_reader *reader, const struct code_range *ranges,
		    size_t range_count, struct function **function)
{
	scoped_free struct code_range *sorted = mem_alloc(range_count + 1, sizeof(*sorted));
	struct function *decoded = mem_alloc(1, sizeof(*decoded));
	int error;

	decoded->abi = abi_of(reader->arch);
	decoded->reader = *reader;
	for (size_t i = 0; i < range_count; i++)
		sorted[i] = ranges[i];
	qsort(sorted, range_count, sizeof(*sorted), compare_ranges);
	error = decoded->abi ? check_ranges(sorted, range_count) : -ENOTSUP;
	for (size_t i = 0; !error && i < range_count; i++)
		error = decode_range(decoded, &sorted[i]);
	if (error) {
		function_destroy(decoded);
		return error;
	}
	if (reader->preview)
		reader->preview(reader->context, decoded->insns.items, decoded->insns.count);
	mark_canary_copies(decoded);
	if (reader->arch == ARCH_ARM64)
		mark_lone_saves(decoded);
	blocks_build(decoded, function_insn_at(decoded, ranges[0].start));
	*function = decoded;
	return 0;
}

void function_destroy(struct function *function)
{
	if (!function)
		return;
	vec_free(&function->insns);
	vec_free(&function->blocks);
	free(function->insn_blocks);
	free(function->successors);
	free(function->predecessors);
	free(function);
}

static int locate_insn(const void *address, const void *candidate)
{
	const struct insn *insn = candidate;
	uint64_t wanted = *(const uint64_t *)address;

	return wanted < insn->address ? -1 : wanted - insn->address >= insn->length;
}

const struct insn *function_insn_holding(const struct function *function, uint64_t address)
{
	return bsearch(&address, function->insns.items, function->insns.count, sizeof(struct insn),
		       locate_insn);
}

const struct insn *function_insn_at(const struct function *function, uint64_t address)
{
	const struct insn *insn = function_insn_holding(function, address);

	return insn && insn->address == address ? insn : NULL;
}

const struct insn *function_only_previous(const struct function *function, const struct insn *insn)
{
	const struct block *block = function_block_of(function, insn);

	if (insn != block_first(function, block))
		return insn - 1;
	if (block->predecessor_count != 1 || (block->flags & BLOCK_ENTRY))
		return NULL;
	return block_last(function, block_predecessor(function, block, 0));
}

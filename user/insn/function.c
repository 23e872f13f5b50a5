#include "insn/function.h"

#include <errno.h>

#include "insn/blocks.h"
#include "insn/global_pointer.h"
#include "util/bisect.h"
#include "util/scope.h"

enum {
	SHORT_MEAN_INSN_BYTES = 3,
};

static int compare_ranges(const void *a, const void *b)
{
	return compare_numbers(((const struct code_range *)a)->start,
			       ((const struct code_range *)b)->start);
}

struct code_range *code_ranges_sort(const struct code_range *ranges, size_t count)
{
	struct code_range *sorted = mem_alloc(count + 1, sizeof(*sorted));

	for (size_t i = 0; i < count; i++)
		sorted[i] = ranges[i];
	qsort(sorted, count, sizeof(*sorted), compare_ranges);
	return sorted;
}

uint64_t code_ranges_bytes(const struct code_range *sorted, size_t count)
{
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++) {
		if (sorted[i].end <= sorted[i].start || (i && sorted[i].start < sorted[i - 1].end))
			return 0;
		total += sorted[i].end - sorted[i].start;
	}
	return total;
}

static int decode_range(struct function *function, const struct code_range *range)
{
	size_t count = range->end - range->start;
	scoped_free uint8_t *bytes = mem_alloc(count, 1);
	int error = function->reader.read(function->reader.context, range->start, bytes, count);

	for (size_t at = 0; !error && at < count;) {
		struct insn *insn = vec_extend(&function->insns);

		insn_decode(function->reader.isa, bytes + at, count - at, range->start + at, insn);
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

static bool is_same_slot(const struct insn *save, const struct insn *insn, int64_t frame_bytes)
{
	int64_t distance = insn->memory.displacement - save->memory.displacement;

	return !distance || distance == frame_bytes || distance == -frame_bytes;
}

/*
 * With no push, an odd register is saved by a plain store. It shows by holding the caller's value
 * still, and by being loaded from the same place later. POWER saves some before it makes
 * its frame, and may restore them with the frame there, or the other way round.
 */
static void mark_lone_saves(struct function *function)
{
	const struct insn *saves[REGISTER_VECTOR] = { 0 };
	register_set unchanged = function->abi->saved_by_stores;
	int64_t frame_bytes = 0;

	vec_each(insn, &function->insns) {
		unsigned int reg = insn->kind == INSN_LOAD ? insn->dst.reg : insn->a.reg;

		if (moves_word_at_sp(function->abi, insn) && reg < REGISTER_VECTOR) {
			if (insn->kind == INSN_STORE && reg == function->abi->sp)
				frame_bytes = -insn->memory.writeback;
			else if (insn->kind == INSN_STORE &&
				 (insn->op == OP_STACK || (unchanged & register_bit(reg))))
				saves[reg] = insn;
			if (saves[reg] && is_same_slot(saves[reg], insn, frame_bytes))
				insn->op = OP_STACK;
		}
		unchanged &= ~insn->written;
	}
}

int function_decode_slice(const struct code_reader *reader, const struct code_range *sorted,
			  size_t range_count, const struct function_slice *slice,
			  struct function **function)
{
	struct function *decoded = mem_alloc(1, sizeof(*decoded));
	int error = 0;

	*decoded = (struct function){ .abi = &reader->isa->abi,
				      .entry = slice->entry,
				      .global_pointer = global_pointer_at(reader, slice->entry),
				      .whole = slice->whole,
				      .core = slice->core,
				      .reader = *reader };
	vec_reserve(&decoded->insns,
		    code_ranges_bytes(sorted, range_count) / SHORT_MEAN_INSN_BYTES);
	for (size_t i = 0; !error && i < range_count; i++)
		error = decode_range(decoded, &sorted[i]);
	if (error) {
		function_destroy(decoded);
		return error;
	}
	if (reader->preview)
		reader->preview(reader->context, decoded->insns.items, decoded->insns.count);
	mark_canary_copies(decoded);
	if (decoded->abi->saved_by_stores && function_insn_at(decoded, decoded->entry))
		mark_lone_saves(decoded);
	blocks_build(decoded, slice);
	*function = decoded;
	return 0;
}

int function_decode(const struct code_reader *reader, const struct code_range *ranges,
		    size_t range_count, struct function **function)
{
	scoped_free struct code_range *sorted = code_ranges_sort(ranges, range_count);
	uint64_t bytes = code_ranges_bytes(sorted, range_count);

	if (!reader->isa)
		return -ENOTSUP;
	if (!bytes || bytes > FUNCTION_MAX_BYTES)
		return bytes ? -E2BIG : -EINVAL;
	return function_decode_slice(reader, sorted, range_count,
				     &(struct function_slice){ .entry = ranges[0].start },
				     function);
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

const struct insn *function_insn_holding(const struct function *function, uint64_t address)
{
	const struct insn *insns = function->insns.items;
	size_t after = bisect(at, function->insns.count, insns[at].address <= address);

	return after && address - insns[after - 1].address < insns[after - 1].length
		       ? &insns[after - 1]
		       : NULL;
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
	if (block->predecessor_count != 1 || block_is_entered(block))
		return NULL;
	return block_last(function, block_predecessor(function, block, 0));
}

void function_format_insn(const struct function *function, const struct insn *insn, char *text,
			  size_t text_bytes)
{
	const struct code_reader *reader = &function->reader;
	uint8_t bytes[INSN_MAX_BYTES];

	if (reader->read(reader->context, insn->address, bytes, insn->length))
		snprintf(text, text_bytes, "?");
	else
		insn_format(reader->isa, bytes, insn->length, insn->address, text, text_bytes);
}

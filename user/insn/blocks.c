#include "insn/blocks.h"

#include "insn/jump_table.h"
#include "util/scope.h"

enum {
	MAX_TABLE_WORK = 1 << 20, /* per function: entries, with a charge for each jump */
	/* Work on a block can grow with the square of its length, so longer ones are cut. */
	MAX_BLOCK_INSNS = 2048,
	MAX_LOOP_BLOCKS = 96,
	SEEN_SLOTS = 256,
};

enum mark {
	MARK_LEADER = 1 << 0,
	MARK_STOPS = 1 << 1, /* control does not go on to the next instruction */
	MARK_PADDING = 1 << 2,
	MARK_TARGET = 1 << 3,
	MARK_FAR_TARGET = 1 << 4,
};

/* A jump, between instructions. They are added in the order of their sources. */
struct edge {
	uint32_t from, to;
};

struct builder {
	struct function *function;
	uint8_t *marks; /* one for each instruction, and one for the end */
	VEC(struct edge) edges;
	size_t table_work;
};

static void add_jump(struct builder *builder, uint32_t from, uint32_t to)
{
	vec_push(&builder->edges, (struct edge){ from, to });
	builder->marks[to] |= MARK_LEADER | MARK_TARGET;
}

static void add_table_jumps(struct builder *builder, uint32_t from)
{
	address_list targets = { 0 };

	if (builder->table_work < MAX_TABLE_WORK)
		jump_table_targets(builder->function, &builder->function->insns.items[from],
				   &targets);
	builder->table_work += JUMP_TABLE_SEARCH_WORK + targets.count;
	vec_each(address, &targets) {
		const struct insn *target = function_insn_at(builder->function, *address);

		if (target)
			add_jump(builder, from, target - builder->function->insns.items);
	}
	vec_free(&targets);
}

static bool stops(const struct function *function, const struct insn *insn)
{
	const struct code_reader *reader = &function->reader;

	if (insn + 1 == function->insns.items + function->insns.count ||
	    insn[1].address != insn_end(insn) || !insn_falls_through(insn))
		return true;
	return insn->kind == INSN_CALL && reader->never_returns &&
	       reader->never_returns(reader->context, insn);
}

static void mark_control_flow(struct builder *builder, uint32_t index)
{
	const struct function *function = builder->function;
	const struct insn *insn = &function->insns.items[index], *target;

	if (stops(function, insn))
		builder->marks[index] |= MARK_STOPS;
	if ((builder->marks[index] & MARK_STOPS) || insn->kind == INSN_BRANCH)
		builder->marks[index + 1] |= MARK_LEADER;
	if (insn->kind != INSN_JUMP && insn->kind != INSN_BRANCH)
		return;
	builder->function->jumps_through_memory |= insn->op == OP_LOAD;
	/* A jump over a lock prefix lands inside an instruction. */
	if (insn->kind == INSN_JUMP && insn->a.kind != OPERAND_NONE)
		add_table_jumps(builder, index);
	else if ((target = function_insn_holding(function, insn->target)))
		add_jump(builder, index, target - function->insns.items);
}

static void mark_padding(struct builder *builder)
{
	for (size_t i = 1; i < builder->function->insns.count; i++) {
		if (!(builder->marks[i - 1] & MARK_STOPS) || (builder->marks[i] & MARK_TARGET) ||
		    !(builder->function->insns.items[i].flags & INSN_PADDING))
			continue;
		builder->marks[i] |= MARK_PADDING | MARK_STOPS;
		builder->marks[i + 1] |= MARK_LEADER;
	}
}

static void split_blocks(struct builder *builder)
{
	struct function *function = builder->function;

	function->insn_blocks = mem_resize(NULL, function->insns.count, sizeof(uint32_t));
	for (uint32_t i = 0; i < function->insns.count; i++) {
		struct block *block;

		if (!i || (builder->marks[i] & MARK_LEADER))
			vec_push(&function->blocks, (struct block){ .first = i });
		block = &function->blocks.items[function->blocks.count - 1];
		function->insn_blocks[i] = function->blocks.count - 1;
		if (++block->count == MAX_BLOCK_INSNS)
			builder->marks[i + 1] |= MARK_LEADER;
		if (builder->marks[i] & MARK_FAR_TARGET)
			block->flags |= BLOCK_FAR_TARGET;
		if (builder->marks[i] & MARK_PADDING)
			block->flags |= BLOCK_PADDING;
	}
}

static int compare_indexes(const void *left, const void *right)
{
	return compare_numbers(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Puts them in order, and returns how many differ. */
static uint32_t sort_distinct(uint32_t *indexes, uint32_t count)
{
	uint32_t kept = count > 0;

	if (count > 2) {
		qsort(indexes, count, sizeof(*indexes), compare_indexes);
	} else if (count == 2 && indexes[0] > indexes[1]) {
		uint32_t first = indexes[1];

		indexes[1] = indexes[0];
		indexes[0] = first;
	}
	for (uint32_t i = 1; i < count; i++)
		if (indexes[i] != indexes[kept - 1])
			indexes[kept++] = indexes[i];
	return kept;
}

static void link_successors(struct builder *builder)
{
	struct function *function = builder->function;
	uint32_t total = 0, edge = 0;

	function->successors =
		mem_resize(NULL, builder->edges.count + function->blocks.count, sizeof(uint32_t));
	vec_each(block, &function->blocks) {
		uint32_t *successors = function->successors + total, count = 0;
		uint32_t last = block->first + block->count - 1;

		if (!(builder->marks[last] & MARK_STOPS))
			successors[count++] = function->insn_blocks[last + 1];
		for (; edge < builder->edges.count && builder->edges.items[edge].from == last;
		     edge++)
			successors[count++] = function->insn_blocks[builder->edges.items[edge].to];
		block->first_successor = total;
		block->successor_count = sort_distinct(successors, count);
		total += block->successor_count;
		for (uint32_t i = 0; i < block->successor_count; i++)
			function->blocks.items[successors[i]].predecessor_count++;
	}
}

static void link_predecessors(struct function *function)
{
	uint32_t count = 0;

	vec_each(block, &function->blocks) {
		if (!block->predecessor_count && !block_is_entered(block) &&
		    !(block->flags & BLOCK_PADDING))
			block->flags |= BLOCK_ORPHAN;
		block->first_predecessor = count;
		count += block->predecessor_count;
		block->predecessor_count = 0;
	}
	function->predecessors = mem_alloc(count + 1, sizeof(uint32_t));
	vec_each(block, &function->blocks) {
		for (uint32_t i = 0; i < block->successor_count; i++) {
			struct block *to =
				&function->blocks
					 .items[function->successors[block->first_successor + i]];

			function->predecessors[to->first_predecessor + to->predecessor_count++] =
				block - function->blocks.items;
		}
	}
}

static void mark_far_targets(struct builder *builder, const struct function_slice *slice)
{
	const struct insn *insns = builder->function->insns.items;
	size_t count = builder->function->insns.count;
	struct code_range span = { insns[0].address, insn_end(&insns[count - 1]) };

	for (size_t i = 0; slice->is_entered && i < count; i++) {
		if (slice->is_entered(slice->context, span, insns[i].address))
			builder->marks[i] |= MARK_LEADER | MARK_TARGET | MARK_FAR_TARGET;
	}
}

void blocks_build(struct function *function, const struct function_slice *slice)
{
	scoped_free uint8_t *marks = mem_alloc(function->insns.count + 1, 1);
	struct builder builder = { .function = function, .marks = marks };
	const struct insn *entry = function_insn_at(function, function->entry);
	const struct insn *local_entry =
		function->global_pointer
			? function_insn_at(function,
					   function->entry + function->abi->fixed.local_entry_bytes)
			: NULL;
	uint32_t entry_index = entry ? entry - function->insns.items : 0;

	marks[entry_index] = MARK_LEADER | MARK_TARGET;
	if (local_entry)
		marks[local_entry - function->insns.items] = MARK_LEADER | MARK_TARGET;
	mark_far_targets(&builder, slice);
	for (uint32_t i = 0; i < function->insns.count; i++)
		mark_control_flow(&builder, i);
	mark_padding(&builder);
	split_blocks(&builder);
	function->entry_block = function->insn_blocks[entry_index];
	if (entry)
		function->blocks.items[function->entry_block].flags |= BLOCK_ENTRY;
	if (local_entry)
		function->blocks.items[function->insn_blocks[local_entry - function->insns.items]]
			.flags |= BLOCK_ENTRY;
	link_successors(&builder);
	link_predecessors(function);
	vec_free(&builder.edges);
}

struct visit {
	const struct block *block;
	size_t leads_to; /* the visit that it was reached from, going backwards */
};

/* Open addressing, of block indexes plus 1. False if it was there already. */
static bool mark_seen(uint32_t seen[SEEN_SLOTS], uint32_t index)
{
	uint32_t slot = index % SEEN_SLOTS;

	while (seen[slot] && seen[slot] != index + 1)
		slot = (slot + 1) % SEEN_SLOTS;
	bool is_new = !seen[slot];

	seen[slot] = index + 1;
	return is_new;
}

bool blocks_find_loop(const struct function *function, const struct block *block,
		      bool (*allowed)(const struct function *, const struct block *, const void *),
		      const void *context, block_list *between)
{
	struct visit visits[MAX_LOOP_BLOCKS];
	uint32_t seen[SEEN_SLOTS] = { 0 };
	size_t count = 1;

	visits[0] = (struct visit){ block, 0 };
	for (size_t at = 0; at < count; at++) {
		for (uint32_t i = 0; i < visits[at].block->predecessor_count && i < MAX_LOOP_BLOCKS;
		     i++) {
			const struct block *before =
				block_predecessor(function, visits[at].block, i);

			if (before == block) {
				for (; at; at = visits[at].leads_to)
					vec_push(between, visits[at].block);
				return true;
			}
			if (count < MAX_LOOP_BLOCKS &&
			    (!allowed || allowed(function, before, context)) &&
			    mark_seen(seen, before - function->blocks.items))
				visits[count++] = (struct visit){ before, at };
		}
	}
	return false;
}

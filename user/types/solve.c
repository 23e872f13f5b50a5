/* Runs the blocks of a function until what is known at their ends no longer changes. */
#include "types/flow.h"

enum {
	SOLVE_MAX_ROUNDS = 24,
	SOLVE_MAX_VALUES = 1 << 20,
	PADDING_MAX_INSNS = 4,
	BLOCKS_BETWEEN_TRIMS = 1024,
};

struct visit {
	uint32_t block, next_successor;
};

/* Appends, in reverse postorder, the blocks that `root` is the first to reach. */
static void order_from(struct flow *flow, uint32_t root, bool is_orphaned)
{
	const struct function *function = flow->function;
	size_t low = flow->order.count, high;
	VEC(struct visit) stack = { 0 };

	flow->blocks[root].rank = 1;
	flow->blocks[root].is_root = true;
	vec_push(&stack, (struct visit){ root, 0 });
	while (stack.count) {
		struct visit *top = &stack.items[stack.count - 1];
		const struct block *block = &function->blocks.items[top->block];
		uint32_t next;

		if (top->next_successor == block->successor_count) {
			flow->blocks[top->block].is_orphaned = is_orphaned;
			vec_push(&flow->order, top->block);
			stack.count--;
			continue;
		}
		next = function->successors[block->first_successor + top->next_successor++];
		if (!flow->blocks[next].rank) {
			flow->blocks[next].rank = 1;
			vec_push(&stack, (struct visit){ next, 0 });
		}
	}
	vec_free(&stack);
	for (high = flow->order.count - 1; low < high; low++, high--) {
		uint32_t swapped = flow->order.items[low];

		flow->order.items[low] = flow->order.items[high];
		flow->order.items[high] = swapped;
	}
}

static void order_blocks(struct flow *flow)
{
	const struct function *function = flow->function;

	order_from(flow, function->entry_block, false);
	for (uint32_t i = 0; i < function->blocks.count; i++) {
		if (!block_is_entered(&function->blocks.items[i]))
			continue;
		if (!flow->blocks[i].rank)
			order_from(flow, i, false);
		flow->blocks[i].is_root = true;
	}
	for (int takes_any = 0; takes_any < 2; takes_any++) {
		for (uint32_t i = 0; i < function->blocks.count; i++) {
			const struct block *block = &function->blocks.items[i];

			if (!flow->blocks[i].rank && !(block->flags & BLOCK_PADDING) &&
			    (takes_any || !block->predecessor_count))
				order_from(flow, i, true);
		}
	}
	for (uint32_t i = 0; i < flow->order.count; i++)
		flow->blocks[flow->order.items[i]].rank = i + 1;
}

void flow_start_over(struct flow *flow)
{
	vec_each(index, &flow->order) {
		free(flow->blocks[*index].exit);
		flow->blocks[*index].exit = NULL;
		flow->blocks[*index].is_dirty = true;
	}
}

static register_set general_registers_of(const struct function *function)
{
	register_set used = REGISTER_BIT(REGISTER_GROUP) - 1;

	vec_each(insn, &function->insns)
		used |= insn->read | insn->written;
	return used & ~VECTOR_REGISTERS;
}

void flow_open(struct flow *flow, struct catalog *catalog, struct kernel_data *kernel_data,
	       const struct function *function)
{
	struct code_range code = { 0, UINT64_MAX };

	if (function_is_slice(function))
		code = (struct code_range){
			function->insns.items[0].address,
			insn_end(&function->insns.items[function->insns.count - 1])
		};
	*flow = (struct flow){ .function = function, .kernel_data = kernel_data };
	flow->insns = mem_alloc(function->insns.count, sizeof(*flow->insns));
	flow->words = mem_alloc(function->insns.count, sizeof(*flow->words));
	flow->blocks = mem_alloc(function->blocks.count, sizeof(*flow->blocks));
	scope_open(&flow->scope, catalog, function->entry, code);
	flow->is_cut = function_is_slice(function) || flow->scope.variables.is_cut;
	values_init(&flow->values, function->insns.count * 2);
	flow->general_registers = general_registers_of(function);
	storage_init(flow);
	seeds_index(flow);
	order_blocks(flow);
	flow_start_over(flow);
}

void flow_close(struct flow *flow)
{
	for (size_t i = 0; i < flow->function->blocks.count; i++) {
		free(flow->blocks[i].exit);
		free(flow->blocks[i].entry);
	}
	free(flow->placements);
	free(flow->blocks);
	free(flow->insns);
	free(flow->words);
	vec_free(&flow->order);
	vec_free(&flow->seeds);
	vec_free(&flow->lent);
	values_clear(&flow->values);
	table_clear(&flow->globals);
	names_clear(&flow->holders);
	scope_close(&flow->scope);
}

bool point_run(struct flow_point *at, bool (*visit)(struct flow_point *at))
{
	const struct function *function = at->flow->function;
	const struct insn *last = block_last(function, &function->blocks.items[at->block]);

	for (; at->insn <= last; at->insn++) {
		seeds_apply(at);
		if (at->flow->scope.language == LANGUAGE_GO) {
			go_note_assertion(at);
			go_note_closure(at);
		}
		if (visit && !visit(at))
			return false;
		point_transfer(at);
	}
	return true;
}

/* A variable often takes its register only after the load and Go's padding, and may tell more. */
static void record_loaded(struct flow_point *at)
{
	const struct function *function = at->flow->function;

	for (uint32_t i = point_index(at); i > function->blocks.items[at->block].first; i--) {
		const struct insn *insn = &function->insns.items[i - 1];

		if (insn->kind == INSN_LOAD && insn->dst.reg < REGISTER_COUNT)
			at->flow->insns[i - 1].moved = at->state.registers[insn->dst.reg];
		if (insn->kind != INSN_NOP || point_index(at) - i >= PADDING_MAX_INSNS)
			return;
	}
}

/* Each block's last run sees its final state, so what is recorded last stands. */
static bool record(struct flow_point *at)
{
	struct insn_facts *facts = &at->flow->insns[point_index(at)];
	const struct insn *insn = at->insn;
	struct value address, moved;

	record_loaded(at);
	if (!insn_accesses_data(insn))
		return true;
	address = point_address(at);
	facts->address = values_add(&at->flow->values, &address);
	if (address.pointee && (address.flags & VALUE_INDEXED) &&
	    address.offset < (int64_t)address.pointee->bytes)
		flow_note_array(at->flow, address.pointee);
	if (insn->kind == INSN_STORE)
		moved = point_operand(at, &insn->a);
	else if (address.base)
		moved = point_load(at, &address, insn->memory.bytes, 0);
	else
		return true;
	if (!moved.declared)
		storage_locate(at, &moved);
	facts->moved = values_add(&at->flow->values, &moved);
	return true;
}

static bool run_round(struct flow_point *at)
{
	struct flow *flow = at->flow;
	bool changed = false;

	vec_each(index, &flow->order) {
		const struct block *block = &flow->function->blocks.items[*index];

		if (!flow->blocks[*index].is_dirty)
			continue;
		flow->blocks[*index].is_dirty = false;
		/* A very large function reads DWARF from all over the file. */
		if ((flow->blocks[*index].rank + 1) % BLOCKS_BETWEEN_TRIMS == 0)
			binary_trim(flow->scope.binary);
		point_enter(at, *index);
		point_run(at, record);
		if (!state_save(&flow->blocks[*index].exit, &at->state))
			continue;
		changed = true;
		for (uint32_t i = 0; i < block->successor_count; i++)
			flow->blocks[flow->function->successors[block->first_successor + i]]
				.is_dirty = true;
	}
	return changed;
}

void flow_solve(struct flow *flow)
{
	struct flow_point at = { .flow = flow };

	vec_each(index, &flow->order) {
		free(flow->blocks[*index].entry);
		flow->blocks[*index].entry = NULL;
		flow->blocks[*index].loop_visits = 0;
	}
	for (int round = 0; round < SOLVE_MAX_ROUNDS && flow->values.count < SOLVE_MAX_VALUES;
	     round++) {
		if (!run_round(&at))
			return;
	}
	/* A state that has not settled is not to be trusted. This needs one round. */
	flow->forgets_at_joins = flow->is_cut = true;
	flow_start_over(flow);
	run_round(&at);
}

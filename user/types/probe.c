/*
 * A pointer with no type where it is used may get one further on: from a variable, or by being
 * passed, stored or returned. A probe marks the pointer and runs ahead to see. What it finds types
 * that one access, as the pointer may be cast to something else on another path.
 */
#include "types/flow.h"

enum {
	PROBE_ORIGIN = 1,
	PROBE_MAX_BLOCKS = 24,
	PROBE_MAX_INSNS = 300,
	FUNCTION_MAX_PROBES = 2000,
};

struct probe {
	struct value address; /* of the access, from the marked pointer */
	uint32_t bytes;
	struct scope *scope;
	struct value hint;
	bool has_conflict, path_is_done;
	uint32_t blocks[PROBE_MAX_BLOCKS], block_count, insn_count;
};

static bool explains_access(struct probe *probe, const struct value *address)
{
	struct target target;

	target_find(probe->scope, address, (struct member_query){ .bytes = probe->bytes }, &target);
	return !target.miss && (target.match.is_exact ||
				(target.type->kind == TYPE_RECORD && target.match.at_start));
}

void probe_observe(struct probe *probe, const struct value *value, const struct claim *claim)
{
	struct value found = value_unknown(0);
	struct claim tentative = *claim;
	const struct value *known = &probe->hint;

	if (value->origin != PROBE_ORIGIN ||
	    (value->stride && value->stride != probe->address.stride))
		return;
	tentative.addend += (int32_t)((uint64_t)value->number - (uint64_t)probe->address.number);
	tentative.is_tentative = true;
	value_claim(&found, &tentative);
	if (!value->stride)
		value_add_stride(&found, probe->address.stride);
	if (!explains_access(probe, &found))
		return;
	probe->path_is_done = found.pointee->kind == TYPE_RECORD;
	if (!known->pointee ||
	    type_holds(found.pointee, found.offset - known->offset, known->pointee))
		probe->hint = found;
	else if (!type_holds(known->pointee, known->offset - found.offset, found.pointee))
		probe->has_conflict = true;
}

static bool goes_on(struct flow_point *at)
{
	struct probe *probe = at->flow->probe;

	return !probe->path_is_done && probe->insn_count++ < PROBE_MAX_INSNS;
}

static bool still_holds_mark(struct flow_point *at)
{
	return point_next_cell(at, 0, PROBE_ORIGIN) != NO_CELL;
}

static bool is_first_visit(struct probe *probe, uint32_t block)
{
	for (uint32_t i = 0; i < probe->block_count; i++) {
		if (probe->blocks[i] == block)
			return false;
	}
	probe->blocks[probe->block_count++] = block;
	return true;
}

static void run_ahead(struct flow_point *at)
{
	const struct function *function = at->flow->function;
	const struct block *block = &function->blocks.items[at->block];
	struct flow_point next;

	next.flow = at->flow;
	at->flow->probe->path_is_done = false;
	if (!point_run(at, goes_on) || at->flow->probe->path_is_done || !still_holds_mark(at))
		return;
	for (uint32_t i = 0;
	     i < block->successor_count && at->flow->probe->block_count < PROBE_MAX_BLOCKS; i++) {
		next.block = function->successors[block->first_successor + i];
		if (!is_first_visit(at->flow->probe, next.block))
			continue;
		next.insn = block_first(function, &function->blocks.items[next.block]);
		state_restore(&next.state, &at->state);
		run_ahead(&next);
	}
}

static void mark(struct flow_point *at, uint32_t origin)
{
	for (uint32_t i = 0; (i = point_next_cell(at, i, origin)) != NO_CELL; i++) {
		value_id *cell = state_cell(&at->state, i);
		struct value value = values_get(&at->flow->values, *cell);
		struct value marked = value_unknown(PROBE_ORIGIN);

		if (value.scale != 1)
			continue;
		marked.number = value.number;
		marked.stride = value.stride;
		*cell = values_add(&at->flow->values, &marked);
	}
}

static bool wants_hint(struct flow *flow, const struct insn *insn, const struct value *address)
{
	struct member_query shape = { .bytes = insn->memory.bytes };
	struct target target;

	if (address->base || address->scale != 1 || !address->origin)
		return false;
	target_find(&flow->scope, address, shape, &target);
	return target.miss;
}

static bool probe_access(struct flow_point *at)
{
	struct flow *flow = at->flow;
	struct insn_facts *facts = &flow->insns[point_index(at)];
	struct probe probe = { .bytes = at->insn->memory.bytes, .scope = &flow->scope };
	struct flow_point ahead;

	if (at->insn->kind == INSN_CALL)
		calls_note_lent(at);
	if (!insn_accesses_data(at->insn) || facts->hint)
		return true;
	probe.address = point_address(at);
	if (!wants_hint(flow, at->insn, &probe.address))
		return true;
	ahead = *at;
	mark(&ahead, probe.address.origin);
	flow->probe = &probe;
	run_ahead(&ahead);
	flow->probe = NULL;
	if (probe.hint.pointee && !probe.has_conflict) {
		facts->hint = values_add(&flow->values, &probe.hint);
		flow->blocks[at->block].is_dirty = true;
	}
	flow->is_cut |= flow->probe_count >= FUNCTION_MAX_PROBES;
	return flow->probe_count++ < FUNCTION_MAX_PROBES;
}

static bool takes_stack_address(const struct abi *abi, const struct insn *insn)
{
	if (insn->kind == INSN_LEA)
		return insn->memory.base == abi->sp || insn->memory.base == abi->fp;
	return (insn->kind == INSN_MOVE || insn->kind == INSN_ADD || insn->kind == INSN_SUB) &&
	       (insn->a.reg == abi->sp || insn->a.reg == abi->fp) && insn->dst.reg != insn->a.reg;
}

/* Whether it has an access to find a hint for, or may lend a stack object to a callee. */
static bool may_gain(struct flow *flow, const struct block *block)
{
	for (uint32_t i = block->first; i < block->first + block->count; i++) {
		const struct insn *insn = &flow->function->insns.items[i];
		const struct insn_facts *facts = &flow->insns[i];

		if (takes_stack_address(flow->function->abi, insn) ||
		    (!facts->hint && wants_hint(flow, insn, &flow->values.items[facts->address])))
			return true;
	}
	return false;
}

static bool lacks_stack_object(const struct flow *flow, const struct block *block)
{
	for (uint32_t i = block->first; i < block->first + block->count; i++) {
		const struct value *address = &flow->values.items[flow->insns[i].address];

		if (address->base == BASE_FRAME && !address->pointee)
			return true;
	}
	return false;
}

bool probe_all(struct flow *flow)
{
	const struct block *blocks = flow->function->blocks.items;
	struct flow_point at = { .flow = flow };
	size_t lent_before = flow->lent.count;
	bool is_dirty = false;

	vec_each(index, &flow->order) {
		if (!may_gain(flow, &blocks[*index]))
			continue;
		point_enter(&at, *index);
		if (!point_run(&at, probe_access))
			break;
	}
	vec_each(index, &flow->order) {
		if (flow->lent.count > lent_before && lacks_stack_object(flow, &blocks[*index]))
			flow->blocks[*index].is_dirty = true;
		is_dirty |= flow->blocks[*index].is_dirty;
	}
	return is_dirty;
}

/*
 * Go and Rust pass structs through stack slots that no variable lives in, 16 bytes or more at a
 * time. Such a temporary has the type of what it is a copy of, or is copied to.
 */
#include "types/flow.h"

enum {
	COPY_MAX_INSNS = 12 /* from a load to its store */
};

value_id copies_place(struct flow *flow, struct type *type, int64_t offset)
{
	struct value place = value_unknown(0);

	value_point_into(&place, type, offset);
	place.evidence = EVIDENCE_COPY;
	return values_add(&flow->values, &place);
}

value_id copies_source(struct flow *flow, const struct value *address, uint32_t bytes)
{
	struct member_query shape = { .bytes = bytes, .is_vector = bytes > 8 };
	struct target target;
	struct type *part;
	int64_t offset;

	if (!address->pointee)
		return 0;
	target_find(&flow->scope, address, shape, &target);
	if (target.miss || target.type->kind != TYPE_RECORD)
		return 0;
	offset = (int64_t)target.match.offset;
	part = type_record_around(target.type, &offset, bytes);
	return copies_place(flow, part, offset);
}

void copies_locate(struct flow_point *at, struct value *address)
{
	const struct value *values = at->flow->values.items;
	const struct stack_slot *slot;

	if (address->pointee || !value_is_slot(address))
		return;
	slot = state_slot_around(&at->state, address);
	/* A word that is read as it was written has a type of its own. */
	if (!slot || !values[slot->value].source ||
	    (slot->bytes <= 8 && at->insn->memory.bytes <= 8))
		return;
	value_copy_pointee(address, &values[values[slot->value].source]);
	address->offset += address->number - slot->offset;
}

static const struct insn *store_of_loaded(const struct function *function, const struct insn *load)
{
	const struct insn *last = block_last(function, function_block_of(function, load));

	for (const struct insn *insn = load + 1; insn <= last && insn <= load + COPY_MAX_INSNS;
	     insn++) {
		if (insn->kind == INSN_STORE && insn->a.reg == load->dst.reg)
			return insn->memory.bytes == load->memory.bytes ? insn : NULL;
		if (insn->written & register_bit(load->dst.reg))
			break;
	}
	return NULL;
}

value_id copies_counterpart(struct flow *flow, const struct insn_facts *facts,
			    const struct insn *insn)
{
	const struct insn *insns = flow->function->insns.items, *store;
	struct value destination;

	if (insn->kind == INSN_STORE)
		return values_get(&flow->values, facts[insn - insns].moved).source;
	if (insn->kind != INSN_LOAD || insn->memory.bytes <= 8 ||
	    !(store = store_of_loaded(flow->function, insn)))
		return 0;
	destination = values_get(&flow->values, facts[store - insns].address);
	return copies_source(flow, &destination, insn->memory.bytes);
}

/*
 * Code that serves objects of several kinds reads their shared header, and then branches on it. The
 * compiler may move the start of one kind's variable above that branch.
 */
#include "types/flow.h"

enum {
	KINDS_MAX_BLOCKS = 64
};

struct search {
	struct flow *flow;
	struct value address;
	struct type *type;
	const char *member;
	uint32_t blocks[KINDS_MAX_BLOCKS], block_count;
};

static bool is_plain_pointer(const struct value *address)
{
	return address->pointee && address->origin && address->scale == 1 && !address->stride &&
	       !address->base;
}

/* Whether it takes the same pointer for another type, with a member of that name in that place. */
static bool is_other_kind(const struct search *search, const struct value *other)
{
	struct member_query query = { 0 };
	struct member_match match;

	if (other->origin != search->address.origin || !is_plain_pointer(other) ||
	    other->pointee->kind != TYPE_RECORD || type_same(other->pointee, search->type))
		return false;
	query.offset = other->offset + (int32_t)((uint64_t)search->address.number - other->number);
	int64_t distance = search->address.offset - query.offset;

	if (type_holds(search->type, distance, other->pointee) ||
	    type_holds(other->pointee, -distance, search->type) ||
	    type_is_prefix(other->pointee, search->type) ||
	    type_is_prefix(search->type, other->pointee))
		return false;
	return member_find(other->pointee, &query, &match) &&
	       same_text(member_match_word(&match, false), search->member);
}

/* A way back would lead to another object. */
static void add_successors(struct search *search, uint32_t index)
{
	const struct function *function = search->flow->function;
	const struct block *block = &function->blocks.items[index];

	for (uint32_t i = 0; i < block->successor_count; i++) {
		uint32_t next = function->successors[block->first_successor + i], known = 0;

		while (known < search->block_count && search->blocks[known] != next)
			known++;
		if (known == search->block_count && known < KINDS_MAX_BLOCKS &&
		    search->flow->blocks[next].rank > search->flow->blocks[index].rank)
			search->blocks[search->block_count++] = next;
	}
}

bool kinds_share_header(struct flow *flow, const struct insn_facts *facts, const struct insn *insn,
			const struct target *target)
{
	const struct function *function = flow->function;
	uint32_t index = insn - function->insns.items;
	struct search search = { .flow = flow,
				 .address = values_get(&flow->values, facts[index].address),
				 .type = target->type,
				 .member = member_match_word(&target->match, false) };

	if (!search.member || !is_plain_pointer(&search.address) ||
	    search.address.evidence != EVIDENCE_VARIABLE)
		return false;
	add_successors(&search, function->insn_blocks[index]);
	for (uint32_t at = 0; at < search.block_count; at++) {
		const struct block *block = &function->blocks.items[search.blocks[at]];

		for (uint32_t i = block->first; i < block->first + block->count; i++) {
			if (is_other_kind(&search, &flow->values.items[facts[i].address]))
				return true;
		}
		add_successors(&search, search.blocks[at]);
	}
	return false;
}

/* What an access touches: by its address, or where that has no type, by the value that it moves. */
#include "types/flow.h"
#include "types/shape.h"

/* A spill slot, an argument on the stack and a GOT entry have the type of what they hold. */
static struct type *type_of_word(const struct value *word, uint32_t bytes)
{
	if (word->declared && !(word->flags & VALUE_DIFFERENCE))
		return word->declared->bytes <= bytes ? word->declared : NULL;
	if (word->pointee && bytes == 8 && !word->offset && !word->inner_stride)
		return type_pointer_to(word->pointee);
	return NULL;
}

/* Whether it reads the table that the jump at the end of its block goes through. */
static bool reads_jump_table(const struct flow *flow, const struct insn_facts *facts,
			     const struct insn *insn)
{
	const struct block *block = function_block_of(flow->function, insn);
	const struct insn *insns = flow->function->insns.items;
	const struct insn *at = block_last(flow->function, block);

	if (at->kind != INSN_JUMP || at->target || block->successor_count < 2)
		return false;
	for (; at >= insn; at--) {
		const struct value *address = &flow->values.items[facts[at - insns].address];

		if (address->base == BASE_IMAGE && address->stride && !address->pointee)
			break;
	}
	return at == insn;
}

static bool calls_through_got(const struct flow *flow, const struct insn *insn)
{
	return (insn->kind == INSN_CALL || insn->kind == INSN_JUMP) &&
	       (insn->flags & INSN_PC_RELATIVE) &&
	       !binary_object_at(flow->scope.binary, insn->memory.displacement,
				 &(struct symbol){ 0 });
}

/* For an address that no variable lives at. */
static void find_unnamed(struct flow *flow, const struct insn_facts *facts, const struct insn *insn,
			 struct member_query shape, struct target *target)
{
	struct value counterpart;

	if (target->miss == TYPE_MISS_UNNAMED_DATA && reads_jump_table(flow, facts, insn)) {
		*target = (struct target){ .type = catalog_jump_entry(flow->scope.catalog,
								      shape.bytes) };
	} else if (target->miss == TYPE_MISS_UNNAMED_DATA && calls_through_got(flow, insn)) {
		*target = (struct target){ .type = catalog_function_pointer(flow->scope.catalog) };
	} else if (target->miss == TYPE_MISS_STACK_TEMPORARY) {
		counterpart = values_get(&flow->values, copies_counterpart(flow, facts, insn));
		if (counterpart.pointee)
			target_find(&flow->scope, &counterpart, shape, target);
	}
}

struct value contents_find(struct flow *flow, const struct insn_facts *all_facts,
			   const struct insn *insn, struct target *target)
{
	const struct insn_facts *facts = &all_facts[insn - flow->function->insns.items];
	struct value address = values_get(&flow->values, facts->address);
	struct value moved = values_get(&flow->values, facts->moved);
	struct member_query shape = shape_of(flow->function, insn);

	shape.value_type = moved.evidence == EVIDENCE_LOAD && (moved.flags & VALUE_TENTATIVE)
				   ? NULL
				   : type_of_word(&moved, shape.bytes);
	target_find(&flow->scope, &address, shape, target);
	if (target->miss && address.base && !address.stride && !address.pointee &&
	    shape.value_type &&
	    (address.base == BASE_FRAME || moved.evidence == EVIDENCE_ADDRESS)) {
		*target = (struct target){ .type = shape.value_type };
		address.variable = moved.evidence == EVIDENCE_ADDRESS ? NULL : moved.variable;
	}
	find_unnamed(flow, all_facts, insn, shape, target);
	if (target->miss == TYPE_MISS_OUTSIDE_TYPE)
		nodes_cast_down(flow, all_facts, &address, shape, target);
	return address;
}

static struct type *leaf_of(const struct target *target)
{
	return target->type->kind == TYPE_RECORD ? target->match.leaf : target->type;
}

/* What `other`, if it covers the first byte of an access to a stack slot, says that it holds. */
static bool slot_by_other(struct flow *flow, const struct value *slot, struct member_query shape,
			  const struct insn *other, struct target *target)
{
	value_id id = flow->insns[other - flow->function->insns.items].address;
	struct value place = values_get(&flow->values, id);
	uint64_t inside = (uint64_t)slot->number - (uint64_t)place.number;

	if (!value_is_slot(&place) || place.origin != slot->origin || inside >= other->memory.bytes)
		return false;
	contents_find(flow, flow->insns, other, target);
	if (target->miss)
		return false;
	if (target->type->kind != TYPE_RECORD)
		return !inside;
	place = value_unknown(0);
	value_point_into(&place, target->type, (int64_t)(target->match.offset + inside));
	target_find(&flow->scope, &place, shape, target);
	return !target->miss && leaf_of(target);
}

/* Go clears its results and temporaries ahead of their use, and gives each a slot of its own. */
static void find_by_slot(struct flow *flow, const struct value *slot, struct member_query shape,
			 struct target *target)
{
	struct target found = *target, candidate;

	vec_each(other, &flow->function->insns) {
		if (!slot_by_other(flow, slot, shape, other, &candidate))
			continue;
		if (!found.miss && !type_same(leaf_of(&found), leaf_of(&candidate)))
			return;
		if (found.miss || candidate.type->bytes > found.type->bytes)
			found = candidate;
	}
	if (!found.miss && (leaf_of(&found)->bytes == shape.bytes || shape.bytes > 8) &&
	    !go_passes_on_stack(flow))
		*target = found;
}

/* `v := *(*T)(p)`, where all of v is a scalar. With an offset, p would point to some struct. */
static void find_by_variable(const struct value *address, const struct value *loaded,
			     uint32_t bytes, struct target *target)
{
	if (!address->pointee && !address->number && loaded->variable && !loaded->source &&
	    loaded->declared && type_is_scalar(loaded->declared) &&
	    loaded->declared->bytes == bytes)
		*target = (struct target){ .type = loaded->declared };
}

/* Not for C: it shares slots among types, and a scalar would hide the struct behind a cast. */
void contents_find_last(struct flow *flow, const struct insn *insn, struct target *target)
{
	const struct insn_facts *facts = &flow->insns[insn - flow->function->insns.items];
	struct value address = values_get(&flow->values, facts->address);
	struct value moved = values_get(&flow->values, facts->moved);
	struct member_query shape = shape_of(flow->function, insn);

	if (flow->scope.language != LANGUAGE_GO)
		return;
	if (target->miss == TYPE_MISS_STACK_TEMPORARY && value_is_slot(&address))
		find_by_slot(flow, &address, shape, target);
	else if (target->miss == TYPE_MISS_VOID_POINTER && insn->kind == INSN_LOAD)
		find_by_variable(&address, &moved, shape.bytes, target);
}

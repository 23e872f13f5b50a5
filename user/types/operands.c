/* The addresses and values of an instruction's operands: loads and stores. */
#include "types/flow.h"
#include "types/shape.h"

struct value point_effective_address(struct flow_point *at)
{
	const struct memory_operand *memory = &at->insn->memory;
	uint32_t origin = point_origin(at, ORIGIN_ADDRESS);
	struct value address = value_constant(0), term;

	if (at->insn->flags & INSN_PC_RELATIVE)
		return (struct value){ .base = BASE_IMAGE, .number = memory->displacement };
	if (memory->base != REGISTER_NONE)
		address = point_get(at, memory->base);
	/* A gather's indexes step over whole elements, whatever its scale. */
	if (memory->index < REGISTER_VECTOR) {
		term = point_get(at, memory->index);
		term = value_cut(&term, memory->index_bytes);
		term = value_multiply(&term, 1LL << (memory->shift & 7),
				      point_origin(at, ORIGIN_INDEX));
		address = value_add(&address, &term, origin);
	}
	if (memory->displacement && !address.base && !address.pointee) {
		term = storage_immediate(at->flow, memory->displacement);
		if (term.base)
			return value_add(&term, &address, origin);
	}
	value_add_constant(&address, memory->displacement);
	/* Go builds an address from two halves on POWER. */
	return value_is_constant(&address) && !address.pointee
		       ? storage_immediate(at->flow, address.number)
		       : address;
}

struct value point_address(struct flow_point *at)
{
	struct value address = point_effective_address(at), segment = { .flags = VALUE_SEGMENT };
	value_id hint = at->flow->insns[point_index(at)].hint;

	if (at->insn->memory.segment) {
		segment.base = BASE_CPU;
		if (at->insn->memory.segment == SEGMENT_FS)
			segment = storage_thread_pointer(at->flow);
		address = value_add(&segment, &address, point_origin(at, ORIGIN_ADDRESS));
	}
	storage_locate(at, &address);
	if (at->insn->op == OP_LOAD)
		copies_locate(at, &address);
	if (hint && !at->flow->probe) {
		struct value hinted = values_get(&at->flow->values, hint);

		value_copy_pointee(&address, &hinted);
	}
	return address;
}

static struct declared_word find_word(struct flow_point *at, const struct value *address,
				      uint32_t bytes)
{
	struct member_query shape = { .bytes = bytes, .is_vector = shape_is_vector(at->insn) };
	struct declared_word word = { .bytes = bytes };
	struct target target;

	target_find(&at->flow->scope, address, shape, &target);
	word.miss = target.miss == TYPE_MISS_STACK_TEMPORARY ? TYPE_MISS_NO_VARIABLE : target.miss;
	if (target.miss)
		return word;
	if (target.match.leaf && target.match.is_exact) {
		word.type = go_word_type(&at->flow->scope, target.match.leaf);
	} else if (bytes == 8) {
		word.type = target.match.only_pointer;
		word.is_guess = true;
		word.miss = TYPE_MISS_VOID_POINTER;
		if (target.match.has_many_pointers && target.match.rivals_in->bytes == 8)
			word.type = target.match.rivals_in;
	}
	/* "char" alone says little. A library's inner members say less than the outer one. */
	if (type_pointee(word.type) && type_is_scalar(word.type->target))
		word.variable =
			member_match_word(&target.match, target.type->language != LANGUAGE_C);
	if (address->evidence == EVIDENCE_ADDRESS && !target.match.path.count &&
	    !(address->flags & VALUE_INDEXED))
		word.variable = address->variable;
	/* In the source, a descriptor is its array. */
	if (target.type->language == LANGUAGE_FORTRAN && !target.type->keyword)
		word.variable = address->variable;
	if (bytes == 8 && at->insn->op != OP_STORE)
		word.via = via_of_word(at->flow, address, &target);
	return word;
}

/* The declared type of the word at `address`; NULL, with the reason, if that is not known. */
static struct claim declared_at(struct flow_point *at, const struct value *address, uint32_t bytes,
				enum type_miss *miss)
{
	const struct value *values = at->flow->values.items;
	struct declared_word *word = &at->flow->words[point_index(at)];
	value_id recorded = at->flow->insns[point_index(at)].address;

	if (!word->address || word->bytes != bytes ||
	    !value_equals(address, &values[word->address])) {
		*word = find_word(at, address, bytes);
		word->address = value_equals(address, &values[recorded]) ? recorded : 0;
	}
	*miss = word->miss;
	return (struct claim){ .type = word->type,
			       .variable = word->variable,
			       .evidence = EVIDENCE_LOAD,
			       .insn = point_index(at),
			       .is_weak = word->is_guess,
			       .is_tentative = word->is_guess };
}

struct value point_load(struct flow_point *at, const struct value *address, uint32_t bytes,
			uint32_t origin)
{
	struct value value = bytes < 8 ? value_unknown_integer(origin) : value_unknown(origin);
	const struct stack_slot *slot = NULL;
	enum type_miss miss;
	struct claim claim;

	if (bytes > 8) {
		value.source = copies_source(at->flow, address, bytes);
		return value;
	}
	if (bytes == 8 && storage_fixed_word(at, address, &value))
		return value;
	if (value_is_slot(address))
		slot = state_slot(&at->state, address->origin, address->number);
	if (slot && slot->bytes > 8)
		slot = NULL;
	claim = declared_at(at, address, bytes, &miss);
	if (slot && slot->bytes >= bytes) {
		value = values_get(&at->flow->values, slot->value);
		value = value_cut(&value, bytes);
		value.variable = claim.variable ?: value.variable;
	} else if (bytes == 8) {
		value.miss = miss;
		value.evidence = EVIDENCE_LOAD;
		value.evidence_insn = claim.insn;
	}
	value.via = at->flow->words[point_index(at)].via ?: value.via;
	if (claim.type && slot)
		point_learn(at, &value, claim);
	if (claim.type)
		value_claim(&value, &claim);
	return value;
}

struct value point_operand(struct flow_point *at, const struct operand *operand)
{
	uint32_t origin = point_origin(at, ORIGIN_OPERAND);
	struct value value, address;

	switch (operand->kind) {
	case OPERAND_IMMEDIATE:
		value = storage_immediate(at->flow, operand->immediate);
		break;
	case OPERAND_REGISTER:
		value = point_get(at, operand->high_half ? REGISTER_NONE : operand->reg);
		value = value_cut(&value, operand->bytes);
		break;
	case OPERAND_MEMORY:
		address = point_address(at);
		value = point_load(at, &address, at->insn->memory.bytes, origin);
		if (at->insn->kind == INSN_ADD && at->insn->memory.bytes == 8 && !value.pointee)
			seeds_apply_to_operand(at, &address, &value);
		break;
	default:
		return value_unknown(origin);
	}
	return value_multiply(&value, 1LL << (operand->shift < 32 ? operand->shift : 32), origin);
}

void point_store(struct flow_point *at, const struct value *address, uint32_t bytes,
		 const struct value *value)
{
	enum type_miss miss;
	struct claim claim;

	if (value_is_slot(address))
		state_store(&at->state, address, bytes,
			    bytes <= 8 || value->source ? values_add(&at->flow->values, value) : 0);
	else if (address->base == BASE_FRAME && address->pointee)
		storage_forget(at, address);
	if (bytes != 8 || value->scale != 1 || (value->pointee && value->pointee->bytes > 16))
		return;
	claim = declared_at(at, address, bytes, &miss);
	if (claim.type && !claim.is_weak)
		point_learn(at, value,
			    (struct claim){ .type = claim.type,
					    .evidence = EVIDENCE_USE,
					    .is_tentative = true });
}

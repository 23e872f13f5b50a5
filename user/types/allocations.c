/*
 * gfortran may give a procedure's own allocatable arrays a type and no location. But Fortran has no
 * casts, so the result of a malloc that no descriptor receives is one of those arrays, or a
 * temporary. Each such result is marked and followed, and gets the one type that fits all its uses.
 */
#include "types/flow.h"
#include "types/shape.h"

enum {
	FUNCTION_MAX_ARRAYS = 64 /* a bit for each */
};

struct allocation {
	uint32_t call;
	uint64_t fitting; /* the arrays that no access rules out */
	uint64_t indexed; /* those whose elements an access steps through */
	uint64_t shown;	  /* those with a member that an access matches in width and in register */
	bool is_used, is_settled;
};

typedef VEC(struct allocation) allocation_list;

static void set_hint(struct flow *flow, uint32_t call, struct value hint)
{
	hint.evidence = EVIDENCE_ALLOCATION;
	hint.evidence_insn = call;
	flow->insns[call].result_hint =
		hint.pointee || hint.flags ? values_add(&flow->values, &hint) : 0;
}

static bool calls_malloc(const struct flow *flow, const struct insn *insn)
{
	return insn->kind == INSN_CALL && insn->target &&
	       same_text(binary_callee_name(flow->scope.binary, insn->target), "malloc");
}

static bool comes_from(const struct value *value, const struct allocation *allocation)
{
	return value->pointee && value->evidence == EVIDENCE_ALLOCATION &&
	       value->evidence_insn == allocation->call;
}

/* Copies go through either kind of register, and integers are converted in vector ones. */
static bool needs_integer(const struct insn *insn)
{
	return !shape_is_vector(insn) && insn->kind != INSN_STORE &&
	       (insn->kind != INSN_LOAD || insn->dst.bytes != insn->memory.bytes);
}

/* The scalar that an access would start at in an array of these elements; NULL if it cannot. */
static struct type *leaf_in(struct type *element, int64_t offset, const struct insn *insn,
			    struct member_query shape)
{
	struct member_match match;

	shape.offset = floor_remainder(offset, element->bytes);
	if (!member_find(element, &shape, &match) || !match.leaf ||
	    (match.leaf->kind == TYPE_FLOAT && needs_integer(insn)))
		return NULL;
	/* The parts of a complex number are accessed one by one. */
	if (match.leaf->kind == TYPE_FLOAT && match.leaf->bytes == 2 * shape.bytes)
		return match.leaf;
	return match.at_start && shape.bytes >= match.leaf->bytes ? match.leaf : NULL;
}

/* A smaller step than an element's says nothing: the index may hide a factor. */
static void weigh_access(struct flow *flow, struct allocation *allocation,
			 const struct value *address, const struct insn *insn)
{
	const object_list *arrays = &flow->scope.variables.heap_arrays;
	struct member_query shape = shape_of(flow->function, insn);

	allocation->is_used = true;
	for (size_t i = 0; i < arrays->count; i++) {
		struct type *element = arrays->items[i].type, *leaf;

		if (!element->bytes || address->inner_stride % element->bytes)
			continue;
		leaf = leaf_in(element, address->offset, insn, shape);
		if (!leaf) {
			allocation->fitting &= ~(1ULL << i);
			continue;
		}
		if (address->inner_stride)
			allocation->indexed |= 1ULL << i;
		if (shape.is_vector == (leaf->kind == TYPE_FLOAT) &&
		    (leaf->bytes == shape.bytes || shape.bytes > 8))
			allocation->shown |= 1ULL << i;
	}
}

static void weigh_uses(struct flow *flow, struct allocation *allocation)
{
	allocation->fitting = ~0ULL >> (64 - flow->scope.variables.heap_arrays.count);
	for (size_t i = 0; i < flow->function->insns.count; i++) {
		const struct insn *insn = &flow->function->insns.items[i];
		struct value address = values_get(&flow->values, flow->insns[i].address);
		struct value moved = values_get(&flow->values, flow->insns[i].moved);

		if (insn->kind == INSN_STORE && comes_from(&moved, allocation) && address.pointee &&
		    address.base != BASE_FRAME)
			allocation->fitting = 0;
		if (comes_from(&address, allocation) && insn->op != OP_PREFETCH)
			weigh_access(flow, allocation, &address, insn);
	}
	allocation->fitting &= allocation->indexed;
}

/* The arrays with the same type of element as the first of these. */
static uint64_t arrays_like(const object_list *arrays, uint64_t set)
{
	uint64_t alike = 0;

	for (size_t i = 0; set && i < arrays->count; i++) {
		if (type_same(arrays->items[i].type, arrays->items[__builtin_ctzll(set)].type))
			alike |= 1ULL << i;
	}
	return alike;
}

static int count_settled_on(const allocation_list *allocations, uint64_t alike)
{
	int count = 0;

	vec_each(allocation, allocations)
		count += allocation->is_settled && allocation->fitting == alike;
	return count;
}

/* Once each array of a type has its allocation, the others are of other types. */
static bool settle_one(const object_list *arrays, allocation_list *allocations)
{
	vec_each(allocation, allocations) {
		uint64_t alike = arrays_like(arrays, allocation->fitting);

		if (allocation->is_settled || allocation->fitting != alike ||
		    !(allocation->shown & alike))
			continue;
		allocation->is_settled = true;
		if (count_settled_on(allocations, alike) < __builtin_popcountll(alike))
			return true;
		vec_each(other, allocations) {
			if (other->fitting != alike)
				other->fitting &= ~alike;
		}
		return true;
	}
	return false;
}

static struct value hint_of(const object_list *arrays, const allocation_list *allocations,
			    const struct allocation *allocation)
{
	/* An empty array has a malloc of its own, whose uses count for the one that it joins. */
	if (!allocation->is_settled)
		return (struct value){ .flags = allocation->is_used ? 0 : VALUE_FRESH };
	const struct object *array = &arrays->items[__builtin_ctzll(allocation->fitting)];
	bool is_only = __builtin_popcountll(allocation->fitting) == 1 &&
		       count_settled_on(allocations, allocation->fitting) == 1;

	return (struct value){ .pointee = array->type,
			       .flags = VALUE_INDEXED,
			       .variable = is_only ? array->name : NULL };
}

void allocations_name(struct flow *flow)
{
	const object_list *arrays = &flow->scope.variables.heap_arrays;
	allocation_list allocations = { 0 };

	if (!arrays->count || arrays->count > FUNCTION_MAX_ARRAYS)
		return;
	/* With no size, the mark keeps every offset and step that the pointer takes. */
	struct value mark = { .pointee = type_void(arrays->items[0].type->pool) };

	vec_each(insn, &flow->function->insns) {
		if (calls_malloc(flow, insn) && allocations.count < FUNCTION_MAX_ARRAYS * 4)
			vec_push(&allocations, { .call = insn - flow->function->insns.items });
	}
	if (!allocations.count)
		return;
	vec_each(allocation, &allocations)
		set_hint(flow, allocation->call, mark);
	flow_start_over(flow);
	flow_solve(flow);
	vec_each(allocation, &allocations)
		weigh_uses(flow, allocation);
	while (settle_one(arrays, &allocations))
		continue;
	vec_each(allocation, &allocations)
		set_hint(flow, allocation->call, hint_of(arrays, &allocations, allocation));
	flow_start_over(flow);
	flow_solve(flow);
	vec_free(&allocations);
}

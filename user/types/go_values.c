/* What Go's maps and interfaces hold, which the runtime hands out as an unsafe.Pointer. */
#include "script.h"
#include "types/flow.h"
#include "util/scope.h"

enum {
	MAP_VALUE_MAX_BYTES = 128, /* a bucket has a pointer in place of a larger one */
};

static struct type *member_type(struct type *record, const char *name)
{
	if (!record || record->kind != TYPE_RECORD)
		return NULL;
	vec_each(member, type_members(record)) {
		if (same_text(member->name, name))
			return member->type;
	}
	return NULL;
}

struct type *go_map_result(struct flow_point *at)
{
	struct symbol callee;

	if (at->flow->scope.language != LANGUAGE_GO || !at->insn->target ||
	    !binary_function_at(at->flow->scope.binary, at->insn->target, &callee) ||
	    !callee.name ||
	    !(starts_with(callee.name, "runtime.mapaccess1") ||
	      starts_with(callee.name, "runtime.mapaccess2") ||
	      starts_with(callee.name, "runtime.mapassign")))
		return NULL;
	struct value map = point_get(at, at->flow->function->abi->go_words[1]);
	struct type *values =
		member_type(type_pointee(member_type(map.pointee, "buckets")), "values");

	if (map.offset || !values || values->kind != TYPE_ARRAY)
		return NULL;
	struct type *pointee = type_pointee(values->target);

	/* map[K]*Large and map[K]Large have the same buckets. Only the first has fast routines. */
	if (pointee && pointee->bytes > MAP_VALUE_MAX_BYTES && !strstr(callee.name, "_fast"))
		return NULL;
	return type_pointer_to(values->target);
}

/* The comparison that was equal, if nothing else leads to the instruction; else NULL. */
static const struct insn *equality_before(const struct function *function, const struct insn *insn)
{
	const struct insn *branch = function_only_previous(function, insn), *compare = branch;

	if (!branch || branch->kind != INSN_BRANCH || branch->a.kind == OPERAND_REGISTER ||
	    branch->target == insn_end(branch) ||
	    branch->taken_when !=
		    (branch->target == insn->address ? WHEN_ZERO : (uint16_t)~WHEN_ZERO))
		return NULL;
	do
		compare = function_only_previous(function, compare);
	while (compare && compare > function->insns.items && compare->kind == INSN_NOP &&
	       function_block_of(function, compare) == function_block_of(function, branch));
	return compare && compare->kind == INSN_COMPARE && compare->a.kind == OPERAND_REGISTER &&
			       compare->b.kind == OPERAND_REGISTER
		       ? compare
		       : NULL;
}

/* T, for the address of "go:itab.*T,I". Older releases have a dot for the colon. */
static struct type *itab_record(struct scope *scope, const struct value *address)
{
	struct symbol symbol;

	if (address->base != BASE_IMAGE || address->stride ||
	    !binary_object_at(scope->binary, address->number, &symbol) || !symbol.name ||
	    !(starts_with(symbol.name, "go:itab.*") || starts_with(symbol.name, "go.itab.*")))
		return NULL;
	const char *start = strchr(symbol.name, '*') + 1;
	scoped_free char *name = str_format("%.*s", (int)strcspn(start, ","), start);

	return scope_record_named(scope, name);
}

static bool loads_next_word(const struct insn *first, const struct insn *second)
{
	const struct memory_operand *a = &first->memory, *b = &second->memory;

	return first->kind == INSN_LOAD && second->kind == INSN_LOAD && a->base == b->base &&
	       a->index == b->index && a->shift == b->shift &&
	       a->displacement + 8 == b->displacement &&
	       !(first->written & (register_bit(a->base) | register_bit(a->index)));
}

/* The unknown that was loaded from the same interface as `table`; 0 if none was. */
static uint32_t data_beside(struct flow *flow, const struct value *table)
{
	const struct insn *load = flow_maker_of(flow, table);
	struct flow_point at = { .flow = flow, .insn = load };

	if (!load || load->kind != INSN_LOAD || table->origin != point_origin(&at, load->dst.reg))
		return 0;
	if (load->dst2.kind == OPERAND_REGISTER)
		return point_origin(&at, load->dst2.reg);
	if (load == block_last(flow->function, function_block_of(flow->function, load)))
		return 0;
	at.insn++;
	return loads_next_word(load, at.insn) ? point_origin(&at, at.insn->dst.reg) : 0;
}

void go_note_assertion(struct flow_point *at)
{
	const struct insn *compare = equality_before(at->flow->function, at->insn);

	if (!compare)
		return;
	struct value a = point_get(at, compare->a.reg), b = point_get(at, compare->b.reg);
	struct value data = value_unknown(data_beside(at->flow, a.base ? &b : &a));
	struct type *record = data.origin ? itab_record(&at->flow->scope, a.base ? &a : &b) : NULL;

	if (record)
		point_learn(at, &data,
			    (struct claim){ .type = type_pointer_to(record),
					    .evidence = EVIDENCE_CONVENTION });
}

/* Types from prototypes: the function's own parameters, and the arguments and results of calls. */
#include "types/flow.h"

enum {
	REGISTER_RESULT_MAX_BYTES = 16,
};

struct argument {
	uint8_t reg;
	struct type *type;
	const char *name;
};

struct arguments {
	struct argument items[9];
	unsigned int count, used_registers;
};

/* Whether a small C record travels in general registers, one for each word. */
static bool travels_as_words(struct type *type)
{
	if (type->language != LANGUAGE_C || !type->bytes || type->bytes > REGISTER_RESULT_MAX_BYTES)
		return false;
	for (uint64_t offset = 0; offset < type->bytes; offset += 8) {
		const struct type *word = type_word_at(type, (int64_t)offset, 0);

		if (!word || word->kind == TYPE_FLOAT)
			return false;
	}
	return true;
}

/* False where it is no longer sure which register comes next. */
static bool add_parameter(struct arguments *arguments, const struct abi *abi,
			  const struct member *parameter)
{
	struct type *type = parameter->type;
	unsigned int words = type->bytes > 8 ? 2 : 1;

	if (type->kind == TYPE_FLOAT) {
		arguments->used_registers += abi->floats_take_places;
		return !abi->floats_take_places ||
		       (words == 1 && !strstr(type_name(type), "complex"));
	}
	if (type->kind == TYPE_RECORD ? !travels_as_words(type)
				      : !type_is_scalar(type) || words > 1)
		return false;
	if (arguments->used_registers + words > abi->argument_count)
		return false;
	for (unsigned int word = 0; word < words; word++)
		arguments->items[arguments->count++] =
			(struct argument){ abi->arguments[arguments->used_registers++],
					   type_word_at(type, word * 8L, 8), parameter->name };
	return true;
}

static bool starts_with_float(struct type *record)
{
	const struct type *word = type_word_at(record, 0, 0);

	return !word || word->kind == TYPE_FLOAT;
}

static struct arguments arguments_of(const struct abi *abi, struct type *prototype)
{
	struct arguments arguments = { 0 };
	bool shifts = abi->struct_result == abi->arguments[0];
	struct type *result;

	if (!prototype || !prototype->has_standard_call)
		return arguments;
	result = prototype->target;
	/* It may be all floats, and come back in their registers. */
	if (result->kind == TYPE_RECORD && abi->floats_take_places && starts_with_float(result))
		return arguments;
	if (result->kind == TYPE_RECORD && shifts && result->bytes > REGISTER_RESULT_MAX_BYTES) {
		arguments.items[arguments.count++] =
			(struct argument){ abi->struct_result, type_pointer_to(result), NULL };
		arguments.used_registers++;
	} else if (result->kind == TYPE_RECORD && shifts && result->language != LANGUAGE_C) {
		/* A small class with a destructor goes through memory, which gcc does not say. */
		return arguments;
	}
	vec_each(parameter, type_members(prototype)) {
		if (!add_parameter(&arguments, abi, parameter))
			break;
	}
	return arguments;
}

static void claim_register(struct flow_point *at, unsigned int reg, struct claim claim)
{
	struct value value = point_get(at, reg);

	claim.insn = point_index(at);
	if (claim.type)
		value_claim(&value, &claim);
	point_set(at, reg, value);
}

/* Rust's other arguments may be anywhere, but the place for a large result is passed as in C. */
static struct type *rust_result_in_memory(const struct flow *flow, const struct type *prototype)
{
	return flow->scope.language == LANGUAGE_RUST && prototype &&
			       prototype->target->kind == TYPE_RECORD &&
			       prototype->target->bytes > REGISTER_RESULT_MAX_BYTES
		       ? prototype->target
		       : NULL;
}

void calls_seed_parameters(struct flow_point *at)
{
	const struct abi *abi = at->flow->function->abi;
	struct arguments arguments = arguments_of(abi, at->flow->scope.prototype);
	struct type *task, *result = rust_result_in_memory(at->flow, at->flow->scope.prototype);

	if (result)
		claim_register(at, abi->struct_result,
			       (struct claim){ .type = type_pointer_to(result),
					       .evidence = EVIDENCE_PARAMETER });
	for (unsigned int i = 0; i < arguments.count; i++)
		claim_register(at, arguments.items[i].reg,
			       (struct claim){ .type = arguments.items[i].type,
					       .variable = arguments.items[i].name,
					       .evidence = EVIDENCE_PARAMETER });
	if (at->flow->scope.language == LANGUAGE_GO &&
	    (task = scope_record_named(&at->flow->scope, "runtime.g")))
		claim_register(at, abi->go_task,
			       (struct claim){ .type = type_pointer_to(task),
					       .evidence = EVIDENCE_CONVENTION });
}

/* On POWER, gcc counts the place that may restore the TOC pointer as a part of the call. */
static struct type *declared_callee(struct flow *flow, const struct insn *call)
{
	const struct function *function = flow->function;
	struct type *callee = scope_callee(&flow->scope, insn_end(call), call->target);
	const struct insn *next = callee || !function->global_pointer
					  ? NULL
					  : function_insn_at(function, insn_end(call));

	if (next && (next->kind == INSN_NOP || next->dst.reg == function->abi->fixed.global))
		return scope_callee(&flow->scope, insn_end(next), call->target);
	return callee;
}

static struct type *callee_of(struct flow_point *at)
{
	struct insn_facts *facts = &at->flow->insns[point_index(at)];
	const struct insn *insn = at->insn;
	struct value pointer;

	if (!facts->has_callee) {
		facts->has_callee = true;
		facts->callee = declared_callee(at->flow, insn);
	}
	if (facts->callee || insn->target)
		return facts->callee;
	pointer = point_operand(at, &insn->a);
	if (pointer.base == BASE_IMAGE && !pointer.stride)
		return scope_callee(&at->flow->scope, 0, pointer.number);
	if (pointer.declared && pointer.declared->kind == TYPE_POINTER &&
	    pointer.declared->target->kind == TYPE_FUNCTION)
		return pointer.declared->target;
	return NULL;
}

static void learn_from_use(struct flow_point *at, unsigned int reg, struct type *type)
{
	struct value value = point_get(at, reg);

	point_learn(at, &value,
		    (struct claim){ .type = type, .evidence = EVIDENCE_USE, .is_tentative = true });
}

static void pass_arguments(struct flow_point *at, struct type *prototype)
{
	const struct abi *abi = at->flow->function->abi;
	struct arguments arguments = arguments_of(abi, prototype);

	for (unsigned int i = 0; i < arguments.count; i++)
		learn_from_use(at, arguments.items[i].reg, arguments.items[i].type);
}

void calls_note_lent(struct flow_point *at)
{
	struct arguments arguments = arguments_of(at->flow->function->abi, callee_of(at));

	for (unsigned int i = 0; i < arguments.count; i++) {
		struct value value = point_get(at, arguments.items[i].reg);

		storage_note_lent(at, &value, type_pointee(arguments.items[i].type));
	}
}

/* A variable that the callee may change keeps its type, and nothing more. */
static void forget_lent_variable(struct flow_point *at, unsigned int reg,
				 const struct value *address)
{
	const struct stack_slot *slot = state_slot(&at->state, address->origin, address->number);
	struct value old = values_get(&at->flow->values, slot ? slot->value : 0);
	struct value value = value_unknown(point_origin(at, REGISTER_VECTOR + reg));
	struct claim claim = { .type = old.declared, .variable = old.variable };

	storage_forget(at, address);
	if (!type_pointee(old.declared) || (old.flags & VALUE_DIFFERENCE) || address->stride)
		return;
	value_claim(&value, &claim);
	state_store(&at->state, address, 8, values_add(&at->flow->values, &value));
}

static void forget_lent_variables(struct flow_point *at)
{
	const struct abi *abi = at->flow->function->abi;

	for (unsigned int i = 0; i <= abi->argument_count; i++) {
		unsigned int reg = i < abi->argument_count ? abi->arguments[i] : abi->struct_result;
		struct value value = point_get(at, reg);

		if (value.base == BASE_FRAME)
			forget_lent_variable(at, reg, &value);
	}
}

/*
 * Only the registers that can carry a result. If code reads another after the call, the compiler
 * knew that this callee keeps it.
 */
static register_set result_registers(const struct flow_point *at, const struct type *callee)
{
	const struct type *result = callee ? callee->target : NULL;
	const struct abi *abi = at->flow->function->abi;
	register_set vectors = ~0ULL << REGISTER_VECTOR;

	if (at->flow->scope.language == LANGUAGE_GO)
		return ~(register_bit(abi->sp) | register_bit(abi->fp) |
			 register_bit(abi->go_task));
	if (result && result->kind == TYPE_VOID && callee->has_standard_call)
		return vectors & abi->call_clobbered;
	if (result && result->kind != TYPE_RECORD && result->bytes <= 8)
		return register_bit(abi->results[0]) | (vectors & abi->call_clobbered);
	return register_bit(abi->results[0]) | register_bit(abi->results[1]) |
	       (vectors & abi->call_clobbered);
}

static void take_result(struct flow_point *at, const struct type *callee)
{
	struct type *result = callee ? callee->target : NULL;
	const struct abi *abi = at->flow->function->abi;
	struct claim claim = { .evidence = EVIDENCE_RESULT };

	result = go_map_result(at) ?: result;
	point_forget(at, result_registers(at, callee));
	if (!result || result->kind == TYPE_VOID || result->kind == TYPE_FLOAT)
		return;
	if (at->flow->scope.language == LANGUAGE_GO) {
		go_take_result(at, result);
		return;
	}
	if (result->kind == TYPE_RECORD && !travels_as_words(result) &&
	    !(result->language == LANGUAGE_RUST && result->bytes == 8))
		return;
	claim.type = type_word_at(result, 0, 8);
	claim_register(at, abi->results[0], claim);
	if (result->kind == TYPE_RECORD && result->bytes > 8 && result->language == LANGUAGE_C) {
		claim.type = type_word_at(result, 8, 8);
		claim_register(at, abi->results[1], claim);
	}
}

static void note_result_in_frame(struct flow_point *at, const struct type *callee)
{
	struct value place = point_get(at, at->flow->function->abi->struct_result), copy;
	struct type *result = rust_result_in_memory(at->flow, callee);

	if (!result || !value_is_slot(&place) || result->bytes > UINT32_MAX)
		return;
	copy = value_unknown(0);
	copy.source = copies_place(at->flow, result, 0);
	state_store(&at->state, &place, result->bytes, values_add(&at->flow->values, &copy));
}

static void take_hint(struct flow_point *at)
{
	unsigned int reg = at->flow->function->abi->results[0];
	value_id hint = at->flow->insns[point_index(at)].result_hint;
	struct value result = point_get(at, reg);

	if (!hint)
		return;
	value_copy_pointee(&result, &at->flow->values.items[hint]);
	result.flags |= at->flow->values.items[hint].flags & VALUE_FRESH;
	point_set(at, reg, result);
}

void calls_transfer(struct flow_point *at)
{
	const struct abi *abi = at->flow->function->abi;
	struct type *own = at->flow->scope.prototype, *callee;
	struct value thread_local;

	if (at->insn->kind == INSN_RETURN) {
		if (own && at->flow->probe)
			learn_from_use(at, abi->results[0], own->target);
		return;
	}
	if (at->insn->kind == INSN_JUMP) {
		if (at->flow->probe && at->insn->target &&
		    !function_insn_at(at->flow->function, at->insn->target))
			pass_arguments(at, callee_of(at));
		return;
	}
	if (storage_tls_call(at, &thread_local)) {
		point_set(at, abi->results[0], thread_local);
		return;
	}
	callee = callee_of(at);
	pass_arguments(at, callee);
	forget_lent_variables(at);
	note_result_in_frame(at, callee);
	if (!go_call_keeps_registers(at))
		take_result(at, callee);
	take_hint(at);
}

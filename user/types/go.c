/* Go's calling convention, and the habits of its runtime. */
#include <ctype.h>
#include <string.h>

#include "debuginfo/debug_info.h"
#include "types/flow.h"

enum {
	BARRIER_MAX_INSNS = 4, /* from the call to the first store in the buffer that it gives */
	CLOSURE_MAX_INSNS = 4, /* from the load of its code's address to the call */
	LINK_AREA_MAX_BYTES = 32,
	RESULT_MAX_PARTS = 64,
};

#define WRITE_BARRIER "runtime.gcWriteBarrier"

/* A barrier whose name ends in a number of words returns a buffer for them. */
static void forget_buffer(struct flow_point *at)
{
	const struct function *function = at->flow->function;
	const struct insn *last = block_last(function, &function->blocks.items[at->block]);

	for (const struct insn *insn = at->insn + 1;
	     insn <= last && insn <= at->insn + BARRIER_MAX_INSNS; insn++) {
		if (insn->kind == INSN_STORE && insn->memory.base != function->abi->sp) {
			point_forget(at, register_bit(insn->memory.base));
			return;
		}
	}
}

bool go_call_keeps_registers(struct flow_point *at)
{
	struct symbol callee;

	if (at->flow->scope.language != LANGUAGE_GO || !at->insn->target ||
	    !binary_function_at(at->flow->scope.binary, at->insn->target, &callee) || !callee.name)
		return false;
	if (!starts_with(callee.name, WRITE_BARRIER))
		return starts_with(callee.name, "runtime.duff");
	if (isdigit((unsigned char)callee.name[strlen(WRITE_BARRIER)]))
		forget_buffer(at);
	return true;
}

/* The scalars of a result that go in general registers, in their order. */
struct result_words {
	struct result_word {
		struct type *type;
		uint64_t offset;
	} items[RESULT_MAX_PARTS];
	unsigned int count, parts;
};

/* False if it goes on the stack, as anything with a longer array in it does. */
static bool add_words(struct result_words *words, struct type *type, uint64_t offset)
{
	if (++words->parts > RESULT_MAX_PARTS)
		return false;
	if (!type->bytes || type->kind == TYPE_FLOAT)
		return true;
	if (type->kind == TYPE_ARRAY)
		return type->bytes == type->target->bytes && add_words(words, type->target, offset);
	if (type->kind != TYPE_RECORD) {
		words->items[words->count++] = (struct result_word){ type, offset };
		return true;
	}
	vec_each(member, type_members(type)) {
		if (!add_words(words, member->type, offset + member->offset))
			return false;
	}
	return true;
}

void go_take_result(struct flow_point *at, struct type *result)
{
	const struct abi *abi = at->flow->function->abi;
	struct result_words words;

	words.count = words.parts = 0;
	if (!add_words(&words, result, 0) || words.count > abi->go_word_count)
		return;
	for (unsigned int i = 0; i < words.count; i++) {
		struct value value = point_get(at, abi->go_words[i]);

		value_claim(&value, &(struct claim){ .type = words.items[i].type,
						     .evidence = EVIDENCE_RESULT,
						     .insn = point_index(at) });
		/* An unsafe.Pointer comes from the runtime, for new, make or append. */
		if (value.miss == TYPE_MISS_VOID_POINTER)
			value.flags |= VALUE_FRESH;
		if (result->kind == TYPE_RECORD)
			value.source =
				copies_place(at->flow, result, (int64_t)words.items[i].offset);
		point_set(at, abi->go_words[i], value);
	}
}

struct type *go_word_type(struct scope *scope, struct type *type)
{
	static const char *const hidden[][2] = {
		{ "runtime.guintptr", "runtime.g" },
		{ "runtime.muintptr", "runtime.m" },
		{ "runtime.puintptr", "runtime.p" },
		{ "runtime.gclinkptr", "runtime.gclink" },
	};

	for (size_t i = 0; scope->language == LANGUAGE_GO && i < ARRAY_SIZE(hidden); i++) {
		struct type *record = same_text(type->short_name, hidden[i][0])
					      ? scope_record_named(scope, hidden[i][1])
					      : NULL;

		if (record)
			return type_pointer_to(record);
	}
	return type;
}

bool go_links_frame(const struct flow *flow, const struct insn *insn)
{
	const struct abi *abi = flow->function->abi;

	return flow->scope.language == LANGUAGE_GO &&
	       (insn->memory.base == abi->sp || insn->memory.base == abi->fp) &&
	       ((insn->kind == INSN_STORE && insn->a.reg == abi->fp) ||
		(insn->kind == INSN_LOAD && insn->dst.reg == abi->fp));
}

/* An interface's methods lie further into their table. */
static bool loads_closure_code(const struct flow_point *at)
{
	const struct function *function = at->flow->function;
	const struct insn *load = at->insn;
	const struct insn *last = block_last(function, &function->blocks.items[at->block]);

	if (load->kind != INSN_LOAD || load->memory.displacement ||
	    load->memory.index != REGISTER_NONE || load->memory.base == function->abi->sp)
		return false;
	uint8_t code = load->dst.reg;

	for (const struct insn *insn = load + 1; insn <= last && insn <= load + CLOSURE_MAX_INSNS;
	     insn++) {
		bool takes_code = insn->a.kind == OPERAND_REGISTER && insn->a.reg == code;

		if (insn->kind == INSN_CALL)
			return takes_code;
		if (insn->kind == INSN_MOVE &&
		    takes_code) /* POWER calls through its link register */
			code = insn->dst.reg;
		else if (insn->written & register_bit(code))
			break;
	}
	return false;
}

void go_note_closure(struct flow_point *at)
{
	struct type *closure = loads_closure_code(at)
				       ? scope_record_named(&at->flow->scope, "runtime.funcval")
				       : NULL;

	if (!closure)
		return;
	struct value value = point_get(at, at->insn->memory.base);

	value_claim(&value, &(struct claim){ .type = type_pointer_to(closure),
					     .evidence = EVIDENCE_CONVENTION,
					     .is_weak = true });
	point_set(at, at->insn->memory.base, value);
}

/* Where a call pushes no return address, the arguments come after room for one. */
static bool is_first_argument(const struct abi *abi, const struct insn *insn)
{
	int64_t offset = insn->memory.displacement;

	return insn->memory.base == abi->sp &&
	       (abi->entry_cfa_offset ? !offset : offset > 0 && offset <= LINK_AREA_MAX_BYTES);
}

bool go_passes_on_stack(const struct flow *flow)
{
	const struct abi *abi = flow->function->abi;

	vec_each(insn, &flow->function->insns) {
		value_id address = flow->insns[insn - flow->function->insns.items].address;

		if (is_first_argument(abi, insn) && flow->values.items[address].number < 0)
			return true;
		/* To copy a large argument there. */
		if (insn->kind == INSN_MOVE && insn->a.reg == abi->sp && insn->dst.reg != abi->fp)
			return true;
	}
	return false;
}

bool go_is_assembly(const struct flow *flow)
{
	uint64_t entry = flow->function->entry;
	struct source_frame frame;

	return flow->scope.language == LANGUAGE_GO && !flow->seeds.count &&
	       debug_info_frames_at(binary_debug_info(flow->scope.binary, entry), entry, &frame,
				    1) &&
	       frame.file && same_text(strrchr(frame.file, '.'), ".s");
}

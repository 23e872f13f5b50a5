#include "worker/visit.h"

#include <inttypes.h>

#include "debuginfo/decode.h"
#include "debuginfo/demangle.h"
#include "insn/step_back.h"
#include "util/scope.h"
#include "worker/memory.h"

enum {
	LARGE_FUNCTION_INSNS = 8192,
};

struct known_name {
	const char *mangled;

	name_id name;
};

static char *function_name(struct binary *binary, const struct symbol *function)
{
	struct slot slot;
	uint64_t offset;

	if (function->name)
		return demangle(function->name);
	if (binary_plt_slot(binary, function->address, &slot) && slot.name) {
		scoped_free char *callee = demangle(slot.name);

		return str_format("%s@plt", callee);
	}
	binary_address_to_offset(binary, function->address, &offset);
	return str_format("fn@0x%" PRIx64, offset);
}

void enter_part(struct visit *visit, uint64_t address)
{
	visit->name = visit->frame_count = 0;
	if (!binary_function_at(visit->binary, address, &visit->symbol)) {
		visit->symbol = (struct symbol){ 0 };
		return;
	}
	scoped_free char *name = function_name(visit->binary, &visit->symbol);

	visit->name = site_map_name(visit->store, name);
}

struct visit begin_visit(struct binary *binary, struct typer *typer, const struct site_key *key,
			 struct profile *store)
{
	struct visit visit = { .binary = binary,
			       .typer = typer,
			       .store = store,
			       .reads_sources = key->kind == SITE_SOURCE,
			       .inlined_names = TABLE(struct known_name, name) };
	uint64_t address;

	if (binary_offset_to_address(visit.binary, code_offset(key), &address))
		enter_part(&visit, address);
	return visit;
}

void end_visit(struct visit *visit)
{
	bool was_large = visit->function && visit->function->insns.count >= LARGE_FUNCTION_INSNS;

	typed_function_destroy(visit->typed);
	function_destroy(visit->function);
	free(visit->return_slots);
	pattern_finder_clear(&visit->patterns);
	companion_finder_clear(&visit->companions);
	table_clear(&visit->inlined_names);
	if (was_large)
		trim_now(visit->binary);
}

static void turn_to_sources(struct function *function)
{
	vec_each(insn, &function->insns) {
		if (!insn_is_string_move(insn))
			continue;
		insn->memory.base = insn->memory.second_base;
		insn->op = OP_LOAD;
	}
}

static enum type_miss miss_of(enum step_back_result result)
{
	static const uint8_t misses[] = {
		[STEP_BACK_FOUND] = TYPE_MISS_NO_CODE,
		[STEP_BACK_BRANCH_TARGET] = TYPE_MISS_BRANCH_TARGET,
		[STEP_BACK_NO_ACCESS] = TYPE_MISS_NO_ACCESS,
		[STEP_BACK_RETURN] = TYPE_MISS_STACK_OPERATION,
		[STEP_BACK_NO_CODE] = TYPE_MISS_NO_CODE,
	};

	return misses[result];
}

const struct insn *find_access(struct visit *visit, uint64_t address, enum site_kind kind,
			       enum type_miss *miss)
{
	struct typer *typer = visit->typer;
	const struct insn *insn = NULL;

	*miss = kind == SITE_RETURN ? TYPE_MISS_NO_ACCESS : TYPE_MISS_NO_CODE;
	if (kind == SITE_RETURN)
		return NULL;
	if (!visit->is_decoded) {
		visit->is_decoded = true;
		visit->function = decode_function_at(visit->binary, address, typer);
		if (visit->function && visit->reads_sources)
			turn_to_sources(visit->function);
		if (visit->function && typer)
			visit->typed = typed_function_create(typer, visit->function);
	}
	if (!visit->function && decode_is_too_large(visit->binary, address))
		*miss = TYPE_MISS_TOO_LARGE;
	if (visit->function)
		insn = function_insn_at(visit->function, address);
	if (visit->function && kind != SITE_EXACT)
		*miss = miss_of(step_back(visit->function, insn, &insn));
	return insn && !(insn->flags & INSN_INVALID) ? insn : NULL;
}

bool is_visited(const struct visit *visit, const struct site_key *key)
{
	struct symbol symbol;
	uint64_t address;

	return visit->name && binary_offset_to_address(visit->binary, code_offset(key), &address) &&
	       binary_function_at(visit->binary, address, &symbol) &&
	       symbol.address == visit->symbol.address &&
	       (!visit->function || function_speaks_for(visit->function, address));
}

static name_id inlined_name(struct visit *visit, const char *mangled)
{
	bool added;
	struct known_name *known = table_put(&visit->inlined_names, &mangled, &added);

	if (added) {
		scoped_free char *name = demangle(mangled);

		known->name = site_map_name(visit->store, name);
	}
	return known->name;
}

static uint32_t add_frame(struct visit *visit, const struct source_frame *source, uint32_t outer)
{
	struct profile_frame frame = { .function = inlined_name(visit, source->function),
				       .file = site_map_name(visit->store, source->file),
				       .line = source->line,
				       .outer = outer };

	if (!outer && !frame.function)
		frame.function = visit->name;
	return table_intern(&visit->store->frames, &frame);
}

uint32_t add_frames(struct visit *visit, uint64_t address)
{
	struct source_frame frames[SITE_MAP_MAX_FRAMES];
	struct debug_info *info = visit->typer ? binary_debug_info(visit->binary, address) : NULL;
	size_t count = info ? debug_info_frames_at(info, address, frames, ARRAY_SIZE(frames)) : 0;
	uint32_t outer = 0;

	for (size_t depth = 0; depth < count; outer = visit->frame_ids[depth++]) {
		const struct source_frame *frame = &frames[count - 1 - depth];
		struct source_frame *last = &visit->frames[depth];

		if (depth < visit->frame_count && last->function == frame->function &&
		    last->file == frame->file && last->line == frame->line)
			continue;
		*last = *frame;
		visit->frame_ids[depth] = add_frame(visit, frame, outer);
		visit->frame_count = depth + 1;
	}
	return outer;
}

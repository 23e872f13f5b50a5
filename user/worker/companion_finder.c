#include "worker/companion_finder.h"

#include <sys/param.h>

#include "profile/companions.h"

enum {
	LEAST_LINE_BYTES = 64,
	MOST_INSNS = 400, /* in each direction, so that cost does not follow a function's size */
};

struct known_access {
	const struct type_layout *type;
	const char *variable;
	uint64_t offset;
	bool is_typed;
};

void companion_finder_clear(struct companion_finder *finder)
{
	free(finder->accesses);
}

/* A copy on the stack is never far from the cache. */
static bool may_miss(const struct function *function, const struct insn *insn)
{
	return insn_accesses_data(insn) && insn->memory.base != function->abi->sp;
}

static const struct known_access *access_of(struct companion_finder *finder,
					    const struct insn *insn)
{
	struct known_access *known = &finder->accesses[insn - finder->function->insns.items];

	if (!known->is_typed) {
		struct typed_access access = typed_function_access(finder->typed, insn, NULL);

		*known = (struct known_access){ access.type, access.variable, access.offset, true };
	}
	return known;
}

static void add_companion(struct companion_finder *finder, const struct insn *insn,
			  const struct insn *other, bool always_runs, companion_list *companions)
{
	if (!may_miss(finder->function, other))
		return;
	const struct known_access *own = access_of(finder, insn), *its = access_of(finder, other);
	bool is_other_object = insn->memory.base != other->memory.base && own->variable &&
			       its->variable && !same_text(own->variable, its->variable);

	if (its->type == own->type)
		vec_push(companions, { its->offset, MAX(other->memory.bytes, 1),
				       always_runs && !is_other_object });
}

static void add_direction(struct companion_finder *finder, const struct insn *insn,
			  enum direction direction, companion_list *companions)
{
	const struct function *function = finder->function;
	const struct block *own = function_block_of(function, insn);
	struct neighbours *neighbours = &finder->neighbours[direction];
	bool is_after = direction == DIRECTION_AFTER;
	size_t left = MOST_INSNS;

	if (neighbours->blocks[0] != own)
		neighbours_find(function, own, direction, neighbours);
	for (uint32_t i = 0; i < neighbours->count; i++) {
		const struct insn *first = block_first(function, neighbours->blocks[i]);
		const struct insn *last = block_last(function, neighbours->blocks[i]);

		if (!i)
			*(is_after ? &first : &last) = insn;
		for (ptrdiff_t step = 0; step <= last - first && left; step++, left--)
			add_companion(finder, insn, is_after ? first + step : last - step,
				      neighbours->certain >> i & 1, companions);
	}
}

char *companions_find(struct companion_finder *finder, const struct function *function,
		      struct typed_function *typed, const struct insn *insn)
{
	companion_list companions = { 0 };

	if (!may_miss(function, insn))
		return NULL;
	if (!finder->accesses)
		*finder = (struct companion_finder){
			function, typed,
			.accesses = mem_alloc(function->insns.count, sizeof(*finder->accesses))
		};
	const struct type_layout *type = access_of(finder, insn)->type;

	if (!type || type->bytes <= LEAST_LINE_BYTES || type->member_count < 2)
		return NULL;
	add_direction(finder, insn, DIRECTION_BEFORE, &companions);
	add_direction(finder, insn, DIRECTION_AFTER, &companions);
	char *text = companions_format(&companions);

	vec_free(&companions);
	return text;
}

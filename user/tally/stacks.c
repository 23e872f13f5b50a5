/* The callers of a count: from addresses to raw stacks, and from those to the profile's. */
#include "tally/tally_internal.h"

/* Code with no frame pointers leaves rubbish in the chain, so it ends at the first non-code
 * address. */
static uint32_t intern_stack(struct tally *tally, struct process *process, const __u64 *callers,
			     size_t count, uint64_t time_ns)
{
	uint32_t sites[STACK_DEPTH], stack = 0;
	size_t depth = 0;

	for (size_t i = 0; i < count; i++) {
		if (!callers[i])
			continue;
		struct code_place place =
			tracker_code(tally->tracker, process, callers[i], time_ns);
		struct raw_site site = tally_site_at(tally, place, SITE_RETURN);

		if (!place.file)
			break;
		tally_ask_method(tally, process, &site, time_ns);
		sites[depth++] = table_intern(&tally->sites, &site);
	}
	while (depth--)
		stack = table_intern(&tally->stacks, &(struct raw_stack){ sites[depth], stack, 0 });
	return stack;
}

/* A guessed caller that is not code is dropped here; naming judges the rest. */
uint32_t tally_callers(struct tally *tally, struct process *process, struct count_key *key,
		       const struct stack *stack, uint64_t time_ns)
{
	const __u64 *callers = stack ? stack->callers : &key->caller;
	size_t count = stack ? STACK_DEPTH : !(key->flags & SAMPLE_HAS_STACK);

	if (!count)
		key->flags &= ~SAMPLE_LEAF_GUESS;
	if ((key->flags & SAMPLE_LEAF_GUESS) &&
	    (is_kernel_address(*callers) ||
	     !tracker_code(tally->tracker, process, *callers, time_ns).file)) {
		key->flags &= ~SAMPLE_LEAF_GUESS;
		callers++;
		count--;
	}
	return intern_stack(tally, process, callers, count, time_ns);
}

static uint32_t named_stack(const struct tally *tally, uint32_t raw)
{
	return raw ? ((struct raw_stack *)table_at(&tally->stacks, raw))->named : 0;
}

/* A stack's outer part was added before it, so one pass serves. */
void tally_name_stacks(struct tally *tally)
{
	table_each(struct raw_stack, raw, &tally->stacks) {
		struct profile_stack stack = { tally_named_site(tally, raw->site),
					       named_stack(tally, raw->outer) };

		raw->named = table_intern(&tally->profile->stacks, &stack);
	}
}

uint32_t tally_named_stack(const struct tally *tally, const struct profile_row *raw)
{
	const struct raw_site *site = table_at(&tally->sites, raw->site);
	const struct raw_stack *stack = table_at(&tally->stacks, raw->stack);

	return named_stack(tally, site->guess_is_wrong ? stack->outer : raw->stack);
}

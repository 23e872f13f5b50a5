/* The callers of a count: from addresses to raw stacks, and from those to the profile's. */
#include "arch/arch.h"
#include "tally/tally_internal.h"

/*
 * A site with no code stands for missing frames. A chain of frame pointers can lead to rubbish, so
 * a stack also ends with one at an address that is not code.
 */
static uint32_t intern_stack(struct tally *tally, struct process *process, const __u64 *callers,
			     size_t count, uint64_t time_ns)
{
	uint32_t sites[STACK_DEPTH], stack = 0;
	size_t depth = 0;

	for (; depth < count && callers[depth]; depth++) {
		struct code_place place = { 0 };

		if (callers[depth] != STACK_CUT)
			place = tracker_code(tally->tracker, process, callers[depth], time_ns);
		struct raw_site site = tally_site_at(tally, place, SITE_RETURN);

		tally_ask_method(tally, process, &site, time_ns);
		sites[depth] = table_intern(&tally->sites, &site);
		if (!place.file && callers[depth] != STACK_CUT)
			count = 0;
	}
	while (depth--)
		stack = table_intern(&tally->stacks, &(struct raw_stack){ sites[depth], stack, 0 });
	return stack;
}

static bool may_be_caller(struct tally *tally, struct process *process, uint64_t address,
			  uint64_t ip, uint64_t time_ns)
{
	return address && is_kernel_address(address) == is_kernel_address(ip) &&
	       tracker_code(tally->tracker, process, address, time_ns).file;
}

/* A walk of the kernel's back chain cannot tell whether the sampled function has a frame. */
static bool starts_with_link_register(struct tally *tally, const struct count_key *key)
{
	const struct arch_ops *arch = arch_of(tally_run(tally)->arch);

	return arch && arch->frames.link_slot && is_kernel_address(key->ip);
}

uint32_t tally_callers(struct tally *tally, struct process *process, struct count_key *key,
		       const struct stack *stack, uint64_t time_ns)
{
	static const __u64 cut = STACK_CUT;
	bool has_stack = key->flags & SAMPLE_HAS_STACK;
	uint64_t guess = stack ? stack->callers[0] : has_stack ? 0 : key->caller;

	if (stack && starts_with_link_register(tally, key))
		key->return_slot = RETURN_SLOT_LINK;
	if (key->return_slot && !may_be_caller(tally, process, guess, key->ip, time_ns)) {
		key->return_slot = RETURN_SLOT_NONE;
		stack = NULL;
	}
	if (stack)
		return intern_stack(tally, process, stack->callers, STACK_DEPTH, time_ns);
	if (has_stack)
		return intern_stack(tally, process, &cut, 1, time_ns);
	return key->return_slot ? intern_stack(tally, process, &key->caller, 1, time_ns) : 0;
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

#include "perfdata/perf_chain.h"

#include <linux/perf_event.h>
#include <string.h>

#include "util/alloc.h"

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

static void append(struct recorded_chain *chain, uint64_t address)
{
	if (chain->depth == STACK_DEPTH)
		return;
	if (chain->depth >= 0)
		chain->stack.callers[chain->depth] =
			chain->depth == STACK_DEPTH - 1 || !address ? STACK_CUT : address;
	chain->depth++;
}

/* Markers stand before the kernel's part and the user's. */
static struct recorded_chain *read_chain(struct cursor entries, int depth, uint64_t cookie)
{
	struct recorded_chain *chain =
		mem_new(struct recorded_chain, .depth = depth, .cookie = cookie);

	while (entries.left) {
		uint64_t address = cursor_u64(&entries);

		if (address == CONTEXT_USER_DEFERRED)
			chain->cookie = cursor_u64(&entries);
		else if (address < (uint64_t)PERF_CONTEXT_MAX)
			append(chain, address);
	}
	return chain;
}

struct recorded_chain *chain_of_sample(struct cursor entries)
{
	return entries.left ? read_chain(entries, -1, 0) : NULL;
}

struct recorded_chain *chain_of_deferred(struct cursor *body)
{
	uint64_t cookie = cursor_u64(body), count = cursor_u64(body);
	struct cursor entries = cursor_slice(body, count, sizeof(uint64_t));

	return entries.left ? read_chain(entries, 0, cookie) : NULL;
}

void chain_complete(struct recorded_chain *chain, const struct recorded_chain *deferred)
{
	for (int i = 0; deferred && i < deferred->depth; i++)
		append(chain, deferred->stack.callers[i]);
	if (!deferred && chain->depth < 0)
		chain->depth = 0;
	if (!deferred)
		append(chain, STACK_CUT);
	chain->cookie = 0;
}

/* In the kernel, one of the first two is 0 if they agree. The last is where user mode was left. */
void chain_mend_back_chain(struct recorded_chain *chain)
{
	__u64 *callers = chain->stack.callers;
	int first_user = 0;

	for (int i = 0; i < 2 && chain->depth >= 2; i++)
		callers[i] = callers[i] == STACK_CUT ? callers[!i] : callers[i];
	while (first_user < chain->depth && (int64_t)callers[first_user] < 0)
		first_user++;
	if (!first_user || first_user + 1 >= chain->depth ||
	    callers[first_user] != callers[first_user + 1])
		return;
	memmove(callers + first_user, callers + first_user + 1,
		(--chain->depth - first_user) * sizeof(*callers));
	callers[chain->depth] = 0;
}

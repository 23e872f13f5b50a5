/* What can go wrong in following a piece of advice. */
#include <sys/param.h>

#include "analysis/advice_parts.h"
#include "util/units.h"

#define warn(advice, ...) vec_push(&(advice)->warnings, str_format(__VA_ARGS__))

bool advice_is_over_growth_limit(const struct process_heat *process, uint64_t added_bytes)
{
	uint64_t bytes = process->process->resident_bytes;

	vec_each(heat, &process->mappings)
		bytes -= MIN(heat->mapping.lazy_free_bytes, bytes);
	return added_bytes > bytes / GROWTH_DIVISOR;
}

static void warn_of_promotion(struct advice *advice, fact_set facts)
{
	bool collapses = facts & FACT(COLLAPSIBLE);

	if (facts & FACT(FILE))
		warn(advice,
		     "A file gets huge pages only on a file system with large folios or, for code, with CONFIG_READ_ONLY_THP_FOR_FS");
	if (advice->target == ADVICE_DATA && (facts & FACT(PRIVATE)) && (facts & FACT(FORKS)))
		warn(advice,
		     "It %s. While the child lives, a write splits or copies a whole huge page: expect slower writes and more memory then, and lose the gain until the pages are collapsed again",
		     advice->process->process->forks == ANSWER_YES ? "forked while it was sampled"
								   : "forks to save");
	if (!advice->memory_known)
		warn(advice,
		     "The recording does not say how much of these ranges is absent or copy-on-write, so huge pages may add up to %s%s",
		     format_size(advice->bytes).text,
		     collapses ? ". Only `pgbpf promote` measures that first" : "");
	else if (advice_is_over_growth_limit(advice->process, advice->memory_bytes))
		warn(advice, "These ranges have holes%s: filling their huge pages takes %s more%s",
		     advice->lazy_free_bytes ? " or pages given up with MADV_FREE" : "",
		     format_size(advice->memory_bytes).text,
		     collapses
			     ? ". `pgbpf promote` adds at most a tenth to its memory, so it will do only a part"
			     : "");
	if (collapses && advice->object && advice->object->users.count > 1)
		warn(advice,
		     "A promotion cannot be undone while several processes map this memory");
	if (advice->process->run->nodes > 1)
		warn(advice,
		     "A huge page lies on one NUMA node: threads on other nodes may lose local memory");
}

void advise_warnings(struct advice *advice, fact_set facts)
{
	if (advice->action == ADVICE_PROMOTE) {
		warn_of_promotion(advice, facts);
	} else if (advice->is_harm) {
		warn(advice,
		     "A switch for the whole process also takes the huge pages that repay it: record again afterwards");
	} else {
		warn(advice,
		     "Base pages free only what was never written; the rest of the cold memory comes back by swap or reclaim");
		warn(advice,
		     "Cold means cold while it was sampled: record through the busiest hours first");
	}
}

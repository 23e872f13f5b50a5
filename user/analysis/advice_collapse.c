/* Whether a recording leaves hope that the kernel will collapse the advised ranges in place. */
#include "analysis/advice.h"

static bool kernel_would_refuse(const struct profile *profile, const struct profile_run *run,
				const struct profile_mapping *mapping)
{
	const uint32_t eligible_code = MAPPING_EXEC | MAPPING_THP_ELIGIBLE;

	if (mapping->flags & (MAPPING_MADV_NOHUGEPAGE | MAPPING_MISALIGNED | MAPPING_HUGETLB))
		return true;
	if (mapping_is_shared_memory(profile, mapping))
		return same_text(profile_text(profile, run->thp_shmem), "deny");
	return (mapping->flags & MAPPING_FILE) && (mapping->flags & eligible_code) != eligible_code;
}

/* Where the process was not measured at all, only `promote` itself can tell. */
static bool may_be_resident(const struct process_heat *process, const struct advice_range *range)
{
	const struct profile_mapping *mapping = &range->mapping->mapping;

	if (!(mapping->flags & MAPPING_MEASURED))
		return !process->process->resident_bytes;
	return mapping->resident_bytes;
}

bool advice_can_collapse(const struct profile *profile, const struct advice *advice)
{
	const struct process_heat *process = advice->process;
	/* Such a gain is on pages yet to be touched. Only an object's outlive their mappings. */
	bool comes_and_goes = !advice->object && 2 * advice->kernel_share > advice->estimate;

	if (advice->action != ADVICE_PROMOTE || process->process->thp_disabled == ANSWER_YES ||
	    comes_and_goes)
		return false;
	vec_each(range, &advice->ranges)
		if (!kernel_would_refuse(profile, process->run, &range->mapping->mapping) &&
		    may_be_resident(process, range))
			return true;
	return false;
}

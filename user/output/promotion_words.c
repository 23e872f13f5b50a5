#include "output/promotion_words.h"

#include <errno.h>
#include <string.h>

const struct skip_words skip_words[SKIP_COUNT] = {
	[SKIP_UNMAPPED] = { "unmapped", "no longer mapped or resident" },
	[SKIP_ALREADY_HUGE] = { "already_huge", "already on huge pages" },
	[SKIP_THP_DISABLED] = { "thp_disabled",
				"in a process under prctl(PR_SET_THP_DISABLE), which the kernel refuses to collapse" },
	[SKIP_MADV_NOHUGEPAGE] = { "madv_nohugepage",
				   "marked MADV_NOHUGEPAGE, which the kernel refuses to collapse" },
	[SKIP_MISALIGNED] = { "misaligned",
			      "at an address that is not aligned with its offset in the file or shared memory, which the kernel refuses to collapse" },
	[SKIP_OVER_BUDGET] = { "over_budget", "over the budget" },
	[SKIP_COPY_ON_WRITE] = { "copy_on_write",
				 "shared copy-on-write, which a collapse would copy" },
	[SKIP_SPARSE] = { "sparse",
			  "sparse or given up with MADV_FREE, where a collapse would more than double the memory" },
	[SKIP_OVER_GROWTH] = { "over_growth",
			       "that would add more than a tenth to its process's memory" },
	[SKIP_NO_HEADROOM] = { "no_headroom", "for want of headroom" },
	[SKIP_UNKNOWN_HEADROOM] = { "unknown_headroom",
				    "that would add memory under cgroups which cannot be read from here: run this on the host" },
	[SKIP_AFTER_REFUSAL] = { "after_refusal",
				 "not tried, once the kernel had refused for want of memory" },
	[SKIP_CANNOT_COLLAPSE] = { "cannot_collapse",
				   "that a collapse cannot reach: `pgbpf advise` lists the ways that can" },
	[SKIP_INTERRUPTED] = { "interrupted", "not tried, after a signal" },
	[SKIP_NOT_HUGE] = { "not_huge", "not on huge pages" },
	[SKIP_WAS_HUGE] = { "was_huge",
			    "that may have been on huge pages in the snapshot already" },
	[SKIP_SHARED] = { "shared",
			  "on huge pages that several processes map, after a fork or as shared memory, which the kernel does not split" },
	[SKIP_UNSEEN] = { "unseen",
			  "of shared memory that this process does not have mapped now, which cannot be seen or split through it" },
	[SKIP_HUGETLB] = { "hugetlb", "on hugetlb pages, which cannot be split" },
};

const char *promotion_error_text(int error)
{
	switch (-error) {
	case EPERM:
	case EACCES:
		return "not permitted: it takes CAP_SYS_NICE and CAP_SYS_PTRACE, so run this with sudo";
	case EINVAL:
		return "this memory may not have huge pages (MADV_NOHUGEPAGE, PR_SET_THP_DISABLE, pages not written since a fork on an older kernel, or a file or shared memory that is misaligned or cannot): see `pgbpf advise`";
	case ENOMEM:
		return "no huge page was free: free some memory, or echo 1 > /proc/sys/vm/compact_memory";
	case EBUSY:
		return "its cgroup is at its memory limit";
	case EAGAIN:
		return "its pages were busy: try again";
	case ESRCH:
		return "the process has ended";
	default:
		return strerror(-error);
	}
}

const char *split_error_text(int error)
{
	switch (-error) {
	case EINVAL:
		return "the memory is locked, as by mlock(), and the kernel splits none of that";
	case EAGAIN:
		return "the kernel reported success, but they are still huge. They are pinned for I/O, or the process gets new ones at once";
	case EACCES:
		return "they cannot be seen or changed with these privileges, so run this with sudo";
	case ENOSYS:
		return "this kernel lacks process_madvise(), of Linux 5.10";
	default:
		return promotion_error_text(error);
	}
}

struct promotion_totals promotion_totals_of(const struct promotion *promotion)
{
	struct promotion_totals totals = { 0 };

	vec_each(step, &promotion->steps) {
		totals.collapsed_bytes += step->collapsed_bytes;
		totals.split_bytes += step->split_bytes;
	}
	vec_each(target, &promotion->targets)
		totals.added_bytes += target->added_bytes;
	return totals;
}

char *promotion_short_cgroup(const struct promotion_target *target)
{
	int length = (int)target->shortage.limit.directory_length;

	return length ? str_format("%.*s", length, target->cgroup.directory) : NULL;
}

static void add_once(sentence_list *sentences, char *sentence)
{
	vec_each(known, sentences) {
		if (strcmp(*known, sentence) == 0) {
			free(sentence);
			return;
		}
	}
	vec_push(sentences, sentence);
}

static bool may_be_collapsed_again(const struct promotion *promotion,
				   const struct promotion_target *target)
{
	vec_each(step, &promotion->steps)
		vec_each(region, &step->regions)
			if (&promotion->targets.items[step->target] == target &&
			    region->mapping->seen.thp_eligible)
				return true;
	return false;
}

static char *lasting_way(const char *problem, const struct advice *advice)
{
	if (advice->action == ADVICE_DEMOTE && advice->remedy)
		return str_format("%s. What lasts: %s (see `pgbpf advise`)", problem,
				  advice->remedy);
	return str_format("%s%s", problem,
			  advice->action == ADVICE_DEMOTE ? ". `pgbpf advise` lists what lasts"
							  : "");
}

sentence_list promotion_warnings(const struct promotion *promotion,
				 const struct promotion_target *target)
{
	enum promotion_action action = promotion->request.action;
	bool is_eligible = action_only_splits(action) && may_be_collapsed_again(promotion, target);
	sentence_list warnings = { 0 };

	vec_each(each, &target->advice) {
		const struct advice *advice = *each;

		if (advice->is_harm)
			add_once(
				&warnings,
				lasting_way(
					"Its time goes to getting new huge pages, and a split does not stop that",
					advice));
		else if (is_eligible)
			add_once(
				&warnings,
				lasting_way(
					"This memory is eligible for huge pages, so khugepaged may collapse it again",
					advice));
		vec_each(warning, &advice->warnings)
			if (action != ACTION_UNDO)
				add_once(&warnings, str_copy(*warning));
	}
	return warnings;
}

#include "host/promotion.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/memory.h"
#include "util/log.h"

/* A page that is locked or being moved is soon free again; one that is pinned never is. */
enum {
	FIRST_PAUSE_US = 1000,
	LAST_PAUSE_US = 128000,
	PATIENCE_US = 3000000, /* for all regions together */
};

const char *promotion_error_text(int error)
{
	switch (-error) {
	case EPERM:
	case EACCES:
		return "not permitted: it takes CAP_SYS_NICE and CAP_SYS_PTRACE, so run this with sudo";
	case EINVAL:
		return "this memory may not have huge pages (MADV_NOHUGEPAGE, PR_SET_THP_DISABLE, or a file or shared memory that is misaligned or cannot): see `pgbpf advise`";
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

static int collapse(int pidfd, uint64_t start, uint64_t bytes, int *patience_us)
{
	struct {
		uint64_t start, bytes;
	} region = { start, bytes }; /* an iovec of another process */

	for (int pause_us = FIRST_PAUSE_US;; pause_us *= 2) {
		if (syscall(SYS_process_madvise, pidfd, &region, 1, MADV_COLLAPSE, 0) >= 0)
			return 0;
		if (errno != EAGAIN || pause_us > MIN(LAST_PAUSE_US, *patience_us))
			return -errno;
		*patience_us -= pause_us;
		usleep(pause_us);
	}
}

/* A region at a time: the kernel gives one answer for a call, however much of it worked. */
static void apply_step(const struct promotion_target *target, struct promotion_step *step,
		       int *patience_us)
{
	uint64_t region_bytes = target->process->run->pmd_page_bytes;

	for (uint64_t start = step->start; start < step->end; start += region_bytes) {
		int error = collapse(target->pidfd, start, region_bytes, patience_us);

		step->collapsed_bytes += error ? 0 : region_bytes;
		step->error = error ?: step->error;
	}
}

int promotion_apply(struct promotion *promotion)
{
	int patience_us = PATIENCE_US;

	if (promotion->steps.count && madvise(NULL, 0, MADV_COLLAPSE))
		return fail(
			-ENOTSUP,
			"this kernel cannot collapse pages on request (MADV_COLLAPSE, Linux 6.1). `pgbpf advise` lists the other ways.");
	vec_each(target, &promotion->targets) {
		target->huge_bytes_before = memory_huge_bytes(target->process->process->pid);
		target->resident_bytes_before =
			memory_resident_bytes(target->process->process->pid);
	}
	vec_each(step, &promotion->steps)
		apply_step(&promotion->targets.items[step->target], step, &patience_us);
	vec_each(target, &promotion->targets) {
		target->huge_bytes_after = memory_huge_bytes(target->process->process->pid);
		target->resident_bytes_after = memory_resident_bytes(target->process->process->pid);
	}
	promotion->applied = true;
	return 0;
}

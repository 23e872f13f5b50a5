#include "collect/spe_cpu.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "collect/following.h"
#include "collect/privileges.h"
#include "source/events.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	TRACE_BYTES = 512 << 10, /* four seconds at the default period */
	TRACE_PER_DATA = 2,
};

size_t spe_trace_bytes(uint64_t allowed_bytes, size_t page_bytes)
{
	size_t bytes = TRACE_BYTES, others = LARGEST_CODE_RING_BYTES + 2 * page_bytes;

	while (bytes > 2 * page_bytes && others + bytes + bytes / TRACE_PER_DATA > allowed_bytes)
		bytes /= 2;
	return bytes;
}

/* As perf_mmap() reckons it. */
static uint64_t lockable_bytes_per_cpu(void)
{
	int64_t free_kb = 516;
	struct cpu_set online;
	struct rlimit limit;

	if (has_capability(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur == RLIM_INFINITY || cpu_set_online(&online))
		return UINT64_MAX;
	file_read_number(&free_kb, "/proc/sys/kernel/perf_event_mlock_kb");
	return free_kb * 1024 + limit.rlim_cur / (cpu_set_count(&online) ?: 1);
}

/* Switches come from an event of their own, which goes on while SPE is stopped to be read. */
static int open_switches(struct spe_cpu *cpu, unsigned int number)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = SPE_RING_SAMPLE_TYPE,
		.sample_id_all = 1,
		.context_switch = 1,
	};

	cpu->switches_fd = event_open(&attr, (int)number, -1);
	if (cpu->switches_fd < 0)
		return cpu->switches_fd;
	return ioctl(cpu->switches_fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) ? -errno : 0;
}

int spe_cpu_open(struct spe_cpu *cpu, int fd, unsigned int number, int epoll_fd)
{
	size_t trace_bytes = spe_trace_bytes(lockable_bytes_per_cpu(), getpagesize());
	char midr[32];

	file_read_text(midr, sizeof(midr),
		       "/sys/devices/system/cpu/cpu%u/regs/identification/midr_el1", number);
	*cpu = (struct spe_cpu){ .fd = fd, .switches_fd = -1, .midr = strtoull(midr, NULL, 16) };
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return spe_ring_map(&cpu->ring, fd, trace_bytes / TRACE_PER_DATA, trace_bytes)
		       ?: open_switches(cpu, number);
}

void spe_cpu_close(struct spe_cpu *cpu)
{
	if (cpu->ring.control)
		fd_drop(&cpu->switches_fd);
	spe_ring_unmap(&cpu->ring);
}

#include "collect/spe_cpu.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "source/events.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	DATA_BYTES = 256 << 10,
	TRACE_BYTES = 512 << 10, /* four seconds at the default period */
};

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
	char midr[32];

	file_read_text(midr, sizeof(midr),
		       "/sys/devices/system/cpu/cpu%u/regs/identification/midr_el1", number);
	*cpu = (struct spe_cpu){ .fd = fd, .switches_fd = -1, .midr = strtoull(midr, NULL, 16) };
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return spe_ring_map(&cpu->ring, fd, DATA_BYTES, TRACE_BYTES) ?: open_switches(cpu, number);
}

void spe_cpu_close(struct spe_cpu *cpu)
{
	if (cpu->ring.control)
		fd_drop(&cpu->switches_fd);
	spe_ring_unmap(&cpu->ring);
}

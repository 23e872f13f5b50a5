/* The buffers through which one CPU hands over its SPE trace. */
#pragma once

#include "source/spe_ring.h"

/* The trace of one CPU. A zeroed one is closed. */
struct spe_cpu {
	struct spe_ring ring;
	int fd; /* borrowed */
	int switches_fd;
	uint64_t midr;
};

/* The size of each CPU's trace, if perf may lock `allowed_bytes` a CPU for all our buffers. */
size_t spe_trace_bytes(uint64_t allowed_bytes, size_t page_bytes);
/* Maps and watches the buffers of that CPU's SPE event. 0 or -errno; close it either way. */
int spe_cpu_open(struct spe_cpu *cpu, int fd, unsigned int number, int epoll_fd);
void spe_cpu_close(struct spe_cpu *cpu);

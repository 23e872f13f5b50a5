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

/* Maps and watches the buffers of that CPU's SPE event. 0 or -errno; close it either way. */
int spe_cpu_open(struct spe_cpu *cpu, int fd, unsigned int number, int epoll_fd);
void spe_cpu_close(struct spe_cpu *cpu);

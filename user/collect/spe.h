/* The source `spe`: its samples come from each CPU's trace, and are counted in user space. */
#pragma once

#include "source/events.h"
#include "source/lines.h"
#include "source/spe_ring.h"

struct collector;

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

struct spe_collector {
	struct schedule schedule;
	struct line_log lines;
	VEC(struct sample) waiting; /* until BPF has seen their process */
	uint64_t gaps;
};

/* NULL unless the plan's source is SPE. The calls below then do nothing. */
struct spe_collector *spe_collector_create(const struct event_plan *plan);
void spe_collector_destroy(struct spe_collector *spe);
/* Counts what `all` the traces hold, or only those that are filling up. */
void spe_collect(struct collector *collector, bool all);
void spe_warn_of_gaps(struct spe_collector *spe);

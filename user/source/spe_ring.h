/* The two buffers of one SPE event: the kernel's records, and the trace in the AUX area. */
#pragma once

#include "source/spe_trace.h"

/* A zeroed one is not mapped. */
struct spe_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data, *trace;
};

/* Sizes are powers of two, and at least two pages. 0 or -errno. */
int spe_ring_map(struct spe_ring *ring, int fd, size_t data_bytes, size_t trace_bytes);
void spe_ring_unmap(struct spe_ring *ring);

/* What the events that write to the ring must put in their records. */
#define SPE_RING_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* One look at one CPU's trace. */
struct spe_reading {
	uint32_t cpu;
	uint64_t midr, period;
	/* When the event was stopped. The record that this leaves links perf's clock to ours. */
	uint64_t stopped_ns;
	void (*visit)(void *context, const struct sample *sample);
	void *context;

	uint64_t stop_record_ns; /* the same moment, on perf's clock */
	uint64_t gaps;
	uint64_t lost_samples; /* damaged, or of a thread that is not known */
};

/* Whether it wants reading before the next drain. */
bool spe_ring_is_filling(const struct spe_ring *ring);
/* Consumes both buffers of a stopped event. `schedule` keeps who runs there, for the next time. */
void spe_ring_read(struct spe_ring *ring, struct schedule *schedule, struct spe_reading *reading);

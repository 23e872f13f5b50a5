/* What BPF sends up the ring: new processes, and the few samples that it cannot count alone. */
#pragma once

#include "collect/cpu_events.h"
#include "collect/stack_misses.h"

/* Set the first four, which it borrows, and zero the rest. It must not move once it is open. */
struct ring_reader {
	struct sink *sink;
	struct machine_events *events;
	struct recipe_misses *misses; /* only the timer has any */
	struct stack_misses *stacks;  /* only with --stacks */

	uint64_t filling_ns; /* when the count map last asked for an early drain */
	struct ring_buffer *buffer;
	VEC(struct ring_record) records; /* taken from the ring, and not yet handled */
};

/* 0, or -errno once logged. Close it either way. */
int ring_open(struct ring_reader *ring);
void ring_close(struct ring_reader *ring);
/* Handles what came up the ring, and the CPUs' announcements. */
void ring_handle(struct ring_reader *ring);
/* Has BPF tell of this process again, at its next sample. */
void ring_await_process(void *sampler, const struct process *process);

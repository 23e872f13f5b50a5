/* The most memory that a few processes of one program have held together. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	PEAK_PROCESSES = 5,
};

/* A zeroed one has seen nothing. */
struct memory_peak {
	uint64_t bytes;
	struct process_memory {
		pid_t pid;
		uint64_t own_bytes, file_bytes, mark_bytes;
	} last[PEAK_PROCESSES];
};

/* A pid may be 0, or another than the last time. They share libraries, so only one's files count.
 */
void memory_peak_look(struct memory_peak *peak, const pid_t pids[PEAK_PROCESSES]);

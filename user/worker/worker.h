/* The process that parses binaries: this program again, started with a hidden argument. */
#pragma once

#include <stdbool.h>

#define WORKER_ARGUMENT "--internal-worker"
#define WORKER_MEMORY_VARIABLE "WORKER_MEMORY_BYTES"

enum {
	WORKER_CHANNEL_FD = 3,
	WORKER_LIFELINE_FD = 4, /* a pipe: the worker is killed when its other end closes */
};

/* Every program that uses a symbolizer must start its main() with these two. */
bool worker_is_requested(int argc, char **argv);
int worker_main(void);

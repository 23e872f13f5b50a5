/* What to do and say when a worker's job has failed. */
#pragma once

#include "symbolize/worker_link.h"
#include "util/clock.h"

/* How long a failure is held against a file, where memory may be freed or a mount come back. */
#define FAILURE_LIFE_NS (600 * NS_PER_SECOND)

/* Whether to repeat the job as it was, after it has failed `tries` times. */
bool worker_failure_deserves_retry(enum worker_failure failure, int tries);
/* Warns of what the last failure costs the file at `path`. */
void worker_failure_explain(const struct worker_link *link, const char *path);

#include "symbolize/worker_failure.h"

#include <sys/param.h>

#include "protocol/job.h"
#include "util/log.h"
#include "util/units.h"

enum {
	/* For one job. A kill tells nothing about the file, and one crash little. */
	MOST_KILLS = 5,
	MOST_CRASHES = 2,
};

bool worker_failure_deserves_retry(enum worker_failure failure, int tries)
{
	return (failure == FAILURE_KILLED && tries < MOST_KILLS) ||
	       (failure == FAILURE_CRASH && tries < MOST_CRASHES);
}

void worker_failure_explain(const struct worker_link *link, const char *path)
{
	switch (link->failure) {
	case FAILURE_NONE:
	case FAILURE_NO_WORKER: /* the link has said so */
		break;
	case FAILURE_DEADLINE:
		log_warning(
			"naming was cut short by a signal, so some types are `unread`. A later report on the snapshot adds them, with --debug-dir.");
		break;
	case FAILURE_KILLED:
		log_warning(
			"%s is `unread` this time: something killed or stopped %d workers in a row. Look for the OOM killer in `dmesg`.",
			path, MOST_KILLS);
		break;
	case FAILURE_STALLED:
		log_warning(
			"%s lacks types: its files gave no answer for %s. Check the mounts that hold it and its debug info.",
			path, format_duration(link->limits.step_wall_ns).text);
		break;
	case FAILURE_MEMORY:
		log_warning(
			"%s lacks types: its debug info needs more than the %s that a worker may take here. Give pgbpf more memory, or type the snapshot elsewhere with --debug-dir.",
			path,
			format_size(MIN(link->memory_bytes, WORKER_MOST_BYTES) & -(1ULL << 20))
				.text);
		break;
	case FAILURE_CPU_TIME:
	case FAILURE_CRASH:
		log_warning(
			"%s: reading its debug info %s, so it lacks types. The file may be damaged.",
			path, link->failure == FAILURE_CRASH ? "crashed twice" : "took too long");
		break;
	}
}

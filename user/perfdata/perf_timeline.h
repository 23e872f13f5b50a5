/* perf writes each CPU's records in turn. This puts what they say back into the order of time. */
#pragma once

#include "perfdata/perf_chain.h"
#include "source/spe_trace.h"
#include "util/names.h"

enum happening_kind {
	HAPPENED_SAMPLE,
	HAPPENED_TRACED_SAMPLE, /* from SPE: a tid of 0 is yet to be found from its CPU */
	HAPPENED_CHAIN,		/* the deferred part of some samples' chains */
	HAPPENED_MAP,
	HAPPENED_FORK,
	HAPPENED_COMM,
	HAPPENED_EXEC,
	HAPPENED_EXIT,
	HAPPENED_TURN,
};

/* Names are in the header's pool. */
struct recorded_mapping {
	uint64_t start, end, file_offset, device, inode;
	name_id path, build_id;
	uint32_t flags; /* enum area_flag */
};

struct happening {
	uint64_t time_ns, order;
	enum happening_kind kind;
	struct thread_id thread;
	struct recorded_chain *chain; /* the timeline frees it, unless it is taken */
	union {
		struct sample sample;
		struct recorded_mapping mapping;
		uint32_t parent_pid, cpu;
		char comm[16];
	};
};

/* Set `deliver` and `context`, and zero the rest. */
struct timeline {
	void (*deliver)(void *context, struct happening *happening);
	void *context;
	VEC(struct happening) waiting;
	uint64_t added, latest_ns, settled_ns;
	uint64_t last_ns; /* of what was added last */
};

void timeline_add(struct timeline *timeline, const struct happening *happening);
/* perf has been round all its buffers once more. */
void timeline_end_round(struct timeline *timeline);
/* Delivers all that waits, and frees the timeline. */
void timeline_finish(struct timeline *timeline);

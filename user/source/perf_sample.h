/* The fields of the kernel's sample records, and of the identity that ends its other records. */
#pragma once

#include <linux/perf_event.h>

#include "util/cursor.h"

#define PERF_CPU_UNKNOWN UINT32_MAX

/* What the event does not record is 0. */
struct perf_sample {
	uint64_t id, ip, time_ns, address, period, data_source, physical_address, cgroup_id;
	uint64_t data_page_bytes, code_page_bytes;
	uint32_t pid, tid, latency_cycles;
	uint32_t cpu; /* or PERF_CPU_UNKNOWN */
	struct cursor callchain, raw;
};

/* False if `body` is shorter than `attr` says. */
bool perf_sample_parse(const struct perf_event_attr *attr, struct cursor body,
		       struct perf_sample *sample);
/* The same for a record of another type. */
bool perf_trailer_parse(const struct perf_event_attr *attr, struct cursor body,
			struct perf_sample *sample);
/* The id of the event that wrote a record, or 0. It is in one place for all events of a file. */
uint64_t perf_record_id(const struct perf_event_attr *any_attr, uint32_t type, struct cursor body);

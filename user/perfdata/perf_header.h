/* What a perf.data file says of its events and its machine. Any of it may be missing. */
#pragma once

#include <linux/perf_event.h>

#include "source/spe_trace.h"
#include "util/cursor.h"
#include "util/names.h"
#include "util/table.h"
#include "vocabulary.h"

enum perf_feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_MODEL = 8,
	FEATURE_CPU_ID = 9,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_NUMA = 14,
	FEATURE_PMU_NAMES = 16,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
	FEATURE_LIMIT = 256,
};

struct perf_event_info {
	struct perf_event_attr attr;
	name_id name;
};

struct perf_header {
	struct names names;
	VEC(struct perf_event_info) events;
	struct table event_ids, build_ids, pmu_names; /* ask the functions below */
	name_id host, kernel, cpu_model, cpu_id;
	enum arch arch;
	uint32_t cpus, nodes;
	uint16_t *cpu_nodes;	   /* CPU_LIMIT of them, plus 1; or NULL */
	uint64_t clock_to_unix_ns; /* what to add to a sample's time; 0 if unknown */
	struct counter_clock counter;
	bool has_spe;
	bool has_parts; /* its samples are in files beside it, as `perf record --threads` writes */
	VEC(uint64_t) midrs; /* by CPU */
};

void perf_header_init(struct perf_header *header);
void perf_header_deinit(struct perf_header *header);

/* These take what is readable and ignore the rest. */

/* `attr` may be longer or shorter than ours. `ids` are those that its records carry. */
void perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids);
void perf_header_add_feature(struct perf_header *header, enum perf_feature feature,
			     struct cursor data);
/* The bodies of perf's own records of these names. */
void perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct cursor body);
void perf_header_add_time_conversion(struct perf_header *header, struct cursor body);
void perf_header_add_trace_info(struct perf_header *header, struct cursor body);

/* Each gives NULL if the file does not say. */
const struct perf_event_info *perf_header_event(const struct perf_header *header, uint64_t id);
const char *perf_header_build_id(const struct perf_header *header, const char *path);
const char *perf_header_pmu(const struct perf_header *header, uint32_t type);
bool perf_header_is_of_running_release(const struct perf_header *header);
/* 0 if it does not say. */
uint64_t perf_header_midr(const struct perf_header *header, uint32_t cpu);

/* A PMU as sysfs describes it: its type, its CPUs, its named events, and where their terms go. */
#pragma once

#include <limits.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct pmu {
	char name[32];
	char path[PATH_MAX];
	uint32_t type;
	char cpus[4096]; /* a list such as "0-15"; empty if it serves every CPU */
};

/* `sysfs` is where sysfs is mounted. -ENOENT if there is no such PMU. */
int pmu_find(const char *sysfs, const char *name, struct pmu *pmu);
/* A number in caps/; `fallback` if the kernel does not give it. */
int64_t pmu_capability(const struct pmu *pmu, const char *name, int64_t fallback);
/* Puts a value into the config bits that format/TERM names. -ENOENT, or -ERANGE if too wide. */
int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
		 struct perf_event_attr *attr);
/* Sets all the terms of events/NAME. -ENOENT if there is no such event. */
int pmu_set_event(const struct pmu *pmu, const char *name, struct perf_event_attr *attr);

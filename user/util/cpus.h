/* Sets of CPUs, and the "0-3,8" lists that name them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	CPU_LIMIT = 8192, /* the most that Linux can be built for */
};

struct cpu_set {
	uint64_t words[CPU_LIMIT / 64];
};

/* Adds a list to `set`. 0 or -EINVAL. */
int cpu_set_parse(struct cpu_set *set, const char *list);
/* Replaces `set` with the list in a sysfs file. 0 or -errno. */
int cpu_set_read(struct cpu_set *set, const char *path);
int cpu_set_online(struct cpu_set *set);
unsigned int cpu_set_count(const struct cpu_set *set);
/* In `cpu_nodes`, which has CPU_LIMIT entries, marks these CPUs with `node` plus 1. */
void cpu_nodes_set(uint16_t *cpu_nodes, const struct cpu_set *cpus, unsigned int node);

static inline bool cpu_set_has(const struct cpu_set *set, unsigned int cpu)
{
	return cpu < CPU_LIMIT && set->words[cpu / 64] >> cpu % 64 & 1;
}

/* For a set that restricts: an empty one allows every CPU. */
static inline bool cpu_set_allows(const struct cpu_set *set, unsigned int cpu)
{
	return cpu_set_has(set, cpu) || !cpu_set_count(set);
}

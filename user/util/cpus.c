#include "util/cpus.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/file.h"

static int parse_cpu(const char **text)
{
	char *end;

	*text += strspn(*text, " ");
	if (!isdigit((unsigned char)**text))
		return -EINVAL;
	unsigned long cpu = strtoul(*text, &end, 10);

	*text = end + strspn(end, " ");
	return cpu < CPU_LIMIT ? (int)cpu : -EINVAL;
}

int cpu_set_parse(struct cpu_set *set, const char *list)
{
	do {
		int first = parse_cpu(&list), last = first;

		if (*list == '-') {
			list++;
			last = parse_cpu(&list);
		}
		if (first < 0 || last < first || (*list && *list != ','))
			return -EINVAL;
		for (int cpu = first; cpu <= last; cpu++)
			set->words[cpu / 64] |= 1ULL << cpu % 64;
	} while (*list++);
	return 0;
}

int cpu_set_read(struct cpu_set *set, const char *path)
{
	char list[CPU_LIMIT * 3];
	int length = file_read_text(list, sizeof(list), "%s", path);

	memset(set, 0, sizeof(*set));
	return length <= 0 ? length : cpu_set_parse(set, list);
}

int cpu_set_online(struct cpu_set *set)
{
	return cpu_set_read(set, "/sys/devices/system/cpu/online");
}

unsigned int cpu_set_count(const struct cpu_set *set)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += __builtin_popcountll(set->words[i]);
	return count;
}

void cpu_nodes_set(uint16_t *cpu_nodes, const struct cpu_set *cpus, unsigned int node)
{
	for (unsigned int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpu_set_has(cpus, cpu))
			cpu_nodes[cpu] = node + 1;
}

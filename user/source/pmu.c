#include "source/pmu.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/file.h"

int pmu_find(const char *sysfs, const char *name, struct pmu *pmu)
{
	int64_t type;

	snprintf(pmu->name, sizeof(pmu->name), "%s", name);
	snprintf(pmu->path, sizeof(pmu->path), "%s/bus/event_source/devices/%s", sysfs, name);
	int error = file_read_number(&type, "%s/type", pmu->path);

	if (error)
		return error;
	pmu->type = type;
	int length = file_read_text(pmu->cpus, sizeof(pmu->cpus), "%s/cpus", pmu->path);

	if (length < 0)
		length = file_read_text(pmu->cpus, sizeof(pmu->cpus), "%s/cpumask", pmu->path);
	/* An empty list: all its CPUs are offline. */
	return length ? 0 : -ENOENT;
}

int64_t pmu_capability(const struct pmu *pmu, const char *name, int64_t fallback)
{
	int64_t value;

	return file_read_number(&value, "%s/caps/%s", pmu->path, name) ? fallback : value;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

/* `ranges` is like "0-7,32-35": the value's bits fill them in turn, from its lowest. */
static int deposit(__u64 *word, char *ranges, uint64_t value)
{
	__u64 result = *word;

	for (char *range; (range = strsep(&ranges, ","));) {
		char *end;
		unsigned long low = strtoul(range, &end, 10);
		unsigned long high = *end == '-' ? strtoul(end + 1, NULL, 10) : low;

		if (end == range || low > high || high > 63)
			return -EINVAL;
		for (unsigned long bit = low; bit <= high; bit++, value >>= 1)
			result = (result & ~(1ULL << bit)) | (value & 1) << bit;
	}
	if (value)
		return -ERANGE;
	*word = result;
	return 0;
}

int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
		 struct perf_event_attr *attr)
{
	char format[128], *ranges = format;
	int length = file_read_text(format, sizeof(format), "%s/format/%s", pmu->path, term);

	if (length < 0)
		return length;
	__u64 *word = config_word(attr, strsep(&ranges, ":"));

	return word && ranges ? deposit(word, ranges, value) : -EINVAL;
}

int pmu_set_event(const struct pmu *pmu, const char *name, struct perf_event_attr *attr)
{
	char text[256], *terms = text;
	int length = file_read_text(text, sizeof(text), "%s/events/%s", pmu->path, name);

	if (length < 0)
		return length;
	for (char *value; (value = strsep(&terms, ","));) {
		const char *term = strsep(&value, "=");
		int error = pmu_set_term(pmu, term, value ? strtoull(value, NULL, 0) : 1, attr);

		if (error)
			return error == -ENOENT ? -EINVAL : error;
	}
	return 0;
}

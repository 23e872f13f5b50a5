#include "cli/record_options.h"

#include <errno.h>
#include <sys/stat.h>

#include "util/log.h"

enum {
	/* The kernel's timers fire no closer together. */
	SHORTEST_TIMER_PERIOD_NS = 10000,
	HIGHEST_FREQUENCY_HZ = 100000,
	MOST_MAP_ENTRIES = 1 << 24,
};

static int parse_bounded(const char *option, const char *text, uint32_t *value, uint32_t most)
{
	uint64_t count;
	int error = option_count(option, text, &count);

	if (!error && count > most)
		return fail(-ERANGE, "%s %s is too large. The most is %u.", option, text, most);
	*value = error ? 0 : count;
	return error;
}

static int option_frequency(const char *option, const char *text, void *value)
{
	return parse_bounded(option, text, value, HIGHEST_FREQUENCY_HZ);
}

static int option_entries(const char *option, const char *text, void *value)
{
	return parse_bounded(option, text, value, MOST_MAP_ENTRIES);
}

static int option_cycles(const char *option, const char *text, void *value)
{
	return parse_bounded(option, text, value, UINT16_MAX);
}

static int option_cpus(const char *option, const char *text, void *value)
{
	if (cpu_set_parse(value, text))
		return fail(-EINVAL, "%s %s is not a list of CPUs, such as 3 or 0,4-7.", option,
			    text);
	return 0;
}

#define TARGET(kind, member) OPTION(kind, struct sampling_options, collector.targets.member)
#define SOURCE(kind, member) OPTION(kind, struct sampling_options, collector.source.member)

const struct option_spec target_option_specs[] = {
	{ "pid", 'p', "LIST", "these processes, with their threads and descendants",
	  TARGET(numbers, pids) },
	{ "comm", 0, "NAME", "processes of this name, and their later children; may be repeated",
	  TARGET(texts, comms) },
	{ "no-children", 0, NULL, "leave out the children of those, and of COMMAND",
	  TARGET(flag, no_children) },
	{ "cgroup", 0, "PATH", "only this cgroup and those below it", TARGET(text, cgroup) },
	{ "cpu", 'C', "LIST", "only these CPUs, such as 0,4-7", TARGET(cpus, cpus) },
	{ 0 },
};

const struct option_spec source_option_specs[] = {
	{ "source", 0, "SOURCE",
	  "auto (the timer, and a PMU beside it), timer, faults, pebs, ibs, spe or marked",
	  SOURCE(source, source) },
	{ "freq", 'F', "HZ", "samples a second on each CPU (default: 499; agent: 49)",
	  SOURCE(frequency, frequency_hz) },
	{ "period", 'c', "N", "one sample every N events (faults: 1; timer: nanoseconds)",
	  SOURCE(count, period) },
	{ "ldlat", 0, "CYCLES", "only loads that take this long (pebs, ibs, spe)",
	  SOURCE(cycles, min_latency_cycles) },
	{ "user-only", 0, NULL, "leave out samples in the kernel", SOURCE(flag, user_only) },
	{ "stacks", 'g', NULL, "record call stacks", SOURCE(flag, stacks) },
	{ "own-walk", 0, NULL, "take all page sizes from our own walk, none from the kernel",
	  SOURCE(flag, own_walk) },
	{ "debug-dir", 0, "DIR", "also look for debug files here; may be repeated",
	  OPTION(paths, struct sampling_options, debug_dirs) },
	{ "debuginfod", 0, NULL, "download debug files from the distribution's servers",
	  OPTION(flag, struct sampling_options, collector.debuginfod) },
	{ "map-entries", 0, "N", "the size of the BPF count map (default: from the rate)",
	  OPTION(entries, struct sampling_options, collector.map_entries) },
	{ "drain-interval", 0, "TIME",
	  "how often the BPF maps are read (default: 1 s; up to 5 s at low rates)",
	  OPTION(duration, struct sampling_options, collector.drain_interval_ns) },
	{ 0 },
};

static int check_source(const struct source_request *source)
{
	bool software = source->source == SOURCE_TIMER || source->source == SOURCE_FAULTS;

	if (source->frequency_hz && source->period)
		return fail(EXIT_USAGE, "--freq and --period both set the rate. Give one of them.");
	if (source->source == SOURCE_FAULTS && source->frequency_hz)
		return fail(
			EXIT_USAGE,
			"faults are counted, so --freq does not apply. Use --period N for every Nth.");
	if (source->source == SOURCE_AUTO && source->period)
		return fail(
			EXIT_USAGE,
			"what --period counts depends on the source. Name one with --source, or use --freq.");
	if (source->source == SOURCE_TIMER && source->period &&
	    source->period < SHORTEST_TIMER_PERIOD_NS)
		return fail(
			EXIT_USAGE,
			"the timer's --period is in nanoseconds, and at least %d. --freq may be easier.",
			SHORTEST_TIMER_PERIOD_NS);
	if (software && source->min_latency_cycles)
		return fail(
			EXIT_USAGE,
			"this source measures no latency, so --ldlat does not apply. It is for pebs, ibs and spe.");
	return 0;
}

int sampling_options_check(struct sampling_options *options)
{
	struct stat status;

	vec_each(dir, &options->debug_dirs)
		if (stat(*dir, &status) || !S_ISDIR(status.st_mode))
			return fail(
				EXIT_USAGE,
				"--debug-dir %s is not a folder. Name the folder that holds the debug files.",
				*dir);
	options->collector.debug_dirs = options->debug_dirs.items;
	options->collector.debug_dir_count = options->debug_dirs.count;
	return check_source(&options->collector.source);
}

void sampling_options_deinit(struct sampling_options *options)
{
	vec_free(&options->collector.targets.pids);
	vec_free(&options->collector.targets.comms);
	vec_free(&options->debug_dirs);
}

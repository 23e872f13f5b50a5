/* pgbpf agent: sample without a pause, and publish each interval. */
#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "cli/record_options.h"
#include "cli/store_options.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/overwrite.h"
#include "util/scope.h"

#define DEFAULT_INTERVAL_NS (60 * NS_PER_SECOND)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (86400 * NS_PER_SECOND)

enum {
	DEFAULT_FREQUENCY_HZ = 49,
	DEFAULT_MAX_SERIES = 500,
};

static int option_listen(const char *option, const char *text, void *value)
{
	if (listen_address_parse(text, value))
		return fail(
			-EINVAL,
			"%s takes a port on loopback (9742), or a numeric address and a port (0.0.0.0:9742, [::]:9742), not '%s'.",
			option, text);
	return 0;
}

static int option_interval(const char *option, const char *text, void *value)
{
	const uint64_t *ns = value;
	int error = option_duration(option, text, value);

	if (!error && (*ns < SHORTEST_INTERVAL_NS || *ns > LONGEST_INTERVAL_NS))
		return fail(-ERANGE, "%s takes 100ms to 1d, not '%s'.", option, text);
	return error;
}

static int option_cpu_limit(const char *option, const char *text, void *value)
{
	double *percent = value;
	char *end;

	*percent = strtod(text, &end);
	end += strspn(end, " ");
	if (end[*end == '%'] || !(*percent >= 0.1 && *percent <= 100000))
		return fail(
			-EINVAL,
			"%s takes a percentage of one core from 0.1 up, such as 1.5 or 5%%, not '%s'.",
			option, text);
	return 0;
}

static const struct option_spec time_specs[] = {
	{ "interval", 'i', "TIME",
	  "how often to save a snapshot and update the metrics (default: 1m)",
	  OPTION(interval, struct agent_options, interval_ns) },
	{ "duration", 'd', "TIME", "stop after this long (default: never)",
	  OPTION(duration, struct agent_options, duration_ns) },
	{ "cpu-limit", 0, "PERCENT",
	  "of one core, past which naming waits (default: 3, more with more samples)",
	  OPTION(cpu_limit, struct agent_options, cpu_limit_percent) },
	{ 0 },
};

static const struct option_spec export_specs[] = {
	{ "listen", 0, "[ADDR:]PORT",
	  "serve /metrics, /healthz and /debug/pprof/profile; on loopback with no ADDR",
	  OPTION(listen, struct agent_options, listen) },
	{ "token-file", 0, "FILE", "serve all but /healthz only to clients with this bearer token",
	  OPTION(text, struct agent_options, listen.token_file) },
	{ "textfile", 0, "FILE", "write the metrics here, for node_exporter",
	  OPTION(text, struct agent_options, publisher.textfile) },
	{ "max-series", 0, "N", "the most series by program and type (default: 500)",
	  OPTION(count, struct agent_options, publisher.max_series) },
	{ 0 },
};

static const struct option_spec host_specs[] = {
	{ "host", 0, "NAME", "the machine's name in snapshots (default: its host name)",
	  OPTION(text, struct sampling_options, collector.host) },
	{ 0 },
};

static const struct option_spec pmu_specs[] = {
	{ "pmu", 0, NULL, "hold a memory PMU beside the timer, as `record` does",
	  OPTION(flag, struct source_request, adds_pmu) },
	{ 0 },
};

static int check_outputs(const struct agent_options *options)
{
	const struct publisher_options *outputs = &options->publisher;

	if (!outputs->store.directory && !outputs->textfile && !options->listen.length)
		return fail(
			EXIT_USAGE,
			"the agent has nowhere to put its results. Give --output-dir DIR, --listen PORT or --textfile FILE.");
	return store_options_check(&outputs->store);
}

static int check_access(const struct listen_address *listen)
{
	if (listen->token_file && !listen->length)
		return fail(EXIT_USAGE,
			    "--token-file guards only the HTTP server. Give --listen PORT too.");
	if (listen->length && !listen->token_file && !listen_address_is_loopback(listen))
		log_warning(
			"whoever can reach this address can read the names of processes, functions and types. Give --token-file FILE.");
	return 0;
}

static int run_agent(int argc, char **argv)
{
	scoped(sampling_options_deinit) struct sampling_options sampling = { 0 };
	struct source_request *source = &sampling.collector.source;
	struct agent_options options = { .interval_ns = DEFAULT_INTERVAL_NS,
					 .publisher.max_series = DEFAULT_MAX_SERIES };
	const struct option_group groups[] = {
		{ "When", time_specs, &options },
		{ "Snapshots", store_option_specs, &options.publisher.store },
		{ NULL, host_specs, &sampling },
		{ "Metrics and pprof", export_specs, &options },
		{ "What to sample (default: the whole machine)", target_option_specs, &sampling },
		{ "How to sample", source_option_specs, &sampling },
		{ NULL, pmu_specs, source },
		{ 0 },
	};
	struct stat token;

	options_parse(&agent_command, groups, argc, argv);
	options.publisher.store.interval_ns = options.interval_ns;
	if (sampling_options_check(&sampling) || check_outputs(&options) ||
	    check_access(&options.listen))
		return EXIT_USAGE;
	if (source->adds_pmu && source->source != SOURCE_AUTO)
		return fail(
			EXIT_USAGE,
			"--pmu adds a PMU to the default source. Leave out --source, or --pmu.");
	if (!source->frequency_hz && !source->period && source->source != SOURCE_FAULTS)
		source->frequency_hz = DEFAULT_FREQUENCY_HZ;
	options.collector = sampling.collector;
	options.collector.runs_long = true;
	if (options.listen.token_file && !stat(options.listen.token_file, &token))
		overwrite_forbid(&token);
	return agent_run(&options);
}

const struct command agent_command = {
	.name = "agent",
	.summary = "sample all the time: snapshots, Prometheus metrics and pprof",
	.description =
		"Samples without a pause, at a low rate. After each interval it saves a snapshot and\n"
		"updates its metrics. SIGTERM or Ctrl-C ends it, after the last snapshot.\n",
	.examples =
		"  sudo pgbpf agent --output-dir /var/lib/pgbpf --keep 7d --max-size 2G\n"
		"  sudo pgbpf agent --listen 9742\n"
		"  sudo PGBPF_TEXTFILE=/var/lib/prometheus/node-exporter/pgbpf.prom pgbpf agent\n",
	.run = run_agent,
	.reads_variables = true,
};

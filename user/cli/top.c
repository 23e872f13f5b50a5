/* pgbpf top: a live view. */
#include "top/top.h"

#include "cli/record_options.h"
#include "cli/report_options.h"
#include "util/clock.h"
#include "util/scope.h"
#include "util/staged_file.h"

#define DEFAULT_INTERVAL_NS (2 * NS_PER_SECOND)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (60 * NS_PER_SECOND)

enum {
	DEFAULT_INTERVALS = 5,
	MOST_INTERVALS = 150, /* each is kept, and queried again at each update */
};

static const struct option_spec specs[] = {
	{ "interval", 'i', "TIME", "how often the figures change (default: 2 s)",
	  OPTION(duration, struct top_options, feed.interval_ns) },
	{ "window", 'w', "TIME", "the period that they cover (default: 5 intervals)",
	  OPTION(duration, struct top_options, feed.window_ns) },
	WHERE_OPTION(struct top_options, where),
	{ "output-dir", 0, "DIR", "where the key w saves snapshots (default: here)",
	  OPTION(text, struct top_options, directory) },
	{ 0 },
};

static int check_times(struct feed_options *feed)
{
	if (feed->interval_ns < SHORTEST_INTERVAL_NS || feed->interval_ns > LONGEST_INTERVAL_NS)
		return fail(EXIT_USAGE, "--interval takes 100ms to 1m, not %s.",
			    format_duration(feed->interval_ns).text);
	feed->window_ns = feed->window_ns ?: DEFAULT_INTERVALS * feed->interval_ns;
	if (feed->window_ns < feed->interval_ns ||
	    feed->window_ns > MOST_INTERVALS * feed->interval_ns)
		return fail(
			EXIT_USAGE,
			"--window takes 1 to %d intervals of %s, not %s. Change it, or --interval.",
			MOST_INTERVALS, format_duration(feed->interval_ns).text,
			format_duration(feed->window_ns).text);
	return 0;
}

/* So that a bad one does not show only when there is something to keep. */
static int check_directory(const char *directory)
{
	scoped_free char *path = str_format("%s/top-*.pgbpf", directory);
	scoped_staged_file probe;

	return staged_file_open(&probe, path);
}

static int run_top(int argc, char **argv)
{
	scoped(sampling_options_deinit) struct sampling_options sampling = { 0 };
	struct top_options options = { .feed.interval_ns = DEFAULT_INTERVAL_NS };
	const struct option_group groups[] = {
		{ "The view", specs, &options },
		{ "What to sample (default: the whole machine)", target_option_specs, &sampling },
		{ "How to sample", source_option_specs, &sampling },
		{ 0 },
	};

	options_parse(&top_command, groups, argc, argv);
	int status = sampling_options_check(&sampling) ?: check_times(&options.feed);

	if (!status && options.directory)
		status = check_directory(options.directory);
	options.directory = options.directory ?: ".";
	options.feed.collector = sampling.collector;
	options.feed.collector.runs_long = true;
	status = status ?: top_run(&options);
	filter_clear(&options.where);
	return status;
}

const struct command top_command = {
	.name = "top",
	.summary = "a live view: services, their data, its fields and code",
	.description =
		"Shows the last few seconds on the whole screen, with page sizes and locality. Enter\n"
		"opens a row, Esc goes back, w saves a snapshot, ? lists the keys, and q quits.\n",
	.examples = "  sudo pgbpf top\n"
		    "  sudo pgbpf top --comm postgres --window 1m\n"
		    "  sudo pgbpf top -p 1234 --where page_size=4K\n",
	.run = run_top,
};

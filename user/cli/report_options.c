#include "cli/report_options.h"

#include <unistd.h>

#include "util/log.h"

int option_keys(const char *option, const char *text, void *value)
{
	(void)option;
	return key_list_parse(value, text);
}

int option_where(const char *option, const char *text, void *value)
{
	(void)option;
	return filter_add(value, text);
}

static int parse_format(const char *option, const char *text, enum format last, enum format *format)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text",	  [FORMAT_JSON] = "json",     [FORMAT_CSV] = "csv",
		[FORMAT_PPROF] = "pprof", [FORMAT_FOLDED] = "folded", [FORMAT_HTML] = "html",
	};
	int found = word_parse(&(struct words){ names, last + 1 }, option, text);

	if (found < 0)
		return found;
	*format = found;
	return 0;
}

int option_text_or_json(const char *option, const char *text, void *value)
{
	return parse_format(option, text, FORMAT_JSON, value);
}

static int option_format(const char *option, const char *text, void *value)
{
	return parse_format(option, text, FORMAT_HTML, value);
}

static int option_rank(const char *option, const char *text, void *value)
{
	const struct words ranks = WORDS("weight", "latency");
	int rank = word_parse(&ranks, option, text);

	*(bool *)value = rank == 1;
	return rank < 0 ? rank : 0;
}

const struct option_spec report_option_specs[] = {
	{ "sort", 's', "KEYS", "one table by these keys, such as type,field,page_size",
	  OPTION(keys, struct report_options, sort) },
	WHERE_OPTION(struct report_options, where),
	{ "top", 0, "N", "only the N heaviest rows (by default, text alone is cut)",
	  OPTION(count, struct report_options, top) },
	{ "rank", 0, "BY", "weight (default), or latency where the source measures it",
	  OPTION(rank, struct report_options, by_latency) },
	{ "step", 0, "TIME", "round the time key down to a multiple of TIME, such as 1h",
	  OPTION(duration, struct report_options, step_ns) },
	{ "format", 0, "FORMAT", "text (default), json, csv, pprof, folded or html",
	  OPTION(format, struct report_options, format) },
	{ 0 },
};

int report_options_check(const struct report_options *options, FILE *out)
{
	if (options->format == FORMAT_PPROF && isatty(fileno(out)))
		return fail(EXIT_USAGE, "pprof is binary. Send it to a file: > profile.pb.gz");
	return 0;
}

/* With some of a process's samples left out, its hot memory would look cold. */
int where_check_whole_processes(const struct filter *filter)
{
	vec_each(condition, &filter->conditions)
		if (key_infos[condition->key].owner != OWNER_PROCESS)
			return fail(
				EXIT_USAGE,
				"advice needs all the samples of a process, so --where cannot select by %s. Use service, pid, comm, cgroup, container, pod or host.",
				key_infos[condition->key].name);
	return 0;
}

#include "cli/store_options.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/units.h"

/* A snapshot of a busy machine is some 300K. */
#define LEAST_SIZE_BYTES (10ULL << 20)
#define LEAST_SINGLE_RUN_AGE_NS (60 * NS_PER_SECOND) /* "7s" is one key from "7d" */

/* "6M" and "6m" are months to some, megabytes to others. Beside hours, as in "1h30m", it is clear.
 */
static bool has_lone_m(const char *text)
{
	for (const char *at = text; (at = strpbrk(at, "mM")); at++)
		if (!isalpha((unsigned char)at[1]))
			return !strpbrk(text, "hH");
	return false;
}

static int option_keep(const char *option, const char *text, void *value)
{
	struct retention *retention = value;
	bool is_count = !text[strspn(text, "0123456789.,_ \t")];
	uint64_t *limit = is_count ? &retention->count : &retention->age_ns;
	int error = is_count ? parse_count(text, limit) : parse_duration(text, limit);

	/* "1.000" is a thousand in much of the world. */
	if (error || (is_count && strchr(text, '.')))
		return fail(
			-EINVAL,
			"%s takes a number of snapshots (100) or an age in min, h, d or w (7d), not '%s'. Give months and years in days, and a size to --max-size.",
			option, text);
	if (!*limit)
		return fail(-EINVAL,
			    "%s: '%s' would keep nothing. To keep everything, leave the limit out.",
			    option, text);
	if (has_lone_m(text))
		return fail(
			-EINVAL,
			"%s: the m of '%s' may mean minutes, months or megabytes. Write minutes as 90min and months as days (180d), and give a size to --max-size.",
			option, text);
	return 0;
}

static int option_max_size(const char *option, const char *text, void *value)
{
	const uint64_t *bytes = value;
	int error = option_size(option, text, value);

	if (error || *bytes >= LEAST_SIZE_BYTES)
		return error;
	return fail(
		-ERANGE,
		"%s: '%s' is %s bytes, and one snapshot takes some 300K. Give %s or more, with its unit, such as 500M or 2G.",
		option, text, format_count(*bytes).text, format_size(LEAST_SIZE_BYTES).text);
}

const struct option_spec store_option_specs[] = {
	{ "output-dir", 0, "DIR", "save snapshots there, as HOST-TIME.pgbpf; one writer at a time",
	  OPTION(text, struct store_options, directory) },
	{ "keep", 0, "N|TIME",
	  "keep the last N snapshots saved in DIR, or those of the last TIME (90min, 7d); give it twice for both",
	  OPTION(keep, struct store_options, retention) },
	{ "max-size", 0, "SIZE", "keep at most SIZE of them (10M or more)",
	  OPTION(max_size, struct store_options, retention.bytes) },
	{ 0 },
};

int store_options_check(const struct store_options *options)
{
	uint64_t age_ns = options->retention.age_ns;
	uint64_t interval_ns = options->interval_ns;

	if (!options->directory && retention_has_limits(&options->retention))
		return fail(EXIT_USAGE, "%s needs --output-dir DIR.",
			    options->retention.bytes ? "--max-size" : "--keep");
	if (age_ns && age_ns < LEAST_SINGLE_RUN_AGE_NS && options->is_single_run &&
	    interval_ns <= LEAST_SINGLE_RUN_AGE_NS / 2)
		return fail(
			EXIT_USAGE,
			"--keep %s is too short to hold the snapshots of earlier runs. Give an age of %s or more, such as 7d, or a count.",
			format_duration(age_ns).text,
			format_duration(LEAST_SINGLE_RUN_AGE_NS).text);
	/* The one before the newest started two intervals ago. */
	if (age_ns && age_ns / 2 < interval_ns)
		return fail(
			EXIT_USAGE,
			"--keep %s is too short to hold two snapshots of %s. Give an age of %s or more, such as 7d, or a count.",
			format_duration(age_ns).text, format_duration(interval_ns).text,
			format_duration(2 * interval_ns).text);
	return 0;
}

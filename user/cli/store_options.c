#include "cli/store_options.h"

#include <errno.h>
#include <string.h>

#include "util/log.h"
#include "util/units.h"

static int option_keep(const char *option, const char *text, void *value)
{
	struct retention *retention = value;
	/* "5m" is a time here, though as a count it would parse too. */
	bool is_count = !text[strspn(text, "0123456789.,_ ")];
	uint64_t *limit = is_count ? &retention->count : &retention->age_ns;

	if ((is_count ? parse_count(text, limit) : parse_duration(text, limit)) || !*limit)
		return fail(-EINVAL,
			    "%s takes a number of snapshots (100) or an age (7d), not '%s'.",
			    option, text);
	return 0;
}

const struct option_spec store_option_specs[] = {
	{ "output-dir", 0, "DIR", "save snapshots there, as HOST-TIME.pgbpf; one writer at a time",
	  OPTION(text, struct store_options, directory) },
	{ "keep", 0, "N|TIME",
	  "keep this host's last N snapshots in DIR, or those of the last TIME; give it twice for both",
	  OPTION(keep, struct store_options, retention) },
	{ "max-size", 0, "SIZE", "keep at most SIZE of this host's snapshots in DIR",
	  OPTION(size, struct store_options, retention.bytes) },
	{ 0 },
};

int store_options_check(const struct store_options *options)
{
	if (!options->directory && retention_has_limits(&options->retention))
		return fail(EXIT_USAGE, "%s needs --output-dir DIR.",
			    options->retention.bytes ? "--max-size" : "--keep");
	return 0;
}

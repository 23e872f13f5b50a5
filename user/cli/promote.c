#include "cli/acting.h"
#include "util/clock.h"

#define DEFAULT_PHASE_NS (10 * NS_PER_SECOND)

struct promote_options {
	struct acting_options acting;
	bool trial, undo;
};

static const struct option_spec specs[] = {
	{ "trial", 0, NULL, "measure the gain on half of the memory, then split that again",
	  OPTION(flag, struct promote_options, trial) },
	{ "duration", 'd', "TIME", "of each of a trial's two phases (default: 10 s)",
	  OPTION(duration, struct promote_options, acting.phase_ns) },
	{ "undo", 0, NULL, "split what a promotion of this snapshot made",
	  OPTION(flag, struct promote_options, undo) },
	{ "sampled", 0, NULL, "take all the sampled data on base pages, advised or not",
	  OPTION(flag, struct promote_options, acting.takes_sampled) },
	{ 0 },
};

static int run(int argc, char **argv)
{
	struct promote_options options = { 0 };
	struct option_group groups[] = { { "Options", acting_option_specs, &options.acting },
					 { NULL, specs, &options },
					 { 0 } };
	struct operands paths = options_parse(&promote_command, groups, argc, argv);

	if (options.trial && options.undo)
		exit(fail(EXIT_USAGE, "a trial undoes itself. Give either --trial or --undo."));
	if (options.acting.phase_ns && !options.trial)
		exit(fail(EXIT_USAGE, "--duration is that of a trial's phases. Add --trial."));
	options.acting.phase_ns = options.acting.phase_ns ?: DEFAULT_PHASE_NS;
	return acting_run(options.trial	 ? ACTION_TRIAL
			  : options.undo ? ACTION_UNDO
					 : ACTION_PROMOTE,
			  &options.acting, paths);
}

const struct command promote_command = {
	.name = "promote",
	.operands = "INPUT",
	.summary = "move the advised memory of live processes to huge pages",
	.description =
		"Collapses the ranges that `pgbpf advise` would promote, hottest first, with no restart.\n"
		"The snapshot must be of this boot, and its processes must still run.\n"
		"It leaves sparse and copy-on-write memory alone, adds at most a tenth to a process's\n"
		"memory, and keeps headroom in the machine and under each cgroup's limit.\n",
	.examples = "  sudo pgbpf promote app.pgbpf                       print the plan\n"
		    "  sudo pgbpf promote app.pgbpf --trial --yes         measure its gain\n"
		    "  sudo pgbpf promote app.pgbpf --budget 512M --yes   carry it out\n"
		    "  sudo pgbpf promote app.pgbpf --undo --yes          take it back\n"
		    "  sudo pgbpf promote /var/lib/pgbpf --where service=postgres --yes\n",
	.run = run,
	.least_operands = 1,
	.most_operands = 1,
};

#include "cli/acting.h"

static int run(int argc, char **argv)
{
	struct acting_options options = { 0 };
	struct option_group groups[] = { { "Options", acting_option_specs, &options }, { 0 } };
	struct operands paths = options_parse(&demote_command, groups, argc, argv);

	return acting_run(ACTION_DEMOTE, &options, paths);
}

const struct command demote_command = {
	.name = "demote",
	.operands = "INPUT",
	.summary = "split the cold or harmful huge pages of live processes",
	.description =
		"Splits the huge pages that `pgbpf advise` would demote, with no restart, and checks each.\n"
		"The snapshot must be of this boot, and its processes must still run.\n"
		"It does not keep them from getting new huge pages: `pgbpf advise` says what does.\n",
	.examples = "  sudo pgbpf demote app.pgbpf         print the plan\n"
		    "  sudo pgbpf demote app.pgbpf --yes   carry it out\n",
	.run = run,
	.least_operands = 1,
	.most_operands = 1,
};

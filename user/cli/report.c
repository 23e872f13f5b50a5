#include "cli/inputs.h"

static int run(int argc, char **argv)
{
	options_parse(&report_command, (struct option_group[]){ { 0 } }, argc, argv);
	return EXIT_FAILURE;
}

const struct command report_command = { .name = "report", .run = run };

#include "cli/command.h"

#include <string.h>

const struct command *const commands[] = {
	&record_command,
	&top_command,
	&report_command,
	&type_command,
	&annotate_command,
	&c2c_command,
	&advise_command,
	&promote_command,
	&demote_command,
	&diff_command,
	&agent_command,
	&doctor_command,
	NULL,
};

const struct command *command_named(const char *name)
{
	for (const struct command *const *command = commands; *command; command++)
		if (strcmp(name, (*command)->name) == 0)
			return *command;
	return NULL;
}

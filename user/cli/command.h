/* The commands. Each has a file of its own, a line here, and a line in command.c's table. */
#pragma once

#include <stdbool.h>

#include "util/log.h"

struct command {
	const char *name;
	const char *operands;	 /* as in the usage line: "INPUT..." */
	const char *summary;	 /* one line; NULL hides the command */
	const char *description; /* for its --help, in lines that end in newlines; may be NULL */
	const char *examples;	 /* likewise */
	void (*describe_more)(void); /* prints the rest of the description; may be NULL */
	/* argv[0] is the command's name. Returns the exit status, or -errno (once logged) for 1. */
	int (*run)(int argc, char **argv);
	int least_operands;
	int most_operands;    /* or ANY_NUMBER */
	bool runs_command;    /* options end at the first operand */
	bool reads_variables; /* --some-option also comes from PGBPF_SOME_OPTION */
};

#define ANY_NUMBER (-1)

extern const struct command record_command;
extern const struct command top_command;
extern const struct command agent_command;
extern const struct command report_command;
extern const struct command c2c_command;
extern const struct command type_command;
extern const struct command annotate_command;
extern const struct command advise_command;
extern const struct command promote_command;
extern const struct command demote_command;
extern const struct command diff_command;
extern const struct command doctor_command;

/* In the order of --help, and then NULL. */
extern const struct command *const commands[];

/* NULL if there is none. */
const struct command *command_named(const char *name);

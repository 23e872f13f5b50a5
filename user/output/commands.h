/* Commands that run as they are copied: whole, quoted for a shell, and on a line of their own. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/filter.h"

/* How another command can read a report's inputs again. Zeroed where nothing was saved. */
struct saved_inputs {
	char *words; /* their whole paths, and the options that read them so, for a shell */
	size_t count;
	uint64_t since_unix_ns, until_unix_ns; /* 0 is no bound */
	char *path_to_act_on; /* NULL unless `promote` and `demote` would load the same */
};

void saved_inputs_clear(struct saved_inputs *inputs);

/* "pgbpf", or "sudo pgbpf" for a user who needed that: snapshots are private. */
const char *command_program(void);
/* " --where KEY=VALUE" */
void command_print_condition(enum key key, bool negated, const char *value, FILE *out);
/* " --OPTION TIME", with milliseconds if it has any. Nothing for 0. */
void command_print_bound(const char *option, uint64_t unix_ns, FILE *out);
/*
 * Those of the filter's conditions that choose among the processes of one service on one host; NULL
 * if one cannot be typed. The caller frees them.
 */
char *command_conditions_within_service(const struct filter *filter);
/*
 * The subcommand on the same inputs and period, with the filter's conditions on who. The caller
 * frees it. With no saved inputs, it first records `pid`, or with 0 the machine.
 */
char *command_on_inputs(const char *subcommand, const struct saved_inputs *inputs,
			const struct filter *filter, uint32_t pid);

/*
 * In the sentences of these two, a command stands between backquotes, after a colon. The first
 * prints `lead` and the sentence, and indents the lines that follow.
 */
void command_print_sentence(FILE *out, const char *lead, const char *indent, const char *sentence);
/* [{"text": ...}, {"command": ...}, ...] */
json_t *command_sentence_json(const char *sentence);

/*
 * Options from tables, which also give --help. A command binds each table to the struct it fills:
 *
 *	static const struct option_spec specs[] = {
 *		{ "budget", 'b', "SIZE", "the most to promote", OPTION(size, struct mine, budget) },
 *		{ 0 },
 *	};
 *	struct option_group groups[] = { { "Options", specs, &mine }, { 0 } };
 *	struct operands inputs = options_parse(&my_command, groups, argc, argv);
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "cli/command.h"
#include "util/vec.h"

/* Stores `text` in `*value`. `option` is "--name", for messages. 0, or -errno once logged. */
typedef int option_parser(const char *option, const char *text, void *value);

struct option_spec {
	const char *name;
	char letter;		/* or 0 */
	const char *value_name; /* NULL if it takes no value */
	const char *help;	/* NULL hides it */
	option_parser *parse;
	size_t offset;
};

/* The last two members of a spec, for the parser option_KIND. */
#define OPTION(kind, type, member) option_##kind, offsetof(type, member)

struct option_group {
	const char *title;		 /* NULL continues the group before */
	const struct option_spec *specs; /* end with a zeroed one */
	void *target;
};

struct operands {
	char **items; /* NULL follows the last */
	int count;
};

typedef VEC(const char *) text_list;
typedef VEC(uint32_t) number_list;

option_parser option_flag;     /* bool */
option_parser option_text;     /* const char *; not empty */
option_parser option_texts;    /* text_list: the option may be repeated */
option_parser option_paths;    /* likewise, of files or directories that exist */
option_parser option_count;    /* uint64_t, above 0 */
option_parser option_numbers;  /* number_list: "1,4-7", and the option may be repeated */
option_parser option_size;     /* uint64_t bytes, above 0 */
option_parser option_duration; /* uint64_t nanoseconds, above 0 */
option_parser option_time;     /* uint64_t Unix nanoseconds */
option_parser option_source;   /* enum source */

/*
 * `groups` ends with a zeroed one. Adds --help and --verbose. Does not return after --help (status
 * 0) or wrong usage (status 2).
 */
struct operands options_parse(const struct command *command, const struct option_group *groups,
			      int argc, char **argv);

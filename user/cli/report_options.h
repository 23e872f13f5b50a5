/* The options of every command that prints a report. */
#pragma once

#include "cli/options.h"
#include "output/report.h"

/* --sort, --where, --top, --rank and --format, for a struct report_options. */
extern const struct option_spec report_option_specs[];

/* Refuses what cannot be printed to `out`, before any work. 0, or EXIT_USAGE once logged. */
int report_options_check(const struct report_options *options, FILE *out);
/* The same for a --where that would select a part of a process. */
int where_check_whole_processes(const struct filter *filter);

option_parser option_keys;	   /* struct key_list */
option_parser option_where;	   /* struct filter */
option_parser option_text_or_json; /* enum format, for commands with those two formats */

/* The specs that other commands share, for a member of their own struct. */
#define FORMAT_OPTION(type, member)                                                                \
	{                                                                                          \
		"format", 0, "FORMAT", "text (default) or json",                                   \
			OPTION(text_or_json, type, member)                                         \
	}
#define WHERE_OPTION(type, member)                                                                 \
	{                                                                                          \
		"where", 0, "KEY=VALUE",                                                           \
			"only matching samples; may be repeated; null matches unknown",            \
			OPTION(where, type, member)                                                \
	}

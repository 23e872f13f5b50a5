#include "cli/options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "cli/variables.h"
#include "output/text.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/suggest.h"

enum {
	MOST_OPTIONS = 64,
	FIRST_LONG_CODE = 256,
	HELP_COLUMN = 29
};

struct parser {
	const struct command *command;
	size_t count;
	struct bound_option {
		const struct option_spec *spec;
		const char *title; /* of the group that starts here */
		void *value;
		bool given;
	} options[MOST_OPTIONS];
	struct option longs[MOST_OPTIONS + 1];
	char letters[MOST_OPTIONS * 2 + 3];
	bool help, verbose;
};

static const struct option_spec common_specs[] = {
	{ "verbose", 'v', NULL, "say more on standard error",
	  OPTION(flag, struct parser, verbose) },
	{ "help", 'h', NULL, "show this help", OPTION(flag, struct parser, help) },
	{ 0 },
};

static void bind_group(struct parser *parser, const struct option_group *group)
{
	for (const struct option_spec *spec = group->specs; spec->name; spec++) {
		size_t index = parser->count++;
		char *letter = strchr(parser->letters, '\0');

		if (index == MOST_OPTIONS)
			abort();
		parser->options[index] = (struct bound_option){
			.spec = spec,
			.title = spec == group->specs ? group->title : NULL,
			.value = (char *)group->target + spec->offset,
		};
		parser->longs[index] = (struct option){ spec->name, spec->value_name != NULL, NULL,
							FIRST_LONG_CODE + (int)index };
		letter[0] = spec->letter;
		letter[1] = spec->letter && spec->value_name ? ':' : '\0';
	}
}

static void print_option(const struct option_spec *spec)
{
	char indent[HELP_COLUMN + 1], letter[] = { '-', spec->letter, ',', '\0' };
	scoped_free char *form = str_format("  %3s --%s %s ", spec->letter ? letter : "",
					    spec->name, spec->value_name ?: "");

	snprintf(indent, sizeof(indent), "%*s", HELP_COLUMN, "");
	text_paragraph(stdout, indent, "%-*s%s", HELP_COLUMN, form, spec->help);
}

__attribute__((noreturn)) static void show_help(const struct parser *parser)
{
	const struct command *command = parser->command;

	printf("Usage: pgbpf %s [options]%s%s\n\n", command->name, command->operands ? " " : "",
	       command->operands ?: "");
	if (command->description)
		fputs(command->description, stdout);
	else if (command->summary)
		printf("%c%s.\n", toupper(command->summary[0]), command->summary + 1);
	if (command->describe_more)
		command->describe_more();
	for (size_t i = 0; i < parser->count; i++) {
		if (parser->options[i].title)
			printf("\n%s:\n", parser->options[i].title);
		if (parser->options[i].spec->help)
			print_option(parser->options[i].spec);
	}
	if (command->reads_variables)
		puts("\nEach --some-option may also be set as PGBPF_SOME_OPTION. The command line wins.");
	if (command->examples)
		printf("\nExamples:\n%s", command->examples);
	exit(EXIT_SUCCESS);
}

static struct bound_option *find_option(struct parser *parser, int code)
{
	for (size_t i = 0; code && i < parser->count; i++)
		if (code == parser->longs[i].val || code == parser->options[i].spec->letter)
			return &parser->options[i];
	return NULL;
}

__attribute__((noreturn)) static void refuse_option(struct parser *parser, const char *argument)
{
	const struct bound_option *known = find_option(parser, optopt);

	if (known && known->spec->value_name)
		exit(fail(EXIT_USAGE, "--%s needs a value: --%s %s.", known->spec->name,
			  known->spec->name, known->spec->value_name));
	if (known)
		exit(fail(EXIT_USAGE, "--%s takes no value.", known->spec->name));
	if (optopt)
		exit(fail(EXIT_USAGE, "unknown option '-%c'. See `pgbpf %s --help`.", optopt,
			  parser->command->name));
	char typed[64];
	struct suggestion suggestion = { .typed = typed, .prefix = "--" };

	snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
	for (size_t i = 0; i < parser->count; i++)
		suggestion_offer(&suggestion, parser->options[i].spec->name);
	exit(fail(EXIT_USAGE, "unknown option '--%s'.%s See `pgbpf %s --help`.", typed,
		  suggestion_hint(&suggestion), parser->command->name));
}

static void read_arguments(struct parser *parser, int argc, char **argv)
{
	optind = 0;
	for (int code;
	     (code = getopt_long(argc, argv, parser->letters, parser->longs, NULL)) >= 0;) {
		struct bound_option *option = find_option(parser, code);
		char name[64];

		if (!option)
			refuse_option(parser, argv[optind - 1]);
		snprintf(name, sizeof(name), "--%s", option->spec->name);
		if (option->spec->parse(name, option->spec->value_name ? optarg : NULL,
					option->value))
			exit(EXIT_USAGE);
		option->given = true;
		if (parser->help)
			show_help(parser);
	}
}

static void read_variables(const struct parser *parser)
{
	const struct option_spec *specs[MOST_OPTIONS];
	size_t count = parser->command->reads_variables ? parser->count : 0;

	for (size_t i = 0; i < count; i++) {
		const struct bound_option *option = &parser->options[i];

		specs[i] = option->spec;
		if (!option->given && variables_read_option(option->spec, option->value))
			exit(EXIT_USAGE);
	}
	if (variables_check(specs, count))
		exit(EXIT_USAGE);
}

static void check_operands(const struct command *command, struct operands operands)
{
	if (operands.count < command->least_operands)
		exit(fail(EXIT_USAGE, "%s needs %s (see `pgbpf %s --help`).", command->name,
			  command->operands, command->name));
	if (!command->runs_command && command->most_operands != ANY_NUMBER &&
	    operands.count > command->most_operands)
		exit(fail(EXIT_USAGE, "unexpected argument '%s'. See `pgbpf %s --help`.",
			  operands.items[command->most_operands], command->name));
}

struct operands options_parse(const struct command *command, const struct option_group *groups,
			      int argc, char **argv)
{
	struct parser parser = { .command = command };

	snprintf(parser.letters, sizeof(parser.letters), "%s:", command->runs_command ? "+" : "");
	for (; groups->specs; groups++)
		bind_group(&parser, groups);
	bind_group(&parser, &(struct option_group){ "General", common_specs, &parser });
	read_arguments(&parser, argc, argv);
	read_variables(&parser);
	if (parser.verbose)
		log_verbosity = LOG_LEVEL_DEBUG;
	struct operands operands = { argv + optind, argc - optind };

	check_operands(command, operands);
	return operands;
}

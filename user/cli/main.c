#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "util/log.h"
#include "util/suggest.h"
#include "version.h"
#include "worker/worker.h"

#define DEFAULT_COMMAND "record"

static const char introduction[] =
	"Usage: pgbpf [record] [options] [-- COMMAND...]\n"
	"       pgbpf SUBCOMMAND [options] [arguments]\n"
	"\n"
	"Shows which data types and fields programs wait on, what size of page that data is on,\n"
	"and what to do about it.\n";

static const char examples[] =
	"  sudo pgbpf -p 1234 -o app.pgbpf             sample one process, and keep a snapshot\n"
	"  pgbpf report app.pgbpf -s type,page_size    another view of that snapshot\n"
	"  pgbpf type order app.pgbpf                  the hot fields of struct order\n"
	"  pgbpf advise app.pgbpf                      what to move to huge pages\n";

static void print_overview(void)
{
	printf("%s\nSubcommands:\n", introduction);
	for (size_t i = 0; commands[i]; i++)
		if (commands[i]->summary)
			printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
	printf("\nA first look:\n%s\n", examples);
	puts("`pgbpf SUBCOMMAND --help` lists its options; `pgbpf --version` shows the version.\n");
}

static int run_command(const char *name, int argc, char **argv)
{
	const struct command *command = command_named(name);
	struct suggestion suggestion = { .typed = name };

	if (command)
		return command->run(argc, argv);
	for (size_t i = 0; commands[i]; i++)
		if (commands[i]->summary)
			suggestion_offer(&suggestion, commands[i]->name);
	if (suggestion.best)
		return fail(EXIT_USAGE, "unknown command '%s'.%s", name,
			    suggestion_hint(&suggestion));
	return fail(EXIT_USAGE, "unknown command '%s'. %s: `pgbpf %s %s`. See `pgbpf --help`.",
		    name, strstr(name, ".pgbpf") ? "To read a snapshot" : "To profile a program",
		    strstr(name, ".pgbpf") ? "report" : "--", name);
}

static int show_help(char *name)
{
	if (!name)
		print_overview();
	return run_command(name ?: DEFAULT_COMMAND, 2, (char *[]){ "pgbpf", "--help", NULL });
}

static int dispatch(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : "-";

	if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0)
		return puts("pgbpf " PGBPF_VERSION) < 0;
	if (strcmp(first, "help") == 0)
		return show_help(argv[2]);
	if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0)
		return show_help(NULL);
	if (first[0] == '-')
		return run_command(DEFAULT_COMMAND, argc, argv);
	return run_command(first, argc - 1, argv + 1);
}

static void do_nothing(int number)
{
	(void)number;
}

/* The write fails, and we live to save the rest. Unlike SIG_IGN, COMMAND does not inherit this. */
static void survive(int number)
{
	if (signal(number, do_nothing) == SIG_IGN)
		signal(number, SIG_IGN);
}

static bool reader_has_left(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

int main(int argc, char **argv)
{
	if (worker_is_requested(argc, argv))
		return worker_main();
	survive(SIGPIPE);
	survive(SIGXFSZ);
	int status = dispatch(argc, argv);
	bool unwritten = (fflush(stdout) || ferror(stdout)) && !status;
	int error = errno ?: EIO;

	/* With everything saved, end as any program does under `head`. */
	if ((unwritten || status == -EPIPE) && reader_has_left()) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	if (unwritten)
		status = fail(-error, "cannot write standard output: %s.", strerror(error));
	return status < 0 ? EXIT_FAILURE : status;
}

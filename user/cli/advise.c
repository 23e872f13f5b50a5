#include "cli/inputs.h"
#include "cli/report_options.h"
#include "cli/saved_inputs.h"
#include "host/presence.h"
#include "output/advice_output.h"
#include "output/dropped.h"
#include "profile/busiest.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	DEFAULT_TOP = 5
};

struct advise_options {
	struct filter where;
	uint64_t top;
	enum format format;
};

static const struct option_spec specs[] = {
	{ "where", 0, "KEY=VALUE",
	  "only these processes: by service, pid, comm, cgroup, container, pod or host",
	  OPTION(where, struct advise_options, where) },
	{ "top", 0, "N", "how many processes the text shows, best advice first (5)",
	  OPTION(count, struct advise_options, top) },
	FORMAT_OPTION(struct advise_options, format),
	{ 0 },
};

static void write_advice(struct bounded_merge *busiest, const struct advise_options *options,
			 const char *path, const struct left_out *left_out)
{
	struct advice_report report;
	scoped_free char *conditions = command_conditions_within_service(&options->where);
	json_t *document = NULL;

	busiest_finish(busiest);
	this_machine_add_to(busiest->profile);
	advice_report_init_from(&report, busiest->profile,
				(struct advice_input){ path, conditions, false });
	if (options->format == FORMAT_JSON) {
		document =
			dropped_add_json(advice_json(&report), &busiest->dropped, busiest->profile);
	} else {
		advice_write_text(stdout, &report, options->top);
		dropped_print(&busiest->dropped, busiest->profile, "processes", stdout);
	}
	left_out_end_result(left_out, document, stdout);
	advice_report_deinit(&report);
}

static int run(int argc, char **argv)
{
	struct advise_options options = { .top = DEFAULT_TOP };
	scoped(left_out_clear) struct left_out left_out = { 0 };
	struct input_options input = { .left_out = &left_out };
	struct option_group groups[] = { { "Options", specs, &options },
					 { NULL, input_option_specs, &input },
					 { 0 } };
	struct operands paths = options_parse(&advise_command, groups, argc, argv);
	scoped(saved_inputs_clear) struct saved_inputs saved = saved_inputs_of(paths, &input);
	scoped(bounded_merge_clear) struct bounded_merge busiest;

	bounded_merge_init(&busiest, &options.where);
	int error = where_check_whole_processes(&options.where)
			    ?: inputs_each(paths, &input, BUSIEST_PARTS, busiest_add, &busiest);

	if (!error)
		write_advice(&busiest, &options, saved.path_to_act_on, &left_out);
	filter_clear(&options.where);
	vec_free(&input.debug_dirs);
	return error;
}

const struct command advise_command = {
	.name = "advise",
	.operands = "INPUT...",
	.summary = "say which memory to move to huge pages, or off them",
	.description =
		"Gives each service a verdict, and then shows where its accesses fall, which ranges would\n"
		"gain from huge pages and by how much, which huge pages are cold or cost more than they\n"
		"give, and how to change either. It changes nothing.\n",
	.examples = "  pgbpf advise app.pgbpf\n"
		    "  pgbpf advise /var/lib/pgbpf --since 2h --where service=postgres\n",
	.run = run,
	.least_operands = 1,
	.most_operands = ANY_NUMBER,
};

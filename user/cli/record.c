/* pgbpf [record]: sample, then report. */
#include <string.h>

#include "cli/annotate_code.h"
#include "cli/record_loop.h"
#include "cli/record_options.h"
#include "cli/report_options.h"
#include "cli/sample_file.h"
#include "cli/saved_inputs.h"
#include "cli/store_options.h"
#include "host/calibration.h"
#include "host/presence.h"
#include "profile/pmu.h"
#include "profile/snapshot.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

#define DEFAULT_DURATION_NS (30 * NS_PER_SECOND)

struct recording {
	struct sampling_options sampling;
	struct report_options report;
	struct store_options store_options;
	const char *snapshot_path, *samples_path;
	bool quiet;

	bool is_whole_command;
	struct record_loop loop;
	struct staged_file snapshot;
	struct sample_file samples;
	struct store *store;
	struct collector *collector;
	struct tally *tally;
};

static const struct option_spec run_specs[] = {
	{ "duration", 'd', "TIME", "such as 30, 1.5m or 2h (default: 30 s, or while COMMAND runs)",
	  OPTION(duration, struct recording, loop.duration_ns) },
	{ 0 },
};

static const struct option_spec saving_specs[] = {
	{ "output", 'o', "FILE", "save a snapshot", OPTION(text, struct recording, snapshot_path) },
	{ "samples", 0, "FILE", "write each sample, with its address, as JSON Lines",
	  OPTION(text, struct recording, samples_path) },
	{ "phys", 0, NULL, "add physical addresses to --samples",
	  OPTION(flag, struct recording, samples.with_physical_addresses) },
	{ "quiet", 'q', NULL, "print no report", OPTION(flag, struct recording, quiet) },
	{ 0 },
};

/* `command` lies in argv. After `--`, a program may share its name with a subcommand. */
static int check_command(struct operands command)
{
	if (!command.count || !command_named(command.items[0]) ||
	    strcmp(command.items[-1], "--") == 0)
		return 0;
	return fail(
		EXIT_USAGE,
		"a subcommand comes before its options: `pgbpf %s [options]`. To profile a program of that name, put -- before it.",
		command.items[0]);
}

static int check_options(struct recording *recording)
{
	recording->store_options.interval_ns = recording->loop.duration_ns;
	recording->store_options.is_single_run = true;
	if (recording->samples.with_physical_addresses && !recording->samples_path)
		return fail(EXIT_USAGE,
			    "--phys adds to the file of --samples. Give --samples FILE too.");
	if (names_standard_output(recording->snapshot_path) && !recording->quiet)
		return fail(EXIT_USAGE,
			    "the report would damage a snapshot on standard output. Add --quiet.");
	return sampling_options_check(&recording->sampling) ?: store_options_check(&recording->store_options) ?: recording->quiet ? 0 : report_options_check(&recording->report, stdout);
}

/* Before any sampling, so that a bad path costs nothing. */
static int open_outputs(struct recording *recording)
{
	struct collector_options *collector = &recording->sampling.collector;
	int error = recording->snapshot_path
			    ? staged_file_open_as(&recording->snapshot, recording->snapshot_path,
						  OUTPUT_SNAPSHOT)
			    : 0;

	if (!error && recording->samples_path) {
		error = sample_file_open(&recording->samples, recording->samples_path);
		collector->on_sample = sample_file_add;
		collector->context = &recording->samples;
		collector->source.physical_addresses = recording->samples.with_physical_addresses;
	}
	if (!error && recording->snapshot_path && recording->samples_path &&
	    staged_files_collide(&recording->snapshot, &recording->samples.file))
		return fail(EXIT_USAGE,
			    "--output and --samples both name %s. Give each its own file.",
			    recording->samples_path);
	if (!error && recording->store_options.directory)
		error = store_open(&recording->store_options, &recording->store);
	return error;
}

/* First of all, so that COMMAND inherits nothing of ours. */
static int start_command(struct recording *recording, struct operands command)
{
	struct record_loop *loop = &recording->loop;

	if (!command.count) {
		loop->duration_ns = loop->duration_ns ?: DEFAULT_DURATION_NS;
		loop->shows_progress = !recording->quiet && isatty(STDERR_FILENO);
		return 0;
	}
	child_protect_inputs(command.items);
	int error = child_start(&loop->child, command.items,
				recording->report.format != FORMAT_TEXT ||
					names_standard_output(recording->snapshot_path) ||
					names_standard_output(recording->samples_path));

	recording->sampling.collector.targets.command_pid = loop->child.pid;
	return error;
}

static bool has_only_command(const struct targets *targets)
{
	return targets->command_pid && !targets->pids.count && !targets->comms.count;
}

static int sample(struct recording *recording)
{
	int status = collector_start(&recording->sampling.collector, &recording->collector)
			     ?: child_release(&recording->loop.child);

	if (status)
		return status;
	status = record_loop_run(&recording->loop, recording->collector);
	collector_stop(recording->collector);
	recording->is_whole_command = has_only_command(&recording->sampling.collector.targets) &&
				      !recording->loop.signalled_ns &&
				      child_has_finished(&recording->loop.child);
	record_loop_watch_naming(&recording->loop, collector_symbolizer(recording->collector));
	log_debug("sampling has ended");
	record_loop_show(&recording->loop, "Reading debug information...");
	status = status ?: collector_cut(recording->collector, &recording->tally);
	if (!status)
		tally_measure_memory(recording->tally); /* while COMMAND still runs */
	return status;
}

static int save_snapshot(struct recording *recording, const struct profile *profile)
{
	if (!recording->snapshot_path)
		return 0;
	return snapshot_write(profile, recording->snapshot.stream)
		       ?: staged_file_commit(&recording->snapshot);
}

static void read_code(struct annotation *annotation, const void *context)
{
	const struct sampling_options *sampling = context;
	struct input_options inputs = { .debug_dirs = sampling->debug_dirs,
					.debuginfod = sampling->collector.debuginfod };

	annotation_fill(annotation, &inputs, &(text_list){ 0 }, 0);
}

/* A failure of one output does not cost the others. Files come first: a pipe may hold us. */
static int deliver(struct recording *recording)
{
	struct symbolizer *symbolizer = collector_symbolizer(recording->collector);

	symbolizer_wind_down(symbolizer);
	scoped_profile *profile = tally_name(recording->tally, symbolizer);

	collector_add_own_cost(recording->collector, profile->runs.items);
	if (recording->is_whole_command)
		profile->runs.items->whole_command = ANSWER_YES;
	record_loop_show(&recording->loop, NULL);
	calibration_add_to(profile);
	int saved = save_snapshot(recording, profile);
	int stored = recording->store ? store_save(recording->store, profile) : 0;
	int listed = sample_file_commit(&recording->samples, recording->tally, profile);

	if (recording->snapshot_path && !saved)
		recording->report.inputs =
			saved_inputs_of((struct operands){ (char **)&recording->snapshot_path, 1 },
					&(struct input_options){ 0 });
	profile_choose_samples(profile, report_options_parts(&recording->report));
	if (!recording->quiet)
		report_print(profile, &recording->report, stdout);
	return saved ?: stored ?: listed;
}

static void recording_deinit(struct recording *recording)
{
	record_loop_watch_naming(&recording->loop, NULL);
	tally_destroy(recording->tally);
	collector_destroy(recording->collector);
	store_close(recording->store);
	sample_file_close(&recording->samples);
	staged_file_discard(&recording->snapshot);
	fd_drop(&recording->loop.signal_fd);
	sampling_options_deinit(&recording->sampling);
	filter_clear(&recording->report.where);
	saved_inputs_clear(&recording->report.inputs);
}

static int run_record(int argc, char **argv)
{
	scoped(recording_deinit) struct recording recording = {
		.sampling.collector.source.adds_pmu = true,
		.loop.signal_fd = -1,
		.report = { .read_code = read_code,
			    .code_context = &recording.sampling,
			    .add_machine = this_machine_add_to },
	};
	const struct option_group groups[] = {
		{ "What to sample (default: the whole machine)", run_specs, &recording },
		{ NULL, target_option_specs, &recording.sampling },
		{ "How to sample", source_option_specs, &recording.sampling },
		{ "What to save", saving_specs, &recording },
		{ NULL, store_option_specs, &recording.store_options },
		{ "The report", report_option_specs, &recording.report },
		{ 0 },
	};
	struct operands command = options_parse(&record_command, groups, argc, argv);
	int status = check_command(command) ?: check_options(&recording) ?: start_command(&recording, command);

	/* A pipe with no reader holds us as it opens, and a signal must still end that. */
	if (!status)
		status = open_outputs(&recording) ?: record_loop_catch_signals(&recording.loop);
	if (!status)
		status = sample(&recording);
	child_end(&recording.loop.child);
	return status ?: deliver(&recording) ?: recording.loop.child.status;
}

const struct command record_command = {
	.name = "record",
	.operands = "[-- COMMAND...]",
	.summary = "sample, then print a report (the default)",
	.description =
		"Samples the whole machine, or the targets that you name, and reports which data\n"
		"types and fields they wait on. COMMAND runs as the user who called sudo, and its\n"
		"exit status is ours. Ctrl-C ends the run early, with its report.\n",
	.examples = "  sudo pgbpf --duration 30\n"
		    "  sudo pgbpf --comm redis-server -d 10 -o redis.pgbpf\n"
		    "  sudo pgbpf --source faults --sort mapping,page_size -- ./server --port 80\n"
		    "  sudo pgbpf -d 30 -q --output-dir /var/lib/pgbpf --keep 7d\n",
	.run = run_record,
	.most_operands = ANY_NUMBER,
	.runs_command = true,
};

/* pgbpf doctor: what works on this machine, and how to mend what does not. */
#include "cli/report_options.h"
#include "host/calibration.h"
#include "host/doctor.h"
#include "host/hardware_checks.h"
#include "output/calibration_output.h"
#include "output/json.h"
#include "util/log.h"
#include "util/scope.h"

struct doctor_options {
	bool calibrate, hardware;
	uint64_t memory_bytes;
	enum format format;
};

static const struct option_spec specs[] = {
	{ "hardware", 0, NULL,
	  "check what the memory PMU says of planted loads; names nothing private",
	  OPTION(flag, struct doctor_options, hardware) },
	{ "calibrate", 0, NULL, "measure what huge pages are worth here, and keep it for `advise`",
	  OPTION(flag, struct doctor_options, calibrate) },
	{ "memory", 0, "SIZE", "the most that --calibrate takes (2G, or a quarter of what is free)",
	  OPTION(size, struct doctor_options, memory_bytes) },
	FORMAT_OPTION(struct doctor_options, format),
	{ 0 },
};

static int calibrate(uint64_t cap_bytes, enum format format)
{
	scoped_staged_file file = { 0 };
	scoped_free char *path = calibration_path();
	struct calibration calibration;
	int error;

	if (cap_bytes && cap_bytes < CALIBRATION_LEAST_BYTES)
		return fail(EXIT_USAGE,
			    "--memory must be at least %s: in less, everything fits the caches.",
			    format_size(CALIBRATION_LEAST_BYTES).text);
	error = calibration_open(&file) ?: calibration_measure(&calibration, cap_bytes ?: calibration_default_cap()) ?: calibration_save(&calibration, &file);
	if (error)
		return error;
	if (format == FORMAT_JSON)
		json_print(calibration_json(&calibration), stdout);
	else
		calibration_print(calibration.points, calibration.count, calibration.memory_bytes,
				  path, stdout);
	return 0;
}

static int run_doctor(int argc, char **argv)
{
	struct doctor_options options = { 0 };
	const struct option_group groups[] = { { "Options", specs, &options }, { 0 } };

	options_parse(&doctor_command, groups, argc, argv);
	if (options.calibrate && options.hardware)
		return fail(EXIT_USAGE,
			    "--hardware and --calibrate are separate runs. Give one of them.");
	if (options.calibrate)
		return calibrate(options.memory_bytes, options.format);
	if (options.memory_bytes)
		return fail(EXIT_USAGE, "--memory caps the calibration. Give --calibrate too.");
	scoped(checkup_deinit) struct checkup checkup;

	if (options.hardware)
		hardware_checks_run(&checkup);
	else
		checkup_run(&checkup);
	if (options.format == FORMAT_JSON)
		json_print(checkup_json(&checkup), stdout);
	else
		checkup_print(&checkup, stdout);
	return checkup_has_passed(&checkup) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = "",
	.summary = "what works on this machine, and how to mend what does not",
	.description =
		"Samples itself for a moment to try each source. It changes nothing, and exits with\n"
		"1 if pgbpf cannot sample, or with --hardware if a check fails.\n",
	.examples = "  sudo pgbpf doctor\n"
		    "  sudo pgbpf doctor --hardware\n"
		    "  sudo pgbpf doctor --calibrate --memory 4G\n",
	.run = run_doctor,
};

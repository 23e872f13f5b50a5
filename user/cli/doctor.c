/* pgbpf doctor: what works on this machine, and how to mend what does not. */
#include "cli/calibrate.h"
#include "cli/report_options.h"
#include "host/doctor.h"
#include "output/json.h"
#include "output/text.h"
#include "util/log.h"
#include "util/scope.h"

struct doctor_options {
	bool calibrate;
	uint64_t memory_bytes;
	enum format format;
};

static const struct option_spec specs[] = {
	{ "calibrate", 0, NULL, "measure what huge pages are worth here, and keep it for `advise`",
	  OPTION(flag, struct doctor_options, calibrate) },
	{ "memory", 0, "SIZE", "the most that --calibrate takes (2G, or a quarter of what is free)",
	  OPTION(size, struct doctor_options, memory_bytes) },
	FORMAT_OPTION(struct doctor_options, format),
	{ 0 },
};

static const char *const status_names[] = {
	[CHECK_OK] = "ok", [CHECK_LIMITED] = "limited", [CHECK_FAILED] = "failed"
};

static bool can_sample(const struct checkup *checkup)
{
	vec_each(check, &checkup->checks)
		if (check->status == CHECK_FAILED)
			return false;
	return true;
}

static void print_checks(const struct checkup *checkup)
{
	static const enum style styles[] = {
		[CHECK_OK] = STYLE_GOOD, [CHECK_LIMITED] = STYLE_WARM, [CHECK_FAILED] = STYLE_BAD
	};

	vec_each(check, &checkup->checks) {
		text_print(stdout, styles[check->status], "%-8s", status_names[check->status]);
		text_print(stdout, STYLE_BOLD, "%-19s", check->name);
		text_print(stdout, STYLE_PLAIN, "%s\n", check->detail);
		if (check->cure)
			text_print(stdout, STYLE_DIM, "%27s%s\n", "", check->cure);
	}
	puts(can_sample(checkup) ? "\npgbpf works here. Try `sudo pgbpf --duration 30`."
				 : "\npgbpf cannot sample until the failed checks are mended.");
}

static json_t *checks_json(const struct checkup *checkup)
{
	json_t *document = json_document(), *checks = json_array();

	vec_each(check, &checkup->checks)
		json_array_append_new(checks, json_pack("{s:s, s:s, s:o, s:o}", "name", check->name,
							"status", status_names[check->status],
							"detail", json_name(check->detail), "cure",
							json_name(check->cure)));
	json_object_set_new(document, "can_sample", json_boolean(can_sample(checkup)));
	json_object_set_new(document, "skid_instructions",
			    checkup->skid_instructions < 0
				    ? json_null()
				    : json_integer(checkup->skid_instructions));
	json_object_set_new(document, "checks", checks);
	return document;
}

static int run_doctor(int argc, char **argv)
{
	struct doctor_options options = { 0 };
	const struct option_group groups[] = { { "Options", specs, &options }, { 0 } };

	options_parse(&doctor_command, groups, argc, argv);
	if (options.calibrate)
		return calibrate(options.memory_bytes, options.format);
	if (options.memory_bytes)
		return fail(EXIT_USAGE, "--memory caps the calibration. Give --calibrate too.");
	scoped(checkup_deinit) struct checkup checkup;

	checkup_run(&checkup);
	if (options.format == FORMAT_JSON)
		json_print(checks_json(&checkup), stdout);
	else
		print_checks(&checkup);
	return can_sample(&checkup) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = "",
	.summary = "what works on this machine, and how to mend what does not",
	.description =
		"Samples itself for a moment to try each source. It changes nothing, and exits with\n"
		"1 if pgbpf cannot sample.\n",
	.examples = "  sudo pgbpf doctor\n"
		    "  sudo pgbpf doctor --calibrate --memory 4G\n",
	.run = run_doctor,
};

#include "output/checkup.h"

#include "output/json.h"
#include "output/text.h"

static const char *const status_names[] = {
	[CHECK_OK] = "ok", [CHECK_LIMITED] = "limited", [CHECK_FAILED] = "failed"
};

bool checkup_has_passed(const struct checkup *checkup)
{
	vec_each(check, &checkup->checks)
		if (check->status == CHECK_FAILED)
			return false;
	return true;
}

static const char *conclusion_of(const struct checkup *checkup)
{
	if (checkup->is_of_hardware)
		return checkup_has_passed(checkup)
			       ? "All that this PMU measured of the planted loads is right."
			       : "The hardware sources are not proved here; the timer needs none of them. This output is safe to share.";
	return checkup_has_passed(checkup)
		       ? "pgbpf works here. Try `sudo pgbpf --duration 30`."
		       : "pgbpf cannot sample until the failed checks are mended.";
}

void checkup_print(const struct checkup *checkup, FILE *out)
{
	static const enum style styles[] = {
		[CHECK_OK] = STYLE_GOOD, [CHECK_LIMITED] = STYLE_WARM, [CHECK_FAILED] = STYLE_BAD
	};

	vec_each(check, &checkup->checks) {
		text_print(out, styles[check->status], "%-8s", status_names[check->status]);
		text_print(out, STYLE_BOLD, "%-19s", check->name);
		text_print(out, STYLE_PLAIN, "%s\n", check->detail);
		if (check->cure)
			text_print(out, STYLE_DIM, "%27s%s\n", "", check->cure);
	}
	fprintf(out, "\n%s\n", conclusion_of(checkup));
}

json_t *checkup_json(const struct checkup *checkup)
{
	json_t *document = json_document(), *checks = json_array();

	vec_each(check, &checkup->checks)
		json_array_append_new(checks, json_pack("{s:s, s:s, s:o, s:o}", "name", check->name,
							"status", status_names[check->status],
							"detail", json_name(check->detail), "cure",
							json_name(check->cure)));
	json_object_set_new(document, checkup->is_of_hardware ? "passed" : "can_sample",
			    json_boolean(checkup_has_passed(checkup)));
	if (!checkup->is_of_hardware)
		json_object_set_new(document, "skid_instructions",
				    checkup->skid_instructions < 0
					    ? json_null()
					    : json_integer(checkup->skid_instructions));
	json_object_set_new(document, "checks", checks);
	return document;
}

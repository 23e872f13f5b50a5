#include "cli/variables.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "util/log.h"
#include "util/scope.h"
#include "util/suggest.h"
#include "util/variable.h"

#define PREFIX "PGBPF_"

/* Those that every command reads. */
static const char *const general[] = { "NO_CACHE", "SYSFS", "TIMER_SKID" };

static const char *const not_for_us[] = {
	/* Kubernetes sets these for a Service named pgbpf or pgbpf-something. */
	"?(*_)SERVICE_@(HOST|PORT|PORT_*)",
	"?(*_)PORT?(_[0-9]*)",
	/* The tests and the tools. */
	"@(BUILD|DEBIAN_MIRROR|DOWNLOADS|HARDWARE_SAMPLES|PERF|VERSION|BENCH_*|SOAK_*|TEST_*)",
};

/* Options point into these for as long as we run. */
static VEC(char *) values;

static char *name_of(const struct option_spec *spec)
{
	char *name = str_format(PREFIX "%s", spec->name);

	for (char *at = name; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper(*at));
	return name;
}

/* What a shell would have dealt with, and systemd and Docker pass on. */
static const char *shell_leftover(const char *text)
{
	if (strstr(text, " #") || strstr(text, "\t#"))
		return "a comment. Put that on a line of its own";
	if (strchr("\"'", text[0]) || strchr("\"'", text[strlen(text) - 1]))
		return "a stray quote. Remove it";
	if (text[0] == '$' || strstr(text, "${") || strstr(text, "$(") || strstr(text, "/$"))
		return "a variable that nothing has expanded. Write its value out";
	return NULL;
}

int variables_read_option(const struct option_spec *spec, void *value)
{
	scoped_free char *name = name_of(spec);
	char *text = variable_text(name);

	if (!text)
		return 0;
	vec_push(&values, text);
	if (shell_leftover(text))
		return fail(-EINVAL, "%s=%s holds %s.", name, text, shell_leftover(text));
	return spec->parse(name, text, value);
}

static int check_name(const char *name, const text_list *known, bool warns)
{
	const char *rest = name + strlen(PREFIX);
	bool has_prefix = starts_with(name, PREFIX);
	struct suggestion suggestion = { .typed = rest, .prefix = PREFIX };

	for (size_t i = 0; i < ARRAY_SIZE(not_for_us); i++)
		if (fnmatch(not_for_us[i], rest, FNM_EXTMATCH) == 0)
			return 0;
	vec_each(candidate, known) {
		if (has_prefix && strcmp(rest, *candidate) == 0)
			return 0;
		suggestion_offer(&suggestion, *candidate);
	}
	if (suggestion.best)
		return fail(-EINVAL, "unknown variable %s.%s", name, suggestion_hint(&suggestion));
	if (warns)
		log_warning("%s is ignored: no option has that name. --help lists them.", name);
	return 0;
}

int variables_check(const struct option_spec *const *specs, size_t count)
{
	text_list known = { 0 };
	bool no_cache;
	int error = variable_flag(PREFIX "NO_CACHE", &no_cache);

	for (size_t i = 0; i < ARRAY_SIZE(general); i++)
		vec_push(&known, general[i]);
	for (size_t i = 0; i < count; i++) {
		vec_push(&values, name_of(specs[i]));
		vec_push(&known, values.items[values.count - 1] + strlen(PREFIX));
	}
	for (char **entry = environ; !error && *entry; entry++) {
		scoped_free char *name = str_format("%.*s", (int)strcspn(*entry, "="), *entry);

		if (strncasecmp(name, PREFIX, strlen(PREFIX)) == 0)
			error = check_name(name, &known, count > 0);
	}
	vec_free(&known);
	return error;
}

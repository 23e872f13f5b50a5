#include "output/commands.h"

#include "output/json.h"
#include "output/text.h"
#include "util/clock.h"
#include "util/scope.h"

void saved_inputs_clear(struct saved_inputs *inputs)
{
	free(inputs->words);
	free(inputs->path_to_act_on);
}

const char *command_program(void)
{
	return getenv("SUDO_UID") ? "sudo pgbpf" : "pgbpf";
}

void command_print_condition(enum key key, bool negated, const char *value, FILE *out)
{
	scoped_free char *word = str_shell_word(value);

	fprintf(out, " --where %s%s=%s", key_infos[key].name, negated ? "\\!" : "", word);
}

char *command_conditions_within_service(const struct filter *filter)
{
	char *words;
	size_t size;
	FILE *out = mem_stream(&words, &size);
	bool can_be_typed = true;

	vec_each(condition, &filter->conditions) {
		if (condition->key == KEY_SERVICE || condition->key == KEY_HOST)
			continue;
		can_be_typed &= str_can_be_typed(condition->text);
		command_print_condition(condition->key, condition->negated, condition->text, out);
	}
	fclose(out);
	if (can_be_typed)
		return words;
	free(words);
	return NULL;
}

void command_print_bound(const char *option, uint64_t unix_ns, FILE *out)
{
	struct short_text time = format_time(unix_ns);
	unsigned int ms = unix_ns % NS_PER_SECOND / NS_PER_MS;

	if (ms)
		fprintf(out, " --%s %.*s.%03uZ", option, (int)strlen(time.text) - 1, time.text, ms);
	else if (unix_ns)
		fprintf(out, " --%s %s", option, time.text);
}

char *command_on_inputs(const char *subcommand, const struct saved_inputs *inputs,
			const struct filter *filter, uint32_t pid)
{
	char *command;
	size_t size;
	FILE *out = mem_stream(&command, &size);

	if (inputs->words) {
		fprintf(out, "%s %s %s", command_program(), subcommand, inputs->words);
		command_print_bound("since", inputs->since_unix_ns, out);
		command_print_bound("until", inputs->until_unix_ns, out);
	} else {
		fputs("sudo pgbpf -q", out);
		if (pid)
			fprintf(out, " -p %u", pid);
		fprintf(out, " -d 10 -o now.pgbpf && sudo pgbpf %s now.pgbpf", subcommand);
	}
	vec_each(condition, &filter->conditions)
		if (key_infos[condition->key].owner == OWNER_PROCESS &&
		    str_can_be_typed(condition->text))
			command_print_condition(condition->key, condition->negated, condition->text,
						out);
	fclose(out);
	return command;
}

/* Prose, and the command that ends it. */
struct clause {
	char *text;
	char *command; /* NULL in the last one */
};

static void clause_clear(struct clause *clause)
{
	free(clause->text);
	free(clause->command);
}

/* What else follows a colon, such as a call of madvise(), goes on within its sentence. */
static const char *find_command(const char *text, const char **end)
{
	for (const char *at = text; (at = strstr(at, ": `")); at = *end) {
		*end = strchr(at + strlen(": `"), '`');
		if (!*end)
			break;
		if (!(*end)[1] || starts_with(*end, "`. ") || starts_with(*end, "` ("))
			return at + strlen(": `");
	}
	return NULL;
}

static struct clause take_clause(const char **rest)
{
	const char *text = *rest, *end, *command = find_command(text, &end);

	if (!command) {
		*rest = "";
		return (struct clause){ str_format("%s.", text), NULL };
	}
	*rest = end + strspn(end, "`. ");
	return (struct clause){ str_format("%.*s", (int)(command - text - strlen(" `")), text),
				str_format("%.*s", (int)(end - command), command) };
}

void command_print_sentence(FILE *out, const char *lead, const char *indent, const char *sentence)
{
	for (; *sentence; lead = indent) {
		scoped(clause_clear) struct clause clause = take_clause(&sentence);

		text_paragraph(out, indent, "%s%s", lead, clause.text);
		if (clause.command)
			text_print(out, STYLE_NAME, "%s  %s\n", indent, clause.command);
	}
}

json_t *command_sentence_json(const char *sentence)
{
	json_t *parts = json_array();

	while (*sentence) {
		scoped(clause_clear) struct clause clause = take_clause(&sentence);

		json_array_append_new(parts, json_pack("{so}", "text", json_name(clause.text)));
		if (clause.command)
			json_array_append_new(
				parts, json_pack("{so}", "command", json_name(clause.command)));
	}
	return parts;
}

#include <errno.h>
#include <string.h>

#include "cli/inputs.h"
#include "cli/report_options.h"
#include "output/layout_output.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/suggest.h"

struct settings {
	struct input_options inputs;
	struct filter where;
	enum format format;
	bool all;
};

static const struct option_spec specs[] = {
	{ "all", 'a', NULL, "list every field, however cold", OPTION(flag, struct settings, all) },
	WHERE_OPTION(struct settings, where),
	FORMAT_OPTION(struct settings, format),
	{ 0 },
};

typedef VEC(struct key_value) type_list;

static void add_profile(void *uses, const struct profile *profile)
{
	type_uses_add(uses, profile);
}

static bool is_in_any_case(const char *name, const char *typed)
{
	return !strcasecmp(name, typed) || !strcasecmp(type_name_without_tag(name), typed);
}

/* "std::vector" for each of its instances, but not for a pointer to one. */
static bool is_template_of(const char *name, const char *typed)
{
	char bare[512];

	snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(name, "<"), name);
	return type_name_matches(bare, typed) && !strpbrk(strrchr(name, '>') ?: "", "*&");
}

/* The types that the strictest reading of the name finds, heaviest first. */
static type_list find_types(const struct query *types, const char *typed)
{
	static bool (*const readings[])(const char *,
					const char *) = { same_text, type_name_matches,
							  is_in_any_case, is_template_of };
	type_list found = { 0 };

	for (size_t reading = 0; !found.count && reading < ARRAY_SIZE(readings); reading++)
		query_each(group, types)
			if (readings[reading](group.values[KEY_TYPE].text, typed))
				vec_push(&found, group.values[KEY_TYPE]);
	return found;
}

static int refuse_name(const struct query *types, const char *typed)
{
	struct suggestion suggestion = { .typed = type_name_without_tag(typed) };

	query_each(group, types)
		suggestion_offer(&suggestion, type_name_without_tag(group.values[KEY_TYPE].text));
	return fail(-ENOENT,
		    "no sample has the type '%s'.%s `pgbpf report --sort type` lists the types.",
		    typed, suggestion_hint(&suggestion));
}

static int show_types(const struct type_uses *uses, const char *name,
		      const struct settings *settings)
{
	scoped_query *types = type_uses_by_type(uses);
	type_list found = find_types(types, name);
	json_t *document = NULL;

	if (!found.count)
		return refuse_name(types, name);
	if (settings->format == FORMAT_JSON)
		document = layouts_document(uses, found.items, found.count);
	else
		layouts_print(uses, found.items, found.count, settings->all, stdout);
	left_out_end_result(settings->inputs.left_out, document, stdout);
	vec_free(&found);
	return 0;
}

static int run(int argc, char **argv)
{
	scoped(left_out_clear) struct left_out left_out = { 0 };
	struct settings settings = { .inputs.left_out = &left_out };
	struct option_group groups[] = {
		{ "Report", specs, &settings },
		{ "Inputs", input_option_specs, &settings.inputs },
		{ 0 },
	};
	struct operands operands = options_parse(&type_command, groups, argc, argv);
	struct type_uses uses;

	type_uses_init(&uses, &settings.where);
	int error = inputs_each((struct operands){ operands.items + 1, operands.count - 1 },
				&settings.inputs, TYPE_USE_PARTS | filter_parts(&settings.where),
				add_profile, &uses);

	type_uses_add_members(&uses);
	if (!error)
		error = show_types(&uses, operands.items[0], &settings);
	type_uses_clear(&uses);
	filter_clear(&settings.where);
	vec_free(&settings.inputs.debug_dirs);
	return error;
}

const struct command type_command = {
	.name = "type",
	.operands = "NAME INPUT...",
	.summary = "show a type's layout, with the heat of each field",
	.description =
		"Shows a type's offsets, holes and cache lines, with each field's share, loads, stores and\n"
		"page sizes, and says which hot fields to bring together. Samples count wherever the type\n"
		"lies: on its own, in another struct, or in a container's nodes.\n",
	.examples =
		"  pgbpf type order app.pgbpf\n"
		"  pgbpf type 'class shop::Cart' /var/lib/pgbpf --since 1h --where comm=orderd\n",
	.run = run,
	.least_operands = 2,
	.most_operands = ANY_NUMBER,
};

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "cli/annotate_code.h"
#include "cli/function_name.h"
#include "cli/report_options.h"
#include "output/annotation_output.h"
#include "profile/merge.h"
#include "util/scope.h"

enum {
	TEXT_FUNCTIONS = 3,
};

static unsigned int parts_for(const struct filter *where)
{
	return PART_ROWS | PART_FRAMES | PART_OFFSETS | (filter_can_join(where) ? PART_PMU : 0);
}

struct settings {
	struct input_options inputs;
	struct filter where;
	text_list source_dirs;
	enum format format;
	uint64_t top;
	bool all;
};

static const struct option_spec specs[] = {
	{ "all", 'a', NULL, "list every instruction, however cold",
	  OPTION(flag, struct settings, all) },
	{ "top", 0, "N", "of several functions with that name, the N heaviest (3 in text)",
	  OPTION(count, struct settings, top) },
	{ "source-dir", 0, "DIR", "look for source files here first; may be repeated",
	  OPTION(paths, struct settings, source_dirs) },
	WHERE_OPTION(struct settings, where),
	FORMAT_OPTION(struct settings, format),
	{ 0 },
};

struct search {
	const char *typed;
	struct annotation annotation;
	struct names names;		 /* of the sampled functions */
	VEC(enum name_reading) readings; /* one for each of those */
	enum name_reading best;		 /* among the rows that pass the filter */
	bool is_sampled;		 /* in any row */
};

static enum name_reading reading_of(struct search *search, const char *name)
{
	name_id id = names_add(&search->names, name);

	if (!id)
		return READING_NONE;
	if (id > search->readings.count)
		vec_push(&search->readings, function_name_reading(name, search->typed));
	return search->readings.items[id - 1];
}

static enum name_reading reading_of_site(struct search *search, const struct profile *profile,
					 const struct profile_site *site)
{
	enum name_reading best = reading_of(search, profile_text(profile, site->symbol));

	for (const struct profile_frame *frame = table_at(&profile->frames, site->frame); frame;
	     frame = table_at(&profile->frames, frame->outer)) {
		enum name_reading reading =
			reading_of(search, profile_text(profile, frame->function));

		best = reading < best ? reading : best;
	}
	return best;
}

static void add_profile(void *context, const struct profile *profile)
{
	struct search *search = context;
	struct query *all = search->annotation.all;
	scoped_free bool *kept = mem_alloc(profile->sites.count + 1, sizeof(*kept));

	query_add(all, profile);
	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_site *site = table_at(&profile->sites, row->site);

		if (!site || !site->image || !row->totals.samples)
			continue;
		enum name_reading reading = reading_of_site(search, profile, site);

		if (reading == READING_NONE || reading > search->best)
			continue;
		search->is_sampled = true;
		if (filter_matches(all->filter, profile, row)) {
			kept[row->site] = true;
			search->best = reading;
		}
	}
	table_each(const struct profile_row, row, &profile->pmu_rows) {
		const struct profile_site *site = table_at(&profile->sites, row->site);

		kept[row->site] |= site && reading_of_site(search, profile, site) != READING_NONE;
	}
	profile_merge_code(search->annotation.profile, profile, parts_for(all->filter), all->filter,
			   kept);
}

static bool is_wanted(void *context, const char *name)
{
	struct search *search = context;

	return reading_of(search, name) <= search->best;
}

static int refuse_name(struct search *search)
{
	struct suggestion suggestion = { .typed = search->typed };
	scoped(names_clear) struct names last_parts = { 0 };

	if (search->is_sampled)
		return fail(-ENOENT, "--where leaves out all the samples of '%s'.", search->typed);
	vec_each(name, &search->names.texts) {
		scoped_free char *last = function_name_last_part(*name);

		suggestion_offer(&suggestion, *name);
		suggestion_offer(&suggestion,
				 names_text(&last_parts, names_add(&last_parts, last)));
	}
	return fail(
		-ENOENT,
		"no sample fell in a function named '%s'.%s `pgbpf report --sort symbol` lists the functions%s.",
		search->typed, suggestion_hint(&suggestion),
		starts_with(search->typed, "_Z") || starts_with(search->typed, "_R")
			? ", by their demangled names"
			: "");
}

static void show(struct annotation *annotation, const struct settings *settings)
{
	bool is_json = settings->format == FORMAT_JSON;
	size_t shown = settings->top ?: is_json ? SIZE_MAX : TEXT_FUNCTIONS;

	annotation_fill(annotation, &settings->inputs, &settings->source_dirs, shown);
	if (!is_json)
		annotation_print(annotation, shown, settings->all, stdout);
	left_out_end_result(settings->inputs.left_out,
			    is_json ? annotation_document(annotation, shown) : NULL, stdout);
}

/* "match+0x1c", as the key `symoff` has it, and "match.cold" stand for their whole function. */
static char *whole_function(const char *typed)
{
	const char *plus = strrchr(typed, '+'), *end = typed + strlen(typed);
	size_t cold = strlen(".cold");

	if (plus && isdigit((unsigned char)plus[1]))
		end = plus;
	if ((size_t)(end - typed) > cold && starts_with(end - cold, ".cold"))
		end -= cold;
	return str_format("%.*s", (int)(end - typed), typed);
}

static int annotate(struct operands operands, const struct settings *settings)
{
	if (!access(operands.items[0], F_OK) && access(operands.items[operands.count - 1], F_OK))
		return fail(
			-ENOENT,
			"there is no file '%s'. If it is the function, name it before the input.",
			operands.items[operands.count - 1]);
	scoped_free char *typed = whole_function(operands.items[0]);
	struct search search = {
		.typed = typed,
		.annotation = { profile_create(), query_create(KEYS(KEY_OP), &settings->where),
				is_wanted, .context = &search },
		.best = READING_NONE,
	};
	int error = inputs_each(
		(struct operands){ operands.items + 1, operands.count - 1 }, &settings->inputs,
		parts_for(&settings->where) | filter_parts(&settings->where), add_profile, &search);

	if (!error && search.best == READING_NONE)
		error = refuse_name(&search);
	if (!error)
		show(&search.annotation, settings);
	annotation_clear(&search.annotation);
	names_clear(&search.names);
	vec_free(&search.readings);
	return error;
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
	int error = annotate(options_parse(&annotate_command, groups, argc, argv), &settings);

	filter_clear(&settings.where);
	vec_free(&settings.source_dirs);
	vec_free(&settings.inputs.debug_dirs);
	return error;
}

const struct command annotate_command = {
	.name = "annotate",
	.operands = "SYMBOL INPUT...",
	.summary = "show a function's source and instructions, with each access's data",
	.description =
		"Shows the source and instructions of a sampled function, with the share, type, field,\n"
		"page size and locality of each access. SYMBOL may lack its scope and its template\n"
		"arguments, and may be a function that was inlined.\n",
	.examples = "  pgbpf annotate match_orders app.pgbpf\n"
		    "  pgbpf annotate Cart::add /var/lib/pgbpf --since 1h --source-dir src\n",
	.run = run,
	.least_operands = 2,
	.most_operands = ANY_NUMBER,
};

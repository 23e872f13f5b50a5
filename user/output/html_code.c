#include "output/html_code.h"

#include <sys/param.h>

#include "output/annotation_output.h"
#include "output/json.h"
#include "profile/merge.h"
#include "util/scope.h"

enum {
	PARTS = PART_ROWS | PART_FRAMES | PART_OFFSETS,
	HOTTEST_FUNCTIONS = 8, /* of all, and then two of each service */
	FUNCTIONS_OF_SERVICE = 2,
	MOST_FUNCTIONS = 32,
	NEARBY_INSNS = 3,
	HOT_PERCENT = 1, /* of its function */
	/* Each new build, and each start of a runtime that compiles, brings new ones. */
	MOST_SITES = 60000,
	KEPT_SITES = 30000,
	ANNOTATED_SITES = 8000, /* which take kilobytes each */
};

struct weighed_site {
	uint64_t weight;
	uint32_t id;
};

static int compare_heaviest_first(const void *left, const void *right)
{
	const struct weighed_site *a = left, *b = right;

	return compare_numbers(b->weight, a->weight) ?: compare_numbers(a->id, b->id);
}

static void keep_heaviest_sites(struct profile **sites, size_t most)
{
	struct profile *all = *sites;
	size_t count = all->sites.count + 1;
	scoped_free struct weighed_site *weighed = mem_alloc(count, sizeof(*weighed));
	scoped_free bool *kept = mem_alloc(count, sizeof(*kept));

	table_each(const struct profile_row, row, &all->rows) {
		weighed[row->site].id = row->site;
		weighed[row->site].weight += row->totals.weight;
	}
	qsort(weighed, count, sizeof(*weighed), compare_heaviest_first);
	for (size_t i = 0; i < MIN(most, count); i++)
		kept[weighed[i].id] = true;
	*sites = profile_create();
	profile_merge_code(*sites, all, PARTS, NULL, kept);
	profile_destroy(all);
}

void html_code_add(struct profile **sites, const struct profile *profile,
		   const struct filter *filter)
{
	if ((*sites)->sites.count > MOST_SITES)
		keep_heaviest_sites(sites, KEPT_SITES);
	profile_merge_sites(*sites, profile, PARTS, filter);
}

static void choose(struct names *chosen, const char *symbol)
{
	if (chosen->texts.count < MOST_FUNCTIONS && !same_text(symbol, QUERY_OTHER))
		names_add(chosen, symbol);
}

static struct names choose_functions(const struct fact_table *facts)
{
	scoped_query *by_service = fact_table_query(facts, KEYS(KEY_SERVICE, KEY_SYMBOL));
	scoped_query *functions = query_regroup(by_service, KEYS(KEY_SYMBOL));
	scoped_query *taken = query_create(KEYS(KEY_SERVICE), NULL);
	struct names chosen = { 0 };

	query_each(group, functions)
		if (chosen.texts.count < HOTTEST_FUNCTIONS)
			choose(&chosen, group.values[KEY_SYMBOL].text);
	query_each(group, by_service) {
		const struct totals *count = query_find(taken, group.values);
		const char *symbol = group.values[KEY_SYMBOL].text;

		if (!symbol || same_text(symbol, QUERY_OTHER) ||
		    (count && count->samples == FUNCTIONS_OF_SERVICE))
			continue;
		query_add_values(taken, group.values, &(struct totals){ .samples = 1 });
		choose(&chosen, symbol);
	}
	return chosen;
}

static bool is_chosen(void *chosen, const char *name)
{
	return names_find(chosen, name);
}

static bool is_near_a_hot_one(const struct annotated_function *function, size_t index)
{
	size_t nearby = function->miss ? 0 : NEARBY_INSNS;
	size_t end = MIN(index + nearby + 1, function->insns.count);

	for (size_t i = index - MIN(index, nearby); i < end; i++) {
		const struct annotated_insn *insn = &function->insns.items[i];

		if (percent_of(insn->totals.weight + insn->before.weight,
			       function->totals.weight) >= HOT_PERCENT)
			return true;
	}
	return false;
}

/* A function of `pgbpf annotate`, with only the stretches that have samples. */
static json_t *abridged_json(const struct annotation *annotation,
			     const struct annotated_function *function)
{
	const struct profile *profile = annotation->profile;
	scoped_free char *problem = annotation_code_problem(profile, function);
	json_t *object = annotation_function_json(annotation, function), *shown = json_array();

	for (size_t i = 0; i < function->insns.count; i++) {
		if (!is_near_a_hot_one(function, i))
			continue;
		const struct annotated_insn *insn = &function->insns.items[i];
		const struct annotated_line *line = table_at(&function->lines, insn->line);
		json_t *row = annotation_insn_json(profile, function, insn);

		json_object_set_new(row, "index", json_count(i));
		json_object_set_new(row, "source",
				    json_name(profile_text(profile, line ? line->text : 0)));
		json_array_append_new(shown, row);
	}
	json_object_set_new(
		object, "instructions",
		json_columns(shown,
			     "index symbol_offset text file line source op weight type field "
			     "variable via page_size locality before"));
	json_object_set_new(object, "problem", json_name(problem));
	return object;
}

json_t *html_code_json(const struct profile *sites, const struct fact_table *facts,
		       const struct report_options *options)
{
	if (!options->read_code)
		return json_array();
	scoped(names_clear) struct names chosen = choose_functions(facts);
	scoped_free bool *kept = mem_alloc(sites->sites.count + 1, sizeof(*kept));
	scoped(annotation_clear) struct annotation annotation = {
		profile_create(), query_regroup(facts->dimensions[DIMENSION_KIND], KEYS(KEY_OP)),
		is_chosen, .context = &chosen
	};

	table_each(const struct profile_site, site, &sites->sites)
		kept[table_id(&sites->sites, site)] =
			site->image && is_chosen(&chosen, profile_text(sites, site->symbol));
	profile_merge_code(annotation.profile, sites, PARTS, NULL, kept);
	keep_heaviest_sites(&annotation.profile, ANNOTATED_SITES);
	options->read_code(&annotation, options->code_context);
	json_t *functions = json_array();

	for (size_t i = 0; i < MIN(annotation.functions.count, MOST_FUNCTIONS); i++)
		json_array_append_new(functions,
				      abridged_json(&annotation, &annotation.functions.items[i]));
	return functions;
}

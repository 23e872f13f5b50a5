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
};

void html_code_add(struct profile *sites, const struct profile *profile,
		   const struct filter *filter)
{
	profile_merge_sites(sites, profile, PARTS, filter);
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

/* Leaves of a function of `pgbpf annotate` the stretches that have samples. */
static void abridge(json_t *object, const struct profile *profile,
		    const struct annotated_function *function)
{
	scoped_free char *problem = annotation_code_problem(profile, function);
	json_t *all = json_object_get(object, "instructions"), *shown = json_array();

	for (size_t i = 0; i < function->insns.count; i++) {
		const struct annotated_insn *insn = &function->insns.items[i];
		const struct annotated_line *line = table_at(&function->lines, insn->line);
		json_t *row = json_array_get(all, i);

		if (!is_near_a_hot_one(function, i))
			continue;
		json_object_set_new(row, "index", json_count(i));
		json_object_set_new(row, "source",
				    json_name(profile_text(profile, line ? line->text : 0)));
		json_array_append(shown, row);
	}
	json_object_set_new(
		object, "instructions",
		json_columns(shown,
			     "index symbol_offset text file line source op weight type field "
			     "variable via page_size locality before"));
	json_object_set_new(object, "problem", json_name(problem));
	json_object_del(object, "lines");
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
	options->read_code(&annotation, options->code_context);
	json_t *document = annotation_document(&annotation, MOST_FUNCTIONS);
	json_t *functions = json_incref(json_object_get(document, "functions"));

	for (size_t i = 0; i < json_array_size(functions); i++)
		abridge(json_array_get(functions, i), annotation.profile,
			&annotation.functions.items[i]);
	json_decref(document);
	return functions;
}

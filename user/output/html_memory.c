#include "output/html_memory.h"

#include "analysis/sharing_merge.h"
#include "output/advice_output.h"
#include "output/dropped.h"
#include "output/json.h"
#include "output/sharing_output.h"
#include "profile/busiest.h"
#include "util/scope.h"

/* These keep the page small enough to send. */
enum {
	MOST_ADVICE = 60,
	MOST_PROCESSES = 60, /* besides those with advice */
	MOST_LINES = 40,
};

/* The pids that have facts; NULL where the filter has chosen by process already. */
static struct query *chosen_pids(const struct fact_table *facts)
{
	const struct query *processes = facts->dimensions[DIMENSION_PID];

	vec_each(condition, &processes->filter->conditions)
		if (key_infos[condition->key].owner != OWNER_PROCESS)
			return query_regroup(processes, KEYS(KEY_PID));
	return NULL;
}

/* Light processes may have lost their pids, and then any may be among them. */
static bool is_chosen(const struct query *pids, const json_t *item)
{
	const json_t *own = json_object_get(item, "pids");
	struct key_value values[KEY_COUNT] = { 0 };
	bool found = !pids || query_find(pids, values);

	for (size_t i = 0; !found && i <= json_array_size(own); i++) {
		const json_t *pid = json_array_get(own, i) ?: json_object_get(item, "pid");

		values[KEY_PID] = (struct key_value){ true, NULL, json_integer_value(pid) };
		found = query_find(pids, values);
	}
	return found;
}

/* Keeps the first `most` chosen items of a member, and counts the rest as "more_MEMBER". */
static void keep_chosen(json_t *document, const char *member, const struct query *pids, size_t most)
{
	json_t *all = json_object_get(document, member), *kept = json_array();
	scoped_free char *more = str_format("more_%s", member);
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(all); i++) {
		json_t *item = json_array_get(all, i);

		if (is_chosen(pids, item) && (json_object_get(item, "advised") || count++ < most))
			json_array_append(kept, item);
	}
	json_object_set_new(document, more, json_count(count > most ? count - most : 0));
	json_object_set_new(document, member, kept);
}

/* The page shows no others, and --where must keep them out of a file that is passed on. */
static void keep_named_services(json_t *document, const struct fact_table *facts)
{
	json_t *services = json_object_get(document, "services");
	scoped(names_clear) struct names named = { 0 };

	query_each(group, facts->dimensions[DIMENSION_SERVICE]) {
		json_t *name = json_name(group.values[KEY_SERVICE].text);

		names_add(&named, json_string_value(name) ?: "unknown");
		json_decref(name);
	}
	for (size_t i = json_array_size(services); i--;) {
		const json_t *name = json_object_get(json_array_get(services, i), "service");

		if (!names_find(&named, json_string_value(name) ?: "unknown"))
			json_array_remove(services, i);
	}
}

static bool is_advised(const struct advice_report *report, const struct mapping_heat *mapping)
{
	vec_each(advice, &report->advice)
		vec_each(range, &advice->ranges)
			if (range->mapping == mapping)
				return true;
	return false;
}

/* Every range of advice needs a strip to point at, however small its mapping is. */
static void complete_process(json_t *object, const struct advice_report *report,
			     const struct process_heat *process)
{
	json_t *mappings = json_array();

	vec_each(mapping, &process->mappings) {
		if (!heat_is_notable(process, mapping) && !is_advised(report, mapping))
			continue;
		json_t *strip = advice_mapping_json(report->heat.profile, process, mapping);

		json_object_set_new(
			strip, "heat",
			json_columns(json_incref(json_object_get(strip, "heat")), NULL));
		json_object_set_new(strip, "sizes_known", json_boolean(heat_knows_sizes(mapping)));
		json_array_append_new(mappings, strip);
	}
	json_object_set_new(object, "mappings", mappings);
	json_object_set_new(object, "pooled", json_boolean(process->is_pooled));
	json_object_set_new(object, "huge_page_bytes", json_count(process->run->pmd_page_bytes));
}

json_t *html_advice_json(struct bounded_merge *busiest, const struct fact_table *facts,
			 const struct report_options *options)
{
	scoped(advice_report_deinit) struct advice_report report;
	scoped_query *pids = chosen_pids(facts);
	scoped_free char *conditions = command_conditions_within_service(busiest->filter);

	busiest_finish(busiest);
	if (options->add_machine)
		options->add_machine(busiest->profile);
	advice_report_init_from(&report, busiest->profile,
				(struct advice_input){ options->inputs.path_to_act_on, conditions,
						       .is_read_later = true });
	json_t *document = advice_json(&report), *object;
	json_t *processes = json_object_get(document, "processes");
	size_t index;

	json_array_foreach(processes, index, object)
		json_object_set_new(object, "id", json_count(index));
	json_array_foreach(json_object_get(document, "advice"), index, object)
		json_object_set_new(object, "process",
				    json_count(report.advice.items[index].process -
					       report.heat.processes.items));
	keep_named_services(document, facts);
	keep_chosen(document, "advice", pids, MOST_ADVICE);
	json_array_foreach(json_object_get(document, "advice"), index, object)
		json_object_set_new(json_array_get(processes, json_integer_value(json_object_get(
								      object, "process"))),
				    "advised", json_true());
	keep_chosen(document, "processes", pids, MOST_PROCESSES);
	json_array_foreach(json_object_get(document, "processes"), index, object)
		complete_process(
			object, &report,
			&report.heat.processes
				 .items[json_integer_value(json_object_get(object, "id"))]);
	json_object_set_new(document, "basis", command_sentence_json(advice_basis(&report) ?: ""));
	return dropped_add_json(document, &busiest->dropped, busiest->profile);
}

json_t *html_sharing_json(struct bounded_merge *merge, const struct fact_table *facts)
{
	scoped(sharing_free) struct sharing sharing;
	scoped_query *pids = chosen_pids(facts);

	sharing_merge_finish(merge);
	sharing_find(merge->profile, &(struct sharing_options){ 0 }, &sharing);
	json_t *document = sharing_json(merge->profile, &sharing, pids ? 0 : MOST_LINES);

	keep_chosen(document, "lines", pids, MOST_LINES);
	if (!pids && sharing.lines.count > MOST_LINES)
		json_object_set_new(document, "more_lines",
				    json_count(sharing.lines.count - MOST_LINES));
	return dropped_add_json(document, &merge->dropped, merge->profile);
}

/* The facts as the page reads them. */
#include <inttypes.h>

#include "output/fact_table.h"
#include "output/json.h"
#include "util/scope.h"

enum {
	WHO_IDS = FACT_VALUES + DIMENSION_KIND
};

static json_t *values_json(const struct query *values)
{
	json_t *all = json_array();

	query_each(group, values) {
		json_t *value = json_group(values, &group);

		if (key_list_has(&values->keys, KEY_TYPE))
			json_object_set_new(
				value, "type_layout",
				json_sprintf("%08" PRIx64, group.values[KEY_TYPE].number));
		/* By this the page tells whether the value's facts are all there. */
		if (values->keys.count == 1)
			json_object_set_new(value, "all_samples", json_count(group.totals.samples));
		json_array_append_new(all, value);
	}
	return json_columns(all, NULL);
}

/* Numbers with commas: as JSON values they would take several times the memory of the facts. */
struct numbers {
	FILE *out;
	char *text;
	size_t size;
};

static void put(struct numbers *numbers, int64_t number)
{
	fprintf(numbers->out, "%" PRId64 ",", number);
}

static json_t *numbers_finish(struct numbers *numbers)
{
	fclose(numbers->out);
	scoped_free char *text = numbers->text;

	return json_stringn(text, numbers->size - (numbers->size > 0));
}

/* Many facts share half of their ids, which `halves` lists once. */
static uint32_t intern_half(struct table *halves, const uint32_t *ids, struct numbers *list)
{
	uint32_t count = halves->count, id = table_intern(halves, ids);

	for (size_t i = 0; id > count && i < halves->record_bytes / sizeof(*ids); i++)
		put(list, ids[i]);
	return id;
}

/* A weight is given as what it has over `period` for each sample, which is mostly nothing. */
static json_t *projection_json(const struct table *facts, uint64_t period, bool has_hardware)
{
	scoped(table_clear) struct table whos = TABLE_SET(__typeof__(uint32_t[WHO_IDS]));
	scoped(table_clear) struct table whats =
		TABLE_SET(__typeof__(uint32_t[FACT_IDS - WHO_IDS]));
	struct numbers who, what, rows;

	who.out = mem_stream(&who.text, &who.size);
	what.out = mem_stream(&what.text, &what.size);
	rows.out = mem_stream(&rows.text, &rows.size);
	table_each(const struct fact, fact, facts) {
		put(&rows, intern_half(&whos, fact->ids, &who));
		put(&rows, intern_half(&whats, fact->ids + WHO_IDS, &what));
		put(&rows, (int64_t)fact->totals.samples);
		put(&rows, (int64_t)(fact->totals.weight - fact->totals.samples * period));
		if (!has_hardware)
			continue;
		put(&rows, (int64_t)totals_accesses(&fact->totals));
		put(&rows, (int64_t)fact->totals.latency_cycles);
		put(&rows, (int64_t)fact->totals.latency_samples);
	}
	return json_pack("{so so so}", "who", numbers_finish(&who), "what", numbers_finish(&what),
			 "rows", numbers_finish(&rows));
}

json_t *fact_table_json(const struct fact_table *table)
{
	const struct totals *all = &table->dimensions[DIMENSION_KIND]->total;
	const struct fact *first = table_at(table->facts, table->facts->count > 0);
	uint64_t period = first ? first->totals.weight / (first->totals.samples ?: 1) : 0;
	bool has_hardware = all->latency_samples || all->weight_apart;
	json_t *dimensions = json_array(), *projections = json_array(), *hosts = json_array();

	for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++)
		json_array_append_new(dimensions, values_json(table->dimensions[dimension]));
	for (size_t i = 0; i < table->projections; i++)
		json_array_append_new(projections,
				      projection_json(&table->facts[i], period, has_hardware));
	vec_each(host, &table->steps.hosts.texts)
		json_array_append_new(hosts, json_name(*host));
	return json_pack("{so so so so so sb so}", "steps",
			 json_columns(time_steps_json(&table->steps), NULL), "hosts", hosts,
			 "dimensions", dimensions, "calls", call_paths_json(&table->calls),
			 "period", json_count(period), "has_hardware", has_hardware, "projections",
			 projections);
}

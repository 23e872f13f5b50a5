/* The data of the HTML report. The page's script draws it. */
#include "output/advice_output.h"
#include "output/heading.h"
#include "output/html_page.h"
#include "output/json.h"
#include "output/layout_output.h"
#include "output/sharing_output.h"
#include "output/summary.h"
#include "output/writer.h"
#include "profile/busiest.h"
#include "util/clock.h"
#include "util/scope.h"
#include "version.h"

/* These keep the page small enough to send. */
enum {
	MOST_ROWS = 4000,
	MOST_LAYOUTS = 150,
	MOST_LINES = 12,
	MOST_PROCESSES = 12,
	TREND_TYPES = 6,
};

#define LEAST_TREND_PERCENT 0.5 /* of one snapshot; lighter types count as "other" there */

struct html {
	const struct report_options *options;
	struct query *pages, *mappings, *types, *code;
	struct query *pages_by_time, *types_by_time;
	struct layouts layouts;
	struct busiest busiest;
};

static void *html_create(const struct report_options *options)
{
	struct html *html = mem_alloc(1, sizeof(*html));
	const struct filter *where = &options->where;

	html->options = options;
	html->pages = query_create(SUMMARY_PAGE_KEYS, where);
	html->mappings = query_create(KEYS(KEY_MAPPING, KEY_PAGE_SIZE), where);
	html->types = query_create(
		KEYS(KEY_COMM, KEY_TYPE, KEY_TYPE_MISS, KEY_PAGE_SIZE, KEY_OP, KEY_TLB), where);
	html->code = query_create(KEYS(KEY_TYPE, KEY_TYPE_MISS, KEY_FIELD, KEY_DSO, KEY_SYMBOL,
				       KEY_SRCLINE, KEY_CALLER),
				  where);
	html->pages_by_time = query_create(KEYS(KEY_TIME, KEY_PAGE_SIZE), where);
	html->types_by_time = query_create(KEYS(KEY_TIME, KEY_TYPE), NULL);
	html->types_by_time->types_by_name = true;
	layouts_init(&html->layouts, where);
	busiest_init(&html->busiest, PART_ROWS | PART_FRAMES | PART_REGIONS | PART_LINES, where);
	return html;
}

static void html_destroy(void *state)
{
	struct html *html = state;

	query_destroy(html->pages);
	query_destroy(html->mappings);
	query_destroy(html->types);
	query_destroy(html->code);
	query_destroy(html->pages_by_time);
	query_destroy(html->types_by_time);
	layouts_clear(&html->layouts);
	busiest_clear(&html->busiest);
	free(html);
}

static void add_to_trend(struct html *html, const struct profile *profile)
{
	scoped_query *types = query_create(html->types_by_time->keys, &html->options->where);
	struct query_group group;

	query_add(html->pages_by_time, profile);
	query_add(types, profile);
	for (size_t i = 0; query_group(types, i, &group); i++)
		if (group.values[KEY_TYPE].known &&
		    percent_of(group.totals.weight, types->total.weight) >= LEAST_TREND_PERCENT)
			query_add_values(html->types_by_time, group.values, &group.totals);
}

static void html_add(void *state, const struct profile *profile)
{
	struct html *html = state;

	query_add(html->pages, profile);
	query_add(html->mappings, profile);
	query_add(html->types, profile);
	query_add(html->code, profile);
	add_to_trend(html, profile);
	layouts_add(&html->layouts, profile);
	busiest_add(&html->busiest, profile);
}

static json_t *columns_json(const struct query *query)
{
	json_t *columns = json_pack("[sssss]", "samples", "weight", "latency_cycles",
				    "latency_samples", "type_layout");

	for (size_t i = 0; i < query->keys.count; i++)
		json_array_append_new(columns, json_string(key_infos[query->keys.items[i]].name));
	return columns;
}

/* {"columns": [...], "rows": [[...], ...]}, heaviest first. */
static json_t *table_json(struct query *query, size_t most_rows)
{
	json_t *rows = json_array();
	struct query_group group;

	query_sort(query, ORDER_WEIGHT);
	for (size_t index = 0; index < most_rows && query_group(query, index, &group); index++) {
		json_t *row = json_pack("[ooooo]", json_count(group.totals.samples),
					json_count(group.totals.weight),
					json_count(group.totals.latency_cycles),
					json_count(group.totals.latency_samples),
					json_count(group.values[KEY_TYPE].number));

		for (size_t i = 0; i < query->keys.count; i++)
			json_array_append_new(row,
					      json_key_value(query->keys.items[i],
							     group.values[query->keys.items[i]]));
		json_array_append_new(rows, row);
	}
	return json_pack("{so so}", "columns", columns_json(query), "rows", rows);
}

static json_t *program_pages_json(const struct html *html)
{
	scoped_query *pages = query_create(KEYS(KEY_PAGE_SIZE), NULL);
	struct query_group group;

	for (size_t i = 0; query_group(html->mappings, i, &group); i++)
		if (group.values[KEY_PAGE_SIZE].known &&
		    !is_kernel_memory(group.values[KEY_MAPPING]))
			query_add_values(pages, group.values, &group.totals);
	return table_json(pages, SIZE_MAX);
}

static json_t *layouts_json(const struct html *html)
{
	scoped_query *types = query_regroup(html->types, KEYS(KEY_TYPE));
	json_t *layouts = json_array();
	struct query_group group;
	struct layout layout;

	for (size_t i = 0; i < MOST_LAYOUTS && query_group(types, i, &group); i++) {
		if (!group.values[KEY_TYPE].known)
			continue;
		layout_build(&html->layouts, group.values[KEY_TYPE], &layout);
		json_array_append_new(layouts, layout_json(&layout, false));
		layout_free(&layout);
	}
	return layouts;
}

static json_t *trend_json(const struct html *html)
{
	scoped_query *types = query_regroup(html->types_by_time, KEYS(KEY_TYPE));
	scoped_query *heaviest = query_create(KEYS(KEY_TYPE), NULL);
	scoped_query *series = query_create(html->types_by_time->keys, NULL);
	json_t *runs = json_array();
	struct query_group group;

	for (size_t i = 0; i < TREND_TYPES && query_group(types, i, &group); i++)
		query_add_values(heaviest, group.values, &group.totals);
	for (size_t i = 0; query_group(html->types_by_time, i, &group); i++)
		if (query_find(heaviest, group.values))
			query_add_values(series, group.values, &group.totals);
	vec_each(run, &html->busiest.profile->runs)
		json_array_append_new(runs,
				      json_pack("[oo]", json_count(run->start_unix_ns / NS_PER_MS),
						json_count(run->duration_ns / NS_PER_MS)));
	return json_pack("{so so so}", "runs", runs, "pages",
			 table_json(html->pages_by_time, SIZE_MAX), "types",
			 table_json(series, SIZE_MAX));
}

static json_t *memory_json(const struct profile *profile)
{
	struct advice_report report;

	advice_report_init(&report, profile);
	json_t *document = advice_json(&report),
	       *processes = json_object_get(document, "processes");

	while (json_array_size(processes) > MOST_PROCESSES)
		json_array_remove(processes, json_array_size(processes) - 1);
	advice_report_deinit(&report);
	return document;
}

static json_t *contention_json(const struct profile *profile)
{
	struct sharing sharing;

	sharing_find(profile, &(struct sharing_options){ 0 }, &sharing);
	json_t *document = sharing_json(profile, &sharing, MOST_LINES);

	sharing_free(&sharing);
	return document;
}

static json_t *setting_json(const struct html *html)
{
	const struct run_totals *runs = &html->pages->runs;
	json_t *where = json_array();

	vec_each(condition, &html->options->where.conditions) {
		scoped_free char *text =
			str_format("%s%s%s", key_infos[condition->key].name,
				   condition->negated ? "!=" : "=", condition->text);

		json_array_append_new(where, json_name(text));
	}
	return json_pack("{ss so so so so}", "version", PGBPF_VERSION, "host",
			 json_name(runs->several_hosts ? NULL : runs->host), "cpus",
			 json_count(runs->cpus), "thp_enabled", json_name(runs->thp_enabled),
			 "where", where);
}

static void html_write(void *state, FILE *out)
{
	const struct html *html = state;
	json_t *data = heading_json(html->pages);

	json_object_update_new(data, setting_json(html));
	json_object_set_new(data, "pages", table_json(html->pages, SIZE_MAX));
	json_object_set_new(data, "program_pages", program_pages_json(html));
	json_object_set_new(data, "types",
			    table_json(html->types, html->options->top ?: MOST_ROWS));
	json_object_set_new(data, "code", table_json(html->code, MOST_ROWS));
	json_object_set_new(data, "layouts", layouts_json(html));
	json_object_set_new(data, "trend", trend_json(html));
	json_object_set_new(data, "memory", memory_json(html->busiest.profile));
	json_object_set_new(data, "sharing", contention_json(html->busiest.profile));
	html_page_write(data, out);
}

const struct report_writer html_writer = { PART_ALL, html_create, html_add, html_write,
					   html_destroy };

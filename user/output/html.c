/* The data of the HTML report. The page's script draws it. */
#include <sys/param.h>

#include "analysis/sharing_merge.h"
#include "output/advice_output.h"
#include "output/heading.h"
#include "output/html_page.h"
#include "output/json.h"
#include "output/layout_output.h"
#include "output/dropped.h"
#include "output/sharing_output.h"
#include "output/summary.h"
#include "output/trend.h"
#include "output/writer.h"
#include "profile/busiest.h"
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

struct html {
	const struct report_options *options;
	struct query *pages, *program_pages, *types, *code;
	struct trend trend;
	struct type_uses layouts;
	struct bounded_merge busiest;
	struct bounded_merge sharing;
	struct filter who; /* some of the options' conditions, whose texts it borrows */
};

static void *html_create(const struct report_options *options)
{
	struct html *html = mem_alloc(1, sizeof(*html));
	const struct filter *where = &options->where;

	html->options = options;
	html->pages = query_create(SUMMARY_PAGE_KEYS, where);
	html->program_pages = query_create(KEYS(KEY_PAGE_SIZE), NULL);
	html->types = query_create(
		KEYS(KEY_COMM, KEY_DSO, KEY_TYPE, KEY_TYPE_MISS, KEY_PAGE_SIZE, KEY_OP, KEY_TLB),
		where);
	html->code = query_create(KEYS(KEY_TYPE, KEY_TYPE_MISS, KEY_FIELD, KEY_DSO, KEY_SYMBOL,
				       KEY_SRCLINE, KEY_CALLER),
				  where);
	html->types->is_bounded = html->code->is_bounded = true;
	html->pages->joins_pmu = html->types->joins_pmu = true;
	trend_init(&html->trend, where, 1);
	type_uses_init(&html->layouts, where);
	vec_each(condition, &where->conditions)
		if (key_infos[condition->key].owner == OWNER_PROCESS)
			vec_push(&html->who.conditions, *condition);
	bounded_merge_init(&html->busiest, &html->who);
	bounded_merge_init(&html->sharing, &html->who);
	return html;
}

static void html_destroy(void *state)
{
	struct html *html = state;

	query_destroy(html->pages);
	query_destroy(html->program_pages);
	query_destroy(html->types);
	query_destroy(html->code);
	trend_clear(&html->trend);
	type_uses_clear(&html->layouts);
	bounded_merge_clear(&html->busiest);
	bounded_merge_clear(&html->sharing);
	vec_free(&html->who.conditions);
	free(html);
}

static void add_program_pages(struct html *html, const struct profile *profile)
{
	scoped_query *mappings =
		query_create(KEYS(KEY_MAPPING, KEY_PAGE_SIZE), &html->options->where);

	query_add(mappings, profile);
	query_each(group, mappings)
		if (group.values[KEY_PAGE_SIZE].known && !is_of_kernel(group.values[KEY_MAPPING]))
			query_add_values(html->program_pages, group.values, &group.totals);
}

static void html_add(void *state, const struct profile *profile)
{
	struct html *html = state;

	query_add(html->pages, profile);
	add_program_pages(html, profile);
	query_add(html->types, profile);
	query_add(html->code, profile);
	trend_add(&html->trend, profile);
	type_uses_add(&html->layouts, profile);
	busiest_add(&html->busiest, profile);
	sharing_merge_add(&html->sharing, profile);
}

static json_t *columns_json(const struct query *query)
{
	json_t *columns = json_pack("[ssssss]", "samples", "weight", "accesses", "latency_cycles",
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
		json_t *row = json_pack("[oooooo]", json_count(group.totals.samples),
					json_count(group.totals.weight),
					json_count(totals_accesses(&group.totals)),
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

static json_t *layouts_json(const struct html *html)
{
	scoped_query *types = query_regroup(html->types, KEYS(KEY_TYPE));
	json_t *layouts = json_array();
	struct query_group group;

	for (size_t i = 0; i < MOST_LAYOUTS && query_group(types, i, &group); i++) {
		if (!group.values[KEY_TYPE].known || !group.totals.samples ||
		    !strcmp(group.values[KEY_TYPE].text, QUERY_OTHER))
			continue;
		json_array_append_new(layouts,
				      layout_json(&html->layouts, group.values[KEY_TYPE], false));
	}
	return layouts;
}

static json_t *trend_json(const struct trend *trend)
{
	scoped_query *types = trend_of_heaviest_types(trend, TREND_TYPES);

	return json_pack("{so so so}", "periods", trend_periods_json(trend), "pages",
			 table_json(trend->pages, SIZE_MAX), "types", table_json(types, SIZE_MAX));
}

static json_t *memory_json(struct bounded_merge *busiest)
{
	struct advice_report report;

	busiest_finish(busiest);
	advice_report_init(&report, busiest->profile);
	struct advice_report shown = report;

	shown.findings.count = MIN(shown.findings.count, MOST_PROCESSES);
	shown.services.count = MIN(shown.services.count, MOST_PROCESSES);
	json_t *document = advice_json(&shown);

	advice_report_deinit(&report);
	return dropped_add_json(document, &busiest->dropped, busiest->profile);
}

static json_t *contention_json(struct bounded_merge *merge)
{
	struct sharing sharing;

	sharing_merge_finish(merge);
	sharing_find(merge->profile, &(struct sharing_options){ 0 }, &sharing);
	json_t *document = sharing_json(merge->profile, &sharing, MOST_LINES);

	sharing_free(&sharing);
	return dropped_add_json(document, &merge->dropped, merge->profile);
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
	struct html *html = state;
	json_t *data = heading_json(html->pages);

	json_object_update_new(data, setting_json(html));
	json_object_set_new(data, "left_out", left_out_json(&html->options->left_out));
	json_object_set_new(data, "pages", table_json(html->pages, SIZE_MAX));
	json_object_set_new(data, "program_pages", table_json(html->program_pages, SIZE_MAX));
	json_object_set_new(data, "types",
			    table_json(html->types, html->options->top ?: MOST_ROWS));
	json_object_set_new(data, "code", table_json(html->code, MOST_ROWS));
	json_object_set_new(data, "layouts", layouts_json(html));
	json_object_set_new(data, "trend", trend_json(&html->trend));
	json_object_set_new(data, "memory", memory_json(&html->busiest));
	json_object_set_new(data, "sharing", contention_json(&html->sharing));
	html_page_write(data, out);
}

const struct report_writer html_writer = { PART_ALL, html_create, html_add, html_write,
					   html_destroy };

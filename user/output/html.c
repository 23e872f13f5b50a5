/* The data of the HTML report. The page's script narrows, sums and draws it. */
#include "analysis/sharing_merge.h"
#include "output/changes_output.h"
#include "output/heading.h"
#include "output/html_code.h"
#include "output/html_memory.h"
#include "output/html_page.h"
#include "output/json.h"
#include "output/layout_output.h"
#include "output/summary.h"
#include "output/writer.h"
#include "profile/busiest.h"
#include "util/clock.h"
#include "util/scope.h"
#include "version.h"

enum {
	MOST_LAYOUTS = 150,
	NOTED_SERVICES = 50,
};

/* Those of HOT_DATA_KEYS that the summary's notes read. */
#define NOTE_KEYS                                                                                  \
	KEY_TYPE, KEY_TYPE_MISS, KEY_DSO, KEY_DEBUG_PACKAGE, KEY_SRCLINE, KEY_PAGE_SIZE, KEY_OP,   \
		KEY_LOCALITY

struct html {
	const struct report_options *options;
	struct fact_table facts;
	struct type_uses layouts;
	struct bounded_merge busiest, sharing;
	struct filter who; /* some of the options' conditions, whose texts it borrows */
	struct profile *sites;
	struct chronicle chronicle;
	struct overlaps overlaps;
	struct names contained_packages;
	bool has_stores; /* whatever the filter: without, a PMU may have had no event for them */
};

static void *html_create(const struct report_options *options)
{
	struct html *html = mem_new(struct html, .options = options, .sites = profile_create());
	const struct filter *where = &options->where;

	fact_table_init(&html->facts, where);
	type_uses_init(&html->layouts, where);
	vec_each(condition, &where->conditions)
		if (key_infos[condition->key].owner == OWNER_PROCESS)
			vec_push(&html->who.conditions, *condition);
	bounded_merge_init(&html->busiest, &html->who);
	bounded_merge_init(&html->sharing, &html->who);
	chronicle_init(&html->chronicle, where);
	overlaps_init(&html->overlaps, where);
	return html;
}

static void html_destroy(void *state)
{
	struct html *html = state;

	fact_table_clear(&html->facts);
	type_uses_clear(&html->layouts);
	bounded_merge_clear(&html->busiest);
	bounded_merge_clear(&html->sharing);
	vec_free(&html->who.conditions);
	profile_destroy(html->sites);
	chronicle_clear(&html->chronicle);
	overlaps_deinit(&html->overlaps);
	names_clear(&html->contained_packages);
	free(html);
}

static void html_add(void *state, const struct profile *profile)
{
	struct html *html = state;

	fact_table_add(&html->facts, profile);
	type_uses_add(&html->layouts, profile);
	busiest_add(&html->busiest, profile);
	sharing_merge_add(&html->sharing, profile);
	html_code_add(&html->sites, profile, &html->options->where);
	chronicle_add(&html->chronicle, profile);
	overlaps_add(&html->overlaps, profile);
	summary_note_contained(&html->contained_packages, profile);
	table_each(const struct profile_row, row, &profile->rows)
		html->has_stores |= row->facts.op == OP_STORE;
}

/* The script gives the fields their heat, from the facts. */
static json_t *layouts_json(const struct html *html)
{
	scoped_query *types = type_uses_by_type(&html->layouts);
	json_t *layouts = json_array();
	struct query_group group;

	for (size_t i = 0; i < MOST_LAYOUTS && query_group(types, i, &group); i++) {
		json_t *layout = layout_json(&html->layouts, group.values[KEY_TYPE], false);

		json_object_set_new(
			layout, "fields",
			json_columns(json_incref(json_object_get(layout, "fields")),
				     "field type offset size depth bit_offset bits hole_before"));
		json_array_append_new(layouts, layout);
	}
	return json_columns(
		layouts,
		"type type_layout weight size line_bytes hole_bytes padding_bytes regroup fields");
}

/* What the text report would print. */
struct capture {
	FILE *out;
	char *text;
	size_t size;
};

static FILE *capture_start(struct capture *capture)
{
	return capture->out = mem_stream(&capture->text, &capture->size);
}

static json_t *capture_finish(struct capture *capture)
{
	fclose(capture->out);
	scoped_free char *text = capture->text;
	json_t *lines = json_array();

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			json_array_append_new(lines, json_name(line));
	return lines;
}

static json_t *notes_json(const struct html *html, const struct query *data,
			  const struct overlaps *overlaps)
{
	struct capture capture;
	FILE *out = capture_start(&capture);

	summary_print_locality(data, overlaps, NULL, out);
	summary_print_coverage(data, &html->contained_packages, out);
	return capture_finish(&capture);
}

/* The summary's last lines: of all, and of each service by itself. */
static json_t *all_notes_json(const struct html *html)
{
	scoped_query *data = fact_table_query(&html->facts, KEYS(KEY_SERVICE, NOTE_KEYS));
	scoped_query *services = query_regroup(data, KEYS(KEY_SERVICE));
	scoped(overlaps_deinit) struct overlaps none;
	json_t *each = json_array();
	struct query_group service;

	overlaps_init(&none, NULL);
	for (size_t i = 0; i < NOTED_SERVICES && query_group(services, i, &service); i++) {
		const char *name = service.values[KEY_SERVICE].text;
		scoped_query *own = query_create(KEYS(NOTE_KEYS), NULL);

		own->runs = data->runs;
		query_each(group, data)
			if (same_text(group.values[KEY_SERVICE].text, name))
				query_add_values(own, group.values, &group.totals);
		json_array_append_new(each, json_pack("{so so}", "service", json_name(name),
						      "lines", notes_json(html, own, &none)));
	}
	return json_pack("{so so}", "lines", notes_json(html, data, &html->overlaps), "services",
			 each);
}

static json_t *caveats_json(const struct html *html)
{
	struct capture capture;

	heading_print_caveats(html->facts.dimensions[DIMENSION_KIND], capture_start(&capture));
	return capture_finish(&capture);
}

static json_t *omissions_json(const struct html *html)
{
	struct capture capture;

	left_out_print(&html->options->left_out, capture_start(&capture));
	return capture_finish(&capture);
}

/* What the script needs to take a name as --where does, and to write a command. */
static json_t *command_line_json(const struct report_options *options)
{
	static const char *const shorthands[] = {
		[SHORTHAND_TYPE] = "type",
		[SHORTHAND_CGROUP] = "cgroup",
		[SHORTHAND_ID] = "id",
		[SHORTHAND_FUNCTION] = "function",
		[SHORTHAND_FILE_NAME] = "file-name",
		[SHORTHAND_PATH] = "path",
		[SHORTHAND_DATA] = "data",
	};
	const struct saved_inputs *inputs = &options->inputs;
	json_t *where = json_array(), *keys = json_object(), *aliases = json_object();

	vec_each(condition, &options->where.conditions)
		json_array_append_new(where,
				      json_pack("{ss sb so}", "key", key_infos[condition->key].name,
						"negated", condition->negated, "text",
						json_name(condition->text)));
	for (const struct key_info *key = key_infos; key < key_infos + KEY_COUNT; key++)
		json_object_set_new(keys, key->name,
				    json_pack("{so sb sb}", "shorthand",
					      json_name(shorthands[key->shorthand]), "is_text",
					      value_has_text(key->kind), "is_who",
					      key->owner == OWNER_PROCESS));
	for (size_t i = 0; i < ARRAY_SIZE(key_aliases); i++)
		if (key_aliases[i].keys.count == 1)
			json_object_set_new(
				aliases, key_aliases[i].name,
				json_string(key_infos[key_aliases[i].keys.items[0]].name));
	return json_pack(
		"{ss so so so so so so so}", "program", command_program(), "inputs",
		json_name(inputs->words), "since", json_count(inputs->since_unix_ns / NS_PER_MS),
		"until", json_count(inputs->until_unix_ns / NS_PER_MS), "top",
		json_count(options->top), "where", where, "keys", keys, "aliases", aliases);
}

static json_t *setting_json(const struct html *html, const struct run_totals *runs)
{
	return json_pack("{ss so so so ss sb sb}", "version", PGBPF_VERSION, "host",
			 json_name(runs->several_hosts ? NULL : runs->host), "cpus",
			 json_count(runs->cpus), "thp_enabled", json_name(runs->thp_enabled),
			 "unit_meaning", unit_meaning(runs->unit), "undated", runs->is_undated,
			 "stores_measured", runs->unit != UNIT_ACCESSES || html->has_stores);
}

static void html_write(void *state, FILE *out)
{
	struct html *html = state;
	const struct report_options *options = html->options;
	const struct query *all = html->facts.dimensions[DIMENSION_KIND];
	json_t *data = heading_json(all);

	fact_table_finish(&html->facts);
	json_object_update_new(data, setting_json(html, &all->runs));
	json_object_set_new(data, "command_line", command_line_json(options));
	json_object_set_new(data, "caveats", caveats_json(html));
	json_object_set_new(data, "left_out", omissions_json(html));
	json_object_set_new(data, "notes", all_notes_json(html));
	json_object_set_new(data, "changes", changes_json(&html->chronicle, options));
	json_object_set_new(data, "layouts", layouts_json(html));
	json_object_set_new(data, "memory",
			    html_advice_json(&html->busiest, &html->facts, options));
	json_object_set_new(data, "sharing", html_sharing_json(&html->sharing, &html->facts));
	json_object_set_new(data, "functions", html_code_json(html->sites, &html->facts, options));
	json_object_set_new(data, "facts", fact_table_json(&html->facts));
	html_page_write(data, out);
}

const struct report_writer html_writer = { PART_ALL, html_create, html_add, html_write,
					   html_destroy };

/* One table of totals by keys, as text, JSON or CSV. */
#include <inttypes.h>
#include <string.h>

#include "output/changes_output.h"
#include "output/grid.h"
#include "output/heading.h"
#include "output/json.h"
#include "output/namesakes.h"
#include "output/writer.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	TEXT_ROWS = 30,
	TEXT_ROWS_PER_TIME = 5
};

struct rows {
	const struct report_options *options;
	struct query *query;
	struct query *steps; /* by time alone, where that is one of the keys; else NULL */
	struct namesakes namesakes;
	struct chronicle chronicle;
};

/* With no --sort, JSON stands for the summary. */
static bool tells_changes(const struct rows *rows)
{
	return rows->options->format == FORMAT_JSON && !rows->options->sort.count;
}

static void *rows_create(const struct report_options *options)
{
	struct rows *rows = mem_alloc(1, sizeof(*rows));
	struct key_list usual = KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_PAGE_SIZE);

	rows->options = options;
	rows->query = query_create(options->sort.count ? options->sort : usual, &options->where);
	rows->query->step_seconds = options->step_ns / NS_PER_SECOND;
	rows->query->joins_pmu = key_list_can_join(&rows->query->keys);
	chronicle_init(&rows->chronicle, &options->where);
	return rows;
}

static void rows_add(void *state, const struct profile *profile)
{
	struct rows *rows = state;

	query_add(rows->query, profile);
	if (tells_changes(rows))
		chronicle_add(&rows->chronicle, profile);
}

static void rows_destroy(void *state)
{
	struct rows *rows = state;

	namesakes_clear(&rows->namesakes);
	chronicle_clear(&rows->chronicle);
	query_destroy(rows->steps);
	query_destroy(rows->query);
	free(rows);
}

static bool next_row(const struct rows *rows, size_t index, struct query_group *group)
{
	return (!rows->options->top || index < rows->options->top) &&
	       query_group(rows->query, index, group);
}

static double row_percent(const struct rows *rows, const struct query_group *group)
{
	return percent_of(group->totals.weight, rows->query->total.weight);
}

static double step_percent(const struct rows *rows, const struct query_group *group)
{
	return percent_of(group->totals.weight, query_find(rows->steps, group->values)->weight);
}

static bool has_latency(const struct rows *rows)
{
	return rows->query->total.latency_samples > 0;
}

static json_t *row_json(const struct rows *rows, const struct query_group *group)
{
	struct short_text layout = namesakes_layout(&rows->namesakes, group->values[KEY_TYPE]);
	const struct totals *totals = &group->totals;
	json_t *row = json_group(rows->query, group);

	if (*layout.text)
		json_object_set_new(row, "type_layout", json_string(layout.text));
	json_object_set_new(row, "samples", json_count(totals->samples));
	json_object_set_new(row, "weight", json_count(totals->weight));
	json_object_set_new(row, "percent", json_rounded(row_percent(rows, group)));
	if (rows->steps)
		json_object_set_new(row, "step_percent", json_rounded(step_percent(rows, group)));
	if (query_has_stores_apart(rows->query))
		json_object_set_new(row, "stores_apart", json_count(totals->weight_apart));
	if (has_latency(rows))
		json_object_set_new(row, "latency", json_latency(totals));
	return row;
}

/* Row by row: a million of them as Jansson objects would take a gigabyte. */
static void write_json(struct rows *rows, FILE *out)
{
	json_t *heading = heading_json(rows->query);
	struct query_group group;

	json_object_set_new(heading, "left_out", left_out_json(&rows->options->left_out));
	if (tells_changes(rows))
		json_object_set_new(heading, "changes",
				    changes_json(&rows->chronicle, rows->options));
	json_print_members(heading, out);
	fputs(",\n \"rows\": [", out);
	for (size_t i = 0; next_row(rows, i, &group); i++) {
		fputs(i ? ",\n  " : "\n  ", out);
		json_write(row_json(rows, &group), out);
	}
	fputs("\n ]}\n", out);
}

static void write_csv_text(const char *text, FILE *out)
{
	scoped_free char *safe = text_safe(text);
	/* A spreadsheet would run it as a formula. */
	bool is_formula = strspn(safe + strspn(safe, " "), "=+-@") > 0;

	if (!is_formula && !strpbrk(safe, "\",;")) {
		fputs(safe, out);
		return;
	}
	fputs(is_formula ? "\"'" : "\"", out);
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fputc('"', out);
}

static void write_csv_value(enum key key, struct key_value value, FILE *out)
{
	scoped_free char *text = key_value_format(key, value);

	if (text && key_infos[key].kind == VALUE_SIZE)
		fprintf(out, "%" PRIu64, value.number);
	else if (text && key_infos[key].kind == VALUE_FLAG)
		fputs(value.number ? "true" : "false", out);
	else if (text)
		write_csv_text(text, out);
	fputc(',', out);
}

static void write_csv(const struct rows *rows, FILE *out)
{
	const struct key_list *keys = &rows->query->keys;
	struct query_group group;

	for (size_t i = 0; i < keys->count; i++)
		fprintf(out, "%s,", key_infos[keys->items[i]].name);
	fprintf(out, "samples,weight,percent%s%s\n", has_latency(rows) ? ",latency" : "",
		rows->steps ? ",step_percent" : "");
	for (size_t index = 0; next_row(rows, index, &group); index++) {
		for (size_t i = 0; i < keys->count; i++)
			write_csv_value(keys->items[i], group.values[keys->items[i]], out);
		fprintf(out, "%" PRIu64 ",%" PRIu64 ",%.2f%s", group.totals.samples,
			group.totals.weight, row_percent(rows, &group),
			has_latency(rows) ? "," : "");
		if (group.totals.latency_samples)
			fprintf(out, "%.2f", totals_latency(&group.totals));
		if (rows->steps)
			fprintf(out, ",%.2f", step_percent(rows, &group));
		fputc('\n', out);
	}
}

static void add_columns(const struct rows *rows, struct grid *grid)
{
	grid_column(grid, unit_title(rows->query->runs.unit), GRID_RIGHT);
	grid_column(grid, "Of step", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(grid, "Samples", GRID_RIGHT);
	grid_column(grid, "Latency", GRID_RIGHT | GRID_OPTIONAL);
	for (size_t i = 0; i < rows->query->keys.count; i++) {
		const struct key_info *info = &key_infos[rows->query->keys.items[i]];
		bool is_number = info->kind == VALUE_NUMBER || info->kind == VALUE_SIZE;

		grid_column(grid, info->title,
			    is_number			 ? GRID_RIGHT
			    : value_has_text(info->kind) ? GRID_SHRINK
							 : GRID_LEFT);
	}
}

static void add_value(const struct rows *rows, struct grid *grid, enum key key,
		      const struct query_group *group)
{
	scoped_free char *text = key_value_format(key, group->values[key]);
	struct short_text layout = namesakes_layout(&rows->namesakes, group->values[KEY_TYPE]);

	if (!text)
		grid_text(grid, STYLE_DIM, key_infos[key].is_optional ? "-" : "unknown");
	else if (key == KEY_TYPE)
		grid_cell(grid, STYLE_NAME, "%s%s%s", text, *layout.text ? " #" : "", layout.text);
	else
		grid_text(grid, key == KEY_FIELD ? STYLE_NAME : STYLE_PLAIN, text);
}

static void add_row(const struct rows *rows, struct grid *grid, const struct query_group *group)
{
	if (!group->totals.weight && group->totals.weight_apart)
		grid_text(grid, STYLE_DIM, "apart");
	else
		grid_cell(grid, STYLE_PLAIN, "%.2f%%", row_percent(rows, group));
	if (rows->steps && rows->query->keys.count > 1 && group->totals.weight)
		grid_cell(grid, STYLE_PLAIN, "%.2f%%", step_percent(rows, group));
	else
		grid_text(grid, STYLE_PLAIN, NULL);
	grid_text(grid, STYLE_PLAIN, format_count(group->totals.samples).text);
	if (group->totals.latency_samples)
		grid_cell(grid, STYLE_PLAIN, "%.0f", totals_latency(&group->totals));
	else
		grid_text(grid, STYLE_DIM, has_latency(rows) ? "-" : NULL);
	for (size_t i = 0; i < rows->query->keys.count; i++)
		add_value(rows, grid, rows->query->keys.items[i], group);
}

/* Text by time first runs oldest to newest, and is cut within each time, not as a whole. */
static bool is_trend(const struct rows *rows)
{
	return rows->options->format == FORMAT_TEXT && rows->query->keys.items[0] == KEY_TIME &&
	       !rows->options->top;
}

static void write_text(const struct rows *rows, FILE *out)
{
	size_t limit = is_trend(rows) ? TEXT_ROWS_PER_TIME : rows->options->top ?: TEXT_ROWS;
	uint64_t time = 0, rank = 0, cut_rows = 0, cut_weight = 0;
	struct query_group group;
	struct grid grid = { 0 };

	heading_print(rows->query, out);
	if (!rows->query->total.samples)
		return;
	add_columns(rows, &grid);
	for (size_t i = 0; query_group(rows->query, i, &group); i++, rank++) {
		if (is_trend(rows) && group.values[KEY_TIME].number != time) {
			time = group.values[KEY_TIME].number;
			rank = 0;
		}
		if (rank < limit)
			add_row(rows, &grid, &group);
		cut_rows += rank >= limit;
		cut_weight += rank >= limit ? group.totals.weight : 0;
	}
	fputc('\n', out);
	grid_print(&grid, out);
	if (cut_rows)
		text_print(out, STYLE_DIM, "%.2f%% more in %s other row%s. --top N shows N rows.\n",
			   percent_of(cut_weight, rows->query->total.weight),
			   format_count(cut_rows).text, plural(cut_rows));
}

static void rows_write(void *state, FILE *out)
{
	struct rows *rows = state;

	query_drop_unsampled(rows->query);
	query_sort(rows->query,
		   is_trend(rows) ? ORDER_TIME : report_order(rows->options, rows->query));
	if (key_list_has(&rows->query->keys, KEY_TIME))
		rows->steps = query_regroup(rows->query, KEYS(KEY_TIME));
	rows->namesakes = namesakes_find(rows->query);
	if (rows->options->format == FORMAT_JSON)
		write_json(rows, out);
	else if (rows->options->format == FORMAT_CSV)
		write_csv(rows, out);
	else
		write_text(rows, out);
}

const struct report_writer rows_writer = { PART_PMU, rows_create, rows_add, rows_write,
					   rows_destroy };

#include "output/diff_output.h"

#include <sys/param.h>

#include "output/grid.h"
#include "output/heading.h"
#include "output/json.h"
#include "util/scope.h"

enum {
	TEXT_ROWS = 20
};

static json_t *row_json(const struct diff_row *row)
{
	struct query_group group;

	query_group(row->query, row->index, &group);
	json_t *object = json_group(row->query, &group);

	json_object_update_new(object, json_pack("{so so so so so sb}", "old_samples",
						 json_count(row->old_samples), "new_samples",
						 json_count(row->new_samples), "old_percent",
						 json_rounded(row->old_percent), "new_percent",
						 json_rounded(row->new_percent), "noise_percent",
						 json_rounded(row->noise_percent), "significant",
						 row->significant));
	return object;
}

static json_t *side_json(const struct query *query)
{
	return json_pack("{ss so so so}", "source", run_totals_source(&query->runs).text, "samples",
			 json_count(query->total.samples), "weight",
			 json_count(query->total.weight), "lost", json_count(query->runs.lost));
}

static void write_json(const struct query *old, const struct query *new, const diff_row_list *rows,
		       size_t shown, const struct left_out *left_out, FILE *out)
{
	json_t *document = json_document();

	json_object_update_new(document, json_pack("{ss so so so}", "unit",
						   word_of(&unit_words, old->runs.unit), "old",
						   side_json(old), "new", side_json(new),
						   "left_out", left_out_json(left_out)));
	json_print_members(document, out);
	fputs(",\n \"rows\": [", out);
	for (size_t i = 0; i < shown; i++) {
		fputs(i ? ",\n  " : "\n  ", out);
		json_write(row_json(&rows->items[i]), out);
	}
	fputs("\n ]}\n", out);
}

static void add_row(struct grid *grid, const struct diff_row *row)
{
	struct query_group group;

	query_group(row->query, row->index, &group);
	grid_text(grid, STYLE_PLAIN, format_percent(row->old_percent).text);
	grid_text(grid, STYLE_PLAIN, format_percent(row->new_percent).text);
	grid_cell(grid, row->significant ? STYLE_BOLD : STYLE_DIM, "%+.1f",
		  row->new_percent - row->old_percent);
	grid_text(grid, STYLE_DIM, row->significant ? NULL : "noise");
	for (size_t i = 0; i < row->query->keys.count; i++) {
		enum key key = row->query->keys.items[i];
		scoped_free char *text = key_value_format(key, group.values[key]);

		grid_text(grid, text && row->significant ? STYLE_PLAIN : STYLE_DIM, text ?: "-");
	}
}

static void write_table(const struct key_list *keys, const diff_row_list *rows, size_t shown,
			FILE *out)
{
	struct grid grid = { 0 };

	grid_column(&grid, "Old", GRID_RIGHT);
	grid_column(&grid, "New", GRID_RIGHT);
	grid_column(&grid, "Change", GRID_RIGHT);
	grid_column(&grid, "", GRID_LEFT | GRID_OPTIONAL);
	for (size_t i = 0; i < keys->count; i++)
		grid_column(&grid, key_infos[keys->items[i]].title,
			    value_has_text(key_infos[keys->items[i]].kind) ? GRID_SHRINK
									   : GRID_LEFT);
	for (size_t i = 0; i < shown; i++)
		add_row(&grid, &rows->items[i]);
	grid_print(&grid, out);
	if (shown < rows->count)
		text_print(out, STYLE_DIM, "And %s more. --top N shows N rows.\n",
			   format_count(rows->count - shown).text);
}

static void write_text(const struct query *old, const struct query *new, const diff_row_list *rows,
		       size_t shown, FILE *out)
{
	size_t significant = 0;

	vec_each(row, rows)
		significant += row->significant;
	fputs("Old: ", out);
	heading_print(old, out);
	fputs("New: ", out);
	heading_print(new, out);
	if (!rows->count)
		return;
	fputc('\n', out);
	write_table(&old->keys, rows, shown, out);
	if (significant)
		fprintf(out,
			"\n%zu of %s shares moved by more than noise. Changes are in points.\n",
			significant, format_count(rows->count).text);
	else
		fputs("\nNothing moved by more than noise.\n", out);
}

void diff_print(const struct query *old, const struct query *new,
		const struct report_options *options, FILE *out)
{
	diff_row_list rows = { 0 };

	diff_queries(old, new, &rows);
	if (options->format == FORMAT_JSON) {
		write_json(old, new, &rows, MIN(rows.count, options->top ?: SIZE_MAX),
			   &options->left_out, out);
	} else {
		write_text(old, new, &rows, MIN(rows.count, options->top ?: TEXT_ROWS), out);
		left_out_print(&options->left_out, out);
	}
	vec_free(&rows);
}

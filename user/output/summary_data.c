/* The summary's table of the hottest data, and its line on how much has a type. */
#include <string.h>

#include "analysis/hot_data.h"
#include "output/brief_name.h"
#include "output/heading.h"
#include "output/namesakes.h"
#include "output/share.h"
#include "output/summary.h"
#include "output/writer.h"
#include "util/scope.h"

struct hot_table {
	struct hot_data hot;
	struct namesakes namesakes;
	struct grid grid;
};

/* The sizes from small to large, then unknown. */
static uint64_t size_of_column(unsigned int column)
{
	return 1ULL << (column + 1) % 64;
}

static void add_columns(struct hot_table *table, enum unit unit)
{
	grid_column(&table->grid, unit_title(unit), GRID_RIGHT);
	grid_column(&table->grid, "Process", GRID_LEFT);
	grid_column(&table->grid, "Type and field", GRID_SHRINK | GRID_FAVOURED);
	for (unsigned int column = 0; column < 64; column++) {
		uint64_t size = size_of_column(column);

		if (table->hot.sizes & size)
			grid_column(&table->grid, size == 1 ? "?" : format_size(size).text,
				    GRID_RIGHT);
	}
	share_add_hardware_columns(&table->grid);
	grid_column(&table->grid, "Hottest in", GRID_SHRINK);
	grid_column(&table->grid, NULL, GRID_SHRINK | GRID_SPARE);
}

static char *describe_miss(const struct key_value *values)
{
	const char *mapping = values[KEY_MAPPING].text;
	char *reason = values[KEY_TYPE_MISS].number == TYPE_MISS_STACK_OPERATION ? str_copy("stack: push, pop, call") :
		key_value_format(KEY_TYPE_MISS, values[KEY_TYPE_MISS]) ?: str_copy("no type");

	for (char *dash = reason; (dash = strchr(dash, '-'));)
		*dash = ' ';
	char *text = str_format("(%s)%s%s", reason, mapping ? " " : "",
				mapping ? basename(mapping) : "");

	free(reason);
	return text;
}

static void add_subject_cell(struct hot_table *table, const struct key_value *values)
{
	const char *field = values[KEY_FIELD].text, *variable = values[KEY_VARIABLE].text;
	struct short_text layout = namesakes_layout(&table->namesakes, values[KEY_TYPE]);

	if (!values[KEY_TYPE].known) {
		scoped_free char *miss = describe_miss(values);

		grid_text(&table->grid, STYLE_DIM, miss);
		return;
	}
	scoped_free char *type = brief_type(values[KEY_TYPE].text);

	grid_cell(&table->grid, STYLE_NAME, "%s%s%s%s%s%s%s%s", type,
		  field && *field != '[' ? "." : "", field ?: "", variable ? " (" : "",
		  variable ?: "", variable ? ")" : "", *layout.text ? " #" : "", layout.text);
}

static void add_size_cells(struct hot_table *table, const struct query *detail)
{
	uint64_t weights[64] = { 0 };
	struct share share = { 0 };

	query_each(group, detail) {
		weights[__builtin_ctzll(page_size_bit(group.values[KEY_PAGE_SIZE]))] +=
			group.totals.weight;
		share_add(&share, &group);
	}
	for (unsigned int column = 0; column < 64; column++) {
		uint64_t size = size_of_column(column), weight = weights[__builtin_ctzll(size)];
		enum style style = size == 1 || !weight ? STYLE_DIM
				   : page_is_huge(size) ? STYLE_GOOD
							: STYLE_WARM;

		if (table->hot.sizes & size)
			grid_text(&table->grid, style,
				  format_percent(percent_of(weight, detail->total.weight)).text);
	}
	share_add_hardware_cells(&table->grid, &share);
}

/* Code with no type is better known by its caller. */
static void add_place_cells(struct grid *grid, const struct hot_row *row, bool has_type)
{
	struct query_group group;
	struct query *lines = hot_row_place(row, &group);
	const struct key_value *values = group.values;
	scoped_free char *symbol =
		values[KEY_SYMBOL].known ? brief_function(values[KEY_SYMBOL].text) : NULL;
	scoped_free char *caller =
		values[KEY_CALLER].known ? brief_function(values[KEY_CALLER].text) : NULL;
	scoped_free char *line = key_value_format(KEY_SRCLINE, values[KEY_SRCLINE]);

	const char *dso = values[KEY_DSO].text, *function = symbol ?: dso ?: "unknown";

	if (caller && (!has_type || !line))
		grid_cell(grid, STYLE_PLAIN, "%s from %s", function, caller);
	else
		grid_text(grid, symbol ? STYLE_PLAIN : STYLE_DIM, function);
	grid_text(grid, STYLE_DIM, line && (has_type || !caller) ? line : symbol ? dso : NULL);
	query_destroy(lines);
}

static void add_row(struct hot_table *table, const struct hot_row *row, uint64_t whole)
{
	struct query_group group;

	query_group(table->hot.subjects, row->rank, &group);
	grid_text(&table->grid, STYLE_BOLD,
		  format_percent(percent_of(group.totals.weight, whole)).text);
	grid_text(&table->grid, STYLE_PLAIN, group.values[KEY_COMM].text ?: "unknown");
	add_subject_cell(table, group.values);
	add_size_cells(table, row->detail);
	add_place_cells(&table->grid, row, group.values[KEY_TYPE].known);
}

void summary_print_hot_data(const struct query *data, const struct report_options *options,
			    FILE *out)
{
	struct hot_table table = { .grid.width_limit = SUMMARY_COLUMNS };

	hot_data_init(&table.hot, data, report_order(options, data), options->top);
	if (table.hot.rows.count) {
		table.namesakes = namesakes_find(table.hot.subjects);
		add_columns(&table, data->runs.unit);
		table_each(const struct hot_row, row, &table.hot.rows)
			add_row(&table, row, data->total.weight);
		fputc('\n', out);
		grid_print(&table.grid, out);
		namesakes_clear(&table.namesakes);
	}
	hot_data_deinit(&table.hot);
}

void summary_print_coverage(const struct query *data, FILE *out)
{
	scoped(type_coverage_deinit) struct type_coverage coverage;
	struct share_list list = { "", 0 };

	type_coverage_init(&coverage, data);
	uint64_t whole = coverage.weight, typed = coverage.typed_weight;
	char **lacking = coverage.lacking;
	scoped_free char *cure =
		lacking[0] ? str_format(" Install debug info for %s%s%s, or give --debug-dir.",
					lacking[0], lacking[1] ? " and " : "", lacking[1] ?: "")
			   : NULL;

	query_each(group, coverage.reasons)
		share_list_add(&list, 3,
			       word_of(&type_miss_words, group.values[KEY_TYPE_MISS].number)
				       ?: "other",
			       percent_of(group.totals.weight, whole));
	if (whole)
		text_paragraph(out, "  ", "Typed: %s of %s%s%s%s.%s",
			       typed ? format_percent(percent_of(typed, whole)).text : "none",
			       data->runs.unit == UNIT_FAULTS ? "faults" : "loads and stores",
			       list.count ? " (" : "", list.text, list.count ? ")" : "",
			       cure ?: "");
}

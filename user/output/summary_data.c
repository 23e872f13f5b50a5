/* The summary's table of the hottest data, and its line on how much has a type. */
#include <string.h>

#include "output/brief_name.h"
#include "output/heading.h"
#include "output/namesakes.h"
#include "output/summary.h"
#include "output/writer.h"
#include "util/scope.h"

enum {
	USUAL_ROWS = 10
};

/* A row of the table: a field, or where the type is unknown, the code that is to blame. */
#define SUBJECT_KEYS                                                                               \
	KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_VARIABLE, KEY_TYPE_MISS, KEY_MAPPING, KEY_DSO,     \
	     KEY_SYMBOL, KEY_CALLER)
#define DETAIL_KEYS KEYS(KEY_PAGE_SIZE, KEY_TLB, KEY_DSO, KEY_SYMBOL, KEY_SRCLINE, KEY_CALLER)

struct hot_row {
	const struct totals *totals; /* its group among the subjects */

	size_t rank;
	struct query *detail;
};

struct hot_table {
	struct query *subjects;
	struct table rows;
	struct namesakes namesakes;
	uint64_t sizes; /* a bit for each that the rows have, and bit 0 for unknown */
	struct grid grid;
};

static bool touches_data(const struct key_value *values)
{
	return values[KEY_OP].number != OP_NONE || values[KEY_PAGE_SIZE].known;
}

static bool is_stack_operation(const struct key_value *values)
{
	return values[KEY_TYPE_MISS].number == TYPE_MISS_STACK_OPERATION;
}

static struct query_group subject_of(const struct query *data, struct query_group group)
{
	struct key_value *values = group.values;

	if (values[KEY_TYPE].known || is_stack_operation(values))
		values[KEY_DSO] = values[KEY_SYMBOL] = values[KEY_CALLER] = (struct key_value){ 0 };
	if (values[KEY_TYPE].known || data->runs.unit != UNIT_FAULTS)
		values[KEY_MAPPING] = (struct key_value){ 0 };
	if (values[KEY_FIELD].known)
		values[KEY_VARIABLE] = (struct key_value){ 0 };
	return group;
}

static uint64_t size_bit(struct key_value size)
{
	return size.known ? size.number : 1;
}

/* Every program pushes and pops, and little can be done about it. */
static bool is_worth_a_row(const struct query *data, const struct query_group *subject)
{
	return percent_of(subject->totals.weight, data->total.weight) >=
	       (is_stack_operation(subject->values) ? 5 : 0.05);
}

static void choose_rows(struct hot_table *table, const struct query *data,
			const struct report_options *options)
{
	struct query_group group;

	for (size_t i = 0; query_group(data, i, &group); i++)
		if (touches_data(group.values))
			query_add_values(table->subjects, subject_of(data, group).values,
					 &group.totals);
	query_sort(table->subjects, report_order(options, data));
	for (size_t i = 0; table->rows.count < (options->top ?: USUAL_ROWS) &&
			   query_group(table->subjects, i, &group);
	     i++)
		if (options->top || options->by_latency || !i || is_worth_a_row(data, &group))
			table_intern(&table->rows,
				     &(struct hot_row){ query_find(table->subjects, group.values),
							i, query_create(DETAIL_KEYS, NULL) });
}

static void gather_details(struct hot_table *table, const struct query *data)
{
	struct query_group group;

	for (size_t i = 0; query_group(data, i, &group); i++) {
		const struct totals *subject =
			query_find(table->subjects, subject_of(data, group).values);
		const struct hot_row *row = table_find(&table->rows, &subject);

		if (row && touches_data(group.values))
			query_add_values(row->detail, group.values, &group.totals);
	}
}

/* A size gets a column where it would move some row off 100%. */
static void choose_sizes(struct hot_table *table)
{
	struct query_group group;

	table_each(const struct hot_row, row, &table->rows) {
		scoped_query *sizes = query_regroup(row->detail, KEYS(KEY_PAGE_SIZE));

		for (size_t i = 0; query_group(sizes, i, &group); i++)
			if (percent_of(group.totals.weight, sizes->total.weight) >= 0.5)
				table->sizes |= size_bit(group.values[KEY_PAGE_SIZE]);
	}
}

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

		if (table->sizes & size)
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
	char *reason = is_stack_operation(values) ? str_copy("stack: push, pop, call") :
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
	struct query_group group;

	for (size_t i = 0; query_group(detail, i, &group); i++) {
		weights[__builtin_ctzll(size_bit(group.values[KEY_PAGE_SIZE]))] +=
			group.totals.weight;
		share_add(&share, &group);
	}
	for (unsigned int column = 0; column < 64; column++) {
		uint64_t size = size_of_column(column), weight = weights[__builtin_ctzll(size)];
		enum style style = size == 1 || !weight ? STYLE_DIM
				   : page_is_huge(size) ? STYLE_GOOD
							: STYLE_WARM;

		if (table->sizes & size)
			grid_text(&table->grid, style,
				  format_percent(percent_of(weight, detail->total.weight)).text);
	}
	share_add_hardware_cells(&table->grid, &share);
}

/* The heaviest line of the heaviest function. Code with no type is better known by its caller. */
static void add_place_cells(struct grid *grid, const struct query *detail, bool has_type)
{
	scoped_query *functions = query_regroup(detail, KEYS(KEY_SYMBOL, KEY_DSO));
	scoped_query *lines =
		query_regroup(detail, KEYS(KEY_SYMBOL, KEY_DSO, KEY_SRCLINE, KEY_CALLER));
	const struct totals *hottest;
	struct query_group group;

	query_group(functions, 0, &group);
	hottest = query_find(functions, group.values);
	for (size_t i = 0;
	     query_group(lines, i, &group) && query_find(functions, group.values) != hottest;)
		i++;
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
}

static void add_row(struct hot_table *table, const struct hot_row *row, uint64_t whole)
{
	struct query_group group;

	query_group(table->subjects, row->rank, &group);
	grid_text(&table->grid, STYLE_BOLD,
		  format_percent(percent_of(group.totals.weight, whole)).text);
	grid_text(&table->grid, STYLE_PLAIN, group.values[KEY_COMM].text ?: "unknown");
	add_subject_cell(table, group.values);
	add_size_cells(table, row->detail);
	add_place_cells(&table->grid, row->detail, group.values[KEY_TYPE].known);
}

void summary_print_hot_data(const struct query *data, const struct report_options *options,
			    FILE *out)
{
	scoped_query *subjects = query_create(SUBJECT_KEYS, NULL);
	struct hot_table table = { .subjects = subjects,
				   .rows = TABLE(struct hot_row, rank),
				   .grid.width_limit = SUMMARY_COLUMNS };

	choose_rows(&table, data, options);
	if (!table.rows.count)
		return;
	gather_details(&table, data);
	choose_sizes(&table);
	table.namesakes = namesakes_find(subjects);
	add_columns(&table, data->runs.unit);
	table_each(struct hot_row, row, &table.rows) {
		add_row(&table, row, data->total.weight);
		query_destroy(row->detail);
	}
	fputc('\n', out);
	grid_print(&table.grid, out);
	namesakes_clear(&table.namesakes);
	table_clear(&table.rows);
}

/* The objects whose debug info would type the most. */
static char *missing_debug_info(const struct query *misses, uint64_t whole)
{
	const char *names[2] = { NULL, NULL };
	struct query_group group;

	for (size_t i = 0; !names[1] && query_group(misses, i, &group); i++)
		if (group.values[KEY_TYPE_MISS].number == TYPE_MISS_NO_DEBUG_INFO &&
		    percent_of(group.totals.weight, whole) >= 5)
			names[names[0] != NULL] = group.values[KEY_DSO].text;
	if (!names[0])
		return str_copy("");
	return str_format(" Install debug info for %s%s%s, or give --debug-dir.", names[0],
			  names[1] ? " and " : "", names[1] ?: "");
}

/* Its debug info is there already, and has no types to give. */
static bool is_assembly(const struct key_value *values)
{
	const char *dot = values[KEY_SRCLINE].text ? strrchr(values[KEY_SRCLINE].text, '.') : NULL;

	return dot && strcasecmp(dot, ".s") == 0;
}

void summary_print_coverage(const struct query *data, FILE *out)
{
	scoped_query *misses = query_create(KEYS(KEY_TYPE_MISS, KEY_DSO), NULL);
	scoped_query *curable = query_create(KEYS(KEY_TYPE_MISS, KEY_DSO), NULL);
	struct share_list list = { "", 0 };
	struct query_group group;
	uint64_t whole = 0;

	for (size_t i = 0; query_group(data, i, &group); i++) {
		if (!touches_data(group.values) || is_stack_operation(group.values))
			continue;
		whole += group.totals.weight;
		if (group.values[KEY_TYPE].known)
			continue;
		query_add_values(misses, group.values, &group.totals);
		if (!is_assembly(group.values))
			query_add_values(curable, group.values, &group.totals);
	}
	query_sort(misses, ORDER_WEIGHT);
	query_sort(curable, ORDER_WEIGHT);
	scoped_query *reasons = query_regroup(misses, KEYS(KEY_TYPE_MISS));
	scoped_free char *cure = missing_debug_info(curable, whole);
	uint64_t typed = whole - misses->total.weight;

	for (size_t i = 0; query_group(reasons, i, &group); i++)
		share_list_add(&list, 3,
			       word_of(&type_miss_words, group.values[KEY_TYPE_MISS].number)
				       ?: "other",
			       percent_of(group.totals.weight, whole));
	if (whole)
		text_paragraph(out, "  ", "Typed: %s of %s%s%s%s.%s",
			       typed ? format_percent(percent_of(typed, whole)).text : "none",
			       data->runs.unit == UNIT_FAULTS ? "faults" : "loads and stores",
			       list.count ? " (" : "", list.text, list.count ? ")" : "", cure);
}

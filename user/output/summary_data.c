/* The summary's tables: of the hottest data, and of the mappings of stripped programs. */
#include <string.h>

#include "analysis/hot_data.h"
#include "output/brief_name.h"
#include "output/heading.h"
#include "output/namesakes.h"
#include "output/share.h"
#include "output/summary.h"
#include "output/writer.h"
#include "profile/standard_library.h"
#include "util/scope.h"

enum {
	MOST_FUNCTIONS = 3,
	FUNCTION_LIST_COLUMNS = 66,
};

struct hot_table {
	enum hot_view view;
	struct hot_data hot;
	struct namesakes namesakes;
	VEC(const char *) types; /* of its rows */
	struct grid grid;
};

/* The sizes from small to large, then unknown. */
static uint64_t size_of_column(unsigned int column)
{
	return 1ULL << (column + 1) % 64;
}

static bool is_of_one_program(const struct hot_data *hot)
{
	scoped_query *programs = query_regroup(hot->subjects, KEYS(KEY_COMM));

	return programs->groups.count == 1;
}

static void add_columns(struct hot_table *table, enum unit unit)
{
	grid_column(&table->grid, unit_title(unit), GRID_RIGHT);
	grid_column(&table->grid, "Process",
		    is_of_one_program(&table->hot) ? GRID_SPARE : GRID_LEFT);
	grid_column(&table->grid, table->view == HOT_MAPPINGS ? "Mapping" : "Type and field",
		    GRID_SHRINK | GRID_FAVOURED);
	for (unsigned int column = 0; column < 64; column++) {
		uint64_t size = size_of_column(column);

		if (table->hot.sizes & size)
			grid_column(&table->grid, size == 1 ? "?" : format_size(size).text,
				    GRID_RIGHT);
	}
	grid_column(&table->grid, "Locality", GRID_OPTIONAL);
	share_add_hardware_columns(&table->grid);
	grid_column(&table->grid, "Hottest in", GRID_SHRINK);
	grid_column(&table->grid, NULL, GRID_SHRINK | GRID_SPARE | GRID_OPTIONAL);
}

static char *describe_miss(const struct key_value *values)
{
	const char *mapping = values[KEY_MAPPING].text;
	uint64_t miss = values[KEY_TYPE_MISS].number;
	char *reason = miss == TYPE_MISS_STACK_OPERATION ? str_copy("stack: push, pop, call") :
		miss == TYPE_MISS_JIT ? str_copy("jit: no object found") :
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

	if (!values[KEY_TYPE].known && variable) {
		grid_cell(&table->grid, STYLE_NAME, "%s (global)", variable);
		return;
	}
	if (!values[KEY_TYPE].known) {
		scoped_free char *miss = describe_miss(values);

		grid_text(&table->grid, STYLE_DIM, miss);
		return;
	}
	/* A library's base class says less than the object's own, which names what it holds. */
	bool is_inherited = field && values[KEY_OBJECT].known &&
			    is_standard_type(values[KEY_OBJECT].text) &&
			    is_standard_type(values[KEY_TYPE].text);
	scoped_free char *type = brief_type_among(values[is_inherited ? KEY_OBJECT : KEY_TYPE].text,
						  table->types.items, table->types.count);
	scoped_free char *path = brief_field(field);
	scoped_free char *name = values[KEY_VIA].known ? brief_via(type, values[KEY_VIA].text)
						       : typed_data_name(type, path, variable);
	scoped_free char *object = values[KEY_OBJECT].known && !is_inherited
					   ? brief_type(values[KEY_OBJECT].text)
					   : NULL;

	grid_cell(&table->grid, STYLE_NAME, "%s%s%s%s%s", object ?: "", object ? " as " : "", name,
		  *layout.text ? " #" : "", layout.text);
}

static void add_mapping_cell(struct grid *grid, const char *name)
{
	bool is_segment = same_text(name, "[shared]") || same_text(name, "[sysv]") ||
			  starts_with(name, "/dev/shm/") || starts_with(name, "/memfd:");

	if (is_segment || *name == '/')
		grid_cell(grid, STYLE_NAME, "%s %s", basename(name),
			  is_segment ? "segment" : "file");
	else
		grid_text(grid, STYLE_NAME, name);
}

static void add_access_cells(struct hot_table *table, const struct hot_row *row)
{
	const struct query *detail = row->detail;
	const char *locality = hot_row_locality(row);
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
	grid_text(&table->grid, same_text(locality, "cached") ? STYLE_DIM : STYLE_PLAIN, locality);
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
	scoped_free char *own_line = key_value_format(KEY_OWN_SRCLINE, values[KEY_OWN_SRCLINE]);
	scoped_free char *line = key_value_format(KEY_SRCLINE, values[KEY_SRCLINE]);

	const char *dso = values[KEY_DSO].text, *function = symbol ?: dso ?: "unknown";

	if (caller && (!has_type || !(own_line || line)))
		grid_cell(grid, STYLE_PLAIN, "%s from %s", function, caller);
	else
		grid_text(grid, symbol ? STYLE_PLAIN : STYLE_DIM, function);
	grid_text(grid, STYLE_DIM,
		  own_line
			  ?: line && (has_type || !caller) ? line
		     : symbol				   ? dso
							   : NULL);
	query_destroy(lines);
}

/* The caller that most samples of a library's function have, or NULL. */
static char *usual_caller(const struct query *callers, const struct query *functions,
			  const struct query_group *function)
{
	const struct totals *totals = query_find(functions, function->values);

	if (!strstr(function->values[KEY_DSO].text ?: "", ".so"))
		return NULL;
	query_each(group, callers)
		if (query_find(functions, group.values) == totals)
			return group.values[KEY_CALLER].known &&
					       2 * group.totals.weight > totals->weight
				       ? brief_function(group.values[KEY_CALLER].text)
				       : NULL;
	return NULL;
}

/* A bare offset says little without its file, unless that is the program. */
static char *describe_function(const struct key_value *values, const char *comm)
{
	const char *symbol = values[KEY_SYMBOL].text, *dso = values[KEY_DSO].text;

	if (!symbol)
		return str_copy(dso ?: "unknown");
	if (starts_with(symbol, "fn@") && dso && !starts_with(dso, comm))
		return str_format("%s in %s", symbol, dso);
	return brief_function(symbol);
}

static void add_functions_cell(struct grid *grid, const struct hot_row *row, const char *comm,
			       uint64_t whole)
{
	scoped_query *functions = query_regroup(row->detail, KEYS(KEY_SYMBOL, KEY_DSO));
	scoped_query *callers = query_regroup(row->detail, KEYS(KEY_SYMBOL, KEY_DSO, KEY_CALLER));
	scoped_free char *list = str_copy("");

	query_each(group, functions) {
		scoped_free char *name = describe_function(group.values, comm);
		scoped_free char *caller =
			group.rank ? NULL : usual_caller(callers, functions, &group);
		char *longer = str_format(
			"%s%s%s%s%s %s", list, group.rank ? ", " : "", name, caller ? " from " : "",
			caller ?: "", format_percent(percent_of(group.totals.weight, whole)).text);

		if (group.rank == MOST_FUNCTIONS ||
		    (group.rank && text_width(longer) > FUNCTION_LIST_COLUMNS)) {
			free(longer);
			break;
		}
		free(list);
		list = longer;
	}
	grid_text(grid, STYLE_PLAIN, list);
	grid_end_row(grid);
}

static void add_row(struct hot_table *table, const struct hot_row *row, uint64_t whole)
{
	struct query_group group;

	query_group(table->hot.subjects, row->rank, &group);
	const char *comm = group.values[KEY_COMM].text ?: "unknown";

	grid_text(&table->grid, STYLE_BOLD,
		  format_percent(percent_of(group.totals.weight, whole)).text);
	grid_text(&table->grid, STYLE_PLAIN, comm);
	if (table->view == HOT_MAPPINGS) {
		add_mapping_cell(&table->grid, group.values[KEY_MAPPING].text);
		add_access_cells(table, row);
		add_functions_cell(&table->grid, row, comm, whole);
	} else {
		add_subject_cell(table, group.values);
		add_access_cells(table, row);
		add_place_cells(&table->grid, row, group.values[KEY_TYPE].known);
	}
}

/* Returns whether it had rows. */
static bool print_table(const struct query *data, struct hot_request request, enum hot_view view,
			bool leads, FILE *out)
{
	/* Both together fit a screen. */
	static const uint64_t leading_rows[] = { [HOT_NAMES] = 10, [HOT_MAPPINGS] = 6 };
	struct hot_table table = { view, .grid.width_limit = SUMMARY_COLUMNS };

	request.view = view;
	request.usual_rows = leading_rows[view] / (leads ? 1 : 2);
	request.least_percent = leads && view == HOT_NAMES ? 0.05 : 0.5;
	hot_data_init(&table.hot, data, &request);
	bool has_rows = table.hot.rows.count;

	if (has_rows) {
		table.namesakes = namesakes_find(table.hot.subjects);
		query_each(group, table.hot.subjects)
			if (group.rank < table.hot.rows.count && group.values[KEY_TYPE].known)
				vec_push(&table.types, group.values[KEY_TYPE].text);
		add_columns(&table, data->runs.unit);
		table_each(const struct hot_row, row, &table.hot.rows)
			add_row(&table, row, data->total.weight);
		fputc('\n', out);
		grid_print(&table.grid, out);
		namesakes_clear(&table.namesakes);
		vec_free(&table.types);
	}
	hot_data_deinit(&table.hot);
	return has_rows;
}

void summary_print_hot_data(const struct query *data, const struct report_options *options,
			    FILE *out)
{
	scoped_query *stripped = stripped_programs(data);
	struct hot_request request = { .stripped = stripped,
				       .order = report_order(options, data),
				       .top = options->top };

	if (2 * stripped->total.weight >= data->total.weight &&
	    print_table(data, request, HOT_MAPPINGS, true, out)) {
		print_table(data, request, HOT_NAMES, false, out);
		return;
	}
	print_table(data, request, HOT_NAMES, true, out);
	print_table(data, request, HOT_MAPPINGS, false, out);
}

#include "top/draw_rows.h"

#include <sys/param.h>

#include "output/heading.h"
#include "output/share.h"
#include "output/summary.h"
#include "top/terminal.h"
#include "util/scope.h"

#define WIDEST_PERCENT "<0.1%"
#define WIDEST_LOCALITY "scattered"

enum {
	MARK_COLUMNS = 2,
	NAME_COLUMN = 3,
	UNKNOWN_SIZE = 1,
	USUAL_COLUMNS = 80,
	WIDE_COLUMNS = 120,
	LEAST_HOTTEST_COLUMNS = 16,
};

/* The smallest of the sizes, with unknown last; 0 if there is none. */
static uint64_t first_size(uint64_t sizes)
{
	uint64_t known = sizes & ~(uint64_t)UNKNOWN_SIZE;

	return known ? known & -known : sizes;
}

/* With a least width, so that it does not move with its figures. */
static void add_column(struct grid *grid, const char *title, unsigned int flags, size_t width)
{
	grid_column(grid, title, flags);
	grid->columns.items[grid->columns.count - 1].width = width;
}

static void add_columns(struct grid *grid, const struct place *place, enum unit unit)
{
	static const char *const titles[] = { [TOP_SERVICES] = "Service",
					      [TOP_DATA] = "Data",
					      [TOP_FIELDS] = "Field",
					      [TOP_CODE] = "Code" };

	add_column(grid, unit_title(unit), GRID_RIGHT, strlen(WIDEST_PERCENT));
	grid_column(grid, "Cores", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(grid, "Samples", GRID_RIGHT | GRID_OPTIONAL);
	add_column(grid, titles[place->level], GRID_SHRINK, place->name_width);
	for (uint64_t left = place->sizes, size; (size = first_size(left)); left -= size)
		add_column(grid, size == UNKNOWN_SIZE ? "?" : format_size(size).text, GRID_RIGHT,
			   strlen(WIDEST_PERCENT));
	if (place->level == TOP_CODE)
		add_column(grid, "None", GRID_RIGHT, strlen(WIDEST_PERCENT));
	add_column(grid, "Locality", GRID_LEFT, strlen(WIDEST_LOCALITY));
	share_add_hardware_columns(grid);
}

static void add_access_cells(struct grid *grid, const struct ranked *row, const struct place *place)
{
	scoped_query *by_size = query_regroup(row->accesses, KEYS(KEY_PAGE_SIZE));
	const char *locality =
		by_size->total.samples
			? hot_row_locality(&(struct hot_row){ .detail = row->accesses })
			: "-";
	/* Code whose few accesses are all on one size must not seem to wait there. */
	uint64_t whole = place->level == TOP_CODE ? row->totals.weight : by_size->total.weight;
	struct share share = { 0 };

	for (uint64_t left = place->sizes, size; (size = first_size(left)); left -= size) {
		struct key_value values[KEY_COUNT] = { [KEY_PAGE_SIZE] = { size != UNKNOWN_SIZE,
									   NULL, size } };
		const struct totals *part = query_find(by_size, values);
		enum style style = size == UNKNOWN_SIZE || !part ? STYLE_DIM
				   : page_is_huge(size)		 ? STYLE_GOOD
								 : STYLE_WARM;

		grid_text(grid, style,
			  format_percent(percent_of(part ? part->weight : 0, whole)).text);
	}
	if (place->level == TOP_CODE)
		grid_text(grid, STYLE_DIM,
			  format_percent(percent_of(whole - by_size->total.weight, whole)).text);
	grid_text(grid, !locality || same_text(locality, "cached") ? STYLE_DIM : STYLE_PLAIN,
		  locality ?: "?");
	query_each(group, row->accesses)
		share_add(&share, &group);
	share_add_hardware_cells(grid, &share);
}

static void add_row(struct grid *grid, struct view *view, const struct ranked *row)
{
	const struct run_totals *runs = &view->data->runs;
	const struct place *place = view_place(view);
	size_t columns_for_cores = place->level == TOP_SERVICES ? USUAL_COLUMNS : WIDE_COLUMNS;
	double cores = percent_of(row->totals.weight, runs->duration_ns) / 100;

	grid_text(grid, STYLE_BOLD,
		  format_percent(percent_of(row->totals.weight, view->ranking.total.weight)).text);
	if (runs->unit != UNIT_CPU_TIME || terminal_columns() < columns_for_cores)
		grid_text(grid, STYLE_PLAIN, NULL);
	else if (cores > 0 && cores < 0.005)
		grid_text(grid, STYLE_PLAIN, "<0.01");
	else
		grid_cell(grid, STYLE_PLAIN, "%.2f", cores);
	grid_text(grid, STYLE_PLAIN,
		  terminal_columns() < WIDE_COLUMNS ? NULL
						    : format_count(row->totals.samples).text);
	grid_text(grid, row->is_known ? STYLE_NAME : STYLE_DIM, row->name);
	add_access_cells(grid, row, place);
}

/* With no cells, the titles. Returns where another column would start. */
static size_t draw_cells(const struct grid *grid, const struct grid_cell *cells, size_t line)
{
	size_t at = MARK_COLUMNS;

	for (size_t i = 0; i < grid->columns.count; i++) {
		const struct grid_column *column = &grid->columns.items[i];

		if (!column->width)
			continue;
		scoped_free char *text =
			grid_shorten(cells ? cells[i].text : column->title, column->width);
		size_t padding = column->flags & GRID_RIGHT ? column->width - text_width(text) : 0;

		terminal_put(line, at + padding, cells ? cells[i].style : STYLE_BOLD, text);
		at += column->width + GRID_GAP;
	}
	return at;
}

/* It has only the room that the other columns leave. */
static void draw_hottest(struct view *view, size_t line, size_t count, size_t at)
{
	const struct place *place = view_place(view);

	if (!view_tells_hottest(view) || at + LEAST_HOTTEST_COLUMNS > terminal_columns())
		return;
	terminal_put(line, at, STYLE_BOLD,
		     is_known_by_data(place->level) ? "Hottest data" : "Hottest in");
	for (size_t i = 0; i < count; i++) {
		scoped_free char *name = ranked_hottest(
			view->ranking.rows.items[place->first_shown + i], view->data, place->level);
		scoped_free char *fitted = grid_shorten(name ?: "", terminal_columns() - at);

		terminal_put(line + 1 + i, at, STYLE_PLAIN, fitted);
	}
}

static void scroll_to_cursor(struct view *view, size_t count)
{
	size_t *first = &view_place(view)->first_shown, rows = view->ranking.rows.count;

	*first = MIN(MIN(*first, view->cursor), rows - MIN(rows, count));
	if (view->cursor >= *first + count)
		*first = view->cursor - count + 1;
}

void draw_rows(struct view *view, size_t line, size_t count)
{
	struct place *place = view_place(view);
	scoped(grid_clear) struct grid grid = { 0 };

	scroll_to_cursor(view, count);
	count = MIN(count, view->ranking.rows.count - place->first_shown);
	add_columns(&grid, place, view->data->runs.unit);
	for (size_t i = 0; i < count; i++)
		add_row(&grid, view, view->ranking.rows.items[place->first_shown + i]);
	place->name_width = grid.columns.items[NAME_COLUMN].width;
	grid_fit(&grid, terminal_columns() - MIN(terminal_columns(), MARK_COLUMNS));
	draw_hottest(view, line, count, draw_cells(&grid, NULL, line));
	for (size_t i = 0; i < count; i++)
		draw_cells(&grid, &grid.cells.items[i * grid.columns.count], line + 1 + i);
	line += 1 + view->cursor - place->first_shown;
	terminal_put(line, 0, STYLE_PLAIN, ">");
	terminal_highlight(line);
}

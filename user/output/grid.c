#include "output/grid.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "util/scope.h"

enum {
	ROOMY_WIDTH = 28,
	LEAST_WIDTH = 12,
	NEARBY_ROWS = 100, /* that a reader may confuse */
};

void grid_column(struct grid *grid, const char *title, unsigned int flags)
{
	vec_push(&grid->columns, (struct grid_column){ text_safe(title ?: ""), flags, 0 });
}

void grid_text(struct grid *grid, enum style style, const char *text)
{
	struct grid_column *column = &grid->columns.items[grid->cells.count % grid->columns.count];
	char *safe = text_safe(text ?: "");
	size_t width = text_width(safe);

	column->width = MAX(column->width, width);
	vec_push(&grid->cells, (struct grid_cell){ safe, style, false });
}

void grid_cell(struct grid *grid, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	scoped_free char *text = str_vformat(format, arguments);
	va_end(arguments);
	grid_text(grid, style, text);
}

void grid_end_row(struct grid *grid)
{
	while (grid->cells.count % grid->columns.count)
		grid_text(grid, STYLE_PLAIN, NULL);
}

void grid_span(struct grid *grid, enum style style, const char *text)
{
	vec_push(&grid->cells, (struct grid_cell){ text_safe(text), style, true });
	grid_end_row(grid);
}

static size_t excess(const struct grid_column *column)
{
	return column->flags & GRID_FAVOURED ? column->width / 2 : column->width;
}

static struct grid_column *widest_shrinkable(struct grid *grid)
{
	struct grid_column *widest = NULL;

	vec_each(column, &grid->columns)
		if (column->flags & GRID_SHRINK && column->width > LEAST_WIDTH &&
		    (!widest || excess(column) >= excess(widest)))
			widest = column;
	return widest;
}

/* The table's width, were no column that may shrink wider than `cap`. */
static size_t total_width(const struct grid *grid, size_t cap)
{
	size_t total = strlen(grid->indent ?: "");

	vec_each(column, &grid->columns)
		if (column->width)
			total += GRID_GAP + (column->flags & GRID_SHRINK ? MIN(column->width, cap)
									 : column->width);
	return total - MIN(total, GRID_GAP);
}

static void fit_columns(struct grid *grid, size_t limit)
{
	vec_each(column, &grid->columns)
		if (column->width || !(column->flags & GRID_OPTIONAL))
			column->width = MAX(column->width, text_width(column->title));
	vec_each(column, &grid->columns)
		if (column->flags & GRID_SPARE && total_width(grid, ROOMY_WIDTH) > limit)
			column->width = 0;
	for (struct grid_column *widest;
	     total_width(grid, SIZE_MAX) > limit && (widest = widest_shrinkable(grid));)
		widest->width--;
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t character_start(const char *text, size_t at)
{
	while (at && continues_character(text[at]))
		at--;
	return at;
}

/* The last `bytes` of a text, or fewer. */
static const char *tail_of(const char *text, size_t bytes)
{
	const char *tail = text + strlen(text) - bytes;

	while (continues_character(*tail))
		tail++;
	return tail;
}

/* How much a cut leaves at the end: half, or up to three quarters to keep "<User>.count" whole. */
static size_t tail_bytes(const char *text, size_t width)
{
	size_t half = width - width / 2 - 1, from_arguments = strlen(strchrnul(text, '<'));

	return from_arguments > half && from_arguments < width * 3 / 4 ? from_arguments : half;
}

/* Both ends of a name tell it from its neighbours: class and field, or root and file. */
char *grid_shorten(const char *text, size_t width)
{
	if (text_width(text) <= width)
		return str_copy(text);
	size_t tail = tail_bytes(text, width);

	return str_format("%.*s…%s", (int)character_start(text, width - tail - 1), text,
			  tail_of(text, tail));
}

/* Where they do not, the word at `difference` does: a template's argument, say. */
static char *shorten_around(const char *text, size_t width, size_t difference)
{
	size_t ends = width / 4, room = width - 2 * ends - 2, start = difference;

	while (start > ends && difference - start < room / 2 &&
	       isalnum((unsigned char)text[start - 1]))
		start--;
	start = character_start(text, start);
	size_t end = character_start(text, MIN(start + room, strlen(text)));

	return str_format("%.*s…%.*s…%s", (int)character_start(text, ends), text,
			  (int)(end - start), text + start, tail_of(text, ends));
}

/* The first byte that tells a cell from those of its column that have both its ends; or SIZE_MAX.
 */
static size_t hidden_difference(const struct grid *grid, size_t index, size_t width)
{
	const char *text = grid->cells.items[index].text;
	size_t step = grid->columns.count, tail = tail_bytes(text, width), first = SIZE_MAX;

	for (size_t at = index - MIN(index / step, NEARBY_ROWS) * step;
	     at < MIN(grid->cells.count, index + NEARBY_ROWS * step); at += step) {
		const char *other = grid->cells.items[at].text;
		size_t same = 0;

		while (text[same] && text[same] == other[same])
			same++;
		if (text[same] != other[same] && same >= width - tail - 1 &&
		    strlen(other) > width && !strcmp(tail_of(text, tail), tail_of(other, tail)))
			first = MIN(first, same);
	}
	return first;
}

static void keep_cells_apart(struct grid *grid)
{
	scoped_free char **texts = mem_alloc(grid->cells.count, sizeof(*texts));

	for (size_t i = 0; i < grid->cells.count; i++) {
		const char *text = grid->cells.items[i].text;
		size_t width = grid->columns.items[i % grid->columns.count].width;

		if (!width || grid->cells.items[i].spans || text_width(text) <= width)
			continue;
		size_t difference = hidden_difference(grid, i, width);

		if (difference != SIZE_MAX)
			texts[i] = shorten_around(text, width, difference);
	}
	for (size_t i = 0; i < grid->cells.count; i++)
		if (texts[i]) {
			free(grid->cells.items[i].text);
			grid->cells.items[i].text = texts[i];
		}
}

static size_t width_limit(const struct grid *grid, FILE *out)
{
	return text_columns(out) ?: grid->width_limit ?: SIZE_MAX;
}

static void print_span(const struct grid *grid, const struct grid_cell *cell, size_t column,
		       FILE *out)
{
	size_t limit = width_limit(grid, out), start = strlen(grid->indent ?: "");

	for (size_t i = 0; i < column; i++)
		start += grid->columns.items[i].width ? grid->columns.items[i].width + GRID_GAP : 0;
	scoped_free char *text =
		grid_shorten(cell->text, MAX(limit - MIN(start, limit), LEAST_WIDTH));

	text_print(out, cell->style, "%s", text);
}

static void print_row(const struct grid *grid, const struct grid_cell *cell, FILE *out)
{
	size_t owed = 0; /* spaces wait for text, so that no line ends in them */

	fputs(grid->indent ?: "", out);
	for (size_t i = 0; i < grid->columns.count; i++, cell++) {
		const struct grid_column *column = &grid->columns.items[i];

		if (cell->spans) {
			fprintf(out, "%*s", (int)owed, "");
			print_span(grid, cell, i, out);
			break;
		}
		if (!column->width)
			continue;
		scoped_free char *text = grid_shorten(cell->text, column->width);
		size_t padding = column->width - MIN(text_width(text), column->width);
		size_t before = column->flags & GRID_RIGHT ? padding : 0;

		owed += before;
		if (*text) {
			fprintf(out, "%*s", (int)owed, "");
			text_print(out, cell->style, "%s", text);
			owed = 0;
		}
		owed += padding - before + GRID_GAP;
	}
	fputc('\n', out);
}

static void print_heading(const struct grid *grid, FILE *out)
{
	scoped_free struct grid_cell *cells = mem_alloc(grid->columns.count, sizeof(*cells));
	bool any = false;

	for (size_t i = 0; i < grid->columns.count; i++) {
		cells[i] = (struct grid_cell){ grid->columns.items[i].title, STYLE_BOLD, false };
		any |= *cells[i].text != '\0';
	}
	if (any)
		print_row(grid, cells, out);
}

void grid_fit(struct grid *grid, size_t width)
{
	grid_end_row(grid);
	fit_columns(grid, width);
	keep_cells_apart(grid);
}

void grid_clear(struct grid *grid)
{
	vec_each(cell, &grid->cells)
		free(cell->text);
	vec_each(column, &grid->columns)
		free(column->title);
	vec_free(&grid->cells);
	vec_free(&grid->columns);
}

void grid_print(struct grid *grid, FILE *out)
{
	grid_fit(grid, width_limit(grid, out));
	print_heading(grid, out);
	for (size_t at = 0; at < grid->cells.count; at += grid->columns.count)
		print_row(grid, &grid->cells.items[at], out);
	grid_clear(grid);
}

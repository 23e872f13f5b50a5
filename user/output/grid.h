/* A table of aligned text. Declare columns, add cells row by row, and print. Zeroed is empty. */
#pragma once

#include "output/text.h"
#include "util/vec.h"

enum grid_flag {
	GRID_LEFT = 0,
	GRID_RIGHT = 1 << 0,
	GRID_SHRINK = 1 << 1,	/* long cells lose their middle, if the table is too wide */
	GRID_OPTIONAL = 1 << 2, /* left out if all its cells are empty */
	GRID_SPARE = 1 << 3,	/* left out before the others are made very narrow */
	GRID_FAVOURED = 1 << 4, /* shrinks only while it is twice as wide as the others */
};

enum {
	GRID_GAP = 2 /* between columns */
};

struct grid_cell {
	char *text;
	enum style style;
	bool spans; /* the rest of its row */
};

struct grid_column {
	char *title;
	unsigned int flags;
	size_t width;
};

struct grid {
	VEC(struct grid_column) columns;
	VEC(struct grid_cell) cells;
	const char *indent;
	size_t width_limit; /* where the output is no terminal; 0 for none */
};

/* With no title on any column, there is no heading. */
void grid_column(struct grid *grid, const char *title, unsigned int flags);
/* The text is made safe, so any argument may be a name. */
void grid_cell(struct grid *grid, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* NULL gives an empty cell. */
void grid_text(struct grid *grid, enum style style, const char *text);
/* Ends the row with a cell that runs over the remaining columns, and widens none. */
void grid_span(struct grid *grid, enum style style, const char *text);
/* Leaves the rest of a started row empty. */
void grid_end_row(struct grid *grid);
/* Prints the table and frees it. */
void grid_print(struct grid *grid, FILE *out);

/* To draw it yourself: this sets each column's width, which is 0 for one that is left out. */
void grid_fit(struct grid *grid, size_t width);
/* A copy of safe text that fits a width, which is at least 1. */
char *grid_shorten(const char *text, size_t width);
void grid_clear(struct grid *grid);

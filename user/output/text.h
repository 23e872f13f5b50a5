/* Text for people: safe names, colour and bars. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/*
 * A copy, for the caller to free, that is valid UTF-8 and that no terminal acts on: control
 * characters, marks that reorder text and invalid bytes become \xNN. NULL gives NULL.
 */
char *text_safe(const char *text);
/* The same for formats with an escape of their own: only invalid bytes become \xNN. */
char *text_valid(const char *text);
/* The terminal columns that safe text takes. */
size_t text_width(const char *text);
/* How much of its start fits in so many columns. */
size_t text_fitting_bytes(const char *text, size_t width);

static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_GOOD,
	STYLE_WARM,
	STYLE_BAD,
	STYLE_NAME,
};

/* True on a terminal, unless NO_COLOR is set or TERM is "dumb". */
bool text_has_colour(FILE *out);
/* The width of the terminal, or 0 if `out` is none. */
size_t text_columns(FILE *out);
/* Prints the result safely, so any argument may be a name. Newlines that end `format` are kept. */
void text_print(FILE *out, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Prints a line safely, broken at spaces to fit the screen; later lines start with `indent`. */
void text_paragraph(FILE *out, const char *indent, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

struct text_bar {
	char text[128];
};

/* `percent` of `width` columns (at most 40), in block characters. */
struct text_bar text_bar(double percent, size_t width);

/*
 * The terminal, on ncurses, whose names clash with ours and so stay in terminal.c. However the
 * program ends, short of SIGKILL, the terminal is restored and the held messages are printed.
 */
#pragma once

#include "output/text.h"

/* What terminal_key() gives, besides bytes. */
enum press {
	PRESS_NONE = -1,
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 27,
	PRESS_BACKSPACE = 127,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_HELP,
	PRESS_OTHER,
};

/* Leaves it as it is, but sets the locale, so call it before there are threads. Errors are logged.
 */
int terminal_find(void);
/* Catch SIGINT, SIGTERM, SIGHUP, SIGTSTP and SIGWINCH first. 0, or -errno once logged. */
int terminal_open(void);
void terminal_close(void);
/* Gives the terminal back and stops the process, until it is continued. */
void terminal_suspend(void);
/* After a resize, or when another program may have used the terminal. */
void terminal_retake(void);

bool terminal_is_gone(void);
/* A byte or an enum press. It does not wait. */
int terminal_key(void);

size_t terminal_lines(void);
size_t terminal_columns(void);
/* As text_safe(), and without UTF-8 in the locale also as ASCII. A second pass changes nothing. */
char *terminal_text(const char *text);
void terminal_erase(void);
/* Draws any text safely, up to the edge. Returns the column after it. */
size_t terminal_put(size_t line, size_t column, enum style style, const char *text);
void terminal_highlight(size_t line);
void terminal_flush(void);

#include "top/terminal.h"

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <term.h>

#include "top/rescue.h"
#include "util/alloc.h"
#include "util/log.h"
#include "util/scope.h"

#define ELLIPSIS "…"

enum {
	ESCAPE_DELAY_MS = 50
};

static struct {
	SCREEN *screen;
	bool has_utf8;
	attr_t styles[STYLE_NAME + 1];
} terminal;

static void prepare_rescue(void)
{
	const char *steps[] = { exit_attribute_mode, exit_ca_mode ?: clear_screen, cursor_normal,
				keypad_local };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i])
			tputs(steps[i], 1, rescue_add_byte);
	rescue_prepare();
}

int terminal_find(void)
{
	const char *name = getenv("TERM") ?: "";
	int found;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(
			EXIT_USAGE,
			"top needs a terminal, and standard %s is none. Run it in one, as with `ssh -t`, or print a report with `pgbpf -d 10`.",
			isatty(STDOUT_FILENO) ? "input" : "output");
	if (!*name)
		return fail(EXIT_USAGE, "TERM is not set. Name your terminal, as in TERM=xterm.");
	if (setupterm(name, STDOUT_FILENO, &found) != OK)
		return fail(
			-ENOENT,
			"the terminal '%s' has no description here. Try TERM=xterm, install the terminfo database (ncurses-base), or name its folder in TERMINFO.",
			name);
	bool can_draw = cursor_address;

	prepare_rescue();
	del_curterm(cur_term);
	if (!can_draw)
		return fail(
			EXIT_USAGE,
			"the terminal '%s' cannot move its cursor. Set TERM to one that can, such as xterm, or print a report with `pgbpf -d 10`.",
			name);
	terminal.has_utf8 = setlocale(LC_CTYPE, "") && same_text(nl_langinfo(CODESET), "UTF-8");
	if (!terminal.has_utf8)
		setlocale(LC_CTYPE, "C");
	return 0;
}

static void choose_styles(void)
{
	static const short colours[] = { [STYLE_GOOD] = COLOR_GREEN,
					 [STYLE_WARM] = COLOR_YELLOW,
					 [STYLE_BAD] = COLOR_RED,
					 [STYLE_NAME] = COLOR_CYAN };

	terminal.styles[STYLE_BOLD] = A_BOLD;
	if (!text_has_colour(stdout) || !has_colors() || start_color() != OK ||
	    use_default_colors() != OK)
		return;
	terminal.styles[STYLE_DIM] = A_DIM;
	for (int style = STYLE_GOOD; style <= STYLE_NAME; style++) {
		init_pair((short)style, colours[style], -1);
		terminal.styles[style] = COLOR_PAIR(style);
	}
}

int terminal_open(void)
{
	rescue_note_modes();
	/* $LINES and $COLUMNS do not follow a resize. */
	use_env(false);
	use_tioctl(true);
	terminal.screen = newterm(NULL, stdout, stdin);
	if (!terminal.screen)
		return fail(-ENOTTY, "ncurses cannot use this terminal. Try TERM=xterm.");
	rescue_set_taken(true);
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	choose_styles();
	return 0;
}

static void give_back(void)
{
	/* With no second screen, the shell's prompt would come among our rows. */
	if (!exit_ca_mode) {
		move(LINES - 1, 0);
		clrtoeol();
		refresh();
	}
	endwin();
	rescue_set_taken(false);
}

void terminal_close(void)
{
	if (!terminal.screen)
		return;
	give_back();
	delscreen(terminal.screen);
	terminal.screen = NULL;
}

/* Not with SIGSTOP: where no shell could continue us, the kernel drops SIGTSTP. */
void terminal_suspend(void)
{
	struct sigaction caught;

	give_back();
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &caught);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &caught, NULL);
	terminal_retake();
}

void terminal_retake(void)
{
	struct winsize size;

	reset_prog_mode(); /* in the background, this stops us */
	rescue_set_taken(true);
	keypad(stdscr, true);
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

bool terminal_is_gone(void)
{
	return !isatty(STDIN_FILENO);
}

/* After an escape. Of a key that the description lacks, no byte may pass for a command. */
static bool skip_unknown_sequence(void)
{
	int next = getch();

	if (next != '[' && next != 'O') {
		if (next != ERR)
			ungetch(next);
		return false;
	}
	while ((next = getch()) != ERR && next < '@')
		continue;
	return true;
}

int terminal_key(void)
{
	static const struct {
		int code;
		enum press press;
	} named[] = {
		{ ERR, PRESS_NONE },
		{ KEY_UP, PRESS_UP },
		{ KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP },
		{ KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },
		{ KEY_END, PRESS_END },
		{ KEY_F(1), PRESS_HELP },
		{ KEY_ENTER, PRESS_ENTER },
		{ KEY_BACKSPACE, PRESS_BACKSPACE },
		{ '\b', PRESS_BACKSPACE },
	};
	int code = getch();

	for (size_t i = 0; i < ARRAY_SIZE(named); i++)
		if (code == named[i].code)
			return named[i].press;
	if (code == PRESS_ESCAPE && skip_unknown_sequence())
		return PRESS_OTHER;
	return code < KEY_MIN ? code : PRESS_OTHER;
}

size_t terminal_lines(void)
{
	return LINES;
}

size_t terminal_columns(void)
{
	return COLS;
}

char *terminal_text(const char *text)
{
	char *safe = text_safe(text);

	if (terminal.has_utf8)
		return safe;
	char *ascii = mem_alloc(strlen(safe) + 1, 4), *out = ascii;

	for (const char *at = safe; *at; at++) {
		if (starts_with(at, ELLIPSIS)) {
			*out++ = '~';
			at += strlen(ELLIPSIS) - 1;
		} else {
			out += snprintf(out, 5, *at & 0x80 ? "\\x%02x" : "%c", (unsigned char)*at);
		}
	}
	free(safe);
	return ascii;
}

void terminal_erase(void)
{
	erase();
}

size_t terminal_put(size_t line, size_t column, enum style style, const char *text)
{
	scoped_free char *safe = terminal_text(text);
	size_t end = column + text_width(safe);

	if (move((int)line, (int)column) == OK) {
		attrset(terminal.styles[style]);
		addnstr(safe, (int)text_fitting_bytes(safe, COLS - column));
	}
	return end;
}

void terminal_highlight(size_t line)
{
	mvchgat((int)line, 0, -1, A_REVERSE, 0, NULL);
}

void terminal_flush(void)
{
	refresh();
}

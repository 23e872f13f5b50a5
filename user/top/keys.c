#include "top/keys.h"

#include <sys/param.h>
#include <sys/ttydefaults.h>

#include "top/draw.h"
#include "top/terminal.h"
#include "util/log.h"

/* In rows or lines; 0 for other keys. */
static long distance_of(int key)
{
	switch (key) {
	case PRESS_UP:
	case 'k':
		return -1;
	case PRESS_DOWN:
	case 'j':
		return 1;
	case PRESS_PAGE_UP:
	case CTRL('b'):
		return -(long)draw_body_lines();
	case PRESS_PAGE_DOWN:
	case CTRL('f'):
		return (long)draw_body_lines();
	case PRESS_HOME:
	case 'g':
		return -INT32_MAX;
	case PRESS_END:
	case 'G':
		return INT32_MAX;
	default:
		return 0;
	}
}

static void edit(char *text, int key)
{
	size_t length = strlen(text);

	if (key == PRESS_ESCAPE || key == CTRL('u'))
		length = 0;
	else if (key == PRESS_BACKSPACE)
		while (length && (text[--length] & 0xc0) == 0x80)
			continue;
	else if (key >= ' ' && key <= UINT8_MAX && length + 1 < TYPED_BYTES)
		text[length++] = (char)key;
	text[length] = '\0';
}

static void apply_condition(struct view *view)
{
	char problem[1024] = "";

	log_capture_errors(problem, sizeof(problem));
	if (!*view->typed)
		filter_clear(view->where);
	else if (filter_add(view->where, view->typed))
		view_set_notice(view, problem);
	log_capture_errors(NULL, 0);
	view_requery(view);
}

static void press_in_prompt(struct view *view, int key)
{
	if (view->mode == MODE_FILTER) {
		edit(view_place(view)->filter, key);
		view_sort(view);
	} else if (key == PRESS_ENTER) {
		apply_condition(view);
	} else {
		edit(view->typed, key);
	}
	if (key == PRESS_ENTER || key == PRESS_ESCAPE)
		view->mode = MODE_ROWS;
}

/* The key that opens a page also closes it. */
static void toggle_page(struct view *view, enum mode mode)
{
	view->mode = view->mode == mode ? MODE_ROWS : mode;
	view->first_line = mode == MODE_MESSAGES ? INT32_MAX : 0;
}

static void show_details(struct view *view)
{
	view_move(view, 0);
	if (view_selected(view))
		toggle_page(view, MODE_DETAILS);
}

static bool goes_back(int key)
{
	return key == PRESS_LEFT || key == PRESS_ESCAPE || key == PRESS_BACKSPACE;
}

static void press_in_rows(struct view *view, int key)
{
	struct place *place = view_place(view);
	bool opens = key == PRESS_ENTER || key == PRESS_RIGHT;

	if (distance_of(key)) {
		view_move(view, distance_of(key));
	} else if (key == 'i' || (opens && place->level == TOP_CODE)) {
		show_details(view);
	} else if (opens || key == 'c') {
		view_open(view, opens ? place->selected.next_level : TOP_CODE);
	} else if (key == PRESS_ESCAPE && *place->filter) {
		*place->filter = '\0';
		view_sort(view);
	} else if (goes_back(key)) {
		view_back(view);
	} else if (key == 's') {
		view->order = (view->order + 1) % RANKING_ORDERS;
		view_sort(view);
	} else if (key == '/' || key == '=') {
		view->mode = key == '/' ? MODE_FILTER : MODE_WHERE;
		*view->typed = '\0';
	}
}

static void press_in_page(struct view *view, int key)
{
	view->first_line = MAX(0, (long)view->first_line + distance_of(key));
	if (goes_back(key) || key == PRESS_ENTER || key == 'q' || key == 'i')
		view->mode = MODE_ROWS;
}

enum request keys_press(struct view *view, int key)
{
	view_set_notice(view, NULL);
	if (key == CTRL('l')) {
		terminal_retake();
	} else if (view->mode == MODE_FILTER || view->mode == MODE_WHERE) {
		press_in_prompt(view, key);
	} else if (key == '?' || key == 'h' || key == PRESS_HELP) {
		toggle_page(view, MODE_HELP);
	} else if (key == 'm') {
		toggle_page(view, MODE_MESSAGES);
	} else if (key == 'p' || key == ' ') {
		view->is_paused = !view->is_paused;
		return view->is_paused ? REQUEST_NONE : REQUEST_RESUME;
	} else if (key == 'w') {
		return REQUEST_SAVE;
	} else if (view->mode != MODE_ROWS) {
		press_in_page(view, key);
	} else if (key == 'q') {
		return REQUEST_QUIT;
	} else {
		press_in_rows(view, key);
	}
	return REQUEST_NONE;
}

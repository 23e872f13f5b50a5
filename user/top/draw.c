#include "top/draw.h"

#include <sys/param.h>

#include "output/grid.h"
#include "output/heading.h"
#include "top/draw_rows.h"
#include "top/pages.h"
#include "top/terminal.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	HEAD_LINES = 2,
	FOOT_LINES = 2,
	FEW_SAMPLES = 100,
	HANGING_INDENT = 2,
};

typedef VEC(char *) line_list;

/* A very low terminal has only the table. */
static bool has_frame(void)
{
	return terminal_lines() >= HEAD_LINES + FOOT_LINES + 2;
}

size_t draw_body_lines(void)
{
	return MAX(terminal_lines() - (has_frame() ? HEAD_LINES + FOOT_LINES : 0), 2) - 1;
}

/* Breaks at a space where it can, and loses nothing else. */
static void wrap(line_list *lines, const char *unsafe)
{
	scoped_free char *text = terminal_text(unsafe);
	size_t width = MAX(terminal_columns(), HANGING_INDENT + 2);
	const char *at = text;

	for (int indent = 0; *at || !indent; indent = HANGING_INDENT) {
		size_t bytes = text_fitting_bytes(at, width - indent);
		const char *space = at[bytes] ? memrchr(at, ' ', bytes + 1) : NULL;

		if (space && space > at + bytes / 2)
			bytes = space - at;
		vec_push(lines, str_format("%*s%.*s", indent, "", (int)bytes, at));
		at += bytes + (at + bytes == space);
	}
}

/* One text at each end of a line. The left one gives way. */
static void draw_ends(size_t line, enum style left_style, const char *left, enum style right_style,
		      const char *right)
{
	scoped_free char *safe = terminal_text(left);
	size_t columns = terminal_columns(), taken = *right ? text_width(right) + GRID_GAP : 0;

	taken = taken < columns ? taken : 0;
	scoped_free char *fitted = grid_shorten(safe, columns - taken);

	terminal_put(line, 0, left_style, fitted);
	if (taken)
		terminal_put(line, columns - text_width(right), right_style, right);
}

static char *describe_state(const struct view *view)
{
	if (view->is_paused || view->has_ended)
		return str_copy(view->is_paused ? "PAUSED" : "ENDED");
	if (view->late_ns >= 2 * NS_PER_SECOND)
		return str_format(
			"NAMING, %s late",
			format_duration(view->late_ns - view->late_ns % NS_PER_SECOND).text);
	return str_copy("");
}

static void draw_period(const struct view *view)
{
	const struct run_totals *runs = &view->data->runs;
	time_t end = (time_t)(runs->last_unix_ns / NS_PER_SECOND);
	scoped_free char *state = describe_state(view);
	char clock[32];

	strftime(clock, sizeof(clock), "%T %Z", localtime_r(&end, &(struct tm){ 0 }));
	scoped_free char *text =
		str_format("pgbpf top: the %s to %s, %s samples (%s), %s lost",
			   format_duration(runs->duration_ns).text, clock,
			   format_count(runs->taken - runs->lost).text,
			   run_totals_source(runs).text, format_count(runs->lost).text);

	draw_ends(0, percent_of(runs->lost, runs->taken) >= 1 ? STYLE_WARM : STYLE_PLAIN,
		  runs->runs ? text : "pgbpf top", STYLE_BOLD, state);
}

static char *describe_place(struct view *view)
{
	static const char *const lists[] = { [TOP_SERVICES] = "Services",
					     [TOP_DATA] = "Data",
					     [TOP_FIELDS] = "Fields",
					     [TOP_CODE] = "Code" };
	const struct place *place = view_place(view);
	double percent = percent_of(view->ranking.total.weight, view->data->total.weight);
	char *text;
	size_t size;
	FILE *out = mem_stream(&text, &size);

	fputs(lists[place->level], out);
	for (size_t i = 0; i < view->depth; i++)
		fprintf(out, "%s%s", i ? " > " : " of ", view->places[i].selected.name);
	if (view->depth && percent > 0)
		fprintf(out, " (%s of all)", format_percent(percent).text);
	vec_each(condition, &view->where->conditions)
		fprintf(out, " %s %s%s%s",
			condition == view->where->conditions.items ? "where" : "and",
			key_infos[condition->key].name, condition->negated ? "!=" : "=",
			condition->text);
	if (*place->filter)
		fprintf(out, ", with \"%s\"", place->filter);
	fclose(out);
	return text;
}

static void draw_place(struct view *view)
{
	static const char *const orders[] = { [BY_SHARE] = "share",
					      [BY_BASE_PAGES] = "base pages",
					      [BY_HUGE_PAGES] = "huge pages",
					      [BY_SCATTERED] = "scattered",
					      [BY_NAME] = "name" };
	size_t rows = view->ranking.rows.count;
	uint64_t samples = view->ranking.total.samples;
	bool is_rough = samples && samples < FEW_SAMPLES;
	scoped_free char *place = describe_place(view);
	scoped_free char *order =
		str_format("%s%zu/%zu by %s", is_rough ? "few samples; " : "",
			   MIN(view->cursor + 1, rows), rows, orders[view->order]);

	draw_ends(1, STYLE_BOLD, place, is_rough ? STYLE_WARM : STYLE_PLAIN, order);
}

static const char *why_no_rows(struct view *view)
{
	if (!view->data->runs.runs)
		return view->late_ns ? "Reading debug information..." : "Sampling...";
	if (view->ranking.all.count && *view_place(view)->filter)
		return "No name has that text. Esc shows all rows.";
	if (view->where->conditions.count)
		return "No sample in this period meets the conditions. = and Enter drops them.";
	return view->data->runs.unit == UNIT_FAULTS ? "No samples: no new page was touched."
						    : "No samples: it was idle in this period.";
}

/* Returns whether more lines follow. */
static bool draw_page(struct view *view, size_t line, size_t count)
{
	scoped_free char *text = str_copy(page_text(view));
	line_list lines = { 0 };

	for (char *rest = text; rest && *rest;)
		wrap(&lines, strsep(&rest, "\n"));
	view->first_line = MIN(view->first_line, lines.count - MIN(lines.count, count));
	for (size_t i = 0; i < count && view->first_line + i < lines.count; i++)
		terminal_put(line + i, 0, STYLE_PLAIN, lines.items[view->first_line + i]);
	bool has_more = view->first_line + count < lines.count;

	vec_free_all(&lines);
	return has_more;
}

/* It covers the lines above, as far as it must. */
static void draw_notice(const char *notice, size_t last_line)
{
	scoped_free char *blank = str_format("%*s", (int)terminal_columns(), "");
	line_list lines = { 0 };

	wrap(&lines, notice);
	size_t count = MIN(lines.count, last_line / 2 + 1), first = last_line + 1 - count;

	for (size_t i = 0; i < count; i++) {
		terminal_put(first + i, 0, STYLE_PLAIN, blank);
		terminal_put(first + i, 0, STYLE_BOLD, lines.items[i]);
	}
	vec_free_all(&lines);
}

/* What a narrow table has no room for. */
static void draw_selected(struct view *view, size_t line)
{
	const struct ranked *row = view_selected(view);

	if (!row)
		return;
	enum level level = view_place(view)->level;
	scoped_free char *hottest =
		view_tells_hottest(view) ? ranked_hottest(row, view->data, level) : NULL;
	scoped_free char *both =
		hottest ? str_format("%s, hottest %s %s", row->whole_name,
				     is_known_by_data(level) ? "on" : "in", hottest)
			: NULL;

	draw_ends(line, STYLE_PLAIN,
		  both && text_width(both) <= terminal_columns() ? both : row->whole_name,
		  STYLE_PLAIN, "");
}

static void draw_foot(struct view *view)
{
	bool is_filter = view->mode == MODE_FILTER;
	size_t last = terminal_lines() - 1;

	if (view->mode == MODE_ROWS) {
		draw_selected(view, last - 1);
		draw_ends(last, STYLE_DIM,
			  "Enter open  Esc back  i info  s sort  / find  p pause  w save",
			  STYLE_DIM, "? help  q quit");
		return;
	}
	scoped_free char *prompt = str_format("%s: %s_", is_filter ? "Find" : "Where",
					      is_filter ? view_place(view)->filter : view->typed);

	draw_ends(last - 1, STYLE_BOLD, prompt, STYLE_PLAIN, "");
	terminal_put(
		last, 0, STYLE_DIM,
		is_filter
			? "A part of a name. Enter keeps it, and Esc drops it."
			: "Such as page_size=4K, pid=12 or op!=load. Enter alone drops all conditions.");
}

static void draw_list(struct view *view)
{
	size_t line = has_frame() ? HEAD_LINES : 0;

	if (view_selected(view))
		draw_rows(view, line, draw_body_lines());
	else
		terminal_put(line + has_frame(), 0, STYLE_PLAIN, why_no_rows(view));
	if (has_frame()) {
		draw_place(view);
		draw_foot(view);
	}
}

void draw(struct view *view)
{
	size_t last = terminal_lines() - 1;

	terminal_erase();
	if (has_frame())
		draw_period(view);
	if (view->mode < MODE_HELP) {
		draw_list(view);
	} else if (has_frame()) {
		bool has_more = draw_page(view, 1, last - 1);

		draw_ends(last, STYLE_DIM, "Up Down scroll  Esc back", STYLE_BOLD,
			  has_more ? "more below" : "");
	} else {
		draw_page(view, 0, last + 1);
	}
	if (view->notice && view->mode != MODE_MESSAGES)
		draw_notice(view->notice, last - has_frame());
	terminal_flush();
}

#include "output/changes_output.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "analysis/changes.h"
#include "output/grid.h"
#include "output/json.h"
#include "output/summary.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	TEXT_CHANGES = 8,
	DATE_LENGTH = sizeof("2026-01-31T") - 1,
};

static bool is_in_cores(const struct chronicle *chronicle, const struct change *change)
{
	return chronicle->unit == UNIT_CPU_TIME &&
	       (change->kind == CHANGE_CAME || change->kind == CHANGE_WENT ||
		change->kind == CHANGE_LOAD);
}

/* A period holds the snapshots whose middle it has, so whole seconds do for all but the shortest.
 */
static void print_bound(const struct chronicle *chronicle, const char *option, uint64_t unix_ns,
			FILE *out)
{
	bool is_fine = false;

	table_each(const struct chronicle_step, step, &chronicle->steps)
		is_fine |= step->sampled_ns <= 2 * NS_PER_SECOND &&
			   step->start_unix_ns <= unix_ns &&
			   unix_ns <= step->end_unix_ns + NS_PER_SECOND;
	command_print_bound(option, is_fine ? unix_ns : unix_ns - unix_ns % NS_PER_SECOND, out);
}

static bool prints_as_it_is(const char *text)
{
	scoped_free char *safe = text_safe(text);

	return same_text(safe, text);
}

/* With a name that cannot be typed, the command compares more, and its rows tell which is which. */
static void print_choice(enum key key, const char *name, FILE *out)
{
	if (*name && prints_as_it_is(name) && !same_text(name, "null"))
		command_print_condition(key, false, name, out);
}

/* NULL where none would run as copied. */
static char *diff_command_for(const struct chronicle *chronicle, const struct change *change,
			      const struct report_options *options)
{
	static const char *const keys[] = {
		[CHANGE_RESTART] = "mapping,page_size",
		[CHANGE_HUGE_PAGES] = "mapping,page_size",
		[CHANGE_CAME] = "service",
		[CHANGE_WENT] = "service",
		[CHANGE_LOAD] = "symbol,data",
		[CHANGE_DATA] = "data",
	};
	char *command;
	size_t size;

	if (options->inputs.count != 1)
		return NULL;
	FILE *out = mem_stream(&command, &size);

	fprintf(out, "%s diff %s", command_program(), options->inputs.words);
	print_bound(chronicle, "old-since", change->old.since_unix_ns, out);
	print_bound(chronicle, "old-until", change->old.until_unix_ns, out);
	print_bound(chronicle, "since", change->new.since_unix_ns, out);
	print_bound(chronicle, "until", change->new.until_unix_ns, out);
	vec_each(condition, &options->where.conditions)
		command_print_condition(condition->key, condition->negated, condition->text, out);
	if (chronicle->hosts.texts.count > 1)
		print_choice(KEY_HOST, change->host, out);
	/* A side with no samples leaves `diff` nothing to judge by. */
	if (change->kind != CHANGE_CAME && change->kind != CHANGE_WENT)
		print_choice(KEY_SERVICE, change->service, out);
	fprintf(out, " --sort %s", keys[change->kind]);
	fclose(out);
	if (prints_as_it_is(command))
		return command;
	free(command);
	return NULL;
}

/* "2026-01-31 09:00:00", with no date on the day of `known_unix_ns`. */
static struct short_text format_moment(uint64_t unix_ns, uint64_t known_unix_ns)
{
	struct short_text time = format_time(unix_ns), out;
	bool same_day = !strncmp(time.text, format_time(known_unix_ns).text, DATE_LENGTH);

	time.text[DATE_LENGTH - 1] = ' ';
	snprintf(out.text, sizeof(out.text), "%.*s", same_day ? 8 : DATE_LENGTH + 8,
		 time.text + (same_day ? DATE_LENGTH : 0));
	return out;
}

static struct short_text format_level(bool is_cores, double level)
{
	struct short_text out = { "0%" };

	if (isnan(level))
		return (struct short_text){ "unknown" };
	if (is_cores)
		snprintf(out.text, sizeof(out.text), "%.*f", level < 10 ? 2 : 1, level);
	return is_cores || !level ? out : format_percent(100 * level);
}

static char *describe_kind(enum unit unit, const struct change *change)
{
	const char *load = unit == UNIT_CPU_TIME ? "cores in use" : "share of the host";

	switch (change->kind) {
	case CHANGE_RESTART:
		if (change->restarts > 1)
			return str_format("last of %" PRIu32 " restarts; on huge pages",
					  change->restarts);
		return str_copy("restarted; on huge pages");
	case CHANGE_HUGE_PAGES:
		return str_copy("on huge pages");
	case CHANGE_CAME:
		return str_format("started or woke; %s", load);
	case CHANGE_WENT:
		return str_format("ended or fell idle; %s", load);
	case CHANGE_LOAD:
		return str_copy(load);
	default:
		return str_format("share of %s", change->data);
	}
}

static void add_row(struct grid *grid, const struct chronicle *chronicle,
		    const struct change *change, uint64_t day_unix_ns)
{
	uint64_t earliest_ns = change->old.until_unix_ns, latest_ns = change->new.since_unix_ns;
	scoped_free char *what = describe_kind(chronicle->unit, change);
	bool is_cores = is_in_cores(chronicle, change);

	if (latest_ns - earliest_ns < NS_PER_SECOND)
		grid_text(grid, STYLE_PLAIN, format_moment(latest_ns, day_unix_ns).text);
	else
		grid_cell(grid, STYLE_PLAIN, "%s-%s", format_moment(earliest_ns, day_unix_ns).text,
			  format_moment(latest_ns, earliest_ns).text);
	grid_text(grid, STYLE_PLAIN, chronicle->hosts.texts.count > 1 ? change->host : NULL);
	grid_text(grid, STYLE_NAME, change->service);
	grid_text(grid, STYLE_PLAIN, what);
	grid_text(grid, STYLE_PLAIN, format_level(is_cores, change->old.level).text);
	grid_text(grid, change->is_noise ? STYLE_PLAIN : STYLE_BOLD,
		  format_level(is_cores, change->new.level).text);
	if (change->is_over)
		grid_cell(grid, STYLE_DIM, "for %s",
			  format_duration(change->new.until_unix_ns - latest_ns).text);
	else if (change->is_noise && !isnan(change->old.level + change->new.level))
		grid_text(grid, STYLE_DIM, "within noise");
	grid_end_row(grid);
}

static int compare_times(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	int order = compare_numbers(a->new.since_unix_ns, b->new.since_unix_ns);

	order = order ?: compare_numbers(a->kind, b->kind);
	return order ?: compare_numbers(b->size, a->size);
}

/* A time of the day that has all the snapshots, or 0. */
static uint64_t only_day(const struct chronicle *chronicle)
{
	uint64_t day_ns = 86400 * NS_PER_SECOND, first_ns = UINT64_MAX, last_ns = 0;

	table_each(const struct chronicle_step, step, &chronicle->steps) {
		first_ns = MIN(first_ns, step->start_unix_ns);
		last_ns = MAX(last_ns, step->end_unix_ns);
	}
	return first_ns / day_ns == last_ns / day_ns ? last_ns : 0;
}

static void print_table(const struct chronicle *chronicle, change_list *changes,
			const struct report_options *options, FILE *out)
{
	scoped_free char *command = diff_command_for(chronicle, changes->items, options);
	size_t shown = MIN(changes->count, options->top ?: TEXT_CHANGES);
	struct grid grid = { .width_limit = SUMMARY_COLUMNS };
	struct change largest = changes->items[0];
	uint64_t day_unix_ns = only_day(chronicle);

	qsort(changes->items, shown, sizeof(*changes->items), compare_times);
	grid_column(&grid, "When (UTC)", GRID_LEFT);
	grid_column(&grid, "Host", GRID_SHRINK | GRID_OPTIONAL);
	grid_column(&grid, "Service", GRID_SHRINK);
	grid_column(&grid, "What changed", GRID_SHRINK | GRID_FAVOURED);
	grid_column(&grid, "Before", GRID_RIGHT);
	grid_column(&grid, "After", GRID_RIGHT);
	grid_column(&grid, NULL, GRID_OPTIONAL);
	for (size_t i = 0; i < shown; i++)
		add_row(&grid, chronicle, &changes->items[i], day_unix_ns);
	grid_print(&grid, out);
	if (shown < changes->count)
		text_print(
			out, STYLE_DIM,
			"%s smaller change%s. --top N shows N, and --since and --until those of a period.\n",
			format_count(changes->count - shown).text, plural(changes->count - shown));
	if (!command)
		return;
	text_paragraph(out, "", "To look closer at the largest (%s, %s):", largest.service,
		       format_moment(largest.new.since_unix_ns, day_unix_ns).text);
	text_print(out, STYLE_PLAIN, "  %s\n", command);
}

void changes_print(struct chronicle *chronicle, const struct report_options *options, FILE *out)
{
	change_list changes = { 0 };

	if (chronicle->steps.count <= chronicle->hosts.texts.count)
		return;
	fputc('\n', out);
	if (!changes_find(chronicle, &changes))
		text_paragraph(
			out, "  ",
			"It takes %d snapshots of a host to tell what changed. `pgbpf diff` compares two.",
			CHANGES_FEWEST_STEPS);
	else if (!changes.count)
		text_paragraph(
			out, "  ",
			"No change stood out: each service's load, huge pages and data kept to their usual swing.");
	else
		print_table(chronicle, &changes, options, out);
	if (chronicle->step_ns > 1)
		text_paragraph(
			out, "  ",
			"To save memory, changes were sought in steps of %s. --since and --until give finer ones.",
			format_duration(chronicle->step_ns).text);
	vec_free(&changes);
}

static json_t *side_json(const struct change_side *side, bool is_cores)
{
	return json_pack("{ss ss so so}", "start", format_time(side->since_unix_ns).text, "end",
			 format_time(side->until_unix_ns).text, "cores",
			 is_cores ? json_real(round(side->level * 1000) / 1000) : json_null(),
			 "percent", is_cores ? json_null() : json_rounded(100 * side->level));
}

static json_t *change_json(const struct chronicle *chronicle, const struct change *change,
			   const struct report_options *options)
{
	static const char *const kinds[] = {
		[CHANGE_RESTART] = "restart", [CHANGE_HUGE_PAGES] = "huge-pages",
		[CHANGE_CAME] = "came",	      [CHANGE_WENT] = "went",
		[CHANGE_LOAD] = "load",	      [CHANGE_DATA] = "data",
	};
	scoped_free char *command = diff_command_for(chronicle, change, options);
	bool is_cores = is_in_cores(chronicle, change);

	return json_pack("{ss so so so so so sb sb so so}", "kind", kinds[change->kind], "host",
			 json_name(change->host), "service", json_name(change->service), "data",
			 json_name(change->data), "old", side_json(&change->old, is_cores), "new",
			 side_json(&change->new, is_cores), "significant", !change->is_noise,
			 "over", change->is_over, "restarts",
			 json_count_if(change->restarts, change->restarts), "command",
			 json_name(command));
}

json_t *changes_json(struct chronicle *chronicle, const struct report_options *options)
{
	change_list changes = { 0 };
	json_t *array = changes_find(chronicle, &changes) ? json_array() : json_null();

	vec_each(change, &changes)
		json_array_append_new(array, change_json(chronicle, change, options));
	vec_free(&changes);
	return array;
}

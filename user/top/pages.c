#include "top/pages.h"

#include "output/heading.h"
#include "output/share.h"
#include "output/summary.h"
#include "top/messages.h"
#include "util/scope.h"

enum {
	MOST_VALUES = 6
};

static const char help[] =
	"Up Down j k    Select a row. Also PgUp and PgDn, Home and End, g and G\n"
	"Enter Right    Open it: a service, then its data, then fields, then code\n"
	"Left Esc       Go back\n"
	"c              The code of the selected row\n"
	"i              Its details: whole names, pids, and why something is unknown\n"
	"s              Sort by share, base pages, huge pages, scattered, or name\n"
	"/              Show only the rows with this text in their name\n"
	"=              Count only samples with KEY=VALUE, such as page_size=4K\n"
	"p Space        Pause the figures, or go on\n"
	"w              Write these samples to a new snapshot, for `pgbpf report`\n"
	"m              Messages\n"
	"q              Quit, or close this page\n"
	"\n"
	"Time           The row's share of the list that it is in\n"
	"Cores          The CPUs that it kept busy\n"
	"4K 2M ? None   Its samples by page size, with an unknown one, or with no\n"
	"               access. For a service: only accesses, and not the kernel's\n"
	"scattered      Misses the cache and the TLB. Huge pages may help\n"
	"stream         Moves on in one direction. Smaller data helps\n"
	"cached         Too little data to miss. The time goes to other work\n"
	"contended      Threads take its cache lines from each other\n"
	"mixed ?        No locality prevails; most samples have none\n";

/* The heaviest values of a key, if it has any. */
static void print_values(const struct query *row, enum key key, FILE *out)
{
	scoped_query *parts = query_regroup(row, KEYS(key));
	const struct totals *unknown = query_find(parts, (struct key_value[KEY_COUNT]){ 0 });
	bool lists_unknown = key == KEY_PAGE_SIZE || key == KEY_LOCALITY;
	size_t count = parts->groups.count - (unknown && !lists_unknown), listed = 0;

	if (!count)
		return;
	fprintf(out, "%s:", key_infos[key].title);
	query_each(group, parts) {
		scoped_free char *value = key_value_format(key, group.values[key]);

		if ((value || lists_unknown) && listed < MOST_VALUES)
			text_print(
				out, STYLE_PLAIN, "%s %s %s", listed++ ? "," : "",
				value ?: "unknown",
				format_percent(percent_of(group.totals.weight, row->total.weight))
					.text);
	}
	if (listed < count)
		fprintf(out, ", and %s more", format_count(count - listed).text);
	fputc('\n', out);
}

/* The summary's own lines, which come broken for another width. */
static void print_summary_lines(const struct query *row, const struct view *view, FILE *out)
{
	scoped(names_clear) struct names contained = { 0 };
	scoped_query *accesses = query_create(row->keys, NULL);
	struct query whole = *view->data;
	scoped_free char *text = NULL;
	size_t size;
	FILE *lines = mem_stream(&text, &size);

	vec_each(interval, &view->window.intervals)
		summary_note_contained(&contained, (*interval)->profile);
	summary_print_kernel_work(row, lines);
	/* It would say that pushes and pops have no rows. */
	query_each(group, row)
		if (!is_stack_operation(group.values))
			query_add_values(accesses, group.values, &group.totals);
	accesses->runs = row->runs;
	summary_print_coverage(accesses, &contained, lines);
	fputc('\n', lines);
	whole.runs.snapshots = 1; /* its intervals are no snapshots */
	heading_print(&whole, lines);
	fclose(lines);
	for (const char *at = text; *at; at++)
		if (starts_with(at, "\n  "))
			at++;
		else
			fputc(*at, out);
}

static void print_details(const struct view *view, FILE *out)
{
	struct key_list listed = KEYS(KEY_PAGE_SIZE, KEY_PAGE_MISS, KEY_BACKING, KEY_LOCALITY,
				      KEY_OP, KEY_MAPPING, KEY_DSO, KEY_COMM, KEY_PID);
	struct key_list keys = subject_keys();
	struct path path = view_path(view, view->depth + 1);

	key_list_add(&keys, KEY_KERNEL_WORK);
	for (size_t i = 0; i < listed.count; i++)
		key_list_add(&keys, listed.items[i]);
	scoped_query *all = window_query(&view->window, keys, view->where);
	scoped_query *row = query_create(keys, NULL);

	row->runs = all->runs;
	query_each(group, all)
		if (path_holds(&path, group.values))
			query_add_values(row, group.values, &group.totals);
	for (size_t i = 0; i <= view->depth; i++)
		fprintf(out, "%s%s\n", i ? "> " : "", view->places[i].selected.whole_name);
	fprintf(out, "\nSamples: %s, or %s of all. The shares below are of these.\n",
		format_count(row->total.samples).text,
		row->total.weight
			? format_percent(percent_of(row->total.weight, all->total.weight)).text
			: "none");
	for (size_t i = 0; i < listed.count; i++)
		print_values(row, listed.items[i], out);
	print_summary_lines(row, view, out);
}

const char *page_text(struct view *view)
{
	size_t size;

	if (view->mode == MODE_HELP)
		return help;
	if (view->mode == MODE_MESSAGES)
		return *messages_text() ? messages_text() : "There are no messages.";
	if (!view->details) {
		scoped_file *out = mem_stream(&view->details, &size);

		print_details(view, out);
	}
	return view->details;
}

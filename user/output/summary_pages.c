/* The summary's table of page sizes, and its lines on cache levels and the kernel's work. */

#include "output/share.h"
#include "output/summary.h"
#include "util/scope.h"

enum {
	BAR_COLUMNS = 20,
	UNKNOWN_LINE = 64,
	NO_ACCESS_LINE,
	PAGE_LINES
};

/* Lines are indexed by the size's shift, and then come the two above. */
struct page_line {
	struct share data;
	uint64_t code_weight, kernel_weight;
};

static size_t line_of_size(struct key_value size)
{
	return size.known ? __builtin_ctzll(size.number) : UNKNOWN_LINE;
}

static size_t line_of_data(const struct key_value *values)
{
	struct key_value miss = values[KEY_PAGE_MISS];

	if (!values[KEY_PAGE_SIZE].known &&
	    (miss.known ? miss.number == PAGE_MISS_NO_ACCESS : values[KEY_OP].number == OP_NONE))
		return NO_ACCESS_LINE;
	return line_of_size(values[KEY_PAGE_SIZE]);
}

/* The samples of one line, by one key. */
static struct query *split_line(const struct query *pages, size_t line, enum key key)
{
	struct query *parts = query_create(KEYS(key), NULL);

	query_each(group, pages)
		if (line_of_data(group.values) == line && group.totals.samples)
			query_add_values(parts, group.values, &group.totals);
	query_sort(parts, ORDER_WEIGHT);
	return parts;
}

/* Why sizes are unknown, or what backs the pages that are not plain base pages. */
static struct share_list explain_line(const struct query *pages, size_t line,
				      uint64_t kernel_weight)
{
	static const char *const backings[] = {
		[BACKING_MTHP] = "mTHP", [BACKING_THP] = "THP", [BACKING_HUGETLB] = "hugetlb"
	};
	enum key key = line == UNKNOWN_LINE ? KEY_PAGE_MISS : KEY_BACKING;
	scoped_query *parts = split_line(pages, line, key);
	struct share_list list = { "", 0 };

	/* The kernel's own memory is mostly on huge pages, which would flatter the programs. */
	if (line < UNKNOWN_LINE && page_is_huge(1ULL << line) && kernel_weight)
		share_list_add(&list, 3, "kernel", percent_of(kernel_weight, pages->total.weight));
	query_each(group, parts) {
		uint64_t value = group.values[key].number;
		const char *word = key == KEY_PAGE_MISS		  ? word_of(&page_miss_words, value)
				   : value < ARRAY_SIZE(backings) ? backings[value]
								  : NULL;

		if (word)
			share_list_add(&list, 3, word,
				       percent_of(group.totals.weight, pages->total.weight));
	}
	return list;
}

static void add_line(struct grid *grid, const struct query *pages, const struct page_line *lines,
		     size_t line, bool is_smallest)
{
	const struct run_totals *runs = &pages->runs;
	double data = percent_of(lines[line].data.totals.weight, pages->total.weight);
	double code = percent_of(lines[line].code_weight, pages->total.weight);
	enum style style = line >= UNKNOWN_LINE ? STYLE_DIM : is_smallest ? STYLE_WARM : STYLE_GOOD;
	struct share_list note = explain_line(pages, line, lines[line].kernel_weight);

	if (line < UNKNOWN_LINE)
		grid_text(grid, STYLE_PLAIN, format_size(1ULL << line).text);
	else
		grid_text(grid, STYLE_DIM, line == UNKNOWN_LINE ? "unknown" : "no access");
	grid_text(grid, STYLE_PLAIN, format_percent(data).text);
	grid_text(grid, style, line < UNKNOWN_LINE ? text_bar(data, BAR_COLUMNS).text : NULL);
	grid_text(grid, STYLE_PLAIN,
		  line < UNKNOWN_LINE || code > 0 ? format_percent(code).text : NULL);
	share_add_hardware_cells(grid, &lines[line].data);
	if (is_smallest && *runs->thp_enabled && !runs->several_hosts)
		grid_cell(grid, STYLE_DIM, "%s%sTHP mode is %s", note.text, note.count ? "; " : "",
			  runs->thp_enabled);
	else
		grid_text(grid, STYLE_DIM, note.text);
}

void summary_print_pages(const struct query *pages, const struct query *data, FILE *out)
{
	struct page_line lines[PAGE_LINES] = { 0 };
	struct grid grid = { .width_limit = SUMMARY_COLUMNS };

	query_each(group, pages) {
		share_add(&lines[line_of_data(group.values)].data, &group);
		lines[line_of_size(group.values[KEY_CODE_PAGE_SIZE])].code_weight +=
			group.totals.weight;
	}
	query_each(group, data)
		if (is_of_kernel(group.values[KEY_MAPPING]))
			lines[line_of_size(group.values[KEY_PAGE_SIZE])].kernel_weight +=
				group.totals.weight;
	grid_column(&grid, "Page size", GRID_LEFT);
	grid_column(&grid, "Data", GRID_RIGHT);
	grid_column(&grid, NULL, GRID_LEFT);
	grid_column(&grid, "Code", GRID_RIGHT);
	share_add_hardware_columns(&grid);
	grid_column(&grid, NULL, GRID_SHRINK);
	for (size_t line = 0; line < PAGE_LINES; line++)
		if (lines[line].data.totals.samples || lines[line].code_weight)
			add_line(&grid, pages, lines, line,
				 line < UNKNOWN_LINE && !page_is_huge(1ULL << line) &&
					 !grid.cells.count);
	fputc('\n', out);
	grid_print(&grid, out);
}

void summary_print_levels(const struct query *pages, FILE *out)
{
	scoped_query *levels = query_create(KEYS(KEY_LEVEL, KEY_HIT, KEY_REMOTE), NULL);
	uint64_t accesses =
		pages->runs.pmu_sources ? pages->total.weight_apart : pages->total.weight;
	struct share_list list = { "", 0 };

	query_each(group, pages) {
		struct key_value *values = group.values;

		values[KEY_HIT].known &= !values[KEY_HIT].number;
		values[KEY_REMOTE].known &= values[KEY_REMOTE].number != 0;
		group.totals.weight = totals_accesses(&group.totals);
		if (values[KEY_LEVEL].known && group.totals.weight)
			query_add_values(levels, values, &group.totals);
	}
	query_sort(levels, ORDER_WEIGHT);
	query_each(group, levels) {
		scoped_free char *name =
			str_format("%s%s%s", group.values[KEY_REMOTE].known ? "remote " : "",
				   word_of(&level_words, group.values[KEY_LEVEL].number),
				   group.values[KEY_HIT].known ? " miss" : "");

		share_list_add(&list, 7, name, percent_of(group.totals.weight, accesses));
	}
	if (list.count)
		text_paragraph(
			out, "  ", "%s from: %s.%s",
			pages->runs.pmu_sources ? "Accesses were served" : "Served", list.text,
			pages->total.latency_samples ? " Latency is the mean, in cycles." : "");
}

void summary_print_kernel_work(const struct query *pages, FILE *out)
{
	scoped_query *kinds = query_create(KEYS(KEY_KERNEL_WORK), NULL);
	struct share_list list = { "", 0 };

	query_each(group, pages)
		if (group.values[KEY_KERNEL_WORK].known && group.totals.samples)
			query_add_values(kinds, group.values, &group.totals);
	query_sort(kinds, ORDER_WEIGHT);
	query_each(group, kinds)
		share_list_add(&list, KERNEL_WORK_COUNT,
			       word_of(&kernel_work_words, group.values[KEY_KERNEL_WORK].number),
			       percent_of(group.totals.weight, pages->total.weight));
	if (list.count)
		text_paragraph(
			out, "  ", "The kernel's work on memory: %s (%s).",
			format_percent(percent_of(kinds->total.weight, pages->total.weight)).text,
			list.text);
}

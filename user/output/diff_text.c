#include <math.h>
#include <sys/param.h>

#include "output/diff_output.h"
#include "output/grid.h"
#include "output/heading.h"
#include "output/summary.h"
#include "util/scope.h"

enum {
	TEXT_ROWS = 20
};

/* With as many decimals as give the larger side three digits, so that a column lines up. */
static struct short_text format_cpu(const struct diff *diff, double amount)
{
	double most = fmax(diff->cpu.old, diff->cpu.new);
	int decimals = most >= 100 ? 0 : most >= 10 ? 1 : most >= 0.5 ? 2 : most >= 0.05 ? 3 : 4;
	double least = pow(10, -decimals);
	struct short_text out = { "-" };

	if (amount)
		snprintf(out.text, sizeof(out.text), "%s%.*f%s", amount < least / 2 ? "<" : "",
			 decimals, fmax(amount, least), diff->basis == CPU_PER_RUN ? " s" : "");
	return out;
}

static struct short_text format_change(const struct cpu_change *cpu)
{
	struct short_text out = { "new" };

	if (cpu->old)
		snprintf(out.text, sizeof(out.text), "%+.0f%%", 100 * (cpu->new / cpu->old - 1));
	return out;
}

static void add_cpu_columns(struct grid *grid, enum cpu_basis basis)
{
	grid_column(grid, basis == CPU_PER_RUN ? "Old CPU" : "Old cores", GRID_RIGHT);
	grid_column(grid, basis == CPU_PER_RUN ? "New CPU" : "New cores", GRID_RIGHT);
	grid_column(grid, "Change", GRID_RIGHT);
	grid_column(grid, "", GRID_LEFT | GRID_OPTIONAL);
}

static void add_cpu_cells(struct grid *grid, const struct diff *diff, const struct cpu_change *cpu)
{
	grid_text(grid, STYLE_PLAIN, format_cpu(diff, cpu->old).text);
	grid_text(grid, STYLE_PLAIN, format_cpu(diff, cpu->new).text);
	grid_text(grid, cpu->significant ? STYLE_BOLD : STYLE_DIM, format_change(cpu).text);
	grid_text(grid, STYLE_DIM, cpu->significant ? NULL : "noise");
}

static void add_row(struct grid *grid, const struct diff *diff, const struct diff_row *row)
{
	bool has_moved = row->significant || row->cpu.significant;
	struct query_group group;

	query_group(row->query, row->index, &group);
	if (diff->basis != CPU_UNMEASURED)
		add_cpu_cells(grid, diff, &row->cpu);
	grid_text(grid, STYLE_PLAIN, format_percent(row->old_percent).text);
	grid_text(grid, STYLE_PLAIN, format_percent(row->new_percent).text);
	grid_cell(grid, row->significant ? STYLE_BOLD : STYLE_DIM, "%+.1f",
		  row->new_percent - row->old_percent);
	grid_text(grid, STYLE_DIM, row->significant ? NULL : "noise");
	for (size_t i = 0; i < row->query->keys.count; i++) {
		enum key key = row->query->keys.items[i];
		scoped_free char *text = key_value_format(key, group.values[key]);

		grid_text(grid, text && has_moved ? STYLE_PLAIN : STYLE_DIM, text ?: "-");
	}
}

static void write_table(const struct diff *diff, size_t shown, FILE *out)
{
	const struct key_list *keys = &diff->new->rows->keys;
	struct grid grid = { .width_limit = SUMMARY_COLUMNS };

	if (diff->basis != CPU_UNMEASURED)
		add_cpu_columns(&grid, diff->basis);
	grid_column(&grid, "Old", GRID_RIGHT);
	grid_column(&grid, "New", GRID_RIGHT);
	grid_column(&grid, "Points", GRID_RIGHT);
	grid_column(&grid, "", GRID_LEFT | GRID_OPTIONAL);
	for (size_t i = 0; i < keys->count; i++)
		grid_column(&grid, key_infos[keys->items[i]].title,
			    value_has_text(key_infos[keys->items[i]].kind) ? GRID_SHRINK
									   : GRID_LEFT);
	for (size_t i = 0; i < shown; i++)
		add_row(&grid, diff, &diff->rows.items[i]);
	grid_print(&grid, out);
	if (shown < diff->rows.count)
		text_print(out, STYLE_DIM, "And %s more. --top N shows N rows.\n",
			   format_count(diff->rows.count - shown).text);
}

static void write_total(const struct diff *diff, FILE *out)
{
	const struct cpu_change *cpu = &diff->cpu;
	bool is_mean = diff->old->profiles > 1 || diff->new->profiles > 1;
	const char *title = diff->basis == CPU_PER_SECOND ? "Cores in use"
			    : is_mean			  ? "CPU time of a run"
							  : "CPU time";

	text_print(out, STYLE_BOLD, "%s: %s before, %s after, %s.", title,
		   format_cpu(diff, cpu->old).text, format_cpu(diff, cpu->new).text,
		   format_change(cpu).text);
	fprintf(out, " That is %s noise (%.0f%%).\n", cpu->significant ? "more than" : "within",
		100 * cpu->noise / cpu->old);
}

/* Says what the total can show, and what it cannot. */
static void write_caveat(const struct diff *diff, FILE *out)
{
	if (diff->basis == CPU_PER_SECOND)
		text_paragraph(
			out, "",
			"These are windows of time, with %s and %s of CPU time. Cores show speed only under equal load: a busy program that got faster does more work on as many. If each snapshot holds the same work, add --same-work.",
			format_duration(diff->old->rows->total.weight).text,
			format_duration(diff->new->rows->total.weight).text);
	else if (!diff->cpu.significant)
		fputs("To judge a smaller change, record more runs of each, into two folders.\n",
		      out);
}

static void write_verdict(const struct diff *diff, FILE *out)
{
	struct short_text rows = format_count(diff->rows.count);
	size_t shares = 0, times = 0;

	if (!diff->old->rows->total.samples || !diff->new->rows->total.samples) {
		fputs("One side has no samples, so no change can be told from noise.\n", out);
		return;
	}
	vec_each(row, &diff->rows) {
		shares += row->significant;
		times += row->cpu.significant;
	}
	if (times)
		fprintf(out, "%zu of %s rows moved by more than noise in CPU time. ", times,
			rows.text);
	if (shares)
		fprintf(out, "%zu of %s shares moved by more than noise.\n", shares, rows.text);
	else if (times || diff->cpu.significant)
		fputs("No share moved by more than noise.\n", out);
	else
		fputs("Nothing moved by more than noise.\n", out);
}

static void write_comparison(const struct diff *diff, size_t shown, FILE *out)
{
	fputc('\n', out);
	if (diff->cpu.old && diff->cpu.new) {
		write_total(diff, out);
		write_caveat(diff, out);
		fputc('\n', out);
	}
	write_table(diff, shown, out);
	fputc('\n', out);
	write_verdict(diff, out);
}

void diff_write_text(const struct diff *diff, const struct report_options *options, FILE *out)
{
	fputs("Old: ", out);
	heading_print(diff->old->rows, out);
	fputs("New: ", out);
	heading_print(diff->new->rows, out);
	vec_each(rename, &diff->renames)
		text_print(out, STYLE_PLAIN, "The old %s %s is compared with %s.\n",
			   key_infos[rename->key].name, rename->old, rename->new);
	if (diff->rows.count)
		write_comparison(diff, MIN(diff->rows.count, options->top ?: TEXT_ROWS), out);
	left_out_print(&options->left_out, out);
}

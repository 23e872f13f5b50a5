#include "output/heat_output.h"

#include <math.h>
#include <sys/param.h>

#include "output/text.h"
#include "util/units.h"

enum {
	MOST_COLUMNS = 64,
	LEAST_COLUMNS = 16,
	LABEL_COLUMNS = 12,
};

static void write_heat(FILE *out, const struct heat_cell *cells, size_t count)
{
	static const char *const bars[] = { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	uint64_t hottest = 1;

	for (size_t i = 0; i < count; i++)
		hottest = MAX(hottest, cells[i].samples);
	fputs("    heat    ", out);
	for (size_t i = 0; i < count; i++) {
		size_t level = (size_t)ceil((double)cells[i].samples / (double)hottest * 8);

		text_print(out,
			   level > 4   ? STYLE_BAD
			   : level > 1 ? STYLE_WARM
				       : STYLE_DIM,
			   "%s", bars[level]);
	}
	fputc('\n', out);
}

/* Where the pages were not read, the samples still tell of those that they fell on. */
static char page_mark(const struct mapping_heat *mapping, const struct heat_cell *cell)
{
	uint64_t all = cell->measured ? cell->resident_bytes : cell->samples;
	uint64_t huge = cell->measured ? cell->huge_bytes : cell->huge_samples;

	if (!all)
		return cell->measured ? '_' : '?';
	if (!huge)
		return cell->measured || heat_knows_sizes(mapping) ? '-' : '?';
	return huge >= all - all / 10 ? 'H' : 'h';
}

/* A column is marked for any promotion in it, but for a demotion only if its middle is cold. */
static void mark_range(const struct advice_range *range, enum advice_action action,
		       const struct heat_cell *cells, size_t count, char *marks)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t middle = cells[i].start + (cells[i].end - cells[i].start) / 2;

		if (action == ADVICE_PROMOTE && range->start < cells[i].end &&
		    cells[i].start < range->end)
			marks[i] = '^';
		else if (!marks[i] && range->start <= middle && middle < range->end)
			marks[i] = 'v';
	}
}

static void write_advice(FILE *out, const struct advice_report *report,
			 const struct mapping_heat *mapping, const struct heat_cell *cells,
			 size_t count)
{
	char marks[MOST_COLUMNS] = { 0 };

	vec_each(advice, &report->advice)
		vec_each(range, &advice->ranges)
			if (range->mapping == mapping)
				mark_range(range, advice->action, cells, count, marks);
	while (count && !marks[count - 1])
		count--;
	if (!count)
		return;
	fputs("    advice  ", out);
	for (size_t i = 0; i < count; i++)
		text_print(out, STYLE_GOOD, "%c", marks[i] ?: ' ');
	fputc('\n', out);
}

static void write_title(FILE *out, const struct profile *profile,
			const struct process_heat *process, const struct mapping_heat *heat,
			uint64_t column_bytes)
{
	const struct profile_mapping *mapping = &heat->mapping;
	uint64_t samples =
		heat->code.count ? heat_of_range(heat, 0, UINT64_MAX).samples : heat->samples;

	text_print(out, STYLE_NAME, "  %s", profile_text(profile, mapping->name) ?: "(unknown)");
	fprintf(out, " %s%s at %s: %.0f%% of samples",
		format_size(mapping->end - mapping->start).text, heat->code.count ? " of code" : "",
		format_address(mapping->start).text,
		percent_of(samples, heat_all_samples(process, heat)));
	if (mapping->flags & MAPPING_MEASURED)
		fprintf(out, ", %s resident, %s huge", format_size(mapping->resident_bytes).text,
			format_size(mapping->huge_bytes).text);
	if (mapping->flags & MAPPING_HUGETLB)
		fputs(", hugetlb", out);
	if (mapping->flags & (MAPPING_MADV_HUGEPAGE | MAPPING_MADV_NOHUGEPAGE))
		fputs(mapping->flags & MAPPING_MADV_HUGEPAGE ? ", MADV_HUGEPAGE"
							     : ", MADV_NOHUGEPAGE",
		      out);
	text_print(out, STYLE_DIM, " (%s a column)\n", format_size(column_bytes).text);
}

void heat_write_strip(FILE *out, const struct advice_report *report,
		      const struct process_heat *process, const struct mapping_heat *mapping)
{
	size_t columns =
		MAX(text_columns(out) ?: SIZE_MAX, LEAST_COLUMNS + LABEL_COLUMNS) - LABEL_COLUMNS;
	struct heat_cell cells[MOST_COLUMNS];
	size_t count = heat_strip(process, mapping, cells, MIN(columns, MOST_COLUMNS));

	write_title(out, report->heat.profile, process, mapping,
		    cells[0].end - align_down(cells[0].start, process->run->pmd_page_bytes));
	write_heat(out, cells, count);
	fputs("    pages   ", out);
	for (size_t i = 0; i < count; i++)
		fputc(page_mark(mapping, &cells[i]), out);
	fputc('\n', out);
	write_advice(out, report, mapping, cells, count);
}

void heat_write_legend(FILE *out)
{
	text_print(
		out, STYLE_DIM,
		"Pages: H huge, h partly huge, - base, _ not resident, ? not read. Advice: ^ promote, v demote.\n");
}

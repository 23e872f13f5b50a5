#include "output/calibration_output.h"

#include "output/grid.h"
#include "util/units.h"

static void add_times(struct grid *grid, uint32_t base_ps, uint32_t huge_ps)
{
	grid_cell(grid, STYLE_PLAIN, "%.1f", base_ps / 1000.0);
	grid_cell(grid, STYLE_PLAIN, "%.1f", huge_ps / 1000.0);
	grid_cell(grid, STYLE_BOLD, "%d%%", 100 - (int)(percent_of(huge_ps, base_ps) + 0.5));
}

void calibration_print(const struct profile_calibration *points, size_t count,
		       uint64_t memory_bytes, const char *path, FILE *out)
{
	static const char *const titles[] = { "Footprint", "Dependent: base",	"huge",
					      "saved",	   "Independent: base", "huge",
					      "saved" };
	struct grid grid = { 0 };

	fprintf(out,
		"Nanoseconds for a random read, on base and on huge pages, measured in %s of memory.\n\n",
		format_size(memory_bytes).text);
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		grid_column(&grid, titles[i], GRID_RIGHT);
	for (size_t i = 0; i < count; i++) {
		const struct profile_calibration *point = &points[i];

		grid_text(&grid, STYLE_PLAIN, format_size(point->footprint_bytes).text);
		add_times(&grid, point->chase_base_ps, point->chase_huge_ps);
		add_times(&grid, point->gather_base_ps, point->gather_huge_ps);
	}
	grid_print(&grid, out);
	fputc('\n', out);
	text_print(out, STYLE_PLAIN, "Saved in %s. `pgbpf advise` and new snapshots use it.\n",
		   path);
}

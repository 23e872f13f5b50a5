#include "cli/calibrate.h"

#include "cli/command.h"
#include "host/calibration.h"
#include "output/grid.h"
#include "output/json.h"
#include "util/log.h"
#include "util/scope.h"

static void add_times(struct grid *grid, uint32_t base_ps, uint32_t huge_ps)
{
	grid_cell(grid, STYLE_PLAIN, "%.1f", base_ps / 1000.0);
	grid_cell(grid, STYLE_PLAIN, "%.1f", huge_ps / 1000.0);
	grid_cell(grid, STYLE_BOLD, "%d%%", 100 - (int)(percent_of(huge_ps, base_ps) + 0.5));
}

static void print_table(const struct calibration *calibration)
{
	static const char *const titles[] = { "Footprint", "Dependent: base",	"huge",
					      "saved",	   "Independent: base", "huge",
					      "saved" };
	scoped_free char *path = calibration_path();
	struct grid grid = { 0 };

	printf("Nanoseconds for a random read, on base and on huge pages, measured in %s of memory.\n\n",
	       format_size(calibration->memory_bytes).text);
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		grid_column(&grid, titles[i], GRID_RIGHT);
	for (size_t i = 0; i < calibration->count; i++) {
		const struct profile_calibration *point = &calibration->points[i];

		grid_text(&grid, STYLE_PLAIN, format_size(point->footprint_bytes).text);
		add_times(&grid, point->chase_base_ps, point->chase_huge_ps);
		add_times(&grid, point->gather_base_ps, point->gather_huge_ps);
	}
	grid_print(&grid, stdout);
	putchar('\n');
	text_print(stdout, STYLE_PLAIN, "Saved in %s. `pgbpf advise` and new snapshots use it.\n",
		   path);
}

int calibrate(uint64_t cap_bytes, enum format format)
{
	scoped_staged_file file = { 0 };
	struct calibration calibration;
	int error;

	if (cap_bytes && cap_bytes < CALIBRATION_LEAST_BYTES)
		return fail(EXIT_USAGE,
			    "--memory must be at least %s: in less, everything fits the caches.",
			    format_size(CALIBRATION_LEAST_BYTES).text);
	error = calibration_open(&file) ?: calibration_measure(&calibration, cap_bytes ?: calibration_default_cap()) ?: calibration_save(&calibration, &file);
	if (error)
		return error;
	if (format == FORMAT_JSON)
		json_print(calibration_json(&calibration), stdout);
	else
		print_table(&calibration);
	return 0;
}

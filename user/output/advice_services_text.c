/* The answer for each service: as a table, and as the last lines of the summary. */
#include <sys/param.h>

#include "output/advice_output.h"
#include "output/grid.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	TABLE_COLUMNS = 120,
	SPARE_ROWS = 5, /* beyond those that are shown in full */
};

static const char *name_of(const struct advice_report *report, const struct service *service)
{
	return profile_text(report->heat.profile, service->name) ?: "(unknown)";
}

const char *advice_kind_of_memory(const struct advice_report *report, const struct advice *advice)
{
	const struct profile_mapping *mapping = &advice->ranges.items[0].mapping->mapping;

	if (advice->target == ADVICE_CODE)
		return "code";
	if (mapping_is_shared_memory(report->heat.profile, mapping))
		return "shared memory";
	if (advice->object)
		return "file pages";
	return same_text(profile_text(report->heat.profile, mapping->name), "[heap]") ? "heap"
										      : "memory";
}

/* The best advice in two sentences, for the caller to free and to make safe. */
static char *headline_of(const struct advice_report *report, const struct advice *best)
{
	const char *name = name_of(report, best->process->service);

	if (best->is_harm)
		return str_format(
			"%s spends %.0f%% of its time on getting huge pages that do not repay it. Base pages may save %d-%d%%.",
			name, 100 * best->kernel_share, best->gain.low, best->gain.high);
	if (best->action == ADVICE_DEMOTE)
		return str_format(
			"%s holds %s of huge pages that it hardly uses. Base pages there would let the kernel take them back.",
			name, format_size(best->bytes).text);
	return str_format(
		"%s spends %.0f%% of its time in %s of %s %s. Huge pages there may save %d-%d%%.",
		name, 100 * (best->share + best->kernel_share), format_size(best->bytes).text,
		format_size(best->process->run->base_page_bytes).text,
		advice_kind_of_memory(report, best), best->gain.low, best->gain.high);
}

void advice_write_headline(FILE *out, const struct profile *profile,
			   const struct saved_inputs *inputs, const struct filter *filter)
{
	scoped(advice_report_deinit) struct advice_report report;

	advice_report_init(&report, profile);
	if (report.advice.count) {
		scoped_free char *headline = headline_of(&report, report.advice.items);
		const struct profile_process *process = report.advice.items->process->process;
		scoped_free char *command = command_on_inputs(
			"advise", inputs, filter,
			process->has_ended ? 0 : process->founder_pid ?: process->pid);

		text_paragraph(out, "  ", "Advice: %s %s:", headline,
			       inputs->words ? "To see how"
					     : "To see how, record it while it runs");
		text_print(out, STYLE_NAME, "  %s\n", command);
	} else if (report.services.count && report.services.items[0].is.reason) {
		text_paragraph(out, "  ", "Advice: nothing to promote in %s: %s.",
			       name_of(&report, report.services.items[0].service),
			       report.services.items[0].is.reason);
	}
}

static bool is_to_change(const struct service_finding *finding)
{
	return finding->is.verdict == VERDICT_PROMOTE || finding->is.verdict == VERDICT_DEMOTE;
}

static void add_saving(struct grid *grid, const struct service_finding *finding)
{
	struct gain_range gain = finding->is.gain;
	bool saves = is_to_change(finding) || finding->remedy;

	if (saves)
		grid_cell(grid, STYLE_PLAIN, "%d-%d%%", gain.low, gain.high);
	else
		grid_text(grid, STYLE_PLAIN, NULL);
	if (saves && finding->cores > 0)
		grid_cell(grid, STYLE_PLAIN, "%.2f-%.2f", finding->cores * gain.low / 100,
			  finding->cores * gain.high / 100);
	else
		grid_text(grid, STYLE_PLAIN, NULL);
	grid_text(grid, STYLE_PLAIN,
		  finding->is.verdict != VERDICT_PROMOTE ? NULL
		  : !finding->added_known		 ? "unknown"
		  : finding->added_bytes		 ? format_size(finding->added_bytes).text
							 : "none");
}

static void add_row(struct grid *grid, const struct advice_report *report,
		    const struct service_finding *finding, bool with_host)
{
	const struct service *service = finding->service;

	grid_text(grid, STYLE_NAME, name_of(report, service));
	grid_text(grid, STYLE_PLAIN,
		  with_host ? profile_text(report->heat.profile, service->host) : NULL);
	grid_text(grid, is_to_change(finding) ? STYLE_GOOD : STYLE_DIM,
		  verdict_name(finding->is.verdict));
	add_saving(grid, finding);
	grid_text(grid, STYLE_PLAIN, finding->remedy);
}

void advice_write_services(FILE *out, const struct advice_report *report, size_t top)
{
	struct grid grid = { .width_limit = TABLE_COLUMNS };
	bool several_hosts = false;
	size_t shown = 0;

	vec_each(finding, &report->services)
		several_hosts |= finding->service->host != report->services.items[0].service->host;
	grid_column(&grid, "Service", GRID_SHRINK);
	grid_column(&grid, "Host", GRID_SHRINK | GRID_OPTIONAL);
	grid_column(&grid, "Verdict", GRID_LEFT);
	grid_column(&grid, "CPU saved", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(&grid, "Cores saved", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(&grid, "Memory added", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(&grid, "Switch", GRID_OPTIONAL);
	vec_each(finding, &report->services) {
		if (shown && !is_to_change(finding) &&
		    (shown >= SPARE_ROWS + MIN(top, SIZE_MAX - SPARE_ROWS) ||
		     finding->service->totals.samples < LEAST_JUDGED_SAMPLES))
			continue;
		add_row(&grid, report, finding, several_hosts);
		shown++;
	}
	grid_print(&grid, out);
	if (shown < report->services.count)
		fprintf(out, "and %s more with nothing to change; --format json lists them all\n",
			format_count(report->services.count - shown).text);
	fputc('\n', out);
}

void advice_write_service_heading(FILE *out, const struct advice_report *report,
				  const struct service_finding *finding)
{
	const struct service *service = finding->service;

	text_print(out, STYLE_BOLD, "== %s", name_of(report, service));
	fprintf(out, ": %s busy process%s", format_count(finding->pids.count).text,
		finding->pids.count == 1 ? "" : "es");
	if (service->has_current && service->has_others)
		fputs(" and earlier ones", out);
	if (finding->cores > 0)
		fprintf(out, ", %.2f cores", finding->cores);
	if (service->page_table_bytes)
		fprintf(out, ", %s of page tables", format_size(service->page_table_bytes).text);
	if (finding->kernel_memory_known)
		fprintf(out, "; %.0f%% of its time is the kernel's work on memory",
			100 * finding->is.kernel_memory_share);
	fputs(".\n", out);
	if (service->superseded_samples)
		fprintf(out, "  Left out: %s samples from before it last started.\n",
			format_count(service->superseded_samples).text);
	if (finding->is.reason && finding->busiest->weight < service->totals.weight)
		text_paragraph(out, "    ", "  In all, no data to promote: %s.",
			       finding->is.reason);
}

#include <string.h>

#include "output/advice_output.h"
#include "output/heat_output.h"
#include "output/text.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	SHOWN_RANGES = 4,
	SHOWN_MAPPINGS = 6,
};

#define HANGING "            "

static const char *comm_of(const struct advice_report *report, const struct process_heat *process)
{
	return profile_text(report->heat.profile, process->process->comm) ?: "(unknown)";
}

static const char *kind_of_memory(const struct advice_report *report, const struct advice *advice)
{
	const struct profile_mapping *mapping = &advice->ranges.items[0].mapping->mapping;
	const char *name = profile_text(report->heat.profile, mapping->name);

	if (advice->target == ADVICE_CODE)
		return "code";
	if (mapping->flags & MAPPING_SHARED && !(mapping->flags & MAPPING_FILE))
		return "shared memory";
	return name && strcmp(name, "[heap]") == 0 ? "heap" : "memory";
}

/* The best advice in two sentences, for the caller to free and to make safe. NULL if none. */
static char *advice_headline(const struct advice_report *report)
{
	const struct advice *best = report->advice.items;

	if (!report->advice.count)
		return NULL;
	if (best->action == ADVICE_DEMOTE)
		return str_format(
			"%s holds %s of huge pages that it hardly uses. Base pages there would let the kernel take them back.",
			comm_of(report, best->process), format_size(best->bytes).text);
	return str_format(
		"%s spends %.0f%% of its time in %s of %s %s. Huge pages there may save %d-%d%%.",
		comm_of(report, best->process), 100 * best->share, format_size(best->bytes).text,
		format_size(best->process->run->base_page_bytes).text, kind_of_memory(report, best),
		best->gain.low, best->gain.high);
}

void advice_write_headline(FILE *out, const struct profile *profile)
{
	struct advice_report report;
	scoped_free char *headline = NULL;

	advice_report_init(&report, profile);
	headline = advice_headline(&report);
	if (headline)
		text_paragraph(out, "  ", "Advice: %s See `pgbpf advise`.", headline);
	else if (report.findings.count)
		text_paragraph(out, "  ", "Advice: nothing to promote in %s: %s.",
			       comm_of(&report, report.findings.items[0].process),
			       report.findings.items[0].reason);
	advice_report_deinit(&report);
}

static void write_list(FILE *out, const char *label, const sentence_list *sentences)
{
	vec_each(sentence, sentences)
		text_paragraph(out, HANGING "  ", "    %-8s- %s.",
			       sentence == sentences->items ? label : "", *sentence);
}

static void write_ranges(FILE *out, const struct advice *advice)
{
	for (size_t i = 0; i < advice->ranges.count && i < SHOWN_RANGES; i++) {
		const struct advice_range *range = &advice->ranges.items[i];

		fprintf(out, "    %-8s%s-%s  %s\n", i ? "" : "Ranges",
			format_address(range->start).text, format_address(range->end).text,
			format_size(range->end - range->start).text);
	}
	if (advice->ranges.count > SHOWN_RANGES)
		fprintf(out, HANGING "and %zu more; --format json lists them all\n",
			advice->ranges.count - SHOWN_RANGES);
}

static void write_proposal(FILE *out, const struct advice *advice)
{
	text_print(out, STYLE_BOLD, "  %s %s of %s",
		   advice->action == ADVICE_PROMOTE ? "Promote" : "Demote",
		   format_size(advice->bytes).text, advice_target_name(advice->target));
	if (advice->action == ADVICE_DEMOTE) {
		fprintf(out, ": may give back up to %s, for at most %d%% more CPU time.\n",
			format_size(advice->memory_bytes).text, -advice->gain.low);
		return;
	}
	fprintf(out, ": may save %d-%d%% of its CPU time", advice->gain.low, advice->gain.high);
	if (advice->memory_known)
		fprintf(out, ", and adds %s memory",
			advice->memory_bytes ? format_size(advice->memory_bytes).text : "no");
	else
		fputs(", and adds an unknown amount of memory", out);
	fputs(".\n", out);
}

static void write_advice(FILE *out, const struct advice *advice)
{
	write_proposal(out, advice);
	text_paragraph(out, HANGING, "    Why     %s.", advice->reason);
	vec_each(type, &advice->types)
		text_print(out, STYLE_PLAIN, "%s%s",
			   type == advice->types.items ? "    Types   " : ", ", *type);
	if (advice->types.count)
		fputc('\n', out);
	write_ranges(out, advice);
	write_list(out, "How", &advice->how);
	write_list(out, "Beware", &advice->warnings);
}

static struct short_text share_text(uint64_t part, uint64_t whole)
{
	if (!whole)
		return (struct short_text){ "an unknown share" };
	return part ? format_percent(percent_of(part, whole)) : (struct short_text){ "0%" };
}

static void write_heading(FILE *out, const struct advice_report *report,
			  const struct process_heat *process)
{
	const struct profile *profile = report->heat.profile;

	text_print(out, STYLE_BOLD, "%s", comm_of(report, process));
	fprintf(out, " (pid %u): %s samples", process->process->pid,
		format_count(process->samples).text);
	if (process->process->resident_bytes)
		fprintf(out, ", %s resident", format_size(process->process->resident_bytes).text);
	text_print(out, STYLE_PLAIN, ". THP: %s, defrag %s%s.\n",
		   profile_text(profile, process->run->thp_enabled) ?: "unknown",
		   profile_text(profile, process->run->thp_defrag) ?: "unknown",
		   process->process->thp_disabled == ANSWER_YES ? ", but off in this process" : "");
	fprintf(out, "  On huge pages: %s of its %s, %s of its memory.\n",
		share_text(process->huge_samples, process->sized_samples).text,
		process->run->unit == UNIT_FAULTS ? "faults" : "accesses",
		share_text(process->process->huge_bytes, process->process->resident_bytes).text);
	if (heat_figures_lead_ns(process))
		fprintf(out,
			"  Its resident and huge bytes were measured %s before these samples.\n",
			format_duration(heat_figures_lead_ns(process)).text);
}

/* Returns how many. */
static size_t write_strips(FILE *out, const struct advice_report *report,
			   const struct process_heat *process)
{
	size_t count = 0;

	vec_each(mapping, &process->mappings)
		if (heat_is_notable(process, mapping) && count++ < SHOWN_MAPPINGS)
			heat_write_strip(out, report, process, mapping);
	if (count > SHOWN_MAPPINGS)
		fprintf(out, "  and %zu more large mappings; --format json lists them all\n",
			count - SHOWN_MAPPINGS);
	return count;
}

static void write_left_alone(FILE *out, const struct finding *finding, enum verdict cause,
			     const struct left_alone *left)
{
	if (!left->bytes || finding->verdict == cause)
		return;
	scoped_free char *reason = left_alone_reason(finding, cause);

	text_paragraph(out, "    ", "  Left alone: %s.", reason);
}

static void write_conclusions(FILE *out, const struct advice_report *report,
			      const struct finding *finding)
{
	if (finding->reason)
		text_paragraph(out, "    ", "  No data to promote: %s.", finding->reason);
	vec_each(advice, &report->advice)
		if (advice->process == finding->process)
			write_advice(out, advice);
	write_left_alone(out, finding, VERDICT_COPY_ON_WRITE, &finding->cow);
	write_left_alone(out, finding, VERDICT_SPARSE, &finding->sparse);
	fputc('\n', out);
}

static void write_basis(FILE *out, const struct advice_report *report)
{
	bool calibrated = true;

	vec_each(advice, &report->advice)
		calibrated &= advice->calibrated || advice->target == ADVICE_CODE;
	if (!calibrated)
		text_paragraph(
			out, "",
			"Gains are from typical figures. For this machine's own, run `pgbpf doctor --calibrate` on it.");
}

struct page {
	FILE *out;
	const struct advice_report *report;
	bool *shown; /* by process */
	size_t processes, strips;
};

static void write_process(struct page *page, size_t index)
{
	const struct finding *finding = &page->report->findings.items[index];

	if (page->shown[index])
		return;
	page->shown[index] = true;
	page->processes++;
	write_heading(page->out, page->report, finding->process);
	page->strips += write_strips(page->out, page->report, finding->process);
	write_conclusions(page->out, page->report, finding);
}

static void write_rest(const struct page *page)
{
	const struct advice_report *report = page->report;
	size_t pieces = 0;

	vec_each(advice, &report->advice)
		pieces += !page->shown[advice->process - report->heat.processes.items];
	if (!report->findings.count)
		fputs("No advice: too few samples, or none in the memory of a process.\n",
		      page->out);
	else if (page->processes < report->findings.count)
		text_paragraph(
			page->out, "",
			"Other processes: %s. Advice for them: %s. --top N shows N processes, and --format json all.",
			format_count(report->findings.count - page->processes).text,
			pieces ? format_count(pieces).text : "none");
}

void advice_write_text(FILE *out, const struct advice_report *report, size_t top)
{
	scoped_free bool *shown = mem_alloc(report->findings.count + 1, sizeof(*shown));
	struct page page = { out, report, .shown = shown };

	for (size_t i = 0; i < report->advice.count && page.processes < top; i++)
		write_process(&page,
			      report->advice.items[i].process - report->heat.processes.items);
	for (size_t i = 0; i < report->findings.count && page.processes < top; i++)
		if (!page.processes || report->findings.items[i].verdict != VERDICT_TOO_FEW_SAMPLES)
			write_process(&page, i);
	write_rest(&page);
	if (page.strips)
		heat_write_legend(out);
	write_basis(out, report);
}

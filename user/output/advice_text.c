#include <sys/param.h>

#include "output/advice_output.h"
#include "output/heat_output.h"
#include "output/text.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	SHOWN_RANGES = 4,
	SHOWN_MAPPINGS = 6,
	SHOWN_OBJECTS = 4,
};

#define HANGING "            "

static const char *comm_of(const struct advice_report *report, const struct process_heat *process)
{
	return profile_text(report->heat.profile, process->process->comm) ?: "(unknown)";
}

static void write_list(FILE *out, const char *label, const sentence_list *sentences)
{
	vec_each(sentence, sentences) {
		scoped_free char *lead =
			str_format("    %-8s- ", sentence == sentences->items ? label : "");

		command_print_sentence(out, lead, HANGING "  ", *sentence);
	}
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

static void write_proposal(FILE *out, const struct advice_report *report,
			   const struct advice *advice)
{
	bool has_several =
		advice->process->is_pooled || (advice->object && advice->object->users.count > 1);
	const char *whose = has_several ? "the CPU time of all that use it" : "its CPU time";

	text_print(out, STYLE_BOLD, "  %s %s of %s",
		   advice->action == ADVICE_PROMOTE ? "Promote" : "Demote",
		   format_size(advice->bytes).text,
		   advice->object ? advice_kind_of_memory(report, advice)
				  : advice_target_name(advice->target));
	if (advice->action == ADVICE_DEMOTE && !advice->is_harm) {
		fprintf(out, ": may give back up to %s, for at most %d%% more CPU time.\n",
			format_size(advice->memory_bytes).text, -advice->gain.low);
		return;
	}
	fprintf(out, ": may save %d-%d%% of %s", advice->gain.low, advice->gain.high, whose);
	if (advice->is_harm && advice->memory_known)
		fprintf(out, ", and give back up to %s", format_size(advice->memory_bytes).text);
	else if (advice->memory_known)
		fprintf(out, ", and adds %s memory",
			advice->memory_bytes ? format_size(advice->memory_bytes).text : "no");
	else if (!advice->is_harm)
		fputs(", and adds an unknown amount of memory", out);
	fputs(".\n", out);
}

static void write_advice(FILE *out, const struct advice_report *report, const struct advice *advice)
{
	write_proposal(out, report, advice);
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
	fprintf(out, " (pid %u%s): %s samples", process->process->pid,
		process->is_pooled ? ", pooled with siblings" : "",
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
	if (!left->bytes || finding->is.verdict == cause)
		return;
	scoped_free char *reason = left_alone_reason(&finding->is, cause);

	text_paragraph(out, "    ", "  Left alone: %s.", reason);
}

static void write_conclusions(FILE *out, const struct advice_report *report,
			      const struct finding *finding)
{
	scoped_free char *unjudged = finding->is.gain_known ? unjudged_reason(&finding->is) : NULL;
	size_t count = 0;

	if (finding->is.reason)
		text_paragraph(out, "    ", "  No data to promote: %s.", finding->is.reason);
	vec_each(advice, &report->advice)
		if (advice->process == finding->process && count++ < SHOWN_OBJECTS)
			write_advice(out, report, advice);
	if (count > SHOWN_OBJECTS)
		fprintf(out,
			"  and advice on %zu more of its files; --format json lists them all\n",
			count - SHOWN_OBJECTS);
	write_left_alone(out, finding, VERDICT_COPY_ON_WRITE, &finding->is.cow);
	write_left_alone(out, finding, VERDICT_SPARSE, &finding->is.sparse);
	write_left_alone(out, finding, VERDICT_SMALL_MAPPINGS, &finding->is.small);
	if (unjudged)
		text_paragraph(out, "    ", "  Not judged, and in no gain above: %s.", unjudged);
	fputc('\n', out);
}

const char *advice_basis(const struct advice_report *report)
{
	bool calibrated = true;

	vec_each(advice, &report->advice)
		calibrated &=
			advice->calibrated || advice->target == ADVICE_CODE || advice->is_harm;
	return calibrated
		       ? NULL
		       : "Gains are from typical figures. For the machine's own, run this on it: `sudo pgbpf doctor --calibrate`";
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
			"Other processes: %s. Further advice for them: %s. --top N shows more, --where pid=PID any one, and --format json all.",
			format_count(report->findings.count - page->processes).text,
			pieces ? format_count(pieces).text : "none");
}

/* Those with the best advice, and then the busiest of each other verdict. */
static void write_service(struct page *page, const struct service_finding *service, size_t most)
{
	const struct advice_report *report = page->report;
	unsigned int told = 0; /* a bit for each verdict */

	advice_write_service_heading(page->out, report, service);
	most += page->processes;
	vec_each(advice, &report->advice) {
		if (advice->process->service != service->service || page->processes == most)
			continue;
		size_t index = advice->process - report->heat.processes.items;

		write_process(page, index);
		told |= 1U << report->findings.items[index].is.verdict;
	}
	vec_each(finding, &report->findings) {
		unsigned int bit = 1U << finding->is.verdict;

		if (finding->process->service != service->service || page->processes == most ||
		    (told && (bit & (told | 1U << VERDICT_TOO_FEW_SAMPLES))))
			continue;
		write_process(page, finding - report->findings.items);
		told |= bit;
	}
}

void advice_write_text(FILE *out, const struct advice_report *report, size_t top)
{
	scoped_free bool *shown = mem_alloc(report->findings.count + 1, sizeof(*shown));
	struct page page = { out, report, .shown = shown };
	size_t waiting = 0;

	if (report->services.count)
		advice_write_services(out, report, top);
	vec_each(service, &report->services)
		waiting += service->service->totals.samples >= LEAST_JUDGED_SAMPLES;
	vec_each(service, &report->services) {
		bool is_judged = service->service->totals.samples >= LEAST_JUDGED_SAMPLES;
		size_t room = top - MIN(top, page.processes);

		waiting -= is_judged;
		/* Each service that still waits keeps a place. */
		if (room && (is_judged || !page.processes))
			write_service(&page, service, room > waiting ? room - waiting : 1);
	}
	write_rest(&page);
	if (page.strips)
		heat_write_legend(out);
	command_print_sentence(out, "", "", advice_basis(report) ?: "");
}

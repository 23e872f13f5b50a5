#include "output/promotion_output.h"

#include <errno.h>
#include <string.h>

#include "output/advice_output.h"
#include "output/grid.h"
#include "output/json.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	SHOWN_STEPS = 20
};

static const struct {
	const char *member, *words;
} left_out_names[SKIP_COUNT] = {
	[SKIP_UNMAPPED] = { "unmapped", "no longer mapped or resident" },
	[SKIP_ALREADY_HUGE] = { "already_huge", "already on huge pages" },
	[SKIP_THP_DISABLED] = { "thp_disabled",
				"in a process under prctl(PR_SET_THP_DISABLE), which the kernel refuses to collapse" },
	[SKIP_MADV_NOHUGEPAGE] = { "madv_nohugepage",
				   "marked MADV_NOHUGEPAGE, which the kernel refuses to collapse" },
	[SKIP_MISALIGNED] = { "misaligned",
			      "at an address that is not aligned with its offset in the file or shared memory, which the kernel refuses to collapse" },
	[SKIP_OVER_BUDGET] = { "over_budget", "over the budget" },
	[SKIP_COPY_ON_WRITE] = { "copy_on_write",
				 "shared copy-on-write, which a collapse would copy" },
	[SKIP_SPARSE] = { "sparse",
			  "sparse or given up with MADV_FREE, where a collapse would more than double the memory" },
	[SKIP_OVER_GROWTH] = { "over_growth",
			       "that would add more than a tenth to its process's memory" },
	[SKIP_NO_HEADROOM] = { "no_headroom", "for want of headroom" },
	[SKIP_UNKNOWN_HEADROOM] = { "unknown_headroom",
				    "that would add memory under cgroups which cannot be read from here: run this on the host" },
	[SKIP_AFTER_REFUSAL] = { "after_refusal",
				 "not tried, once the kernel had refused for want of memory" },
};

const char *promotion_error_text(int error)
{
	switch (-error) {
	case EPERM:
	case EACCES:
		return "not permitted: it takes CAP_SYS_NICE and CAP_SYS_PTRACE, so run this with sudo";
	case EINVAL:
		return "this memory may not have huge pages (MADV_NOHUGEPAGE, PR_SET_THP_DISABLE, pages not written since a fork on an older kernel, or a file or shared memory that is misaligned or cannot): see `pgbpf advise`";
	case ENOMEM:
		return "no huge page was free: free some memory, or echo 1 > /proc/sys/vm/compact_memory";
	case EBUSY:
		return "its cgroup is at its memory limit";
	case EAGAIN:
		return "its pages were busy: try again";
	case ESRCH:
		return "the process has ended";
	default:
		return strerror(-error);
	}
}

static const char *comm_of(const struct advice_report *report,
			   const struct promotion_target *target)
{
	return profile_text(report->heat.profile, target->process->process->comm);
}

static uint64_t collapsed_bytes_of(const struct promotion *promotion)
{
	uint64_t bytes = 0;

	vec_each(step, &promotion->steps)
		bytes += step->collapsed_bytes;
	return bytes;
}

static uint64_t added_bytes_of(const struct promotion *promotion)
{
	uint64_t bytes = 0;

	vec_each(target, &promotion->targets)
		bytes += target->added_bytes;
	return bytes;
}

static void add_step(struct grid *grid, const struct advice_report *report,
		     const struct promotion *promotion, const struct promotion_step *step)
{
	const struct promotion_target *target = &promotion->targets.items[step->target];

	grid_cell(grid, STYLE_PLAIN, "%u", target->process->process->pid);
	grid_text(grid, STYLE_NAME, comm_of(report, target));
	grid_text(grid, STYLE_PLAIN, advice_target_name(step->kind));
	grid_cell(grid, STYLE_PLAIN, "%s-%s", format_address(step->start).text,
		  format_address(step->end).text);
	grid_text(grid, STYLE_PLAIN, format_size(step->end - step->start).text);
	if (promotion->applied)
		grid_text(grid, step->error ? STYLE_BAD : STYLE_GOOD,
			  format_size(step->collapsed_bytes).text);
	grid_end_row(grid);
}

static void write_steps(FILE *out, const struct advice_report *report,
			const struct promotion *promotion)
{
	struct grid grid = { 0 };

	grid_column(&grid, "Pid", GRID_RIGHT);
	grid_column(&grid, "Process", GRID_LEFT);
	grid_column(&grid, "Holds", GRID_LEFT);
	grid_column(&grid, "Range, hottest first", GRID_LEFT);
	grid_column(&grid, "Size", GRID_RIGHT);
	grid_column(&grid, "Collapsed", GRID_RIGHT | GRID_OPTIONAL);
	for (size_t i = 0; i < promotion->steps.count && i < SHOWN_STEPS; i++)
		add_step(&grid, report, promotion, &promotion->steps.items[i]);
	grid_print(&grid, out);
	if (promotion->steps.count > SHOWN_STEPS)
		fprintf(out, "and %zu more; --format json lists them all\n",
			promotion->steps.count - SHOWN_STEPS);
	fputc('\n', out);
}

/* Of the limit that was short of room, for the caller to free. NULL for the machine's. */
static char *short_cgroup_of(const struct promotion_target *target)
{
	int length = (int)target->shortage.limit.directory_length;

	return length ? str_format("%.*s", length, target->cgroup.directory) : NULL;
}

static void write_shortage(FILE *out, const struct advice_report *report,
			   const struct promotion_target *target)
{
	const struct shortage *shortage = &target->shortage;
	scoped_free char *cgroup = short_cgroup_of(target);
	scoped_free char *where =
		cgroup ? str_format("under %s of %s", shortage->limit.name, cgroup)
		       : str_copy("in the machine");

	text_print(out, STYLE_PLAIN, "  %s (pid %u) needs %s free %s, and would have %s of %s.\n",
		   comm_of(report, target), target->process->process->pid,
		   format_size(shortage->needed_bytes).text, where,
		   format_size(shortage->limit.room_bytes).text,
		   format_size(shortage->limit.limit_bytes).text);
}

static void write_left_out(FILE *out, const struct advice_report *report,
			   const struct promotion *promotion)
{
	for (int why = SKIP_NONE + 1; why < SKIP_COUNT; why++) {
		if (promotion->left_out_bytes[why])
			text_paragraph(out, "  ", "Left out: %s %s.",
				       format_size(promotion->left_out_bytes[why]).text,
				       left_out_names[why].words);
		vec_each(target, &promotion->targets)
			if (why == SKIP_NO_HEADROOM && target->shortage.needed_bytes)
				write_shortage(out, report, target);
	}
}

/* Those of the process's advice. The list borrows them. */
static sentence_list warnings_of(const struct advice_report *report,
				 const struct promotion_target *target)
{
	sentence_list warnings = { 0 };

	vec_each(advice, &report->advice)
		if (advice->process == target->process && advice->action == ADVICE_PROMOTE)
			vec_each(warning, &advice->warnings)
				vec_push(&warnings, *warning);
	return warnings;
}

static void write_warnings(FILE *out, const struct advice_report *report,
			   const struct promotion_target *target)
{
	sentence_list warnings = warnings_of(report, target);

	vec_each(warning, &warnings)
		text_paragraph(out, "  ", "Beware, %s: %s.", comm_of(report, target), *warning);
	vec_free(&warnings);
	if (target->lazy_free_bytes)
		text_paragraph(
			out, "  ",
			"Counted as added, %s: up to %s that it gave up with MADV_FREE, which the kernel cannot drop after a collapse.",
			comm_of(report, target), format_size(target->lazy_free_bytes).text);
}

static void write_change(FILE *out, const struct advice_report *report,
			 const struct promotion_target *target)
{
	const struct process_memory *before = &target->before, *after = &target->after;

	text_print(out, STYLE_PLAIN,
		   "%s (pid %u): huge pages %s -> %s, resident %s -> %s, proportional %s -> %s.\n",
		   comm_of(report, target), target->process->process->pid,
		   format_size(before->huge_bytes).text, format_size(after->huge_bytes).text,
		   format_size(before->resident_bytes).text,
		   format_size(after->resident_bytes).text,
		   format_size(before->proportional_bytes).text,
		   format_size(after->proportional_bytes).text);
}

static void write_total(FILE *out, const struct promotion *promotion)
{
	uint64_t collapsed_bytes = collapsed_bytes_of(promotion);
	uint64_t added_bytes = added_bytes_of(promotion);
	struct short_text added =
		added_bytes ? format_size(added_bytes) : (struct short_text){ "no" };

	if (promotion->applied)
		fprintf(out, "The kernel collapsed %s of %s, which added %s memory.%s\n",
			format_size(collapsed_bytes).text, format_size(promotion->bytes).text,
			added.text,
			collapsed_bytes ? " To see the effect, record again and use `pgbpf diff`."
					: "");
	else
		fprintf(out,
			"This would collapse %s and add %s memory. Nothing was changed: add --yes to do it.\n",
			format_size(promotion->bytes).text, added.text);
}

void promotion_write_text(FILE *out, const struct advice_report *report,
			  const struct promotion *promotion)
{
	if (promotion->steps.count)
		write_steps(out, report, promotion);
	write_left_out(out, report, promotion);
	if (!promotion->steps.count) {
		fprintf(out, "Nothing to promote.%s\n",
			promotion->targets.count ? "" : " `pgbpf advise` says why.");
		return;
	}
	vec_each(target, &promotion->targets)
		if (!target->refusal)
			write_warnings(out, report, target);
	vec_each(target, &promotion->targets)
		if (!target->refusal && promotion->applied)
			write_change(out, report, target);
	write_total(out, promotion);
}

static json_t *step_json(const struct promotion *promotion, const struct promotion_step *step)
{
	return json_pack("{so ss so so so so so so}", "pid",
			 json_count(promotion->targets.items[step->target].process->process->pid),
			 "target", advice_target_name(step->kind), "start",
			 json_address(step->start), "end", json_address(step->end), "bytes",
			 json_count(step->end - step->start), "added_bytes",
			 json_count(step->added_bytes), "collapsed_bytes",
			 json_count_if(promotion->applied, step->collapsed_bytes), "error",
			 json_name(step->error ? promotion_error_text(step->error) : NULL));
}

static json_t *warnings_json(const struct advice_report *report,
			     const struct promotion_target *target)
{
	sentence_list warnings = warnings_of(report, target);
	json_t *array = sentences_json(&warnings);

	vec_free(&warnings);
	return array;
}

static json_t *shortage_json(const struct promotion_target *target)
{
	const struct shortage *shortage = &target->shortage;
	scoped_free char *cgroup = short_cgroup_of(target);

	if (!shortage->needed_bytes)
		return json_null();
	return json_pack("{so ss so so so}", "cgroup", json_name(cgroup), "limit",
			 shortage->limit.name, "limit_bytes",
			 json_count(shortage->limit.limit_bytes), "room_bytes",
			 json_count(shortage->limit.room_bytes), "needed_bytes",
			 json_count(shortage->needed_bytes));
}

static json_t *target_json(const struct advice_report *report,
			   const struct promotion_target *target, bool applied)
{
	const struct process_memory *before = &target->before, *after = &target->after;
	bool read = applied && !target->refusal;

	return json_pack(
		"{so so so so so so so so so so so}", "pid",
		json_count(target->process->process->pid), "comm",
		json_name(comm_of(report, target)), "refused", json_name(target->refusal),
		"huge_bytes_before", json_count_if(read, before->huge_bytes), "huge_bytes_after",
		json_count_if(read, after->huge_bytes), "resident_bytes_before",
		json_count_if(read, before->resident_bytes), "resident_bytes_after",
		json_count_if(read, after->resident_bytes), "proportional_bytes_before",
		json_count_if(read, before->proportional_bytes), "proportional_bytes_after",
		json_count_if(read, after->proportional_bytes), "warnings",
		warnings_json(report, target), "no_headroom", shortage_json(target));
}

json_t *promotion_json(const struct advice_report *report, const struct promotion *promotion)
{
	json_t *document = json_document(), *ranges = json_array(), *processes = json_array();
	json_t *left_out = json_object();

	for (int why = SKIP_NONE + 1; why < SKIP_COUNT; why++)
		json_object_set_new(left_out, left_out_names[why].member,
				    json_count(promotion->left_out_bytes[why]));
	vec_each(step, &promotion->steps)
		json_array_append_new(ranges, step_json(promotion, step));
	vec_each(target, &promotion->targets)
		json_array_append_new(processes, target_json(report, target, promotion->applied));
	json_object_update_new(
		document,
		json_pack("{sb so so so so so so}", "applied", promotion->applied, "bytes",
			  json_count(promotion->bytes), "collapsed_bytes",
			  json_count_if(promotion->applied, collapsed_bytes_of(promotion)),
			  "added_bytes", json_count(added_bytes_of(promotion)), "left_out_bytes",
			  left_out, "ranges", ranges, "processes", processes));
	return document;
}

#include "host/promotion_output.h"

#include "output/grid.h"
#include "output/json.h"
#include "util/units.h"

enum {
	SHOWN_STEPS = 20
};

static const char *comm_of(const struct advice_report *report,
			   const struct promotion_target *target)
{
	return profile_text(report->heat.profile, target->process->process->comm);
}

/* The byte counts of all steps, summed. */
static struct promotion_step total_of(const struct promotion *promotion)
{
	struct promotion_step total = { 0 };

	vec_each(step, &promotion->steps) {
		total.added_bytes += step->added_bytes;
		total.collapsed_bytes += step->collapsed_bytes;
	}
	return total;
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

static void write_left_out(FILE *out, uint64_t bytes, const char *why)
{
	if (bytes)
		fprintf(out, "Left out: %s %s.\n", format_size(bytes).text, why);
}

static void write_warnings(FILE *out, const struct advice_report *report,
			   const struct promotion_target *target)
{
	vec_each(advice, &report->advice)
		if (advice->process == target->process && advice->action == ADVICE_PROMOTE)
			vec_each(warning, &advice->warnings)
				text_paragraph(out, "  ", "Beware, %s: %s.",
					       comm_of(report, target), *warning);
}

static void write_change(FILE *out, const struct advice_report *report,
			 const struct promotion_target *target)
{
	text_print(out, STYLE_PLAIN, "%s (pid %u): huge pages %s -> %s, resident %s -> %s.\n",
		   comm_of(report, target), target->process->process->pid,
		   format_size(target->huge_bytes_before).text,
		   format_size(target->huge_bytes_after).text,
		   format_size(target->resident_bytes_before).text,
		   format_size(target->resident_bytes_after).text);
}

void promotion_write_text(FILE *out, const struct advice_report *report,
			  const struct promotion *promotion)
{
	struct promotion_step total = total_of(promotion);

	if (promotion->steps.count)
		write_steps(out, report, promotion);
	write_left_out(out, promotion->unmapped_bytes, "no longer mapped or resident");
	write_left_out(out, promotion->already_huge_bytes, "already on huge pages");
	write_left_out(out, promotion->over_budget_bytes, "over the budget");
	if (!promotion->steps.count) {
		fprintf(out, "Nothing to promote.%s\n",
			promotion->targets.count ? "" : " `pgbpf advise` says why.");
		return;
	}
	vec_each(target, &promotion->targets)
		if (!target->refusal)
			(promotion->applied ? write_change : write_warnings)(out, report, target);
	if (promotion->applied)
		fprintf(out, "The kernel collapsed %s of %s.%s\n",
			format_size(total.collapsed_bytes).text, format_size(promotion->bytes).text,
			total.collapsed_bytes
				? " To see the effect, record again and use `pgbpf diff`."
				: "");
	else
		fprintf(out,
			"This would collapse %s and add %s memory. Nothing was changed: add --yes to do it.\n",
			format_size(promotion->bytes).text,
			total.added_bytes ? format_size(total.added_bytes).text : "no");
}

static json_t *count_if(bool known, uint64_t count)
{
	return known ? json_count(count) : json_null();
}

static json_t *step_json(const struct promotion *promotion, const struct promotion_step *step)
{
	return json_pack("{so ss so so so so so so}", "pid",
			 json_count(promotion->targets.items[step->target].process->process->pid),
			 "target", advice_target_name(step->kind), "start",
			 json_address(step->start), "end", json_address(step->end), "bytes",
			 json_count(step->end - step->start), "added_bytes",
			 json_count(step->added_bytes), "collapsed_bytes",
			 count_if(promotion->applied, step->collapsed_bytes), "error",
			 json_name(step->error ? promotion_error_text(step->error) : NULL));
}

static json_t *target_json(const struct advice_report *report,
			   const struct promotion_target *target, bool applied)
{
	bool read = applied && !target->refusal;

	return json_pack("{so so so so so so so}", "pid", json_count(target->process->process->pid),
			 "comm", json_name(comm_of(report, target)), "refused",
			 json_name(target->refusal), "huge_bytes_before",
			 count_if(read, target->huge_bytes_before), "huge_bytes_after",
			 count_if(read, target->huge_bytes_after), "resident_bytes_before",
			 count_if(read, target->resident_bytes_before), "resident_bytes_after",
			 count_if(read, target->resident_bytes_after));
}

json_t *promotion_json(const struct advice_report *report, const struct promotion *promotion)
{
	json_t *document = json_document(), *ranges = json_array(), *processes = json_array();

	vec_each(step, &promotion->steps)
		json_array_append_new(ranges, step_json(promotion, step));
	vec_each(target, &promotion->targets)
		json_array_append_new(processes, target_json(report, target, promotion->applied));
	json_object_update_new(
		document,
		json_pack("{sb so so s{so so so} so so}", "applied", promotion->applied, "bytes",
			  json_count(promotion->bytes), "collapsed_bytes",
			  count_if(promotion->applied, total_of(promotion).collapsed_bytes),
			  "left_out_bytes", "unmapped", json_count(promotion->unmapped_bytes),
			  "already_huge", json_count(promotion->already_huge_bytes), "over_budget",
			  json_count(promotion->over_budget_bytes), "ranges", ranges, "processes",
			  processes));
	return document;
}

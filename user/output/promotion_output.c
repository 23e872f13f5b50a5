#include "output/grid.h"
#include "output/promotion_words.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	SHOWN_STEPS = 20
};

static void add_step(struct grid *grid, const struct promotion *promotion,
		     const struct promotion_step *step)
{
	const struct promotion_target *target = &promotion->targets.items[step->target];

	grid_cell(grid, STYLE_PLAIN, "%u", target->pid);
	grid_text(grid, STYLE_NAME, target->comm);
	grid_text(grid, STYLE_PLAIN, advice_target_name(step->kind));
	grid_cell(grid, STYLE_PLAIN, "%s-%s", format_address(step->start).text,
		  format_address(step->end).text);
	grid_text(grid, STYLE_PLAIN, format_size(step->end - step->start).text);
	if (promotion->applied) {
		enum promotion_action action = promotion->request.action;

		grid_text(grid, step->error ? STYLE_BAD : STYLE_GOOD,
			  action_only_splits(action) ? NULL
						     : format_size(step->collapsed_bytes).text);
		grid_text(grid, step->split_error ? STYLE_BAD : STYLE_GOOD,
			  action == ACTION_PROMOTE ? NULL : format_size(step->split_bytes).text);
	}
	grid_end_row(grid);
}

static void write_steps(FILE *out, const struct promotion *promotion)
{
	struct grid grid = { 0 };

	grid_column(&grid, "Pid", GRID_RIGHT);
	grid_column(&grid, "Process", GRID_LEFT);
	grid_column(&grid, "Holds", GRID_LEFT);
	grid_column(&grid,
		    promotion->request.action == ACTION_DEMOTE ? "Range" : "Range, hottest first",
		    GRID_LEFT);
	grid_column(&grid, "Size", GRID_RIGHT);
	grid_column(&grid, "Collapsed", GRID_RIGHT | GRID_OPTIONAL);
	grid_column(&grid, "Split", GRID_RIGHT | GRID_OPTIONAL);
	for (size_t i = 0; i < promotion->steps.count && i < SHOWN_STEPS; i++)
		add_step(&grid, promotion, &promotion->steps.items[i]);
	grid_print(&grid, out);
	if (promotion->steps.count > SHOWN_STEPS)
		fprintf(out, "and %zu more; --format json lists them all\n",
			promotion->steps.count - SHOWN_STEPS);
	fputc('\n', out);
}

static void write_shortage(FILE *out, const struct promotion_target *target)
{
	const struct shortage *shortage = &target->shortage;
	scoped_free char *cgroup = promotion_short_cgroup(target);
	scoped_free char *where =
		cgroup ? str_format("under %s of %s", shortage->limit.name, cgroup)
		       : str_copy("in the machine");

	text_print(out, STYLE_PLAIN, "  %s (pid %u) needs %s free %s, and would have %s of %s.\n",
		   target->comm, target->pid, format_size(shortage->needed_bytes).text, where,
		   format_size(shortage->limit.room_bytes).text,
		   format_size(shortage->limit.limit_bytes).text);
}

static void write_left_out(FILE *out, const struct promotion *promotion)
{
	for (int why = SKIP_NONE + 1; why < SKIP_COUNT; why++) {
		if (promotion->left_out_bytes[why])
			text_paragraph(out, "  ", "Left out: %s %s.",
				       format_size(promotion->left_out_bytes[why]).text,
				       skip_words[why].words);
		vec_each(target, &promotion->targets)
			if (why == SKIP_NO_HEADROOM && target->shortage.needed_bytes)
				write_shortage(out, target);
	}
}

/* Siblings have the same ones. */
static void write_warnings(FILE *out, const struct promotion *promotion,
			   const struct promotion_target *target)
{
	sentence_list warnings = promotion_warnings(promotion, target);
	const struct promotion_target *last = target > promotion->targets.items ? target - 1 : NULL;
	bool repeats = last && !last->refusal && target->advice.count == 1 &&
		       last->advice.count == 1 && last->advice.items[0] == target->advice.items[0];

	vec_each(warning, &warnings)
		if (!repeats)
			text_paragraph(out, "  ", "Beware, %s: %s.", target->comm, *warning);
	vec_free_all(&warnings);
	if (target->lazy_free_bytes)
		text_paragraph(
			out, "  ",
			"Counted as added, %s: up to %s that it gave up with MADV_FREE, which the kernel cannot drop after a collapse.",
			target->comm, format_size(target->lazy_free_bytes).text);
}

static void write_change(FILE *out, const struct promotion_target *target)
{
	const struct process_memory *before = &target->before, *after = &target->after;

	text_print(out, STYLE_PLAIN,
		   "%s (pid %u): huge pages %s -> %s, resident %s -> %s, proportional %s -> %s.\n",
		   target->comm, target->pid, format_size(before->huge_bytes).text,
		   format_size(after->huge_bytes).text, format_size(before->resident_bytes).text,
		   format_size(after->resident_bytes).text,
		   format_size(before->proportional_bytes).text,
		   format_size(after->proportional_bytes).text);
}

void promotion_write_details(FILE *out, const struct promotion *promotion)
{
	if (promotion->request.action == ACTION_TRIAL && promotion->request.takes_sampled &&
	    promotion->steps.count)
		fputs("This tries the sampled data on base pages, advised or not.\n\n", out);
	if (promotion->steps.count)
		write_steps(out, promotion);
	write_left_out(out, promotion);
	/* A demotion may find no page to split and still have to say what would help. */
	if (!promotion->steps.count && promotion->request.action != ACTION_DEMOTE)
		return;
	vec_each(target, &promotion->targets)
		if (!target->refusal)
			write_warnings(out, promotion, target);
	vec_each(target, &promotion->targets)
		if (!target->refusal && promotion->applied && promotion->steps.count)
			write_change(out, target);
}

static bool has_collapsed_shared_memory(const struct promotion *promotion)
{
	vec_each(step, &promotion->steps)
		vec_each(region, &step->regions)
			if (region->was_collapsed && region->mapping->seen.area.flags & AREA_SHARED)
				return true;
	return false;
}

static void write_collapses(FILE *out, const struct promotion *promotion)
{
	struct promotion_totals totals = promotion_totals_of(promotion);
	struct short_text added =
		totals.added_bytes ? format_size(totals.added_bytes) : (struct short_text){ "no" };

	if (has_collapsed_shared_memory(promotion))
		text_paragraph(
			out, "",
			"Shared memory is collapsed once. Each other user that maps it aligned gets a huge page at its next touch.");
	if (promotion->applied)
		fprintf(out, "The kernel collapsed %s of %s, which added %s memory.%s\n",
			format_size(totals.collapsed_bytes).text,
			format_size(promotion->bytes).text, added.text,
			totals.collapsed_bytes
				? " To see the effect, record again and use `pgbpf diff`."
				: "");
	else
		fprintf(out,
			"This would collapse %s and add %s memory. Nothing was changed: add --yes to do it.\n",
			format_size(promotion->bytes).text, added.text);
}

static void write_splits(FILE *out, const struct promotion *promotion)
{
	if (promotion->applied)
		fprintf(out, "The kernel split %s of %s.\n",
			format_size(promotion_totals_of(promotion).split_bytes).text,
			format_size(promotion->bytes).text);
	else
		fprintf(out, "This would split %s. Nothing was changed: add --yes to do it.\n",
			format_size(promotion->bytes).text);
	if (promotion->huge_again_bytes)
		fprintf(out, "By the end, %s of that was on new huge pages.\n",
			format_size(promotion->huge_again_bytes).text);
}

void promotion_write_text(FILE *out, const struct promotion *promotion)
{
	enum promotion_action action = promotion->request.action;

	promotion_write_details(out, promotion);
	if (!promotion->steps.count)
		fprintf(out, "Nothing to %s.%s\n",
			action == ACTION_DEMOTE ? "demote"
			: action == ACTION_UNDO ? "undo"
						: "promote",
			promotion->targets.count ? ""
			: promotion->request.pid
				? " --pid takes that process alone; for its children too, use --where service=NAME. `pgbpf advise` says what there is."
				: " `pgbpf advise` says why.");
	else if (action_only_splits(action))
		write_splits(out, promotion);
	else
		write_collapses(out, promotion);
}

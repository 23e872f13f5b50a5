#include "output/trial_output.h"

#include <math.h>

#include "output/json.h"
#include "output/promotion_output.h"
#include "output/text.h"
#include "util/scope.h"
#include "util/units.h"

static double share_percent(const struct trial *trial)
{
	if (trial->outcome == TRIAL_MEASURED)
		return 100 * trial->share;
	return percent_of(trial->region_samples[PHASE_BEFORE], trial->samples[PHASE_BEFORE]);
}

static struct gain_range range_of(const struct trial *trial)
{
	return (struct gain_range){ (int)lround(100 * fmax(trial->estimate.low, -10)),
				    (int)lround(100 * trial->estimate.high) };
}

/* What kept memory out of the trial, or NULL. Then too little to compare is no sign of no gain. */
static const char *obstacle_of(const struct trial *trial, const struct promotion *promotion)
{
	const uint64_t *left_out_bytes = promotion->left_out_bytes;
	uint64_t region_bytes = 0;

	vec_each(target, &promotion->targets) {
		if (target->refusal || target->has_ended)
			return "a process has ended or was refused";
		region_bytes = target->region_bytes;
	}
	if (!promotion->steps.count && !promotion->request.takes_sampled)
		return "none of the advised memory can be collapsed now. `pgbpf advise` lists the other ways";
	if (trial->huge_bytes)
		return "too much of this memory turned out to be on huge pages already";
	/* A small working set lies in a few sparse regions. */
	for (enum skip_reason why = 0; why < SKIP_COUNT; why++)
		if (why != SKIP_ALREADY_HUGE &&
		    left_out_bytes[why] >
			    (why == SKIP_SPARSE ? region_bytes * 2 * TRIAL_LEAST_PAIRS : 0))
			return "too much of the memory was left out";
	return NULL;
}

static char *explain_few_regions(const struct trial *trial, const struct promotion *promotion)
{
	const char *obstacle = obstacle_of(trial, promotion);

	if (obstacle)
		return str_format("nothing was compared, since %s", obstacle);
	if (!promotion->steps.count)
		return str_copy(
			"nothing was compared, since the sampled data fills no whole region that is on base pages and can be collapsed");
	const struct promotion_target *target =
		&promotion->targets.items[promotion->steps.items[0].target];
	const struct profile_run *run = target->advice.items[0]->process->run;

	return str_format(
		"nothing was compared, since that takes %d regions of %s in use. The %s that could be tried had %.0f%% of %s samples. The TLB reaches %s on base pages, and a gain on so little memory cannot be measured this way",
		2 * TRIAL_LEAST_PAIRS, format_size(target->region_bytes).text,
		format_size(promotion->bytes).text, share_percent(trial),
		format_count(trial->samples[PHASE_BEFORE]).text,
		format_size(tlb_reach_bytes(run)).text);
}

/* NULL for a plan. */
static char *explain(const struct trial *trial, const struct promotion *promotion)
{
	bool has_second = trial->region_samples[PHASE_BEFORE] >= TRIAL_LEAST_SAMPLES;

	switch (trial->outcome) {
	case TRIAL_MEASURED:
		return str_format(
			"the %s that were compared had %.0f%% of the time. In %zu pairs of regions, those on huge pages took %.0f%% %s of it than their controls, by %s and %s samples",
			format_size(2 * trial->pairs * promotion->targets.items[0].region_bytes)
				.text,
			share_percent(trial), trial->pairs, 100 * fabs(1 - trial->estimate.ratio),
			trial->estimate.ratio < 1 ? "less" : "more",
			format_count(trial->region_samples[PHASE_BEFORE]).text,
			format_count(trial->region_samples[PHASE_AFTER]).text);
	case TRIAL_TOO_FEW_REGIONS:
		return explain_few_regions(trial, promotion);
	case TRIAL_TOO_FEW_SAMPLES:
		return str_format(
			"nothing was compared, since only %s of a phase's %s samples fell in this memory, and it takes %d. Put the service under load, or give a longer --duration",
			format_count(trial->region_samples[has_second]).text,
			format_count(trial->samples[has_second]).text, TRIAL_LEAST_SAMPLES);
	case TRIAL_TOO_FEW_COLLAPSED:
		return str_format(
			"nothing was compared, since fewer than %d regions in use were collapsed, or most of the time was in those that were not",
			TRIAL_LEAST_PAIRS);
	case TRIAL_LOST_LINKS:
		return str_copy(
			"nothing was compared. Most of its time is in pointer chases, whose samples show only the next node, and the nodes that led there were not found: its memory could not be read, changes too fast, or holds each pointer many times");
	case TRIAL_INTERRUPTED:
		return str_copy("it ended before it had measured anything");
	default:
		return NULL;
	}
}

static bool has_shared_memory(const struct promotion *promotion)
{
	vec_each(step, &promotion->steps)
		vec_each(region, &step->regions)
			if (region->mapping->seen.file_backed)
				return true;
	return false;
}

static void write_plan(FILE *out, const struct trial *trial, const struct promotion *promotion)
{
	if (has_shared_memory(promotion))
		text_paragraph(
			out, "  ",
			"Beware: the kernel splits no huge page that several processes map. In such shared memory the collapsed half stays huge.");
	if (!promotion->steps.count)
		fputs("Nothing to try.\n", out);
	else if (trial->treated_bytes)
		text_paragraph(
			out, "",
			"This would sample for %s, collapse a random %s of these %s, sample again, and split them. Nothing was changed: add --yes to do it.",
			format_duration(trial->phase_ns).text,
			format_size(trial->treated_bytes).text, format_size(promotion->bytes).text);
	else
		text_paragraph(
			out, "",
			"A trial compares at least %d regions, and there are %u. With --yes it would only measure their share of the time.",
			2 * TRIAL_LEAST_PAIRS, trial->regions.count);
}

/* NULL where the trial failed, or could not touch the advised memory: that is no sign of no gain.
 */
static const char *verdict_of(const struct trial *trial, const struct promotion *promotion)
{
	switch (trial->outcome) {
	case TRIAL_MEASURED:
		return trial->estimate.is_clear ? "a clear gain" : "none seen";
	case TRIAL_TOO_FEW_REGIONS:
	case TRIAL_TOO_FEW_SAMPLES:
		return obstacle_of(trial, promotion) ? NULL : "none seen";
	default:
		return NULL;
	}
}

static void write_verdict(FILE *out, const struct trial *trial, const struct promotion *promotion)
{
	scoped_free char *reason = explain(trial, promotion);
	struct gain_range range = range_of(trial);

	if (trial->estimate.is_clear)
		text_paragraph(out, "  ", "Trial: a clear gain, of %d-%d%% of the CPU time.",
			       range.low, range.high);
	else if (trial->outcome == TRIAL_MEASURED)
		text_paragraph(
			out, "  ",
			"Trial: none seen. The gain lies between %d%% and %d%% of the CPU time.",
			range.low, range.high);
	else
		text_paragraph(out, "  ", "Trial: %s.",
			       verdict_of(trial, promotion) ?: "no answer");
	text_paragraph(out, "  ", "  Why: %s.", reason);
}

/* With no --trial, the same options would take every service. */
static char *selection_of(const struct promotion *promotion)
{
	const char *sampled = promotion->request.takes_sampled ? "--sampled " : "";

	if (promotion->request.pid || !str_can_be_typed(promotion->service))
		return str_format(
			"%s--pid %u", sampled,
			promotion->request.pid
				?: promotion->targets.items[promotion->steps.items[0].target].pid);
	scoped_free char *word = str_shell_word(promotion->service);

	return str_format("%s--where service=%s", sampled, word);
}

static void write_state(FILE *out, const struct trial *trial, const struct promotion *promotion)
{
	struct promotion_totals totals = promotion_totals_of(promotion);
	uint64_t gone_bytes = promotion->left_out_bytes[SKIP_NOT_HUGE];

	if (!totals.collapsed_bytes) {
		fputs("Nothing was changed.\n", out);
		return;
	}
	scoped_free char *selection = selection_of(promotion);

	if (totals.split_bytes + gone_bytes >= totals.collapsed_bytes)
		text_paragraph(
			out, "",
			"The %s that it collapsed are on base pages again. Those stay side by side, and keep a part of any gain, so another trial would show less.",
			format_size(totals.collapsed_bytes).text);
	else
		text_paragraph(
			out, "",
			"Of the %s that it collapsed, %s stay huge. Once the cause is gone, `--undo %s` in place of --trial splits them.",
			format_size(totals.collapsed_bytes).text,
			format_size(totals.collapsed_bytes - totals.split_bytes - gone_bytes).text,
			selection);
	if (trial->estimate.is_clear)
		text_paragraph(out, "",
			       "To keep the gain, run this again with `%s` in place of --trial%s.",
			       selection,
			       promotion->request.takes_sampled
				       ? ""
				       : ". `pgbpf advise` lists the ways that outlast a restart");
}

void trial_write_text(FILE *out, const struct trial *trial, const struct promotion *promotion)
{
	promotion_write_details(out, promotion);
	if (trial->outcome == TRIAL_PLANNED) {
		write_plan(out, trial, promotion);
		return;
	}
	write_verdict(out, trial, promotion);
	write_state(out, trial, promotion);
}

json_t *trial_json(const struct trial *trial, const struct promotion *promotion)
{
	json_t *document = promotion_json(promotion);
	scoped_free char *reason = explain(trial, promotion);
	bool is_measured = trial->outcome == TRIAL_MEASURED;
	struct gain_range range = range_of(trial);

	json_object_set_new(
		document, "trial",
		json_pack(
			"{so so so so so so so s[oo] so so}", "verdict",
			json_name(verdict_of(trial, promotion)), "reason", json_name(reason),
			"gain_percent",
			is_measured ? json_pack("[ii]", range.low, range.high) : json_null(),
			"estimate_percent",
			json_rounded(is_measured ? 100 * trial->estimate.gain : NAN), "time_ratio",
			json_rounded(is_measured ? trial->estimate.ratio : NAN), "percent",
			json_rounded(trial->samples[PHASE_BEFORE] ? share_percent(trial) : NAN),
			"pairs", json_count(trial->pairs), "samples",
			json_count(trial->samples[PHASE_BEFORE]),
			json_count(trial->samples[PHASE_AFTER]), "treated_bytes",
			json_count(trial->treated_bytes), "phase_ns", json_count(trial->phase_ns)));
	return document;
}

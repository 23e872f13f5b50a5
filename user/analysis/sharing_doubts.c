#include "analysis/sharing_doubts.h"

#include <sys/param.h>

#include "analysis/sharing_line.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	BLIND_PERCENT = 20,
	/* Large programs always have some, in cold code. */
	EARLY_PERCENT = 50,
	/* With fewer, a line with a twentieth of the time hardly passes the filter. */
	ENOUGH_SAMPLES = 200,
	PARALLEL_PERCENT = 110,
};

static bool is_harmless(const struct table *threads, const struct sharing_line *line)
{
	struct turns turns = { 0 };

	vec_each(tid, &line->users.threads)
		turns_gather(threads, *tid, &turns);
	return line->is_used_in_turns && turns_are_harmless(turns, line->counts.totals.samples);
}

void sharing_drop_turns(struct sharing *sharing)
{
	scoped(table_clear) struct table threads = turns_of_threads();
	size_t kept = 0;

	vec_each(line, &sharing->lines)
		vec_each(tid, &line->users.threads)
			turns_note(&threads, *tid, line->address, watches_of(line),
				   line->is_used_in_turns);
	vec_each(line, &sharing->lines) {
		if (!is_harmless(&threads, line)) {
			sharing->lines.items[kept++] = *line;
			continue;
		}
		sharing->lines_in_turns++;
		sharing->percent_in_turns += line->percent;
		sharing_line_free(line);
	}
	sharing->lines.count = kept;
}

/* It may be an access, and no line can count it. */
static bool lacks_address(const struct access_facts *facts)
{
	if (facts->address_quality)
		return facts->address_quality == ADDRESS_ESTIMATED;
	return facts->page_miss != PAGE_MISS_NO_ACCESS && facts->op != OP_STACK;
}

static void doubt_addresses(const struct line_finder *finder)
{
	struct sharing *sharing = finder->sharing;
	uint64_t weight = 0;

	table_each(const struct profile_row, row, &finder->profile->rows)
		weight += lacks_address(&row->facts) ? row->totals.weight : 0;
	double percent = percent_of(weight, finder->total_weight);

	if (percent >= BLIND_PERCENT)
		vec_push(
			&sharing->doubts,
			str_format(
				"%s of the %s no usable address, and may hide contention. `pgbpf report --sort symbol,address,page_miss` shows where.",
				format_percent(percent).text,
				sharing->evidence == EVIDENCE_TIMER ? "time has"
								    : "accesses have"));
}

/* Only BPF can watch a line, and a sample that has to wait for its recipe is counted outside it. */
static void doubt_early_samples(const struct line_finder *finder)
{
	uint64_t taken = 0, in_bpf = 0;

	vec_each(run, &finder->profile->runs) {
		taken += run->taken;
		in_bpf += run->in_bpf;
	}
	double percent = percent_of(taken - MIN(in_bpf, taken), taken);

	if (percent >= EARLY_PERCENT)
		vec_push(
			&finder->sharing->doubts,
			str_format(
				"%s of the samples came before their code was decoded, so their lines were not watched, and thread ids decide: record for longer.",
				format_percent(percent).text));
}

static void doubt_threads(const struct line_finder *finder)
{
	const struct profile *profile = finder->profile;
	const struct profile_process *only =
		profile->processes.count == 1 ? table_at(&profile->processes, 1) : NULL;
	uint64_t duration_ns = 0;

	vec_each(run, &profile->runs)
		duration_ns += run->duration_ns;
	if (!duration_ns || percent_of(finder->total_weight, duration_ns) >= PARALLEL_PERCENT)
		return;
	vec_push(
		&finder->sharing->doubts,
		only && only->threads == 1
			? str_copy(
				  "The only process that was sampled had one thread. Contention needs two CPUs at work.")
			: str_format(
				  "The samples add up to %.1f busy CPUs, so only one thread may have run at a time. Contention needs two: record under load.",
				  (double)finder->total_weight / duration_ns));
}

void sharing_add_doubts(const struct line_finder *finder)
{
	struct sharing *sharing = finder->sharing;

	if (!sharing->measured)
		return;
	doubt_addresses(finder);
	if (sharing->evidence == EVIDENCE_TIMER)
		doubt_early_samples(finder);
	if (sharing->lines.count)
		return;
	if (sharing->samples < ENOUGH_SAMPLES)
		vec_push(
			&sharing->doubts,
			str_format(
				"There are too few samples to rule out contention: record for longer, to have at least %d.",
				ENOUGH_SAMPLES));
	if (sharing->evidence == EVIDENCE_TIMER && !sharing->lines_in_turns)
		doubt_threads(finder);
}

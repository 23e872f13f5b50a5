/* Hot memory that gets no advice, because its huge pages would be mostly new memory. */
#include "analysis/advice_parts.h"
#include "util/units.h"

/* Nearly every heap ends in a sparse region. Below this gain it is not worth a word. */
#define NOTABLE_GAIN 0.005

static double samples_within(struct region_span regions, uint64_t start, uint64_t end)
{
	struct region_span within = regions_within(regions, start, end);
	double samples = 0;

	vec_each(region, &within)
		samples += (double)region_base_samples(region);
	return samples;
}

static void add_left(struct left_alone *sum, struct left_alone more)
{
	sum->bytes += more.bytes;
	sum->added_bytes += more.added_bytes;
	sum->share += more.share;
	sum->gain += more.gain;
	sum->lazy_free_bytes += more.lazy_free_bytes;
}

static void trim(struct hot_range *range, struct region_span regions, struct left_alone *cow,
		 struct left_alone *sparse)
{
	page_run_list runs = page_runs_of(range->mapping, range->start, range->end);
	double samples = samples_within(regions, range->start, range->end), kept = 1;

	vec_each(run, &runs) {
		if (run->state != PAGES_ABSENT && run->state != PAGES_SPARSE &&
		    run->state != PAGES_COW)
			continue;
		uint64_t bytes = run->end - run->start;
		double part = samples > 0 ? samples_within(regions, run->start, run->end) / samples
					  : (double)bytes / (double)(range->end - range->start);

		range->left_bytes += bytes;
		kept -= part;
		/* Samples where nothing is resident are reads of the zero page. */
		if (run->state != PAGES_ABSENT || part > 0)
			add_left(run->state == PAGES_COW ? cow : sparse,
				 (struct left_alone){ bytes, run->added_bytes, part * range->share,
						      part * range->gain, run->lazy_free_bytes });
	}
	vec_free(&runs);
	kept = kept > 0 ? kept : 0;
	range->share *= kept;
	range->gain *= kept;
	range->used_bytes *= kept;
}

void advice_leave_alone(hot_range_list *ranges, enum advice_target target, struct finding *finding)
{
	struct left_alone cow = { 0 }, sparse = { 0 };

	vec_each(range, ranges)
		if (range->gain > 0)
			trim(range,
			     target == ADVICE_CODE ? range->mapping->code : range->mapping->data,
			     &cow, &sparse);
	if (cow.gain >= NOTABLE_GAIN)
		add_left(&finding->cow, cow);
	if (sparse.gain >= NOTABLE_GAIN)
		add_left(&finding->sparse, sparse);
}

char *left_alone_reason(const struct finding *finding, enum verdict verdict)
{
	if (verdict == VERDICT_COPY_ON_WRITE)
		return str_format(
			"%.0f%% of its time is on %s that is shared copy-on-write, and promoting would copy it, adding up to %s. Huge pages stay shared if they come before the fork: madvise(MADV_HUGEPAGE) in the parent, before the first touch",
			100 * finding->cow.share, format_size(finding->cow.bytes).text,
			format_size(finding->cow.added_bytes).text);
	return str_format(
		"%.0f%% of its time is on %s of sparse memory%s, and huge pages there, however it gets them, would add up to %s",
		100 * finding->sparse.share, format_size(finding->sparse.bytes).text,
		finding->sparse.lazy_free_bytes ? " (pages given up with MADV_FREE count as absent)"
						: "",
		format_size(finding->sparse.added_bytes).text);
}

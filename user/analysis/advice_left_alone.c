/* Hot memory that gets no advice, because huge pages would be mostly new memory, or not fit. */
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
				 (struct left_alone){ bytes, run->added_bytes,
						      part * (range->share + range->kernel_share),
						      part * range->gain, run->lazy_free_bytes });
	}
	vec_free(&runs);
	kept = kept > 0 ? kept : 0;
	range->share *= kept;
	range->kernel_share *= kept;
	range->gain *= kept;
	range->used_bytes *= kept;
}

void advice_leave_alone(hot_range_list *ranges, enum advice_target target,
			struct judgement *judgement)
{
	struct left_alone cow = { 0 }, sparse = { 0 }, small = { 0 };

	vec_each(range, ranges) {
		const struct mapping_heat *mapping = range->mapping;

		if (range->gain <= 0)
			continue;
		if (range->is_small)
			add_left(&small, (struct left_alone){ (uint64_t)range->used_bytes,
							      .share = range->share, range->gain });
		else if (range->start < range->end)
			trim(range,
			     target == ADVICE_CODE		     ? mapping->code
			     : 2 * range->kernel_share > range->gain ? mapping->base_faults
								     : mapping->data,
			     &cow, &sparse);
	}
	if (cow.gain >= NOTABLE_GAIN)
		judgement->cow = cow;
	if (sparse.gain >= NOTABLE_GAIN)
		judgement->sparse = sparse;
	if (small.gain >= NOTABLE_GAIN)
		judgement->small = small;
}

char *left_alone_reason(const struct judgement *judgement, enum verdict verdict)
{
	if (verdict == VERDICT_SMALL_MAPPINGS)
		return str_format(
			"%.0f%% of its time is on %s that lies in many small mappings, none of which holds a whole huge page. Only its allocator can change that, by mapping larger blocks",
			100 * judgement->small.share, format_size(judgement->small.bytes).text);
	if (verdict == VERDICT_COPY_ON_WRITE)
		return str_format(
			"%.0f%% of its time is on %s that is shared copy-on-write, and promoting would copy it, adding up to %s. Huge pages stay shared if they come before the fork: madvise(MADV_HUGEPAGE) in the parent, before the first touch",
			100 * judgement->cow.share, format_size(judgement->cow.bytes).text,
			format_size(judgement->cow.added_bytes).text);
	return str_format(
		"%.0f%% of its time is on %s of sparse memory%s, and huge pages there, however it gets them, would add up to %s",
		100 * judgement->sparse.share, format_size(judgement->sparse.bytes).text,
		judgement->sparse.lazy_free_bytes
			? " (pages given up with MADV_FREE count as absent)"
			: "",
		format_size(judgement->sparse.added_bytes).text);
}

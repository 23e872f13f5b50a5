/* How much of each mapping is resident and huge, and which mappings a profile keeps. */
#include "tally/tally_internal.h"

#include <sys/param.h>

#include "process/runtime.h"
#include "util/bisect.h"

/* A mapping with no sampled data stays if it has sampled code, huge pages, or this much memory. */
#define NOTABLE_RESIDENT_BYTES (16ULL << 20)

enum {
	/* smaps walks all of a process's page tables, so it is read only where the samples are. */
	MEASURED_PROCESSES = 32,
	LEAST_MEASURED_SAMPLES = 3,
	/* The workers of a running server seldom exit, so for most a first survey has to do. */
	EARLY_OF_ONE_NAME = 2,
	LARGEST_CODE_REGIONS = 2048,
};

static int by_samples_descending(const void *left, const void *right)
{
	const struct raw_process *const *a = left, *const *b = right;

	return compare_numbers((*b)->samples, (*a)->samples);
}

static bool can_wait(const struct tally *tally, const struct raw_process *raw,
		     const struct process *process, const struct survey *survey)
{
	size_t namesakes = 0;

	vec_each(planned, &survey->processes) {
		const struct raw_process *other = table_at(&tally->processes, planned->tag);

		namesakes += memcmp(other->comm, raw->comm, sizeof(raw->comm)) == 0;
	}
	return !process->since_ns && namesakes >= EARLY_OF_ONE_NAME;
}

static void plan_process(struct tally *tally, const struct raw_process *raw, bool is_early,
			 struct survey *survey)
{
	struct profile_process *described = table_at(&tally->profile->processes, raw->id);
	const struct process *process =
		tracker_running(tally->tracker, described->pid, raw->tracker_id);

	if (!process)
		return;
	described->forks = process->forks ? ANSWER_YES : ANSWER_NO;
	bool waits = is_early && can_wait(tally, raw, process, survey);

	vec_push(&survey->processes,
		 { process->pid, table_id(&tally->processes, raw), process->id,
		   process->start_ticks,
		   .known_resident_bytes =
			   is_early && raw->measured.count ? described->resident_bytes : 0,
		   .can_wait = waits, .founder_pid = process->founder_pid });
}

struct survey tally_plan_survey(struct tally *tally, bool is_early)
{
	struct survey survey = { .region_bytes = tally_run(tally)->pmd_page_bytes };
	VEC(struct raw_process *) busiest = { 0 };

	table_each(struct raw_process, process, &tally->processes)
		if (process->samples >= LEAST_MEASURED_SAMPLES)
			vec_push(&busiest, process);
	vec_sort(&busiest, by_samples_descending);
	for (size_t i = 0; i < busiest.count && i < MEASURED_PROCESSES; i++)
		plan_process(tally, busiest.items[i], is_early, &survey);
	vec_free(&busiest);
	return survey;
}

static uint32_t measured_flags(const struct proc_mapping *seen, uint64_t region_bytes)
{
	return mapping_flags_of(&seen->area) | MAPPING_MEASURED |
	       (seen->file_backed ? MAPPING_FILE_BACKED : 0) |
	       (proc_mapping_is_misaligned(seen, region_bytes) ? MAPPING_MISALIGNED : 0) |
	       (seen->thp_eligible ? MAPPING_THP_ELIGIBLE : 0) |
	       (seen->advised_huge ? MAPPING_MADV_HUGEPAGE : 0) |
	       (seen->advised_not_huge ? MAPPING_MADV_NOHUGEPAGE : 0);
}

static bool is_of_process(void *record, void *context)
{
	return ((const struct profile_extent *)record)->process == *(const uint32_t *)context;
}

static void add_process(struct tally *tally, const struct surveyed_process *surveyed)
{
	struct profile *profile = tally->profile;
	struct raw_process *raw = table_at(&tally->processes, surveyed->tag);
	struct profile_process *described = table_at(&profile->processes, raw->id);

	described->thp_disabled = surveyed->thp_disabled ?: described->thp_disabled;
	described->turn_ns = surveyed->turn_ns ?: described->turn_ns;
	described->threads = MAX(surveyed->threads, described->threads);
	described->family_page_table_bytes =
		surveyed->family_page_table_bytes ?: described->family_page_table_bytes;
	if (!surveyed->mappings.count)
		return;
	described->resident_bytes = surveyed->unlisted_resident_bytes;
	described->huge_bytes = described->cow_bytes = described->runtime = 0;
	described->measured_unix_ns = surveyed->is_recalled ? surveyed->unix_ns : 0;
	raw->measured.count = 0;
	vec_each(seen, &surveyed->mappings) {
		described->resident_bytes += seen->resident_bytes;
		described->huge_bytes += seen->huge_bytes;
		described->cow_bytes += seen->cow_bytes;
		described->runtime = runtime_after_mapping(described->runtime, seen->area.name);
		vec_push(&raw->measured,
			 {
				 .start = seen->area.start,
				 .process = raw->id,
				 .name = profile_name(profile, area_title(&seen->area)),
				 .end = seen->area.end,
				 .resident_bytes = seen->resident_bytes,
				 .huge_bytes = seen->huge_bytes,
				 .measured_unix_ns = described->measured_unix_ns,
				 .flags = measured_flags(seen, tally_run(tally)->pmd_page_bytes),
				 .cow_bytes = seen->cow_bytes,
				 .lazy_free_bytes = seen->lazy_free_bytes,
				 .device = seen->area.device,
				 .inode = seen->area.inode,
				 .file_offset = seen->area.file_offset,
			 });
	}
	table_remove_if(&profile->extents, is_of_process, &raw->id);
	vec_each(extent, &surveyed->extents)
		table_intern(&profile->extents,
			     &(struct profile_extent){ extent->start, raw->id, .end = extent->end,
						       extent->resident_bytes, extent->huge_bytes,
						       surveyed->unix_ns, extent->cow_bytes,
						       true });
}

void tally_add_survey(struct tally *tally, const struct survey *survey)
{
	vec_each(process, &survey->processes)
		add_process(tally, process);
}

void tally_end(struct tally *tally)
{
	table_each(const struct raw_process, raw, &tally->processes) {
		struct profile_process *described = table_at(&tally->profile->processes, raw->id);

		described->has_ended =
			tracker_has_ended(tally->tracker, described->pid, raw->tracker_id);
	}
	tally->last_survey = tally_plan_survey(tally, false);
	tally->last_survey.history = tracker_survey_history(tally->tracker);
}

/* The sums of the surveyed mappings that overlap the range, or of the one extent that holds it. */
static struct page_extent figures_of(const struct surveyed_process *process, uint64_t start,
				     uint64_t end)
{
	const struct proc_mapping *mappings = process->mappings.items;
	const struct page_extent *extents = process->extents.items;
	struct page_extent sum = { 0 };
	size_t i = bisect(at, process->extents.count, extents[at].end < end);

	if (i < process->extents.count && extents[i].start <= start)
		return extents[i];
	for (i = bisect(at, process->mappings.count, mappings[at].area.end <= start);
	     i < process->mappings.count && mappings[i].area.start < end; i++) {
		sum.end = mappings[i].area.end;
		sum.resident_bytes += mappings[i].resident_bytes;
		sum.huge_bytes += mappings[i].huge_bytes;
	}
	return sum;
}

bool tally_contradicts(struct tally *tally, const struct surveyed_process *surveyed)
{
	const struct raw_process *raw = table_at(&tally->processes, surveyed->tag);
	uint64_t region_bytes = tally_run(tally)->pmd_page_bytes;
	struct page_extent figures;

	table_each(const struct raw_region, region, &tally->regions) {
		if (region->process != raw->id || region->kind > REGION_CODE ||
		    !region->huge_samples)
			continue;
		figures = figures_of(surveyed, region->start, region->start + region_bytes);
		if (figures.end && !figures.huge_bytes)
			return true;
	}
	/* A region does not tell samples on small pages from those with no page size. */
	table_each(const struct profile_row, row, &tally->rows) {
		if (row->process != raw->id || !row->mapping || !row->facts.page_shift ||
		    1ULL << row->facts.page_shift != tally_run(tally)->base_page_bytes)
			continue;
		const struct raw_mapping *mapping = table_at(&tally->mappings, row->mapping);

		figures = figures_of(surveyed, mapping->start, mapping->end);
		if (figures.huge_bytes && figures.huge_bytes >= figures.resident_bytes)
			return true;
	}
	return false;
}

void tally_measure_memory(struct tally *tally)
{
	survey_run(&tally->last_survey);
	vec_each(process, &tally->last_survey.processes)
		if (process->is_recalled && tally_contradicts(tally, process))
			survey_again(&tally->last_survey, process);
	tally_add_survey(tally, &tally->last_survey);
	survey_clear(&tally->last_survey);
}

void tally_survey_only_new(struct tally *tally, struct table *surveyed)
{
	struct survey *survey = &tally->last_survey;
	size_t kept = 0;
	bool is_new;

	vec_each(process, &survey->processes) {
		table_put(surveyed, &process->id, &is_new);
		if (is_new)
			survey->processes.items[kept++] = *process;
	}
	survey->processes.count = kept;
}

/* Mappings merge and split after they are sampled. The measured one that covers most stands in. */
static const struct profile_mapping *measured_twin(const struct raw_process *process,
						   const struct raw_mapping *raw)
{
	const struct profile_mapping *best = NULL;
	size_t first =
		bisect(at, process->measured.count, process->measured.items[at].end <= raw->start);
	uint64_t most = 0;

	for (size_t i = first; i < process->measured.count; i++) {
		const struct profile_mapping *mapping = &process->measured.items[i];

		if (mapping->start >= raw->end)
			break;
		uint64_t overlap = MIN(mapping->end, raw->end) - MAX(mapping->start, raw->start);

		if (mapping->name == raw->name && overlap > most) {
			best = mapping;
			most = overlap;
		}
	}
	return best;
}

static bool is_sampled_code(struct tally *tally, const struct profile_mapping *mapping)
{
	uint64_t step = tally_run(tally)->pmd_page_bytes;
	struct raw_region key = { .start = mapping->start & -step,
				  .process = mapping->process,
				  .kind = REGION_CODE };

	if (!(mapping->flags & MAPPING_EXEC) || !mapping->resident_bytes)
		return false;
	for (int i = 0; i < LARGEST_CODE_REGIONS && key.start < mapping->end;
	     i++, key.start += step)
		if (table_find(&tally->regions, &key))
			return true;
	return false;
}

static name_id name_in_runtime(struct tally *tally, const struct raw_process *process,
			       uint64_t start, uint64_t end, name_id name)
{
	struct runtime_area area;

	return tally_runtime_area(tally, process, start, end, &area)
		       ? profile_name(tally->profile, area.name)
		       : name;
}

void tally_name_mappings(struct tally *tally)
{
	struct table *mappings = &tally->profile->mappings;

	table_each(struct raw_process, process, &tally->processes)
		vec_each(mapping, &process->measured) {
			mapping->name = name_in_runtime(tally, process, mapping->start,
							mapping->end, mapping->name);
			if (mapping->huge_bytes ||
			    mapping->resident_bytes >= NOTABLE_RESIDENT_BYTES ||
			    is_sampled_code(tally, mapping))
				table_intern(mappings, mapping);
		}
	table_each(struct raw_mapping, raw, &tally->mappings) {
		const struct raw_process *process = table_at(&tally->processes, raw->process);

		/* Its first samples may have come before the runtime was found. No more are added.
		 */
		raw->name = name_in_runtime(tally, process, raw->start, raw->end, raw->name);
		const struct profile_mapping *twin = measured_twin(process, raw);
		struct profile_mapping announced = { .start = raw->start,
						     .process = process->id,
						     .name = raw->name,
						     .end = raw->end,
						     .flags = raw->flags,
						     .device = raw->device,
						     .inode = raw->inode,
						     .file_offset = raw->file_offset };

		raw->named = table_intern(mappings, twin ? twin : &announced);
		struct profile_mapping *named = table_at(mappings, raw->named);

		if (raw->is_thread_stack && named->end == raw->end)
			named->flags |= MAPPING_THREAD_STACK;
	}
}

/* How much of each mapping is resident and huge, and which mappings a profile keeps. */
#include "resolve/tally_internal.h"

#include "process/procfs.h"
#include "process/runtime.h"
#include "util/bisect.h"
#include "util/clock.h"

/* A mapping with no sampled data is kept if it has sampled code, huge pages, or this much memory.
 */
#define NOTABLE_RESIDENT_BYTES (16ULL << 20)

enum {
	/* smaps walks all of a process's page tables, so it is read only where the samples are. */
	MEASURED_PROCESSES = 32,
	LEAST_MEASURED_SAMPLES = 3,
	LARGEST_CODE_REGIONS = 2048,
	EXTENTS_MS = 100, /* for all processes, busiest first */
};

struct measuring {
	struct profile *profile;
	struct raw_process *process;
	uint64_t region_bytes;
	uint64_t resident_bytes, huge_bytes;
	enum runtime runtime;
	VEC(struct profile_mapping) mappings;
};

static void take_figures(void *context, const struct proc_mapping *seen)
{
	struct measuring *measuring = context;
	bool misaligned = seen->file_backed && measuring->region_bytes &&
			  (seen->area.start - seen->area.file_offset) % measuring->region_bytes;
	uint32_t flags = mapping_flags_of(&seen->area) | MAPPING_MEASURED |
			 (seen->file_backed ? MAPPING_FILE_BACKED : 0) |
			 (misaligned ? MAPPING_MISALIGNED : 0) |
			 (seen->thp_eligible ? MAPPING_THP_ELIGIBLE : 0) |
			 (seen->advised_huge ? MAPPING_MADV_HUGEPAGE : 0) |
			 (seen->advised_not_huge ? MAPPING_MADV_NOHUGEPAGE : 0);

	measuring->resident_bytes += seen->resident_bytes;
	measuring->huge_bytes += seen->huge_bytes;
	measuring->runtime = runtime_after_mapping(measuring->runtime, seen->area.name);
	vec_push(&measuring->mappings,
		 {
			 .start = seen->area.start,
			 .process = measuring->process->id,
			 .name = profile_name(measuring->profile, seen->area.name),
			 .end = seen->area.end,
			 .resident_bytes = seen->resident_bytes,
			 .huge_bytes = seen->huge_bytes,
			 .flags = flags,
			 .cow_bytes = seen->cow_bytes,
		 });
}

static bool is_resized(uint64_t old_bytes, uint64_t new_bytes)
{
	return new_bytes > old_bytes + old_bytes / 4 || new_bytes < old_bytes - old_bytes / 4;
}

static void measure_process(struct tally *tally, struct raw_process *raw, enum measured_set which,
			    uint64_t *extents_ns)
{
	struct profile_process *described = table_at(&tally->profile->processes, raw->id);
	const struct process *process =
		tracker_running(tally->tracker, described->pid, raw->tracker_id);
	struct measuring measuring = { .profile = tally->profile,
				       .process = raw,
				       .region_bytes = tally_run(tally)->pmd_page_bytes };
	struct proc_status status;

	if (!process || proc_read_status(process->pid, &status))
		return;
	described->thp_disabled = status.thp_disabled;
	described->forks = process->forks ? ANSWER_YES : ANSWER_NO;
	if (which == MEASURE_RESIZED && raw->measured.count &&
	    !is_resized(described->resident_bytes, status.resident_bytes))
		return;
	proc_each_mapping(process->pid, true, take_figures, &measuring);
	if (!measuring.mappings.count)
		return;
	described->resident_bytes = measuring.resident_bytes;
	described->huge_bytes = measuring.huge_bytes;
	described->runtime = measuring.runtime;
	vec_free(&raw->measured);
	raw->measured.items = measuring.mappings.items;
	raw->measured.count = measuring.mappings.count;
	tally_measure_extents(tally, raw, process->pid, extents_ns);
}

static int by_samples_descending(const void *left, const void *right)
{
	const struct raw_process *const *a = left, *const *b = right;

	return compare_numbers((*b)->samples, (*a)->samples);
}

void tally_measure_memory(struct tally *tally, enum measured_set which)
{
	VEC(struct raw_process *) busiest = { 0 };
	uint64_t extents_ns = EXTENTS_MS * NS_PER_MS;

	table_each(struct raw_process, process, &tally->processes)
		if (process->samples >= LEAST_MEASURED_SAMPLES)
			vec_push(&busiest, process);
	vec_sort(&busiest, by_samples_descending);
	for (size_t i = 0; i < busiest.count && i < MEASURED_PROCESSES; i++)
		measure_process(tally, busiest.items[i], which, &extents_ns);
	vec_free(&busiest);
}

static size_t first_ending_after(const struct raw_process *process, uint64_t address)
{
	return bisect(at, process->measured.count, process->measured.items[at].end <= address);
}

/* Mappings merge and split after they are sampled. The measured one that covers most stands in. */
static const struct profile_mapping *measured_twin(const struct raw_process *process,
						   const struct raw_mapping *raw)
{
	const struct profile_mapping *best = NULL;
	uint64_t most = 0;

	for (size_t i = first_ending_after(process, raw->start); i < process->measured.count; i++) {
		const struct profile_mapping *mapping = &process->measured.items[i];

		if (mapping->start >= raw->end)
			break;
		uint64_t overlap = (mapping->end < raw->end ? mapping->end : raw->end) -
				   (mapping->start > raw->start ? mapping->start : raw->start);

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
	struct profile_region key = { .start = mapping->start & -step,
				      .process = mapping->process,
				      .is_code = true };

	if (!(mapping->flags & MAPPING_EXEC) || !mapping->resident_bytes)
		return false;
	for (int i = 0; i < LARGEST_CODE_REGIONS && key.start < mapping->end;
	     i++, key.start += step)
		if (table_find(&tally->regions, &key))
			return true;
	return false;
}

void tally_name_mappings(struct tally *tally)
{
	struct table *mappings = &tally->profile->mappings;

	table_each(struct raw_process, process, &tally->processes)
		vec_each(mapping, &process->measured)
			if (mapping->huge_bytes ||
			    mapping->resident_bytes >= NOTABLE_RESIDENT_BYTES ||
			    is_sampled_code(tally, mapping))
				table_intern(mappings, mapping);
	table_each(struct raw_mapping, raw, &tally->mappings) {
		const struct raw_process *process = table_at(&tally->processes, raw->process);
		const struct profile_mapping *twin = measured_twin(process, raw);
		struct profile_mapping announced = { .start = raw->start,
						     .process = process->id,
						     .name = raw->name,
						     .end = raw->end,
						     .flags = raw->flags };

		raw->named = table_intern(mappings, twin ? twin : &announced);
	}
}

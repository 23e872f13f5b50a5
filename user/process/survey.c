#include "process/survey.h"

#include <fcntl.h>
#include <sys/param.h>

#include "process/allowance.h"
#include "process/lineage.h"
#include "process/segment.h"
#include "process/vmstat.h"
#include "util/scope.h"

/* Figures are current for so many times as long as they took, and no longer than this. */
#define RECALL_RATIO 100000ULL
#define LONGEST_CURRENT_NS (300 * NS_PER_SECOND)
/* Where new ones cannot be afforded. */
#define LONGEST_RECALL_NS (1800 * NS_PER_SECOND)
#define LEAST_RECALLED_COST_NS NS_PER_MS

enum {
	EXTENTS_PER_MAPPING = 512,
	EXTENTS_PER_PROCESS = 4096,
	EXTENTS_MS = 100, /* for all processes */
	MS_PER_MINUTE = 60,
	SAVED_MS = 100,
	FAMILIES_MS_PER_MINUTE = 10,
	/* A first guess at what smaps takes. */
	NS_PER_RESIDENT_PAGE = 50,
	/* Under a limit, the small mappings of data after so many are only summed. */
	LISTED_MAPPINGS = 4096,
	MOST_KEPT_MAPPINGS = 16384, /* of all processes */
};

/* What can be read of a process's memory without walking it. */
struct signs {
	struct proc_status status;
	struct vmstat machine; /* collapsing and splitting change no size in `status` */
};

struct past_survey {
	uint64_t id;

	struct surveyed_process process; /* with no mappings, if there was no room for them */
	struct signs signs;
	uint64_t time_ns, cost_ns;
	uint64_t wanted_ns;
};

struct survey_history {
	/* smaps cannot be read in parts. A vast process leaves a debt, which must not starve
	 * others. */
	struct allowance usual, vast;
	struct allowance families;
	struct table surveys;
	size_t mappings;
};

static void keep_mapping(struct surveyed_process *process, const struct proc_mapping *seen)
{
	struct proc_mapping mapping = *seen;

	mapping.area.name = str_copy(seen->area.name);
	vec_push(&process->mappings, mapping);
}

/* One process's extents of a segment serve all that map it. */
static bool was_read(const struct survey *survey, const struct surveyed_process *process,
		     const struct area *area)
{
	for (const struct surveyed_process *other = survey->processes.items; other < process;
	     other++)
		vec_each(mapping, &other->mappings)
			if (mapping->area.inode == area->inode &&
			    mapping->area.device == area->device &&
			    same_text(mapping->area.name, area->name) &&
			    (!starts_with(area->name, "/SYSV") ||
			     other->founder_pid == process->founder_pid) &&
			    mapping->area.file_offset == area->file_offset &&
			    mapping->area.end - mapping->area.start == area->end - area->start)
				return true;
	return false;
}

/* Takes the time that it uses off `*budget_ns`. */
static void read_extents(const struct survey *survey, struct surveyed_process *process,
			 uint64_t *budget_ns)
{
	uint64_t region_bytes = survey->region_bytes;
	scoped_free char *path = str_format("/proc/%u/pagemap", process->thread);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	struct residency_query query = { fd, .region_bytes = region_bytes, now_ns() + *budget_ns,
					 EXTENTS_PER_MAPPING };

	vec_each(mapping, &process->mappings) {
		page_extent_list extents = { 0 };

		query.start = mapping->area.start;
		query.end = mapping->area.end;
		if (query.end - query.start < region_bytes || !mapping->resident_bytes ||
		    process->extents.count >= EXTENTS_PER_PROCESS)
			continue;
		bool is_shared = mapping->area.flags & AREA_SHARED;
		scoped_fd segment = is_shared && !was_read(survey, process, &mapping->area)
					    ? segment_open(process->thread, &mapping->area)
					    : -1;

		query.segment_fd = segment;
		query.file_offset = mapping->area.file_offset;
		query.mapping =
			(struct page_extent){ query.start, query.end, mapping->resident_bytes,
					      mapping->huge_bytes, mapping->cow_bytes };
		query.file_backed = mapping->file_backed;
		residency_read(&query, &extents);
		vec_each(extent, &extents)
			vec_push(&process->extents, *extent);
		vec_free(&extents);
	}
	*budget_ns = MAX((int64_t)(query.deadline_ns - now_ns()), 0);
}

struct listing {
	struct surveyed_process *process;
	uint64_t small_bytes;
};

static void list_mapping(void *context, const struct proc_mapping *seen)
{
	const struct listing *listing = context;

	if (listing->process->mappings.count >= LISTED_MAPPINGS &&
	    !(seen->area.flags & AREA_EXEC) &&
	    seen->area.end - seen->area.start < listing->small_bytes)
		listing->process->unlisted_resident_bytes += seen->resident_bytes;
	else
		keep_mapping(listing->process, seen);
}

static void measure(const struct survey *survey, struct surveyed_process *process,
		    uint64_t *extents_ns)
{
	struct listing listing = { process, survey->history ? survey->region_bytes : 0 };

	proc_each_mapping(process->pid, true, list_mapping, &listing);
	process->unix_ns = clock_ns(CLOCK_REALTIME);
	read_extents(survey, process, extents_ns);
}

static void clear_figures(struct surveyed_process *process)
{
	vec_each(mapping, &process->mappings)
		free((char *)mapping->area.name);
	vec_free(&process->mappings);
	vec_free(&process->extents);
}

static void copy_figures(struct surveyed_process *to, const struct surveyed_process *from)
{
	vec_each(mapping, &from->mappings)
		keep_mapping(to, mapping);
	vec_each(extent, &from->extents)
		vec_push(&to->extents, *extent);
	to->unlisted_resident_bytes = from->unlisted_resident_bytes;
	to->unix_ns = from->unix_ns;
}

/* By more than one part in `parts`. */
static bool differs(uint64_t old_bytes, uint64_t new_bytes, unsigned int parts)
{
	return MAX(old_bytes, new_bytes) - MIN(old_bytes, new_bytes) > old_bytes / parts;
}

static bool is_alike(const struct past_survey *past, const struct signs *now, unsigned int parts)
{
	const struct proc_status *then = &past->signs.status;

	return past->process.mappings.count && now_ns() - past->time_ns < LONGEST_RECALL_NS &&
	       then->thp_disabled == now->status.thp_disabled &&
	       !differs(then->resident_bytes, now->status.resident_bytes, parts) &&
	       !differs(then->hugetlb_bytes, now->status.hugetlb_bytes, parts) &&
	       !differs(then->mapped_bytes, now->status.mapped_bytes, parts);
}

static bool is_current(const struct past_survey *past, const struct signs *now)
{
	uint64_t cow_bytes = 0, huge_bytes = 0;

	vec_each(mapping, &past->process.mappings) {
		cow_bytes += mapping->cow_bytes;
		huge_bytes += mapping->huge_bytes;
	}
	/* Memory that is shared with a child is its own again when that ends, with no sign. */
	if (cow_bytes > past->signs.status.resident_bytes / 8)
		return false;
	if (past->signs.machine.thp_collapses != now->machine.thp_collapses ||
	    (huge_bytes && past->signs.machine.thp_splits != now->machine.thp_splits))
		return false;
	return past->cost_ns >= LEAST_RECALLED_COST_NS &&
	       now_ns() - past->time_ns < MIN(past->cost_ns * RECALL_RATIO, LONGEST_CURRENT_NS) &&
	       is_alike(past, now, 32);
}

static struct allowance *allowance_for(struct survey_history *history, uint64_t cost_ns)
{
	return (int64_t)cost_ns > history->usual.most_ns / 2 ? &history->vast : &history->usual;
}

static bool can_afford(struct survey_history *history, const struct past_survey *past,
		       const struct signs *now)
{
	uint64_t guess_ns = now->status.resident_bytes / getpagesize() * NS_PER_RESIDENT_PAGE;

	return allowance_left_ns(allowance_for(history, past->cost_ns ?: guess_ns)) > 0;
}

static void forget_figures(struct survey_history *history, struct past_survey *past)
{
	history->mappings -= past->process.mappings.count;
	clear_figures(&past->process);
}

static void measure_or_recall(const struct survey *survey, struct surveyed_process *process,
			      const struct signs *signs, uint64_t *extents_ns)
{
	struct survey_history *history = survey->history;
	struct past_survey *past = table_put(&history->surveys, &process->id, NULL);

	past->wanted_ns = now_ns();
	if (is_current(past, signs) || !can_afford(history, past, signs)) {
		process->is_recalled = is_alike(past, signs, 4);
		if (process->is_recalled)
			copy_figures(process, &past->process);
		return;
	}
	uint64_t begun = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	measure(survey, process, extents_ns);
	past->cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - begun;
	allowance_charge(allowance_for(history, past->cost_ns), begun);
	past->time_ns = now_ns();
	past->signs = *signs;
	forget_figures(history, past);
	if (history->mappings + process->mappings.count <= MOST_KEPT_MAPPINGS)
		copy_figures(&past->process, process);
	history->mappings += past->process.mappings.count;
}

static bool forget_if_unwanted(void *record, void *history)
{
	struct past_survey *past = record;
	bool is_unwanted = now_ns() - past->wanted_ns > LONGEST_CURRENT_NS;

	if (is_unwanted)
		forget_figures(history, past);
	return is_unwanted;
}

static void survey_process(const struct survey *survey, struct surveyed_process *process,
			   struct signs *signs, uint64_t *extents_ns)
{
	const struct proc_status *status = &signs->status;
	struct proc_stat stat;

	if (proc_read_stat(process->pid, &stat) || proc_read_status(process->pid, &signs->status) ||
	    (process->start_ticks && stat.start_ticks != process->start_ticks))
		return;
	process->thread = stat.state == 'Z' ? proc_live_thread(process->pid) : process->pid;
	process->thp_disabled = status->thp_disabled;
	process->threads = stat.threads;
	process->turn_ns = proc_mean_turn_ns(process->thread);
	if (process->known_resident_bytes &&
	    !differs(process->known_resident_bytes, status->resident_bytes + status->hugetlb_bytes,
		     process->can_wait ? 1 : 4))
		return;
	if (survey->history)
		measure_or_recall(survey, process, signs, extents_ns);
	else
		measure(survey, process, extents_ns);
}

static void measure_page_tables(struct survey *survey)
{
	struct allowance *allowance = survey->history ? &survey->history->families : NULL;
	uint64_t begun = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	lineage all = { 0 };

	if (allowance && allowance_left_ns(allowance) <= 0)
		return;
	vec_each(process, &survey->processes) {
		const struct surveyed_process *first = survey->processes.items;

		if (!process->founder_pid)
			continue;
		if (!all.count)
			all = lineage_read();
		while (first->founder_pid != process->founder_pid)
			first++;
		process->family_page_table_bytes =
			first < process ? first->family_page_table_bytes
					: lineage_page_table_bytes(&all, process->founder_pid);
	}
	vec_free(&all);
	if (allowance)
		allowance_charge(allowance, begun);
}

void survey_run(struct survey *survey)
{
	struct survey_history *history = survey->processes.count ? survey->history : NULL;
	struct signs signs = { 0 };
	uint64_t extents_ns = EXTENTS_MS * NS_PER_MS;

	if (history)
		signs.machine = vmstat_read();
	measure_page_tables(survey);
	vec_each(process, &survey->processes)
		survey_process(survey, process, &signs, &extents_ns);
	if (history)
		table_remove_if(&history->surveys, forget_if_unwanted, history);
}

void survey_again(struct survey *survey, struct surveyed_process *process)
{
	struct signs signs = { 0 };
	uint64_t extents_ns = EXTENTS_MS * NS_PER_MS;

	forget_figures(survey->history, table_put(&survey->history->surveys, &process->id, NULL));
	clear_figures(process);
	process->unlisted_resident_bytes = 0;
	process->is_recalled = false;
	signs.machine = vmstat_read();
	survey_process(survey, process, &signs, &extents_ns);
}

void survey_clear(struct survey *survey)
{
	vec_each(process, &survey->processes)
		clear_figures(process);
	vec_free(&survey->processes);
}

struct survey_history *survey_history_create(unsigned int scale)
{
	struct allowance each =
		allowance_of((uint64_t)scale * MS_PER_MINUTE, (uint64_t)scale * SAVED_MS);
	uint64_t families_ms = (uint64_t)scale * FAMILIES_MS_PER_MINUTE;

	return mem_new(struct survey_history, each, each, allowance_of(families_ms, families_ms),
		       .surveys = TABLE(struct past_survey, process));
}

void survey_history_destroy(struct survey_history *history)
{
	if (!history)
		return;
	table_each(struct past_survey, past, &history->surveys)
		clear_figures(&past->process);
	table_clear(&history->surveys);
	free(history);
}

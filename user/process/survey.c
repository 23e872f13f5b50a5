#include "process/survey.h"

#include <fcntl.h>
#include <sys/param.h>

#include "process/allowance.h"
#include "util/file.h"
#include "util/scope.h"

/* Figures are recalled for so many times as long as they took, and no longer than this. */
#define RECALL_RATIO 100000ULL
#define LONGEST_RECALL_NS (300 * NS_PER_SECOND)
#define LEAST_RECALLED_COST_NS NS_PER_MS

enum {
	EXTENTS_PER_MAPPING = 512,
	EXTENTS_PER_PROCESS = 4096,
	EXTENTS_MS = 100, /* for all processes */
	MS_PER_MINUTE = 60,
	SAVED_MS = 120,
	/* A first guess at what smaps takes. */
	NS_PER_RESIDENT_PAGE = 20,
	MOST_KEPT_MAPPINGS = 16384, /* of all processes */
};

/* What can be read of a process's memory without walking it. */
struct signs {
	struct proc_status status;
	uint64_t huge_page_changes; /* on the whole machine */
};

struct past_survey {
	uint64_t id;

	struct surveyed_process process; /* with no mappings, if there was no room for them */
	struct signs signs;
	uint64_t time_ns, cost_ns;
	uint64_t wanted_ns;
};

struct survey_history {
	struct allowance allowance;
	struct table surveys;
	size_t mappings;
};

static void keep_mapping(void *context, const struct proc_mapping *seen)
{
	struct surveyed_process *process = context;
	struct proc_mapping mapping = *seen;

	mapping.area.name = str_copy(seen->area.name);
	vec_push(&process->mappings, mapping);
}

/* Takes the time that it uses off `*budget_ns`. */
static void read_extents(struct surveyed_process *process, uint64_t region_bytes,
			 uint64_t *budget_ns)
{
	scoped_free char *path = str_format("/proc/%u/pagemap", proc_live_thread(process->pid));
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

static void measure(struct surveyed_process *process, uint64_t region_bytes, uint64_t *extents_ns)
{
	proc_each_mapping(process->pid, true, keep_mapping, process);
	process->unix_ns = clock_ns(CLOCK_REALTIME);
	read_extents(process, region_bytes, extents_ns);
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
	to->unix_ns = from->unix_ns;
}

/* By more than one part in `parts`. */
static bool differs(uint64_t old_bytes, uint64_t new_bytes, unsigned int parts)
{
	return MAX(old_bytes, new_bytes) - MIN(old_bytes, new_bytes) > old_bytes / parts;
}

/* Collapsing and splitting change no size that /proc/PID/status has. */
static uint64_t count_huge_page_changes(void)
{
	static const char *const labels[] = { "\nthp_collapse_alloc ", "\nthp_split_pmd " };
	char text[1 << 14];
	uint64_t count = 0;

	file_read_text(text, sizeof(text), "/proc/vmstat");
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		const char *line = strstr(text, labels[i]);

		count += line ? strtoull(line + strlen(labels[i]), NULL, 10) : 0;
	}
	return count;
}

static bool is_alike(const struct past_survey *past, const struct signs *now, unsigned int parts)
{
	const struct proc_status *then = &past->signs.status;

	return past->process.mappings.count && now_ns() - past->time_ns < LONGEST_RECALL_NS &&
	       then->thp_disabled == now->status.thp_disabled &&
	       !differs(then->resident_bytes, now->status.resident_bytes, parts) &&
	       !differs(then->mapped_bytes, now->status.mapped_bytes, parts);
}

/* Memory that is shared with a child is the process's own again when that ends, with no sign. */
static bool is_much_shared(const struct past_survey *past)
{
	uint64_t cow_bytes = 0;

	vec_each(mapping, &past->process.mappings)
		cow_bytes += mapping->cow_bytes;
	return cow_bytes > past->signs.status.resident_bytes / 8;
}

static bool is_current(const struct past_survey *past, const struct signs *now)
{
	return past->cost_ns >= LEAST_RECALLED_COST_NS &&
	       now_ns() - past->time_ns < past->cost_ns * RECALL_RATIO &&
	       past->signs.huge_page_changes == now->huge_page_changes && is_alike(past, now, 32) &&
	       !is_much_shared(past);
}

/* smaps cannot be read in parts. One that costs more than can be saved up leaves a debt. */
static bool can_afford(struct survey_history *history, const struct past_survey *past,
		       const struct signs *now)
{
	uint64_t guess_ns = now->status.resident_bytes / getpagesize() * NS_PER_RESIDENT_PAGE;
	int64_t cost_ns = (int64_t)(past->cost_ns ?: guess_ns);

	return allowance_left_ns(&history->allowance) >=
	       MIN(cost_ns, history->allowance.most_ns / 2);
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
	uint64_t begun = allowance_begin(&history->allowance);

	measure(process, survey->region_bytes, extents_ns);
	past->cost_ns = allowance_charge(&history->allowance, begun);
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
	bool is_unwanted = now_ns() - past->wanted_ns > LONGEST_RECALL_NS;

	if (is_unwanted)
		forget_figures(history, past);
	return is_unwanted;
}

void survey_run(struct survey *survey)
{
	struct survey_history *history = survey->processes.count ? survey->history : NULL;
	struct signs signs = { .huge_page_changes = history ? count_huge_page_changes() : 0 };
	uint64_t extents_ns = EXTENTS_MS * NS_PER_MS;

	vec_each(process, &survey->processes) {
		struct proc_stat stat;

		if (proc_read_stat(process->pid, &stat) ||
		    proc_read_status(process->pid, &signs.status) ||
		    (process->start_ticks && stat.start_ticks != process->start_ticks))
			continue;
		process->thp_disabled = signs.status.thp_disabled;
		if (process->known_resident_bytes &&
		    !differs(process->known_resident_bytes, signs.status.resident_bytes, 4))
			continue;
		if (history)
			measure_or_recall(survey, process, &signs, &extents_ns);
		else
			measure(process, survey->region_bytes, &extents_ns);
	}
	if (history)
		table_remove_if(&history->surveys, forget_if_unwanted, history);
}

void survey_clear(struct survey *survey)
{
	vec_each(process, &survey->processes)
		clear_figures(process);
	vec_free(&survey->processes);
}

struct survey_history *survey_history_create(unsigned int scale)
{
	return mem_new(struct survey_history,
		       allowance_of((uint64_t)scale * MS_PER_MINUTE, (uint64_t)scale * SAVED_MS),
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

/*
 * Turns raw counts into a profile. Adding ties each count to its process, mapping and file while
 * the tracker still knows them. Naming describes each code location once, and needs no tracker, so
 * another thread may do it.
 */
#pragma once

#include "process/survey.h"
#include "process/tracker.h"
#include "records.h"
#include "symbolize/symbolizer.h"

struct runtime_watch;
struct tally;

/* `run` of the new profile is yours to fill; set its host, boot id and page sizes before adding. */
struct tally *tally_create(struct tracker *tracker);
void tally_destroy(struct tally *tally);
/* In a live run, before adding: objects and compiled code get their names from there. */
void tally_watch_runtimes(struct tally *tally, struct runtime_watch *watch);
struct profile *tally_profile(struct tally *tally);
struct profile_run *tally_run(struct tally *tally);

/* What a count key holds only in raw form. */
struct count_details {
	struct memory_source memory; /* key->data_source, decoded */
	const struct stack *stack;   /* with SAMPLE_HAS_STACK; NULL if it was lost */
};

/* Adds counts, and returns their id for tally_row(). With 0 samples it only makes the id. Those of
 * a PMU beside the timer have none. */
uint32_t tally_add(struct tally *tally, const struct count_key *key,
		   const struct count_value *value, const struct count_details *details);
/* The same for one sample, which also heats its region. */
uint32_t tally_add_sample(struct tally *tally, const struct sample *sample,
			  const struct count_details *details);
void tally_add_region(struct tally *tally, const struct region_key *key,
		      const struct region_value *value);
/* Sets the run's pmd_page_bytes to a multiple of what it was, and joins the regions so far. */
void tally_widen_regions(struct tally *tally, uint64_t bytes);
/* Fills in the access's process and site from the pid, IP, flags and object of `key`. */
void tally_add_line_access(struct tally *tally, const struct count_key *key, uint64_t time_ns,
			   const struct profile_line_access *access);
/* Past `entries` line accesses, drops the least contended lines and counts them as lost. */
void tally_limit_lines(struct tally *tally, size_t entries);

/*
 * Of the busiest processes that still run. Its results belong to this tally alone. An early one is
 * in case they exit, and leaves out those that have kept their size since the last.
 */
struct survey tally_plan_survey(struct tally *tally, bool is_early);
void tally_add_survey(struct tally *tally, const struct survey *survey);
/* Whether it has samples on huge pages where the figures have none, or the reverse. */
bool tally_contradicts(struct tally *tally, const struct surveyed_process *surveyed);

/* After the last counts. From here on it needs no tracker. */
void tally_end(struct tally *tally);
/* Surveys the processes that ran at the end, which is slow. Naming does so if you have not. */
void tally_measure_memory(struct tally *tally);
/* Before that: leaves out the processes in this set of uint64_t, and adds the others to it. */
void tally_survey_only_new(struct tally *tally, struct table *surveyed);
/* The steps between addresses in the last half minute to minute of tallies. Zeroed, it is empty. */
struct step_history {
	struct table newer, older;
	uint64_t newer_ns;
};

void step_history_clear(struct step_history *history);
/* Before naming a short one: code with too few samples for a locality adds its earlier ones. */
void tally_use_history(struct tally *tally, struct step_history *history);
/* Names everything, once. The caller owns the profile. */
struct profile *tally_name(struct tally *tally, struct symbolizer *symbolizer);
/* After naming: the row of the profile that these counts belong to, without its totals. */
struct profile_row tally_row(const struct tally *tally, uint32_t id);

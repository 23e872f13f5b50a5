/* Which of a recording's events are read. Time, accesses and faults are never added together. */
#pragma once

#include "perfdata/perf_header.h"
#include "profile/profile.h"

/* Best first. */
enum event_kind {
	KIND_MEMORY,
	KIND_CPU_CLOCK,
	KIND_TASK_CLOCK,
	KIND_CYCLES,
	KIND_HANDLED_FAULTS,
	KIND_ALL_FAULTS,
	KIND_PRECISE, /* exact IPs of something else; read only by name */
	KIND_OTHER,   /* likewise, with IPs that need not be those of accesses */
	KIND_SILENT,  /* it is there to carry other records */
};

struct event_choice {
	enum event_kind kind;
	const char *name;   /* that the user gave, or NULL */
	bool is_whole_name; /* an event has just that name, so those that only contain it are out */
	size_t first;	    /* the index of the first chosen event */
	enum source source;
	enum unit unit;
	bool has_skid; /* with KIND_OTHER: it is a counter that interrupts some time after the event
			*/
	bool is_of_stores;	 /* the chosen events count only those */
	bool keeps_stores_apart; /* they have an event of their own, beside one for loads */
};

/* `name` may be NULL, or part of an event's name. 0, or -ENOENT if nothing can be read. */
int choose_events(const struct perf_header *header, const char *name, struct event_choice *choice);
bool event_is_chosen(const struct perf_header *header, const struct event_choice *choice,
		     const struct perf_event_info *event);
const char *event_name(const struct perf_header *header, const struct perf_event_info *event);
bool event_is_ibs(const struct perf_header *header, const struct perf_event_info *event);
bool event_counts_stores(const struct perf_header *header, const struct perf_event_info *event);
/* The names of the sampling events that are not chosen, for the caller to free; NULL if none. */
char *other_event_names(const struct perf_header *header, const struct event_choice *choice);

/* What each record of perf.data says, as happenings on a timeline. */
#pragma once

#include "perfdata/perf_choice.h"
#include "perfdata/perf_file.h"
#include "perfdata/perf_timeline.h"

/* Set the first three members, and zero the rest. */
struct record_reader {
	struct perf_header *header;
	struct timeline *timeline;
	struct event_choice choice;

	uint64_t kernel_text; /* where the recorded kernel began; 0 if it was hidden */
	name_id kernel_build_id;
	uint64_t other_samples; /* of events that are not chosen */
	uint64_t damaged_records;
	uint64_t lost_records, lost_samples; /* two accounts of much the same loss */
	uint64_t trace_gaps;
};

void record_reader_take(struct record_reader *reader, const struct perf_record *record);

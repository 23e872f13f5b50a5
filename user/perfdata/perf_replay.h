/* Plays a recording's happenings to a tracker and a tally, as a live run would. */
#pragma once

#include "perfdata/perf_header.h"
#include "perfdata/perf_timeline.h"
#include "source/lines.h"

struct replay {
	const struct perf_header *header;
	uint64_t written_unix_ns; /* of the recording; 0 if it is a pipe */
	uint32_t owner;		  /* likewise; of a pipe, we are */
	struct tracker *tracker;
	struct tally *tally;
	struct table files;
	bool tried_vdso;
	struct schedule schedule;
	struct line_log lines;
	uint64_t first_ns, last_ns; /* of the samples */
	uint64_t page_bounds;	    /* the ends of mappings and the sizes of pages, or-ed */
};

/* `fd` is the recording. */
void replay_init(struct replay *replay, const struct perf_header *header, int fd);
void replay_deinit(struct replay *replay);
/* For a timeline. `context` is the replay. */
void replay_happening(void *context, struct happening *happening);
/* The usual size, unless the mappings or the sampled pages have shown that it is smaller. */
uint64_t replay_base_page_bytes(const struct replay *replay, uint64_t usual_bytes);
/* Warns of the sampled programs that have changed since, and cannot be vouched for by build id. */
void replay_warn_of_changed_files(const struct replay *replay);

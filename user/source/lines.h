/* Accesses to contended cache lines, on their way into a tally. */
#pragma once

#include "line_filter.h"
#include "tally/tally.h"

/* `cpu_nodes` has the node, plus 1, of each of CPU_LIMIT CPUs. It may be NULL. */
void line_add_to_tally(struct tally *tally, const struct line_key *key,
		       const struct line_value *value, const uint16_t *cpu_nodes);

/* A filter like BPF's, for the timer's samples that had to wait for their recipe. Zero it. */
struct late_lines {
	struct line_set sets[256];
};

void line_add_late_sample(struct tally *tally, struct late_lines *lines,
			  const struct sample *sample, const uint16_t *cpu_nodes);

/*
 * For samples with snoop results that do not pass through BPF. It holds the accesses to all lines,
 * so that those before a line's first snoop count too; when it is full, it drops the quiet lines.
 */
struct line_log {
	struct table accesses, snooped;
	size_t limit;
	uint64_t lost_samples;
};

void line_log_init(struct line_log *log, size_t limit);
void line_log_add(struct line_log *log, const struct sample *sample);
/* Moves the accesses to lines with a snoop into the tally, and empties the log. */
void line_log_flush(struct line_log *log, struct tally *tally, const uint16_t *cpu_nodes);
void line_log_deinit(struct line_log *log);

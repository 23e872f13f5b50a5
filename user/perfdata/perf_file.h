/* The container of perf.data: its file form and its pipe form, compressed or not. */
#pragma once

#include <stdio.h>

#include "perfdata/perf_header.h"

enum {
	PERF_RECORD_TRACE = 71
};

/* A record of the kernel's, or PERF_RECORD_TRACE. Valid until the next is read. */
struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;  /* what follows the header */
	struct cursor trace; /* of PERF_RECORD_TRACE */
};

enum perf_step {
	PERF_STEP_END,
	PERF_STEP_RECORD,
	PERF_STEP_ROUND, /* no later record is older than the round before this one */
};

struct perf_file;

/*
 * Reads what follows the magic number in `stream`, which the caller keeps, into `header`; the pipe
 * form goes on filling that as it is read. `name` is for messages. 0, or -errno once logged.
 */
int perf_file_open(FILE *stream, const char *name, struct perf_header *header,
		   struct perf_file **result);
/* The same for a data.N of a folder, which has only records. */
struct perf_file *perf_file_open_part(FILE *stream, struct perf_header *header);
void perf_file_close(struct perf_file *file);
/* Damage ends the file early. */
enum perf_step perf_file_next(struct perf_file *file, struct perf_record *record);
/* What is wrong with the file, as far as it was read; NULL if nothing. */
const char *perf_file_damage(const struct perf_file *file);

/* The folder of `perf record --threads`: a file `data`, and a data.N for each of perf's buffers. */
#pragma once

#include "perfdata/perf_file.h"

struct perf_part {
	FILE *stream;
	struct perf_file *file;
	uint64_t reached_ns; /* yours to keep up; UINT64_MAX once it has ended */
};

typedef VEC(struct perf_part) perf_parts;

/* Opens the parts beside `path`, which is their `data`. 0, or -errno once logged. */
int perf_parts_open(const char *path, struct perf_header *header, perf_parts *parts);
void perf_parts_close(perf_parts *parts);
/* The one that is furthest behind; NULL once all have ended. */
struct perf_part *perf_parts_earliest(const perf_parts *parts);
/* What is wrong with the first that is damaged, or NULL. */
const char *perf_parts_damage(const perf_parts *parts);

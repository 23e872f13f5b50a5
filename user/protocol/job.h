/* What the symbolizer asks of a worker. */
#pragma once

#include <limits.h>

#include "debuginfo/elf_file.h"
#include "worker/site_resolver.h"

enum {
	KERNEL_READ_BYTES = 4096,
};

enum job_kind {
	JOB_RECIPES, /* one query; gives struct keyed_recipe */
	JOB_RESOLVE, /* queries in order of offset; gives site maps */
	JOB_EXPLAIN, /* one query; gives text */
};

struct job {
	enum job_kind kind;
	enum effort effort;
	enum image_kind image_kind;
	uint64_t file_id;
	char path[PATH_MAX];
	char build_id[BUILD_ID_TEXT_BYTES]; /* that the file must have; may be empty */
	struct site_key queries[];
};

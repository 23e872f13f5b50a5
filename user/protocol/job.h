/* How the symbolizer starts a worker, and what it asks of one. */
#pragma once

#include <limits.h>

#include "insn/recipes.h"
#include "protocol/site_map.h"
#include "util/build_id.h"

#define WORKER_ARGUMENT "--internal-worker"
#define WORKER_MEMORY_VARIABLE "WORKER_MEMORY_BYTES"
#define WORKER_MOST_BYTES (1536ULL << 20) /* whatever that variable says */

enum {
	WORKER_CHANNEL_FD = 3,
	WORKER_PAUSE_FD = 4, /* a socket: one byte holds the worker, and the next lets it go on */
	WORKER_LIFELINE_FD = 5, /* a pipe: the worker is killed when its other end closes */
};

enum {
	KERNEL_ANSWER_BYTES = 4096,
	WHOLE_FUNCTIONS_MAX_BYTES =
		5 << 20, /* past so many results, a binary gets no more of those */
};

enum job_kind {
	JOB_RECIPES, /* opens the file for misses, and learns the queries' functions; gives recipes
		      */
	JOB_RESOLVE, /* queries in order of offset; gives site maps */
	JOB_EXPLAIN, /* one query; gives text */
	JOB_LIST,    /* queries in order of offset; gives an empty result, then listings */
	JOB_UNWIND,  /* gives a struct unwind_rule for each query, in one result */
	JOB_PACKAGE, /* one query, unused; gives the name of the file's debug package, if any */
};

enum effort {
	EFFORT_ASKED_SITES,
	EFFORT_HOT_FUNCTIONS, /* as the next, but only for those with many, and a data flow */
	/* Also the rest of each function with several, which saves analysing it again and again. */
	EFFORT_WHOLE_FUNCTIONS,
	EFFORT_NO_DWARF, /* every access misses for bad debug info */
};

struct job {
	enum job_kind kind;
	enum effort effort;
	enum image_kind image_kind;
	uint64_t file_id;
	uint64_t elf_start; /* as in code_file */
	char path[PATH_MAX];
	char build_id[BUILD_ID_TEXT_BYTES]; /* that the file must have; may be empty */
	struct site_key queries[];
};

/*
 * A timer sample that has no recipe. The answer is a keyed_recipe for each query in turn, and then
 * others that BPF should have. Its hash is 0 where the worker does not have the file open.
 */
struct miss_query {
	struct code_window window;
	uint64_t file_id; /* 0 to go by the window alone */
	uint64_t offset;  /* in that file; else in its page */
	uint16_t arch, skid;
	uint32_t is_jit; /* and so has the next */
	struct surroundings surroundings;
};

/* It reads no DWARF, and its worker keeps binaries open for the next. */
static inline bool job_is_quick(enum job_kind kind)
{
	return kind == JOB_RECIPES || kind == JOB_UNWIND;
}

static inline enum skid skid_of(const struct site_key *key)
{
	return key->kind == SITE_EXACT ? SKID_NONE : SKID_NEXT;
}

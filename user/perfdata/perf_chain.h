/*
 * A sample's call chain. With `--call-graph fp,defer` the kernel ends it with a cookie, and writes
 * the user's part once, when the thread returns to user mode.
 */
#pragma once

#include "records.h"
#include "util/cursor.h"

enum {
	PERF_RECORD_DEFERRED_CHAIN = 22
};

struct recorded_chain {
	struct stack stack;
	int depth;	 /* -1 while the sampled IP is still to come */
	uint64_t cookie; /* of the part that it awaits, or that it is; else 0 */
};

/* Each is for the caller to free. NULL if there are no entries. */
struct recorded_chain *chain_of_sample(struct cursor entries);
/* From the body of a PERF_RECORD_DEFERRED_CHAIN. */
struct recorded_chain *chain_of_deferred(struct cursor *body);
/* Appends the part that it awaits; with NULL, marks it as cut. */
void chain_complete(struct recorded_chain *chain, const struct recorded_chain *deferred);
/*
 * For a kernel that walks a back chain. Its first caller is the link register, right or not, and
 * this leaves the second to take that one's place.
 */
void chain_mend_back_chain(struct recorded_chain *chain);

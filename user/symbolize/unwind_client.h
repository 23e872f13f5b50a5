/*
 * Gets unwind rules from a worker of their own, which starts at the first question and sees no
 * stack. One thread at a time makes these calls.
 */
#pragma once

#include "symbolize/worker_call.h"
#include "unwind_rule.h"

/* It must not move. */
struct unwind_client {
	struct worker_link worker;
	const struct symbolizer_options *options;
	struct places *places;
};

void unwind_client_init(struct unwind_client *client, const struct symbolizer_options *options,
			struct places *places);

struct unwind_question {
	struct code_file *file;
	uint64_t offset;

	bool is_answered; /* not after a failure that may pass */
	struct unwind_rule rule;
};

/* Questions about one file must be neighbours. One that cannot be read has UNWIND_UNKNOWN. */
void unwind_client_ask(struct unwind_client *client, struct unwind_question *questions,
		       size_t count);

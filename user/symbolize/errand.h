/* The parent's side of one job: sends it, and serves the worker's requests until it is done. */
#pragma once

#include "protocol/job.h"
#include "symbolize/findings.h"
#include "symbolize/symbolizer.h"
#include "symbolize/worker_link.h"

struct errand {
	enum job_kind kind;
	enum effort effort;
	const struct code_file *file;
	const struct site_key *keys;
	size_t key_count;
	const struct symbolizer_options *options;
	struct places *places;
	const _Atomic uint64_t *deadline_ns; /* of downloads; may be NULL */
	struct findings *findings;	     /* gets the look-ups and notices; may be NULL */
	/* Takes one result, which is untrusted: 0, or -errno to end the job. */
	int (*take_result)(void *context, const void *bytes, size_t size);
	void *context;
};

struct asker errand_asker(const struct errand *errand);
/* 0; -ECHILD if no worker starts; -ETIMEDOUT or another -errno if the job broke it. */
int errand_run(const struct errand *errand, struct worker_link *link);

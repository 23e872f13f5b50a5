/* The parent's side of one job: sends it, and serves the worker's requests until it is done. */
#pragma once

#include "process/files.h"
#include "protocol/job.h"
#include "symbolize/cache_blobs.h"
#include "symbolize/cache_entry.h"
#include "symbolize/options.h"
#include "symbolize/worker_link.h"

struct worker_call {
	enum job_kind kind;
	enum effort effort;
	const struct code_file *file;
	uint64_t file_alias; /* what the worker knows it by; 0 for its id */
	const struct site_key *keys;
	size_t key_count;
	const struct symbolizer_options *options;
	struct places *places;
	const _Atomic uint64_t *deadline_ns; /* of downloads; may be NULL */
	struct cache_entry *cached;	     /* gets the look-ups and warnings; may be NULL */
	struct cache_blobs *blobs;	     /* may be NULL; else `cached` is not */
	struct cache_key cache_key;	     /* of the file, to which its blobs belong */
	struct provenance *provenance; /* may be NULL; gets each file that the worker is given */
	/* Takes one result, which is untrusted: 0, or -errno to end the job. */
	int (*take_result)(void *context, const void *bytes, size_t size);
	void *context;
};

/* Whose file it is. No worker reads the DWARF of two clients. */
uint64_t worker_client_of(const struct code_file *file);
/* Whether there is code to look at, or a build id to seek it by. */
bool worker_call_can_run(const struct worker_call *call);
/* That of its file, from the root of the process. */
const char *worker_call_path(const struct worker_call *call);
struct asker worker_call_asker(const struct worker_call *call);
/* 0; -ECHILD if no worker starts; -ETIMEDOUT or another -errno if the job broke it. */
int worker_call_run(const struct worker_call *call, struct worker_link *link);

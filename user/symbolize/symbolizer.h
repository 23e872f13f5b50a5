/*
 * Names and types for code locations. Binaries come from any user, so they are parsed only in a
 * restartable, unprivileged worker process. A failure there costs that binary its names and nothing
 * else, so these calls do not fail. Each of its clients may have a thread, while one other makes
 * the remaining calls.
 */
#pragma once

#include "process/files.h"
#include "protocol/listing.h"
#include "symbolize/options.h"
#include "symbolize/source_file.h"

struct recipe_client;
struct runtime_client;
struct symbolizer;
struct unwind_client;

struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* These last as long as the symbolizer. */
struct recipe_client *symbolizer_recipes(struct symbolizer *symbolizer);
struct runtime_client *symbolizer_runtimes(struct symbolizer *symbolizer);
struct unwind_client *symbolizer_unwinding(struct symbolizer *symbolizer);

/*
 * After this time, code that has no type yet stays `unread`, and a second later it gets no name
 * either. A signal handler may call it.
 */
void symbolizer_set_deadline(struct symbolizer *symbolizer, uint64_t deadline_ns);
/* Before a run's last naming: frees the clients' workers, and keeps no more results in memory. */
void symbolizer_wind_down(struct symbolizer *symbolizer);

/* Whether it has a CPU budget to wait for. */
bool symbolizer_may_run_late(const struct symbolizer *symbolizer);
/*
 * Says whether the next files have few samples. Once a row of such files has waited for the budget
 * longer than `patience_ns`, new ones get names but stay `unread`; after twice that, no names.
 */
void symbolizer_set_minor(struct symbolizer *symbolizer, bool is_minor);

/*
 * Resolves `count` locations of one file. Adds its image, and their names, frames and types, to
 * `profile`, and fills `sites`, which the caller interns. A SITE_TIMER whose previous instruction
 * is not known gets OP_NONE and TYPE_MISS_BRANCH_TARGET; one whose code is not at hand, OP_UNKNOWN.
 */
void symbolizer_resolve(struct symbolizer *symbolizer, const struct code_file *file,
			const struct site_key *queries, size_t count, struct profile *profile,
			struct profile_site *sites);
/* The package that has the file's debug info, or NULL. The text lasts until the next call. */
const char *symbolizer_debug_package(struct symbolizer *symbolizer, const struct code_file *file,
				     const char *build_id);
/* How that location gets its type, as untrusted text that the caller frees; NULL with no code. */
char *symbolizer_explain(struct symbolizer *symbolizer, const struct code_file *file,
			 const struct site_key *query);

struct listed_code {
	VEC(struct listing) listings;
	bool is_absent; /* no file is of the right build */
	struct provenance provenance;
};

/*
 * Lists the functions that hold `queries`, which are in order of offset, and adds their names and
 * sites to `profile`, as of `image`. The caller frees the listings. Each wait has a valid query.
 */
struct listed_code symbolizer_list(struct symbolizer *symbolizer, const struct code_file *file,
				   const struct site_key *queries, size_t count,
				   struct profile *profile, uint32_t image);

/* What the workers have used so far. Any thread may call it. */
uint64_t symbolizer_cpu_ns(struct symbolizer *symbolizer);
/* The most memory that we and they have held together. */
uint64_t symbolizer_peak_bytes(struct symbolizer *symbolizer);

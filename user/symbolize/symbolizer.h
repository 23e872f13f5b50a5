/*
 * Names and types for code locations. Binaries come from any user, so they are parsed only in a
 * restartable, unprivileged worker process. A failure there costs that binary its names and nothing
 * else, so these calls do not fail. One thread may ask for recipes, which have a worker of
 * their own, while one other makes the remaining calls.
 */
#pragma once

#include "process/files.h"
#include "protocol/site_map.h"
#include "recipe.h"

struct symbolizer;

struct symbolizer_options {
	const char *const *debug_dirs;
	size_t debug_dir_count;
	bool runs_long; /* the same code will be asked about again and again */
	/* Reads the running kernel's memory: 0 or -errno. NULL when that is not the sampled kernel.
	 */
	int (*read_kernel)(void *context, uint64_t address, void *bytes, size_t count);
	/* As finder.ask_symbols. Where it is NULL or cannot answer, /proc/kallsyms is read. */
	char *(*ask_symbols)(void *context, const char *questions);
	void *context;
};

/* The arguments of recipe_from_window(). */
struct window_query {
	struct code_window window;
	uint32_t page_offset; /* of the IP */
	uint16_t arch, skid;
};

typedef VEC(struct keyed_recipe) recipe_list;

struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Appends the recipes for every IP of the function at `offset`. Quick: it reads no DWARF. */
void symbolizer_recipes(struct symbolizer *symbolizer, const struct code_file *file,
			uint64_t offset, enum site_kind kind, recipe_list *recipes);

/* For code in no known function: appends a recipe for each query in turn, or none at all. */
void symbolizer_window_recipes(struct symbolizer *symbolizer, const struct window_query *queries,
			       size_t count, recipe_list *recipes);

/*
 * After this time, code that has no type yet stays `unread`, and a second later it gets no name
 * either. A signal handler may call it.
 */
void symbolizer_set_deadline(struct symbolizer *symbolizer, uint64_t deadline_ns);
/* Before a run's last naming: frees the recipes' worker, and keeps no more results in memory. */
void symbolizer_wind_down(struct symbolizer *symbolizer);

/* Whose file it is. No worker describes the files of two clients. */
uint64_t symbolizer_client_of(const struct code_file *file);
/*
 * Describes `count` locations of one file. Adds its image, and their names, frames and types, to
 * `profile`, and fills `sites`, which the caller interns. A SITE_TIMER whose previous instruction
 * is not known gets OP_NONE and TYPE_MISS_BRANCH_TARGET; one whose code is not at hand, OP_UNKNOWN.
 */
void symbolizer_resolve(struct symbolizer *symbolizer, const struct code_file *file,
			const struct site_key *queries, size_t count, struct profile *profile,
			struct profile_site *sites);
/* How that location gets its type, as untrusted text that the caller frees; NULL with no code. */
char *symbolizer_explain(struct symbolizer *symbolizer, const struct code_file *file,
			 const struct site_key *query);

/* What the workers have used so far. Any thread may call it. */
void symbolizer_usage(struct symbolizer *symbolizer, uint64_t *cpu_ns, uint64_t *peak_bytes);

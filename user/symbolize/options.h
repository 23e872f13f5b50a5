/* What a symbolizer is given. It copies this struct, and borrows what that points to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cpu_budget;
struct object_rule;
struct object_rule_key;

struct symbolizer_options {
	const char *const *debug_dirs;
	size_t debug_dir_count;
	bool debuginfod;	   /* the distribution's servers may be asked */
	struct cpu_budget *budget; /* naming waits for it; or NULL */
	uint64_t patience_ns;	   /* see symbolizer_set_minor() */
	bool reads_headers;	   /* the source finds the objects of its samples */
	bool runs_long;		   /* the same code will be asked about again and again */
	/* Reads the running kernel's memory: 0 or -errno. NULL if that is not the sampled kernel.
	 */
	int (*read_kernel)(void *context, uint64_t address, void *bytes, size_t count);
	/* As finder.ask_symbols. Where it is NULL or cannot answer, /proc/kallsyms is read. */
	char *(*ask_symbols)(void *context, const char *questions);
	/* Tells BPF how to read a process's objects, or with NULL to stop. Any thread may call it.
	 */
	void (*set_object_rule)(void *context, const struct object_rule_key *key,
				const struct object_rule *rule);
	void *context;
};

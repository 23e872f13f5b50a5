/*
 * The privileged side of a finder: opens what a binary asks for. The names come from untrusted
 * files, so it opens only regular files, and outside sysfs only ELF files and the lists of
 * installed packages. Threads may share one.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "debuginfo/finder.h"
#include "symbolize/options.h"

struct places;

/* On whose behalf a file is opened. */
struct asker {
	int root_fd; /* its root directory; -1 for ours */
	uid_t owner; /* of its binary: in its root it may read that user's files, and public ones */
	bool is_kernel;
	bool may_download, may_list_packages;
	const _Atomic uint64_t *deadline_ns; /* of a download, as for has_passed() */
};

/* /usr/lib/debug follows the given directories. `cache_dir_fd` is borrowed, and may be -1. */
struct places *places_create(const struct symbolizer_options *options, int cache_dir_fd);
void places_destroy(struct places *places);

/* As finder.open. It warns of a transient error, and never takes one for -ENOENT. */
int places_open(struct places *places, const struct asker *asker, enum place place, uint32_t index,
		const char *name);
/* As finder.ask_symbols, from /proc/kallsyms. NULL once it has warned of a transient error. */
char *places_ask_symbols(struct places *places, const char *questions);
/* Looks in the user's directories again. */
void places_refresh(struct places *places);

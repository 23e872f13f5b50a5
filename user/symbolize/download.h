/*
 * Debug files from the servers in DEBUGINFOD_URLS, or else under --debuginfod from the
 * distribution's, through libdebuginfod if that is installed.
 */
#pragma once

#include "symbolize/options.h"

struct downloader;

/*
 * NULL if neither is given. It changes the environment, so call it before starting threads and
 * after forking a command. `cache_dir_fd` may be -1.
 */
struct downloader *downloader_create(const struct symbolizer_options *options, int cache_dir_fd);
/* These accept NULL. */
void downloader_destroy(struct downloader *downloader);
/*
 * A descriptor, or -ENOENT. It warns of each cause but "not found", and remembers no other. All
 * calls together wait only so long, and then fail for a while. `deadline_ns` is as for
 * has_passed(). `root_fd` is that of the binary, or -1 for ours.
 */
int downloader_fetch(struct downloader *downloader, const char *build_id, int root_fd,
		     const _Atomic uint64_t *deadline_ns);

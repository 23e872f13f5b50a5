/* Debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod if that is installed. */
#pragma once

#include <stdint.h>

struct downloader;

/*
 * NULL if no server is named. It changes the environment, so call it before starting threads and
 * after forking a command. `cache_dir_fd` may be -1.
 */
struct downloader *downloader_create(int cache_dir_fd);
/* These accept NULL. */
void downloader_destroy(struct downloader *downloader);
/*
 * A descriptor, or -ENOENT. It warns of each cause but "not found", and remembers no other. All
 * calls together wait only so long, and then fail for a while. `deadline_ns` is as for
 * has_passed().
 */
int downloader_fetch(struct downloader *downloader, const char *build_id,
		     const _Atomic uint64_t *deadline_ns);

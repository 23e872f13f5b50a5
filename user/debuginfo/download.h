/* Debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod if that is installed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready. */
struct downloader {
	void *library, *client;
	bool is_missing;
	uint64_t spent_ns, budget_start_ns;
};

/* A descriptor, or -errno. All calls together wait only so long, and then fail for a while. */
int downloader_fetch(struct downloader *downloader, const char *build_id);
void downloader_close(struct downloader *downloader);

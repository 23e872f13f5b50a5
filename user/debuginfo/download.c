#include "debuginfo/download.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

#define DEFAULT_STALL_NS (3 * NS_PER_SECOND)
#define DEFAULT_BUDGET_NS (15 * NS_PER_SECOND)
#define BUDGET_PERIOD_NS (600 * NS_PER_SECOND)

/* The library brings in curl and some thirty more, so it is loaded only when it is wanted. */
#define LIBRARY "libdebuginfod.so.1"
#define call(downloader, result, name, parameters)                                                 \
	((result(*) parameters)dlsym((downloader)->library, name))

typedef int (*progress_function)(void *client, long done, long total);

/* The transfer under way; the library's callback has no better place for it. */
static __thread struct transfer {
	uint64_t deadline_ns, stall_ns, progress_ns;
	long done;
	bool gave_up;
} transfer;

static int on_progress(void *client, long done, long total)
{
	uint64_t now = now_ns();

	(void)client;
	/* Until data comes, `done` counts the library's polls. */
	if (done > transfer.done + (total <= 0))
		transfer.progress_ns = now;
	transfer.done = done;
	transfer.gave_up =
		now > transfer.deadline_ns || now - transfer.progress_ns > transfer.stall_ns;
	return transfer.gave_up;
}

static bool load(struct downloader *downloader)
{
	if (downloader->client || downloader->is_missing)
		return downloader->client;
	downloader->library = dlopen(LIBRARY, RTLD_NOW);
	if (downloader->library)
		downloader->client = call(downloader, void *, "debuginfod_begin", (void))();
	downloader->is_missing = !downloader->client;
	if (downloader->client)
		call(downloader, void, "debuginfod_set_progressfn",
		     (void *, progress_function))(downloader->client, on_progress);
	else
		log_note("DEBUGINFOD_URLS is set, but " LIBRARY
			 " is missing; install libdebuginfod1");
	return downloader->client;
}

static uint64_t setting_ns(const char *variable, uint64_t default_ns)
{
	return strtoul(getenv(variable) ?: "", NULL, 10) * NS_PER_SECOND ?: default_ns;
}

/* Where the library keeps this file, by the rules of debuginfod-client-config(7). */
static char *cached_path(const char *build_id)
{
	const char *home = getenv("HOME") ?: "/", *xdg = getenv("XDG_CACHE_HOME");
	scoped_free char *old = str_format("%s/.debuginfod_client_cache", home);
	const char *named = getenv("DEBUGINFOD_CACHE_PATH") ?: access(old, F_OK) ? NULL : old;

	if (named)
		return str_format("%s/%s/debuginfo", named, build_id);
	return str_format("%s%s/debuginfod_client/%s/debuginfo", xdg ?: home, xdg ? "" : "/.cache",
			  build_id);
}

/* Past the budget, only what was downloaded before. An empty file records that there is none. */
static int open_cached(const char *build_id)
{
	scoped_free char *path = cached_path(build_id);
	scoped_fd fd = file_open_regular(-1, path);

	return fd >= 0 && lseek(fd, 0, SEEK_END) > 0 ? fd_take(&fd) : -ENOENT;
}

static void give_up(const char *build_id)
{
	scoped_free char *path = cached_path(build_id);
	struct stat status;

	/* Version 0.188 takes our impatience for "not found", and would tell all its users so. */
	if (lstat(path, &status) == 0 && status.st_size == 0)
		unlink(path);
	log_warning(
		"debuginfod is too slow, so build id %s and those after it lack their debug info; raise DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME, or run `debuginfod-find debuginfo %s`",
		build_id, build_id);
}

int downloader_fetch(struct downloader *downloader, const char *build_id)
{
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";
	uint64_t start = now_ns(), budget = setting_ns("DEBUGINFOD_MAXTIME", DEFAULT_BUDGET_NS);

	if (!urls[strspn(urls, " ")] || build_id[strspn(build_id, "0123456789abcdef")] ||
	    !load(downloader))
		return -ENOENT;
	if (!downloader->budget_start_ns ||
	    start - downloader->budget_start_ns > BUDGET_PERIOD_NS) {
		downloader->budget_start_ns = start;
		downloader->spent_ns = 0;
	}
	if (downloader->spent_ns >= budget)
		return open_cached(build_id);
	transfer =
		(struct transfer){ .deadline_ns = start + budget - downloader->spent_ns,
				   .stall_ns = setting_ns("DEBUGINFOD_TIMEOUT", DEFAULT_STALL_NS),
				   .progress_ns = start };
	int fd = call(downloader, int, "debuginfod_find_debuginfo",
		      (void *, const char *, int, char **))(downloader->client, build_id, 0, NULL);

	downloader->spent_ns += now_ns() - start;
	if (fd < 0 && transfer.gave_up) {
		give_up(build_id);
		downloader->spent_ns = budget;
	}
	return fd < 0 ? -ENOENT : fd;
}

void downloader_close(struct downloader *downloader)
{
	if (downloader->client)
		call(downloader, void, "debuginfod_end", (void *))(downloader->client);
	downloader->client = NULL;
}

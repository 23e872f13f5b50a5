#include "debuginfo/download.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/log.h"

#define STALL_NS (2 * NS_PER_SECOND)
#define DEFAULT_BUDGET_NS (15 * NS_PER_SECOND)
#define BUDGET_PERIOD_NS (600 * NS_PER_SECOND)

/* The library brings in curl and some thirty more, so it is loaded only when it is wanted. */
#define LIBRARY "libdebuginfod.so.1"
#define call(downloader, result, name, parameters)                                                 \
	((result(*) parameters)dlsym((downloader)->library, name))

typedef int (*progress_function)(void *client, long done, long total);

/* The transfer under way; the library's callback has no better place for it. */
static __thread struct {
	uint64_t deadline_ns, progress_ns;
	long done;
	bool gave_up;
} transfer;

static int on_progress(void *client, long done, long total)
{
	uint64_t now = now_ns();

	(void)client;
	/* With no total, `done` counts the library's polls and not bytes. */
	if (total > 0 && done != transfer.done)
		transfer.progress_ns = now;
	transfer.done = done;
	transfer.gave_up = now > transfer.deadline_ns || now - transfer.progress_ns > STALL_NS;
	return transfer.gave_up;
}

bool downloader_is_wanted(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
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

static uint64_t budget_ns(void)
{
	unsigned long seconds = strtoul(getenv("DEBUGINFOD_MAXTIME") ?: "", NULL, 10);

	return seconds ? seconds * NS_PER_SECOND : DEFAULT_BUDGET_NS;
}

int downloader_fetch(struct downloader *downloader, const char *build_id)
{
	uint64_t start = now_ns(), budget = budget_ns();

	if (!downloader_is_wanted() || build_id[strspn(build_id, "0123456789abcdef")] ||
	    !load(downloader))
		return -ENOENT;
	if (!downloader->budget_start_ns ||
	    start - downloader->budget_start_ns > BUDGET_PERIOD_NS) {
		downloader->budget_start_ns = start;
		downloader->spent_ns = 0;
	}
	/* Past the budget the library can still answer from its cache. */
	bool is_spent = downloader->spent_ns >= budget;

	transfer.deadline_ns = is_spent ? 0 : start + budget - downloader->spent_ns;
	transfer.progress_ns = start;
	transfer.gave_up = false;
	int fd = call(downloader, int, "debuginfod_find_debuginfo",
		      (void *, const char *, int, char **))(downloader->client, build_id, 0, NULL);

	downloader->spent_ns += now_ns() - start;
	if (fd < 0 && transfer.gave_up && !is_spent) {
		log_warning(
			"debuginfod is too slow, so build id %s and those after it lack their debug info; fetch it with `debuginfod-find debuginfo %s`",
			build_id, build_id);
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

#include "symbolize/download.h"

#include <dlfcn.h>
#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "symbolize/download_folder.h"
#include "symbolize/download_servers.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/scope.h"
#include "util/trouble.h"
#include "util/variable.h"

#define DEFAULT_STALL_SECONDS "3"
#define DEFAULT_BUDGET_SECONDS "15"
/* A distribution's server first unpacks the package, and whoever gives the option expects a wait.
 */
#define ASKED_STALL_SECONDS "60"
#define ASKED_BUDGET_SECONDS "300"
#define URLS_ENTRY "DEBUGINFOD_URLS="
#define LINK_FORMAT "%s/pgbpf-%s" /* the folder and the build id */
#define BUDGET_PERIOD_NS (600 * NS_PER_SECOND)

/* The library brings in curl and some thirty more, so it is loaded only when it is wanted. */
#define LIBRARY "libdebuginfod.so.1"
#define call(downloader, result, name, parameters)                                                 \
	((result(*) parameters)dlsym((downloader)->library, name))

typedef int (*progress_function)(void *client, long done, long total);

struct downloader {
	void *library, *client;
	bool follows_roots; /* no variable names the servers, so a container's count too */
	char *own_urls;	    /* may then be NULL */
	char *folder;
	char *other_folder; /* the usual one, if we may only read it; else NULL */
	uint64_t stall_ns, budget_ns, spent_ns, budget_start_ns;
};

/* The transfer under way; the library's callback has no better place for it. */
static __thread struct transfer {
	uint64_t deadline_ns, stall_ns, progress_ns;
	const _Atomic uint64_t *callers_deadline_ns;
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
	return transfer.gave_up || has_passed(transfer.callers_deadline_ns);
}

/* The library must know our limits too: from 0.192 it calls us back only once data comes. */
static uint64_t share_limit_ns(const char *variable, const char *default_seconds)
{
	scoped_free char *given = variable_text(variable);
	const char *seconds = given && strtol(given, NULL, 10) > 0 ? given : default_seconds;

	setenv(variable, seconds, 1);
	return strtoull(seconds, NULL, 10) * NS_PER_SECOND;
}

/* The library reads it at each download. Unlike setenv(), a write here is safe beside threads. */
static char urls_entry[8192] = URLS_ENTRY;

/* sudo drops what a login shell exports from /etc/debuginfod. */
static void use_distribution(struct downloader *downloader)
{
	scoped_free char *certificates = debuginfod_configured("certpath", ":");

	downloader->follows_roots = true;
	downloader->own_urls =
		debuginfod_configured("urls", " ") ?: str_copy(debuginfod_of_distribution(-1));
	if (certificates)
		setenv("DEBUGINFOD_IMA_CERT_PATH", certificates, 0);
	putenv(urls_entry);
}

/* False if there is none. */
static bool choose_servers(const struct downloader *downloader, int root_fd)
{
	if (!downloader->follows_roots)
		return true;
	const char *theirs = root_fd < 0 ? NULL : debuginfod_of_distribution(root_fd);

	if (theirs == debuginfod_of_distribution(-1))
		theirs = NULL;
	snprintf(urls_entry + strlen(URLS_ENTRY), sizeof(urls_entry) - strlen(URLS_ENTRY), "%s%s%s",
		 theirs ?: "", theirs ? " " : "", downloader->own_urls ?: "");
	if (!theirs && !downloader->own_urls)
		trouble_warn(
			URLS_ENTRY,
			"--debuginfod knows no server for this distribution. Name one in DEBUGINFOD_URLS, or in a file /etc/debuginfod/NAME.urls.");
	return theirs || downloader->own_urls;
}

struct downloader *downloader_create(const struct symbolizer_options *options, int cache_dir_fd)
{
	scoped_free char *urls = variable_text("DEBUGINFOD_URLS");

	if (!urls && !options->debuginfod)
		return NULL;
	struct downloader *downloader = mem_alloc(1, sizeof(*downloader));
	scoped_free char *usual = download_folder_usual();
	bool is_patient = options->debuginfod && !options->runs_long;

	if (urls)
		setenv("DEBUGINFOD_URLS", urls, 1);
	else
		use_distribution(downloader);
	downloader->folder = download_folder_choose(cache_dir_fd);
	if (usual && strcmp(usual, downloader->folder) != 0)
		downloader->other_folder = str_copy(usual);
	/* The library can be told in no other way. */
	setenv("DEBUGINFOD_CACHE_PATH", downloader->folder, 1);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0); /* each try would wait anew */
	downloader->stall_ns = share_limit_ns(
		"DEBUGINFOD_TIMEOUT", is_patient ? ASKED_STALL_SECONDS : DEFAULT_STALL_SECONDS);
	downloader->budget_ns = share_limit_ns(
		"DEBUGINFOD_MAXTIME", is_patient ? ASKED_BUDGET_SECONDS : DEFAULT_BUDGET_SECONDS);
	return downloader;
}

void downloader_destroy(struct downloader *downloader)
{
	if (!downloader)
		return;
	if (downloader->client)
		call(downloader, void, "debuginfod_end", (void *))(downloader->client);
	free(downloader->own_urls);
	free(downloader->folder);
	free(downloader->other_folder);
	free(downloader);
}

static bool load(struct downloader *downloader)
{
	if (downloader->client)
		return true;
	downloader->library = downloader->library ?: dlopen(LIBRARY, RTLD_NOW);
	if (downloader->library)
		downloader->client = call(downloader, void *, "debuginfod_begin", (void))();
	if (downloader->client)
		call(downloader, void, "debuginfod_set_progressfn",
		     (void *, progress_function))(downloader->client, on_progress);
	else
		trouble_warn(
			LIBRARY,
			"debuginfod is asked for, but its library does not load (%s); install libdebuginfod1",
			dlerror() ?: "it did not start");
	return downloader->client;
}

/* The library cannot look into its cache without writing or waiting, so we link to what it gave. */
static void link_download(const char *folder, const char *build_id, const char *path)
{
	scoped_free char *link = str_format(LINK_FORMAT, folder, build_id);

	if (!unlink(link) || errno == ENOENT)
		(void)!symlink(path, link);
}

static int open_downloaded(const char *folder, const char *build_id)
{
	scoped_free char *link = folder ? str_format(LINK_FORMAT, folder, build_id) : NULL;
	int fd = link ? file_open_regular(-1, link) : -1;

	return fd < 0 ? -ENOENT : fd;
}

/* The library takes most failures for "not found", and leaves an empty file that tells all its
 * users so. */
static void forget_absence(const struct downloader *downloader, const char *build_id)
{
	FTS *walk = fts_open((char *[]){ downloader->folder, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);

	for (FTSENT *entry; walk && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F && !entry->fts_statp->st_size &&
		    strstr(entry->fts_path, build_id))
			unlink(entry->fts_path);
	if (walk)
		fts_close(walk);
}

static bool means_not_found(const char *message)
{
	return strstr(message, "error: 404") ||
	       strstr(message, "open file"); /* the latter: file:// */
}

/*
 * What curl said of a server that failed in another way than "not found", or NULL. Only the
 * library's log tells, in lines of the form "url NUMBER MESSAGE".
 */
static char *server_failure(FILE *log)
{
	scoped_free char *line = NULL;
	size_t room = 0;

	rewind(log);
	while (getline(&line, &room, log) > 0) {
		int start = 0;

		line[strcspn(line, "\n")] = '\0';
		/* The lines that name each URL have that form too. */
		if (sscanf(line, "url %*u %n", &start) == 0 && start && strchr(line + start, ' ') &&
		    !means_not_found(line + start))
			return str_copy(line + start);
	}
	return NULL;
}

/* A descriptor; or -errno, and then a `cause` to free unless the servers lack the file. */
static int ask_servers(struct downloader *downloader, const char *build_id, char **cause)
{
	int log_fd = memfd_create("debuginfod", MFD_CLOEXEC);
	scoped_file *log = log_fd < 0 ? NULL : fdopen(log_fd, "r");
	scoped_free char *path = NULL;

	if (!log) {
		*cause = str_copy(strerror(errno));
		fd_drop(&log_fd);
		return -EIO;
	}
	call(downloader, void, "debuginfod_set_verbose_fd", (void *, int))(downloader->client,
									   log_fd);
	int fd = call(downloader, int, "debuginfod_find_debuginfo",
		      (void *, const char *, int, char **))(downloader->client, build_id, 0, &path);

	call(downloader, void, "debuginfod_set_verbose_fd", (void *, int))(downloader->client, -1);
	if (fd >= 0)
		link_download(downloader->folder, build_id, path);
	else
		*cause = server_failure(log) ?: fd == -ENOENT ? NULL : str_copy(strerror(-fd));
	return fd;
}

static void tell_too_slow(const char *build_id)
{
	trouble_warn(
		"slow debuginfod",
		"debuginfod is too slow, so build id %s and those after it lack their debug info; raise DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME, or run `debuginfod-find debuginfo %s`",
		build_id, build_id);
}

/* Times in curl's messages differ at each try. */
static void tell_failure(const struct downloader *downloader, const char *build_id,
			 const char *cause)
{
	scoped_free char *kind =
		str_format("debuginfod: %.*s", (int)strcspn(cause, "0123456789"), cause);

	trouble_warn(
		kind,
		"debuginfod failed, so build id %s and maybe others lack their debug info: %s. Check that %s can be reached, and that %s has room.",
		build_id, cause,
		downloader->follows_roots ? urls_entry + strlen(URLS_ENTRY) : "DEBUGINFOD_URLS",
		downloader->folder);
}

static int download(struct downloader *downloader, const char *build_id,
		    const _Atomic uint64_t *deadline_ns)
{
	scoped_free char *cause = NULL;
	uint64_t start = now_ns();

	transfer = (struct transfer){ .deadline_ns =
					      start + downloader->budget_ns - downloader->spent_ns,
				      .stall_ns = downloader->stall_ns,
				      .progress_ns = start,
				      .callers_deadline_ns = deadline_ns };
	int fd = ask_servers(downloader, build_id, &cause);

	downloader->spent_ns += now_ns() - start;
	if (fd >= 0 || (!cause && !transfer.gave_up && !has_passed(deadline_ns)))
		return fd;
	forget_absence(downloader, build_id);
	if (has_passed(deadline_ns))
		return -ENOENT;
	if (transfer.gave_up || fd == -ETIME) {
		tell_too_slow(build_id);
		downloader->spent_ns = downloader->budget_ns;
	} else {
		tell_failure(downloader, build_id, cause);
	}
	return -ENOENT;
}

static bool has_time(struct downloader *downloader)
{
	if (!downloader->budget_start_ns ||
	    now_ns() - downloader->budget_start_ns > BUDGET_PERIOD_NS) {
		downloader->budget_start_ns = now_ns();
		downloader->spent_ns = 0;
	}
	return downloader->spent_ns < downloader->budget_ns;
}

int downloader_fetch(struct downloader *downloader, const char *build_id, int root_fd,
		     const _Atomic uint64_t *deadline_ns)
{
	if (!downloader || build_id[strspn(build_id, "0123456789abcdef")])
		return -ENOENT;
	int fd = open_downloaded(downloader->other_folder, build_id);

	if (fd >= 0 || has_passed(deadline_ns) || !choose_servers(downloader, root_fd))
		return fd;
	int error = download_folder_prepare(downloader->folder);

	if (error) {
		trouble_warn(
			downloader->folder,
			"debuginfod is not asked, since no folder can hold its downloads (%s: %s). Set DEBUGINFOD_CACHE_PATH to one that this user owns and can write.",
			downloader->folder, strerror(-error));
		return -ENOENT;
	}
	if (has_time(downloader))
		return load(downloader) ? download(downloader, build_id, deadline_ns) : -ENOENT;
	fd = open_downloaded(downloader->folder, build_id);
	if (fd < 0)
		tell_too_slow(build_id);
	return fd;
}

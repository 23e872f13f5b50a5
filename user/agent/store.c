#include "agent/store.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "profile/snapshot.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/staged_file.h"

#define TIME_IN_NAME "%Y%m%dT%H%M%SZ"

struct stored {
	char *name;
	time_t started;
	unsigned long serial; /* orders those that started in the same second */
	uint64_t bytes;
};

struct store {
	const struct store_options *options;
	int fd; /* holds the lock */
	char host[HOST_NAME_MAX + 1];
	/* This host's snapshots, oldest first, as of the folder's change at `listed_at`. */
	VEC(struct stored) snapshots;
	struct timespec listed_at;
};

static int make_one_folder(const char *path, mode_t mode)
{
	uid_t uid;
	gid_t gid;

	if (mkdir(path, mode))
		return errno == EEXIST ? 0 : -errno;
	if (sudo_caller(&uid, &gid) && lchown(path, uid, gid))
		log_warning("%s stays root's: %s.", path, strerror(errno));
	return 0;
}

static int make_folders(const char *directory)
{
	scoped_free char *path = str_copy(directory);

	for (char *slash = path; (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = '\0';
		int error = make_one_folder(path, 0755);

		if (error)
			return error;
		*slash = '/';
	}
	return make_one_folder(path, 0700);
}

static int lock_folder(struct store *store)
{
	const char *directory = store->options->directory;
	int error = make_folders(directory);

	fd_drop(&store->fd);
	if (!error && (store->fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		error = -errno;
	if (error)
		return fail(error,
			    "cannot use %s for snapshots: %s. Name a folder that you may write to.",
			    directory, strerror(-error));
	if (flock(store->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		fd_drop(&store->fd);
		return fail(
			-EBUSY,
			"another pgbpf is already running and writing to %s. Wait for it to end, or name another folder.",
			directory);
	}
	staged_file_sweep(directory);
	return 0;
}

static int check_writable(const char *directory)
{
	scoped_free char *path = str_format("%s/*" SNAPSHOT_SUFFIX, directory);
	scoped_staged_file probe;

	return staged_file_open(&probe, path);
}

int store_open(const struct store_options *options, struct store **result)
{
	struct store *store = mem_alloc(1, sizeof(*store));

	*store = (struct store){ .options = options, .fd = -1 };
	int error = lock_folder(store) ?: check_writable(options->directory);

	if (error)
		store_close(store);
	*result = error ? NULL : store;
	return error;
}

static void forget_snapshots(struct store *store)
{
	vec_each(snapshot, &store->snapshots)
		free(snapshot->name);
	vec_free(&store->snapshots);
}

void store_close(struct store *store)
{
	if (!store)
		return;
	forget_snapshots(store);
	fd_drop(&store->fd);
	free(store);
}

static char *format_name(const struct store *store, time_t started, unsigned long serial)
{
	char time[32];
	struct tm utc;

	strftime(time, sizeof(time), TIME_IN_NAME, gmtime_r(&started, &utc));
	if (serial > 1)
		return str_format("%s-%s_%lu" SNAPSHOT_SUFFIX, store->host, time, serial);
	return str_format("%s-%s" SNAPSHOT_SUFFIX, store->host, time);
}

/* True only for a name that format_name() could have made. */
static bool parse_name(const struct store *store, const char *name, struct stored *snapshot)
{
	size_t host_length = strlen(store->host);
	struct tm utc = { 0 };

	if (strncmp(name, store->host, host_length) != 0)
		return false;
	const char *rest = strptime(name + host_length, "-" TIME_IN_NAME, &utc);

	if (!rest)
		return false;
	snapshot->started = timegm(&utc);
	snapshot->serial = *rest == '_' ? strtoul(rest + 1, NULL, 10) : 1;
	scoped_free char *expected = format_name(store, snapshot->started, snapshot->serial);

	return strcmp(name, expected) == 0;
}

static void list_if_ours(struct store *store, const char *name)
{
	struct stored snapshot;
	struct stat status;

	if (!parse_name(store, name, &snapshot) ||
	    fstatat(store->fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return;
	scoped_fd fd = openat(store->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || !snapshot_is_ours(fd))
		return;
	snapshot.name = str_copy(name);
	snapshot.bytes = status.st_size;
	vec_push(&store->snapshots, snapshot);
}

static int by_age(const void *left, const void *right)
{
	const struct stored *a = left, *b = right;

	return compare_numbers(a->started, b->started) ?: compare_numbers(a->serial, b->serial);
}

static void list_snapshots(struct store *store)
{
	scoped_dir *entries = opendir(store->options->directory);

	forget_snapshots(store);
	for (struct dirent *entry; entries && (entry = readdir(entries));)
		list_if_ours(store, entry->d_name);
	vec_sort(&store->snapshots, by_age);
}

/* Catches up with what others did to the folder. Usually they did nothing, and so does this. */
static int refresh(struct store *store)
{
	struct stat held, named;

	if (fstat(store->fd, &held) || stat(store->options->directory, &named) ||
	    held.st_ino != named.st_ino || held.st_dev != named.st_dev) {
		int error = lock_folder(store);

		if (error)
			return error;
	} else if (held.st_mtim.tv_sec == store->listed_at.tv_sec &&
		   held.st_mtim.tv_nsec == store->listed_at.tv_nsec) {
		return 0;
	}
	if (retention_has_limits(&store->options->retention))
		list_snapshots(store);
	return 0;
}

static bool is_beyond(const struct retention *limits, const struct stored *oldest, size_t count,
		      uint64_t bytes)
{
	double age_ns = difftime(time(NULL), oldest->started) * NS_PER_SECOND;

	return (limits->count && count > limits->count) ||
	       (limits->bytes && bytes > limits->bytes) ||
	       (limits->age_ns && age_ns > (double)limits->age_ns);
}

/* The last of the list stays: it was saved last, even if the clock has been set back. */
static void prune(struct store *store)
{
	size_t count = store->snapshots.count;
	struct stored *oldest = store->snapshots.items;
	uint64_t bytes = 0;

	vec_each(snapshot, &store->snapshots)
		bytes += snapshot->bytes;
	for (; count > 1 && is_beyond(&store->options->retention, oldest, count, bytes);
	     count--, oldest++) {
		if (unlinkat(store->fd, oldest->name, 0) && errno != ENOENT)
			log_warning("cannot remove %s/%s: %s.", store->options->directory,
				    oldest->name, strerror(errno));
		bytes -= oldest->bytes;
		free(oldest->name);
	}
	if (count)
		memmove(store->snapshots.items, oldest, count * sizeof(*oldest));
	store->snapshots.count = count;
}

static void set_host(struct store *store, const char *host)
{
	snprintf(store->host, sizeof(store->host), "%s", host && *host ? host : "unknown");
	for (char *at = store->host; *at; at++)
		if (!isalnum((unsigned char)*at) && (at == store->host || !strchr(".-", *at)))
			*at = '_';
}

static char *unused_name(const struct store *store, time_t started)
{
	size_t count = store->snapshots.count;
	const struct stored *last = count ? &store->snapshots.items[count - 1] : NULL;
	unsigned long serial = last && last->started == started ? last->serial + 1 : 1;

	for (struct stat taken;; serial++) {
		char *name = format_name(store, started, serial);

		if (fstatat(store->fd, name, &taken, AT_SYMLINK_NOFOLLOW))
			return name;
		free(name);
	}
}

int store_save(struct store *store, const struct profile *profile)
{
	const struct profile_run *run = profile->runs.items;
	struct stat folder;

	set_host(store, profile_text(profile, run->host));
	int error = refresh(store);

	if (error)
		return error;
	scoped_free char *name = unused_name(store, (time_t)(run->start_unix_ns / NS_PER_SECOND));
	scoped_free char *path = str_format("%s/%s", store->options->directory, name);

	error = snapshot_save(profile, path);
	if (!error && retention_has_limits(&store->options->retention))
		list_if_ours(store, name);
	if (!error)
		log_debug("saved %s", path);
	prune(store); /* after a failure too, since it may make room */
	if (fstat(store->fd, &folder) == 0)
		store->listed_at = folder.st_mtim;
	return error;
}

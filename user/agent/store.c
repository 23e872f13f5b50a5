#include "agent/store.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "agent/document.h"
#include "agent/history.h"
#include "profile/snapshot.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/staged_file.h"
#include "util/units.h"

enum {
	/* A twentieth of a disk is left to others, but no more than this. */
	MOST_RESERVED_BYTES = 1 << 30,
	MOST_RESERVED_FILES = 10000,
	LEAST_JUMP_SECONDS = 300, /* that is worth a warning */
};

struct store {
	const struct store_options *options;
	int fd; /* holds the lock */
	char host[HOST_NAME_MAX + 1];
	struct journal journal; /* if `is_listed`, as of the folder's change at `listed_at` */
	bool is_listed;
	struct timespec listed_at;
	uint64_t skipped; /* snapshots in a row for which there was no room */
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
	store->is_listed = false;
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
	struct store *store = mem_new(struct store, .options = options, .fd = -1);
	int error = lock_folder(store) ?: check_writable(options->directory);

	if (error)
		store_close(store);
	*result = error ? NULL : store;
	return error;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	journal_clear(&store->journal);
	fd_drop(&store->fd);
	free(store);
}

static void set_host(struct store *store, const char *host)
{
	snprintf(store->host, sizeof(store->host), "%s", host && *host ? host : "unknown");
	for (char *at = store->host; *at; at++)
		if (!isalnum((unsigned char)*at) && (at == store->host || !strchr(".-", *at)))
			*at = '_';
}

/* Notices what others did to the folder. Usually they did nothing. */
static int check_folder(struct store *store)
{
	struct stat held, named;

	if (fstat(store->fd, &held) || stat(store->options->directory, &named) ||
	    !is_same_file(&held, &named))
		return lock_folder(store);
	if (held.st_mtim.tv_sec != store->listed_at.tv_sec ||
	    held.st_mtim.tv_nsec != store->listed_at.tv_nsec)
		store->is_listed = false;
	return 0;
}

static struct clocks read_clocks(const char *boot_id)
{
	struct clocks now = { .wall = (int64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_SECOND) };
	struct sysinfo machine = { 0 };

	sysinfo(&machine);
	now.uptime = machine.uptime;
	snprintf(now.boot_id, sizeof(now.boot_id), "%s", boot_id ?: "unknown");
	return now;
}

static void advance_clocks(struct store *store, const struct clocks *now)
{
	const struct store_options *options = store->options;
	int64_t jump = retention_advance(&options->retention, &store->journal.clocks, now);
	struct short_text length = format_duration(imaxabs(jump) * NS_PER_SECOND);
	bool is_uncounted = jump >= LEAST_JUMP_SECONDS && options->retention.age_ns;

	if (is_uncounted && !store->journal.exists)
		log_note(
			"the newest snapshot in %s is %s old by its name. As no journal bears that out, --keep counts back from that snapshot, and not from now.",
			options->directory, length.text);
	else if (is_uncounted)
		log_warning(
			"the clock has gained %s since the last snapshot in %s: it jumped, or the machine was off. That time does not count towards --keep.",
			length.text, options->directory);
	if (jump <= -LEAST_JUMP_SECONDS && retention_has_limits(&options->retention))
		log_warning(
			"the clock has gone back by %s since the last snapshot in %s. Snapshots are removed in the order of writing, whatever their names say.",
			length.text, options->directory);
}

/* Brings the journal up to date with the folder and with the time. */
static void catch_up(struct store *store, const struct clocks *now)
{
	struct journal *journal = &store->journal;
	journal_entries found = { 0 };

	if (!store->is_listed)
		found = history_read(journal, store->fd, store->host);
	store->is_listed = true;
	if (!journal->exists) {
		journal->clocks = retention_first_clocks(&found, now);
		retention_adopt(journal, &found);
	}
	advance_clocks(store, now);
	retention_adopt(journal, &found);
}

static char *describe_limits(const struct retention *limits)
{
	return str_format("%s%s%s%s%s%s", limits->count ? " --keep " : "",
			  limits->count ? format_count(limits->count).text : "",
			  limits->age_ns ? " --keep " : "",
			  limits->age_ns ? format_duration(limits->age_ns).text : "",
			  limits->bytes ? " --max-size " : "",
			  limits->bytes ? format_size(limits->bytes).text : "");
}

/* A folder at its limit loses about one snapshot for each that it gains. */
static void log_removal(const struct store *store, size_t removed)
{
	const struct retention *limits = &store->options->retention;
	size_t left = retention_amount(&store->journal.entries).files;
	bool is_many = removed > 2 && removed * 10 > removed + left;
	bool is_all = removed && left == 1 && (removed > 1 || limits->count != 1);
	scoped_free char *options = describe_limits(limits);

	if (removed)
		log_write(
			is_many || is_all ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
			"removed %s of the %s snapshots in %s, to stay within%s. To keep more, raise the limit.",
			format_count(removed).text, format_count(removed + left).text,
			store->options->directory, options);
}

static void prune(struct store *store, bool by_age)
{
	struct retention limits = store->options->retention;
	size_t removed = 0;

	limits.age_ns = by_age ? limits.age_ns : 0;
	journal_entries expired = retention_expire(&limits, &store->journal);

	vec_each(entry, &expired) {
		if (!history_is_snapshot(store->fd, entry->name))
			continue;
		if (!unlinkat(store->fd, entry->name, 0))
			removed++;
		else if (errno != ENOENT)
			log_warning("cannot remove %s/%s: %s.", store->options->directory,
				    entry->name, strerror(errno));
	}
	journal_entries_free(&expired);
	log_removal(store, removed);
}

/*
 * The reserve that a file of `bytes` would eat into once `freed` is gone, for the caller to free;
 * NULL if there is room.
 */
static char *find_shortage(const struct store *store, uint64_t bytes, struct amount freed)
{
	struct statvfs disk;

	if (fstatvfs(store->fd, &disk))
		return NULL;
	uint64_t spare_bytes = MIN(disk.f_blocks * disk.f_frsize / 20, MOST_RESERVED_BYTES);
	uint64_t spare_files = MIN(disk.f_files / 20, MOST_RESERVED_FILES);

	/* Some file systems count neither. */
	if (disk.f_blocks && disk.f_bavail * disk.f_frsize + freed.bytes < spare_bytes + bytes)
		return str_copy(format_size(spare_bytes).text);
	if (disk.f_files && disk.f_favail + freed.files <= spare_files)
		return str_format("%s inodes", format_count(spare_files).text);
	return NULL;
}

/* A snapshot is written before the one that it replaces goes, so for a moment both must fit. */
static bool can_replace(const struct store *store, const struct journal_entry *next)
{
	struct statvfs disk;

	return !retention_grows(&store->options->retention, &store->journal, next) &&
	       !fstatvfs(store->fd, &disk) && (!disk.f_files || disk.f_favail) &&
	       (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize >= next->bytes;
}

static void prune_for_room(struct store *store, uint64_t bytes)
{
	struct amount due = retention_due(&store->options->retention, &store->journal, NULL);
	scoped_free char *even_then = find_shortage(store, bytes, due);

	prune(store, !even_then);
}

/* Logs only the first of a row of refusals, and their end: the log may be on that disk. */
static int make_room(struct store *store, const struct journal_entry *next)
{
	scoped_free char *at_first = find_shortage(store, next->bytes, (struct amount){ 0 });

	if (at_first)
		prune_for_room(store, next->bytes);
	scoped_free char *shortage = find_shortage(store, next->bytes, (struct amount){ 0 });

	if (shortage && can_replace(store, next))
		return 0;
	if (shortage && !store->skipped)
		log_error(
			"not saving snapshots in %s. No space left on its disk but the last %s, which others may need. Free some, or give a lower --max-size or --keep.",
			store->options->directory, shortage);
	if (!shortage && store->skipped)
		log_note("%s has room again. Snapshots that were not saved: %s.",
			 store->options->directory, format_count(store->skipped).text);
	store->skipped = shortage ? store->skipped + 1 : 0;
	return shortage ? -ENOSPC : 0;
}

static struct journal_entry next_entry(const struct store *store, const struct profile_run *run)
{
	const journal_entries *entries = &store->journal.entries;
	const struct journal_entry *last = vec_last(entries);
	struct journal_entry next = {
		.steady =
			store->journal.clocks.steady - (int64_t)(run->duration_ns / NS_PER_SECOND),
		.started = (int64_t)(run->start_unix_ns / NS_PER_SECOND),
	};

	next.serial = last && last->started == next.started ? last->serial + 1 : 1;
	for (struct stat taken;; next.serial++) {
		next.name = history_name(store->host, next.started, next.serial);
		if (fstatat(store->fd, next.name, &taken, AT_SYMLINK_NOFOLLOW))
			return next;
		free(next.name);
	}
}

static int write_file(const struct store *store, const char *name, struct document snapshot)
{
	scoped_free char *path = str_format("%s/%s", store->options->directory, name);
	scoped_staged_file file = { 0 };
	int error = staged_file_open(&file, path);

	if (error)
		return error;
	fwrite(snapshot.bytes, 1, snapshot.size, file.stream);
	error = staged_file_commit(&file);
	if (!error)
		log_debug("saved %s", path);
	return error;
}

/* The journal comes first, so that a crash leaves no snapshot that it lacks. */
static int add_snapshot(struct store *store, const struct profile_run *run,
			struct document snapshot)
{
	struct journal_entry next = next_entry(store, run);

	next.bytes = snapshot.size;
	int error = make_room(store, &next);

	journal_write(&store->journal, store->fd, store->options->directory, error ? NULL : &next);
	error = error ?: write_file(store, next.name, snapshot);
	if (error)
		free(next.name);
	else
		vec_push(&store->journal.entries, next);
	return error;
}

int store_save(struct store *store, const struct profile *profile)
{
	const struct profile_run *run = profile->runs.items;
	struct document snapshot = { 0 };
	struct stat folder;

	set_host(store, profile_text(profile, run->host));
	int error = check_folder(store) ?: document_of_snapshot(profile, &snapshot);

	if (!error) {
		struct clocks now = read_clocks(profile_text(profile, run->boot_id));

		catch_up(store, &now);
		error = add_snapshot(store, run, snapshot);
		/* While nothing new is saved, age would wear the whole history away. */
		prune(store, !error);
		if (fstat(store->fd, &folder) == 0)
			store->listed_at = folder.st_mtim;
	}
	free(snapshot.bytes);
	return error;
}

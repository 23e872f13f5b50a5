#include "agent/history.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "profile/snapshot.h"
#include "util/scope.h"

#define TIME_IN_NAME "%Y%m%dT%H%M%SZ"

char *history_name(const char *host, int64_t started, uint64_t serial)
{
	char time[32];
	struct tm utc;

	strftime(time, sizeof(time), TIME_IN_NAME, gmtime_r(&(time_t){ started }, &utc));
	if (serial > 1)
		return str_format("%s-%s_%" PRIu64 SNAPSHOT_SUFFIX, host, time, serial);
	return str_format("%s-%s" SNAPSHOT_SUFFIX, host, time);
}

static char *host_in_name(const char *name)
{
	return str_format("%.*s", (int)(strrchr(name, '-') - name), name);
}

/* True only for a name that history_name() could have made, for `host` unless that is NULL. */
static bool parse_name(struct journal_entry *entry, const char *host)
{
	const char *dash = strrchr(entry->name, '-');
	struct tm utc = { 0 };
	const char *rest = dash ? strptime(dash + 1, TIME_IN_NAME, &utc) : NULL;

	if (!rest || strchr(entry->name, '/'))
		return false;
	entry->started = timegm(&utc);
	entry->serial = *rest == '_' ? strtoull(rest + 1, NULL, 10) : 1;
	scoped_free char *named = host_in_name(entry->name);
	scoped_free char *expected = history_name(host ?: named, entry->started, entry->serial);

	return strcmp(entry->name, expected) == 0;
}

static bool measure(struct journal_entry *entry, int folder_fd)
{
	struct stat status;

	if (fstatat(folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW))
		return false;
	entry->bytes = status.st_size;
	return S_ISREG(status.st_mode);
}

bool history_is_snapshot(int folder_fd, const char *name)
{
	scoped_fd fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && snapshot_is_ours(fd);
}

/* From the end, since a name that was used again stands for its last use. */
static void keep_present(journal_entries *entries, int folder_fd, struct names *listed)
{
	size_t first = entries->count;

	for (size_t at = entries->count; at--;) {
		struct journal_entry entry = entries->items[at];

		if (!names_find(listed, entry.name) && parse_name(&entry, NULL) &&
		    measure(&entry, folder_fd)) {
			names_add(listed, entry.name);
			entries->items[--first] = entry;
		} else {
			free(entry.name);
		}
	}
	entries->count -= first;
	if (first)
		memmove(entries->items, entries->items + first,
			entries->count * sizeof(*entries->items));
}

static void spare_other_writers(struct journal *journal)
{
	scoped(names_clear) struct names others = { 0 };

	vec_each(writer, &journal->writers)
		if (journal_is_other_writer(journal, writer))
			names_add(&others, writer->host);
	vec_each(entry, &journal->entries) {
		scoped_free char *host = host_in_name(entry->name);

		entry->is_spared = names_find(&others, host);
	}
}

static int by_name(const void *left, const void *right)
{
	const struct journal_entry *a = left, *b = right;

	return compare_numbers(a->started, b->started) ?: compare_numbers(a->serial, b->serial);
}

journal_entries history_read(struct journal *journal, int folder_fd, const char *host)
{
	scoped(names_clear) struct names listed = { 0 };
	scoped_dir *files = fdopendir(openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	journal_entries found = { 0 };

	journal_read(journal, folder_fd);
	keep_present(&journal->entries, folder_fd, &listed);
	for (struct dirent *file; files && (file = readdir(files));)
		journal_read_foreign(journal, folder_fd, file->d_name, &listed);
	if (files)
		rewinddir(files);
	for (struct dirent *file; files && (file = readdir(files));) {
		struct journal_entry entry = { .name = file->d_name };

		if (names_find(&listed, entry.name) || !parse_name(&entry, host) ||
		    !measure(&entry, folder_fd) || !history_is_snapshot(folder_fd, entry.name))
			continue;
		entry.name = str_copy(entry.name);
		vec_push(&found, entry);
	}
	vec_sort(&found, by_name);
	journal_take_turn(journal, host, found.count);
	spare_other_writers(journal);
	return found;
}

#include "agent/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "util/scope.h"
#include "util/staged_file.h"

#define PREFIX ".pgbpf-journal-"
/* Too few digits to overflow a sum. */
#define SECONDS "%15" SCNd64

enum {
	SPARE_LINES = 100
};

void journal_entries_free(journal_entries *entries)
{
	vec_each(entry, entries)
		free(entry->name);
	vec_free(entries);
}

/* Unlike the device number, these survive a reboot. The birth tells two disks' roots apart. */
static void choose_name(struct journal *journal, int folder_fd)
{
	struct statx folder = { 0 };

	statx(folder_fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &folder);
	if (!(folder.stx_mask & STATX_BTIME))
		folder.stx_btime = (struct statx_timestamp){ 0 };
	snprintf(journal->name, sizeof(journal->name), PREFIX "%llx-%llx-%x", folder.stx_ino,
		 folder.stx_btime.tv_sec, folder.stx_btime.tv_nsec);
}

static FILE *open_regular(int folder_fd, const char *name, int flags, const char *mode)
{
	scoped_fd fd = openat(folder_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	return fdopen(fd_take(&fd), mode);
}

static bool parse_line(struct journal *journal, const char *line)
{
	struct clocks clocks = { 0 };
	int64_t steady, after_long_gap;
	char name[128];

	if (!strchr(line, '\n'))
		return false;
	if (sscanf(line, "saved " SECONDS " %127s", &steady, name) == 2) {
		vec_push(&journal->entries,
			 (struct journal_entry){ .name = str_copy(name), .steady = steady });
		return true;
	}
	if (sscanf(line, "clocks " SECONDS SECONDS SECONDS "%39s" SECONDS, &clocks.steady,
		   &clocks.wall, &clocks.uptime, clocks.boot_id, &after_long_gap) != 5)
		return false;
	clocks.after_long_gap = after_long_gap;
	journal->clocks = clocks;
	journal->exists = true;
	return true;
}

static void parse_file(struct journal *journal, int folder_fd, const char *name)
{
	scoped_file *in = open_regular(folder_fd, name, O_RDONLY, "r");

	for (char line[256]; in && fgets(line, sizeof(line), in); journal->lines++)
		journal->needs_rewrite |= !parse_line(journal, line);
}

void journal_read(struct journal *journal, int folder_fd)
{
	journal_entries_free(&journal->entries);
	*journal = (struct journal){ 0 };
	choose_name(journal, folder_fd);
	parse_file(journal, folder_fd, journal->name);
	if (journal->exists)
		return;
	journal_entries_free(&journal->entries); /* their times mean nothing without the clocks */
	journal->needs_rewrite = true;
}

void journal_read_foreign(const struct journal *own, int folder_fd, const char *file,
			  struct names *snapshots)
{
	struct journal foreign = { 0 };

	if (strncmp(file, PREFIX, strlen(PREFIX)) != 0 || strcmp(file, own->name) == 0)
		return;
	parse_file(&foreign, folder_fd, file);
	vec_each(entry, &foreign.entries)
		names_add(snapshots, entry->name);
	journal_entries_free(&foreign.entries);
}

static void print_entry(struct journal *journal, const struct journal_entry *entry, FILE *out)
{
	fprintf(out, "saved %" PRId64 " %s\n", entry->steady, entry->name);
	journal->lines++;
}

static void print_news(struct journal *journal, const struct journal_entry *next, FILE *out)
{
	const struct clocks *clocks = &journal->clocks;

	fprintf(out, "clocks %" PRId64 " %" PRId64 " %" PRId64 " %s %d\n", clocks->steady,
		clocks->wall, clocks->uptime, clocks->boot_id, clocks->after_long_gap);
	journal->lines++;
	if (next)
		print_entry(journal, next, out);
}

static bool append(struct journal *journal, int folder_fd, const struct journal_entry *next)
{
	scoped_file *out = open_regular(folder_fd, journal->name, O_WRONLY | O_APPEND, "a");

	if (!out)
		return false;
	print_news(journal, next, out);
	return !fflush(out) && !fdatasync(fileno(out));
}

static bool rewrite(struct journal *journal, int folder_fd, const char *folder,
		    const struct journal_entry *next)
{
	scoped_free char *path = str_format("%s/%s", folder, journal->name);
	scoped_staged_file file = { 0 };
	struct stat status;

	/* A staged file would be written through a link. */
	if (!fstatat(folder_fd, journal->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    !S_ISREG(status.st_mode))
		unlinkat(folder_fd, journal->name, 0);
	if (staged_file_open(&file, path))
		return false;
	journal->lines = 0;
	vec_each(entry, &journal->entries)
		print_entry(journal, entry, file.stream);
	print_news(journal, next, file.stream);
	return !staged_file_commit(&file);
}

void journal_write(struct journal *journal, int folder_fd, const char *folder,
		   const struct journal_entry *next)
{
	bool is_mostly_stale = journal->lines > 3 * journal->entries.count + SPARE_LINES;

	if (journal->needs_rewrite || is_mostly_stale || !append(journal, folder_fd, next))
		journal->needs_rewrite = !rewrite(journal, folder_fd, folder, next);
	journal->exists = true;
}

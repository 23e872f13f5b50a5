#include "agent/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/scope.h"
#include "util/staged_file.h"

/* Too few digits to overflow a sum. */
#define NUMBER "%15" SCNd64

enum {
	SPARE_LINES = 100,
	REMEMBERED_TURNS = 1000, /* for a name that has had only one */
};

void journal_entries_free(journal_entries *entries)
{
	vec_each(entry, entries)
		free(entry->name);
	vec_free(entries);
}

void journal_clear(struct journal *journal)
{
	journal_entries_free(&journal->entries);
	vec_free(&journal->writers);
	*journal = (struct journal){ 0 };
}

/* Unlike the device number, these survive a reboot. The birth tells two disks' roots apart. */
static void choose_name(struct journal *journal, int folder_fd)
{
	struct statx folder = { 0 };
	char machine[64];

	statx(folder_fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &folder);
	if (!(folder.stx_mask & STATX_BTIME))
		folder.stx_btime = (struct statx_timestamp){ 0 };
	size_t length =
		snprintf(journal->name, sizeof(journal->name), JOURNAL_PREFIX "%llx-%llx-%x",
			 folder.stx_ino, folder.stx_btime.tv_sec, folder.stx_btime.tv_nsec);

	journal->folder_length = length;
	/* In an image it is missing, empty or "uninitialized". */
	if (file_read_text(machine, sizeof(machine), "/etc/machine-id") > 0 &&
	    sscanf(machine, "%32[0-9a-f]", journal->name + length + 1) == 1)
		journal->name[length] = '-';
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
	struct journal_writer writer;
	int64_t steady, after_long_gap;
	char name[128];

	if (!strchr(line, '\n'))
		return false;
	if (sscanf(line, "saved " NUMBER " %127s", &steady, name) == 2) {
		vec_push(&journal->entries,
			 (struct journal_entry){ .name = str_copy(name), .steady = steady });
		return true;
	}
	if (sscanf(line, "writer " NUMBER NUMBER " %64s", &writer.first_turn, &writer.last_turn,
		   writer.host) == 3) {
		vec_push(&journal->writers, writer);
		return true;
	}
	if (sscanf(line, "clocks " NUMBER NUMBER NUMBER "%39s" NUMBER, &clocks.steady, &clocks.wall,
		   &clocks.uptime, clocks.boot_id, &after_long_gap) != 5)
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
	journal_clear(journal);
	choose_name(journal, folder_fd);
	parse_file(journal, folder_fd, journal->name);
	if (journal->exists)
		return;
	journal_entries_free(&journal->entries); /* their times mean nothing without the clocks */
	journal->needs_rewrite = true;
}

static bool is_foreign(const struct journal *own, const char *file)
{
	if (!starts_with(file, JOURNAL_PREFIX) || strcmp(file, own->name) == 0)
		return false;
	/* With none of its own, the folder may have been moved, or restored from a backup. */
	return own->exists || (own->name[own->folder_length] &&
			       strncmp(file, own->name, own->folder_length + 1) == 0);
}

void journal_read_foreign(const struct journal *own, int folder_fd, const char *file,
			  struct names *snapshots)
{
	struct journal foreign = { 0 };

	if (!is_foreign(own, file))
		return;
	parse_file(&foreign, folder_fd, file);
	vec_each(entry, &foreign.entries)
		names_add(snapshots, entry->name);
	journal_clear(&foreign);
}

static bool has_come_back(const struct journal_writer *writer)
{
	return writer->first_turn != writer->last_turn;
}

void journal_take_turn(struct journal *journal, const char *host, bool wrote_before)
{
	size_t count = journal->writers.count, kept = 0;
	const struct journal_writer *last = count ? &journal->writers.items[count - 1] : NULL;
	struct journal_writer next = { .last_turn = last ? last->last_turn + 1 : 1 };

	if (last && strcmp(last->host, host) == 0)
		return;
	snprintf(next.host, sizeof(next.host), "%s", host);
	next.first_turn = last && wrote_before ? 0 : next.last_turn;
	vec_each(writer, &journal->writers)
		if (strcmp(writer->host, host) == 0)
			next.first_turn = writer->first_turn;
		else if (has_come_back(writer) ||
			 next.last_turn - writer->last_turn < REMEMBERED_TURNS)
			journal->writers.items[kept++] = *writer;
	journal->writers.count = kept;
	vec_push(&journal->writers, next);
	journal->needs_rewrite = true;
}

/* A container's old name never comes back, and has no turn after the first of its new name. */
bool journal_is_other_writer(const struct journal *journal, const struct journal_writer *writer)
{
	const struct journal_writer *us = &journal->writers.items[journal->writers.count - 1];

	return writer != us && (has_come_back(writer) || writer->last_turn > us->first_turn);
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
	if (staged_file_open_as(&file, path, OUTPUT_JOURNAL))
		return false;
	vec_each(writer, &journal->writers)
		fprintf(file.stream, "writer %" PRId64 " %" PRId64 " %s\n", writer->first_turn,
			writer->last_turn, writer->host);
	journal->lines = journal->writers.count;
	vec_each(entry, &journal->entries)
		print_entry(journal, entry, file.stream);
	print_news(journal, next, file.stream);
	return !staged_file_commit(&file);
}

void journal_write(struct journal *journal, int folder_fd, const char *folder,
		   const struct journal_entry *next)
{
	bool is_mostly_stale =
		journal->lines > 3 * journal->entries.count + journal->writers.count + SPARE_LINES;

	if (journal->needs_rewrite || is_mostly_stale || !append(journal, folder_fd, next))
		journal->needs_rewrite = !rewrite(journal, folder_fd, folder, next);
	journal->exists = true;
}

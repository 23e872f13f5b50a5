#include "cli/input_list.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perfdata/perf_data.h"
#include "profile/snapshot.h"
#include "util/file.h"
#include "util/log.h"
#include "util/overwrite.h"
#include "util/scope.h"
#include "util/table.h"

enum {
	DEEPEST_FOLDER = 8
};

struct inode {
	uint64_t device, number;
};

static bool has_snapshot_name(const char *name)
{
	return fnmatch("*" SNAPSHOT_SUFFIX "?(.gz)", name, FNM_EXTMATCH | FNM_PERIOD) == 0;
}

/* NULL for a folder that is searched. */
static const char *why_not_searched(const FTSENT *entry)
{
	if (entry->fts_level && entry->fts_name[0] == '.')
		return "it is hidden. Name it to have it read";
	if (entry->fts_level > DEEPEST_FOLDER)
		return "it lies more than 8 folders deep. Name it to have it read";
	return NULL;
}

static void add_entry(input_list *files, FTS *walk, FTSENT *entry, struct left_out *left_out)
{
	bool unreadable = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR;
	const char *name = entry->fts_name, *path = entry->fts_path;
	struct stat status;

	if (entry->fts_info == FTS_D && why_not_searched(entry)) {
		fts_set(walk, entry, FTS_SKIP);
		left_out_add(left_out, OMISSION_FOLDER, path, why_not_searched(entry));
	}
	if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
		return;
	if (unreadable || has_snapshot_name(name))
		vec_push(files, (struct input_file){ .path = str_copy(path),
						     .in_folder = entry->fts_level > 0,
						     .error = unreadable ? -entry->fts_errno : 0 });
	else if (!stat(path, &status) && S_ISDIR(status.st_mode))
		left_out_add(left_out, OMISSION_FOLDER, path,
			     "it is a link to a folder. Name it to have it read");
	else if (strcasestr(name + 1, SNAPSHOT_SUFFIX) || strcmp(name, "perf.data") == 0)
		left_out_add(left_out, OMISSION_OTHER_NAME, path,
			     "a folder gives only its *" SNAPSHOT_SUFFIX " and *" SNAPSHOT_SUFFIX
			     ".gz that are not hidden");
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_folder(input_list *files, char *path, struct left_out *left_out)
{
	FTS *walk =
		fts_open((char *[]){ path, NULL },
			 FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, compare_entries);

	if (!walk) {
		int error = -errno;

		vec_push(files, (struct input_file){ .path = str_copy(path), .error = error });
		return;
	}
	for (FTSENT *entry; (entry = fts_read(walk));)
		add_entry(files, walk, entry, left_out);
	fts_close(walk);
}

static bool was_seen(struct table *seen, const char *path)
{
	struct stat status;
	bool is_new;

	if (strcmp(path, "-") == 0 || stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	table_put(seen, &(struct inode){ status.st_dev, status.st_ino }, &is_new);
	return !is_new;
}

/* As with a folder and a file in it, whose samples would count twice. */
static void drop_repeats(input_list *files)
{
	struct table seen = TABLE_SET(struct inode);
	size_t kept = 0, repeats = 0;

	vec_each(file, files) {
		if (!was_seen(&seen, file->path)) {
			files->items[kept++] = *file;
			continue;
		}
		if (!repeats++)
			log_note("%s is among the inputs more than once. Each file counts once.",
				 file->path);
		free(file->path);
	}
	files->count = kept;
	table_clear(&seen);
}

/* perf writes a folder with --threads or --kcore. Its file `data` stands for all of it. */
static bool add_perf_folder(input_list *files, const char *folder)
{
	char *path = str_format("%s/data", folder);
	scoped_fd fd = file_open_regular(-1, path);
	bool is_perfs = fd >= 0 && perf_data_is(fd);

	if (is_perfs)
		vec_push(files, (struct input_file){ .path = path });
	else
		free(path);
	return is_perfs;
}

input_list input_list_create(struct operands paths, struct left_out *left_out)
{
	input_list files = { 0 };
	struct stat status;

	vec_each(path, &paths)
		if (strcmp(*path, "-") == 0 || stat(*path, &status) || !S_ISDIR(status.st_mode))
			vec_push(&files, (struct input_file){ .path = str_copy(*path) });
		else if (!add_perf_folder(&files, *path))
			add_folder(&files, *path, left_out);
	drop_repeats(&files);
	return files;
}

int input_list_protect(const input_list *files)
{
	struct stat status;

	vec_each(file, files) {
		bool is_stdin = strcmp(file->path, "-") == 0;

		if (is_stdin ? fstat(STDIN_FILENO, &status) : stat(file->path, &status))
			continue;
		if (S_ISREG(status.st_mode) && is_file_of(STDOUT_FILENO, &status))
			return fail(
				EXIT_USAGE,
				"%s is an input, and standard output goes to it. Send that elsewhere.",
				is_stdin ? "standard input" : file->path);
		overwrite_forbid(&status);
	}
	return 0;
}

void input_list_free(input_list *files)
{
	vec_each(file, files)
		free(file->path);
	vec_free(files);
}

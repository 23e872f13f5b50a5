#include "util/overwrite.h"

#include <fnmatch.h>
#include <string.h>

#include "util/alloc.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/table.h"

struct inode {
	uint64_t device, number;
};

static const struct kind {
	const char *title;
	const char *magic;
	off_t offset;	     /* of the magic */
	const char *pattern; /* of the path; NULL for any */
	enum output_kind yields_to;
} kinds[] = {
	{ "a snapshot", "pgBP", .offset = 68, .yields_to = OUTPUT_SNAPSHOT },
	{ "the journal of a snapshot folder", "", .pattern = "*/" JOURNAL_PREFIX "*([!/])",
	  OUTPUT_JOURNAL },
	{ "a compressed snapshot", "\x1f\x8b", .pattern = "*.pgbpf.gz" },
	{ "a perf recording", .magic = "PERFILE2" },
	{ "a perf recording", .magic = "2ELIFREP" },
	{ "a program or its debug file", .magic = "\177ELF" },
	{ "a JIT's perf map", "", .pattern = "*/perf-[0-9]*.map" },
};

static struct table inputs = { .record_bytes = sizeof(struct inode),
			       .key_bytes = sizeof(struct inode) };

void overwrite_forbid(const struct stat *status)
{
	table_intern(&inputs, &(struct inode){ status->st_dev, status->st_ino });
}

static bool is_of_kind(int fd, const char *path, const struct kind *kind)
{
	char found[16] = "";

	return fnmatch(kind->pattern ?: "*", path, FNM_EXTMATCH) == 0 &&
	       pread(fd, found, strlen(kind->magic), kind->offset) >= 0 &&
	       strcmp(found, kind->magic) == 0;
}

int overwrite_check(const char *name, const char *path, enum output_kind output)
{
	scoped_fd fd = file_open_regular(-1, path);
	struct stat status;

	if (stat(path, &status))
		return 0;
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
		if (!(output && output == kind->yields_to) && is_of_kind(fd, path, kind))
			return fail(
				EXIT_USAGE,
				"%s is %s, which this output would destroy. Choose another name.",
				name, kind->title);
	if (table_find(&inputs, &(struct inode){ status.st_dev, status.st_ino }) ||
	    is_file_of(STDIN_FILENO, &status))
		return fail(
			EXIT_USAGE,
			"%s is an input of this run, which this output would destroy. Choose another name.",
			name);
	return 0;
}

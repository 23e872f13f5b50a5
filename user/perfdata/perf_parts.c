#include "perfdata/perf_parts.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

static int open_part(const char *folder, const char *name, struct perf_header *header,
		     perf_parts *parts)
{
	scoped_free char *path = str_format("%s/%s", folder, name);
	scoped_fd fd = file_open_regular(-1, path);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (!stream)
		return fail(-EIO, "cannot read %s: %s.", path, strerror(fd < 0 ? -fd : errno));
	fd_take(&fd);
	vec_push(parts, { stream, perf_file_open_part(stream, header), 0 });
	return 0;
}

int perf_parts_open(const char *path, struct perf_header *header, perf_parts *parts)
{
	const char *slash = strrchr(path, '/');
	scoped_free char *folder =
		slash ? str_format("%.*s", (int)(slash - path), path) : str_copy(".");
	scoped_dir *files = opendir(folder);
	int error = 0;

	file_allow_many_descriptors();
	for (struct dirent *entry; !error && files && (entry = readdir(files));)
		if (!fnmatch("data.+([0-9])", entry->d_name, FNM_EXTMATCH))
			error = open_part(folder, entry->d_name, header, parts);
	if (error || parts->count)
		return error;
	return fail(
		-ENOENT,
		"%s is from `perf record --threads`, and the files data.N with its samples are not beside it. Name their whole folder.",
		path);
}

void perf_parts_close(perf_parts *parts)
{
	vec_each(part, parts) {
		perf_file_close(part->file);
		fclose(part->stream);
	}
	vec_free(parts);
}

struct perf_part *perf_parts_earliest(const perf_parts *parts)
{
	struct perf_part *earliest = NULL;

	vec_each(part, parts)
		if (part->reached_ns < (earliest ? earliest->reached_ns : UINT64_MAX))
			earliest = part;
	return earliest;
}

const char *perf_parts_damage(const perf_parts *parts)
{
	vec_each(part, parts)
		if (perf_file_damage(part->file))
			return perf_file_damage(part->file);
	return NULL;
}

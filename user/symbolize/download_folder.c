#include "symbolize/download_folder.h"

#include <errno.h>
#include <libgen.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/scope.h"
#include "util/variable.h"

char *download_folder_usual(void)
{
	scoped_free char *home = variable_text("HOME"), *xdg = variable_text("XDG_CACHE_HOME"),
			 *named = variable_text("DEBUGINFOD_CACHE_PATH");
	scoped_free char *old = str_format("%s/.debuginfod_client_cache", home ?: "");

	if (named || !access(old, F_OK))
		return str_copy(named ?: old);
	if (xdg)
		return str_format("%s/debuginfod_client", xdg);
	return home ? str_format("%s/.cache/debuginfod_client", home) : NULL;
}

/* Under `sudo -E` the home is another user's, and not ours to fill. Anyone may use /tmp. */
static bool may_hold_ours(const char *parent)
{
	struct stat status;

	return !stat(parent, &status) && (status.st_uid == geteuid() || status.st_mode & S_ISVTX);
}

static int make_folders(const char *path)
{
	scoped_free char *copy = str_copy(path);
	const char *parent = dirname(copy);

	if (!access(path, F_OK))
		return 0;
	int error = errno == ENOENT && strcmp(parent, path) != 0 ? make_folders(parent) : -errno;

	if (error || !may_hold_ours(parent))
		return error ?: -EACCES;
	return mkdir(path, 0700) && errno != EEXIST ? -errno : 0;
}

int download_folder_prepare(const char *path)
{
	int error = make_folders(path);
	struct stat status;

	if (error || lstat(path, &status) || access(path, W_OK | X_OK))
		return error ?: -errno;
	return status.st_uid == geteuid() ? 0 : -EACCES;
}

static char *folder_in_cache(int cache_dir_fd)
{
	scoped_free char *link = str_format("/proc/self/fd/%d", cache_dir_fd);
	scoped_free char *cache = realpath(link, NULL);

	return cache ? str_format("%s/debuginfod", cache) : NULL;
}

char *download_folder_choose(int cache_dir_fd)
{
	scoped_free char *temporary = variable_text("TMPDIR");
	char *folders[] = {
		download_folder_usual(),
		folder_in_cache(cache_dir_fd),
		str_format("%s/pgbpf-debuginfod-%u", temporary ?: "/var/tmp", geteuid()),
		str_format("/tmp/pgbpf-debuginfod-%u", geteuid()),
	};
	char *chosen = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (!chosen && folders[i] &&
		    (i + 1 == ARRAY_SIZE(folders) || !download_folder_prepare(folders[i])))
			chosen = folders[i];
		else
			free(folders[i]);
	}
	return chosen;
}

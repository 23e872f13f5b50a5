#include "symbolize/download_servers.h"

#include <glob.h>

#include "util/alloc.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	TEXT_BYTES = 4096
};

#define BLANKS " \t\r\n"

/* By the ID of os-release. */
static const struct {
	const char *id, *url;
} distributions[] = {
	{ "arch", "https://debuginfod.archlinux.org" },
	{ "centos", "https://debuginfod.centos.org" },
	{ "debian", "https://debuginfod.debian.net" },
	{ "fedora", "https://debuginfod.fedoraproject.org" },
	{ "opensuse-tumbleweed", "https://debuginfod.opensuse.org" },
	{ "ubuntu", "https://debuginfod.ubuntu.com" },
};

char *debuginfod_configured(const char *suffix, const char *separator)
{
	scoped_free char *pattern = str_format("/etc/debuginfod/*.%s", suffix);
	scoped(globfree) glob_t files = { 0 };
	char *joined = NULL;

	glob(pattern, 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char text[TEXT_BYTES], *rest = text;

		if (file_read_text(text, sizeof(text), "%s", files.gl_pathv[i]) < 0)
			continue;
		for (const char *word; (word = strtok_r(NULL, BLANKS, &rest));) {
			scoped_free char *before = joined;

			joined = str_format("%s%s%s", before ?: "", before ? separator : "", word);
		}
	}
	return joined;
}

static bool has_id(const char *release, const char *id)
{
	scoped_free char *bare = str_format("\nID=%s\n", id);
	scoped_free char *quoted = str_format("\nID=\"%s\"\n", id);

	return strstr(release, bare) || strstr(release, quoted);
}

const char *debuginfod_of_distribution(int root_fd)
{
	scoped_fd fd = file_open_regular(root_fd, "/etc/os-release");
	char release[TEXT_BYTES] = "\n";

	if (fd < 0)
		fd = file_open_regular(root_fd, "/usr/lib/os-release");
	if (fd < 0 || file_is_kernel_interface(fd) ||
	    pread(fd, release + 1, sizeof(release) - 2, 0) <= 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(distributions); i++)
		if (has_id(release, distributions[i].id))
			return distributions[i].url;
	return NULL;
}

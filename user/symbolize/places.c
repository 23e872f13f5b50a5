#include "symbolize/places.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "symbolize/download.h"
#include "symbolize/kallsyms.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/trouble.h"
#include "util/vec.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

enum {
	/* A debug file of any name is found within these. Beyond them it needs a usual name. */
	MAX_LISTED_FILES = 256,
	MAX_LISTED_DEPTH = 4,
	MAX_VISITED_ENTRIES = 4096,
};

struct places {
	VEC(char *) debug_dirs;
	pthread_mutex_t listed_lock;
	VEC(char *) listed;
	int listing_error; /* -errno, if a transient one left files out */
	struct kallsyms *kallsyms;
	struct downloader *downloader;
};

struct places *places_create(const struct symbolizer_options *options, int cache_dir_fd)
{
	struct places *places = mem_alloc(1, sizeof(*places));

	for (size_t i = 0; i < options->debug_dir_count; i++)
		vec_push(&places->debug_dirs, str_copy(options->debug_dirs[i]));
	vec_push(&places->debug_dirs, str_copy(SYSTEM_DEBUG_DIR));
	pthread_mutex_init(&places->listed_lock, NULL);
	places->kallsyms = kallsyms_create("/proc/kallsyms");
	places->downloader = downloader_create(options, cache_dir_fd);
	places_refresh(places);
	return places;
}

void places_destroy(struct places *places)
{
	if (!places)
		return;
	vec_free_all(&places->listed);
	vec_free_all(&places->debug_dirs);
	kallsyms_destroy(places->kallsyms);
	downloader_destroy(places->downloader);
	free(places);
}

/* Every lasting reason for which a file is of no use gives the same answer. */
static int transient_or_absent(int error)
{
	return error_is_transient(error) ? error : -ENOENT;
}

static int open_elf(int root_fd, const char *path)
{
	scoped_fd fd = file_open_regular(root_fd, path);
	char magic[SELFMAG] = "";

	if (fd < 0 || file_is_kernel_interface(fd))
		return transient_or_absent(fd);
	if (pread(fd, magic, SELFMAG, 0) < 0)
		return transient_or_absent(-errno);
	return memcmp(magic, ELFMAG, SELFMAG) == 0 ? fd_take(&fd) : -ENOENT;
}

static void list_entry(struct places *places, const FTSENT *entry)
{
	scoped_fd fd = entry->fts_info == FTS_F ? open_elf(-1, entry->fts_path) : -1;
	int error = entry->fts_info == FTS_F ? fd : -entry->fts_errno;

	if (fd >= 0)
		vec_push(&places->listed, str_copy(entry->fts_path));
	else if (error_is_transient(error))
		places->listing_error = error;
}

static void list_directory(struct places *places, char *directory)
{
	FTS *walk = fts_open((char *[]){ directory, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	FTSENT *entry;

	for (int visited = 0; walk && (entry = fts_read(walk)); visited++) {
		if (visited == MAX_VISITED_ENTRIES || places->listed.count == MAX_LISTED_FILES) {
			log_debug(
				"%s has too many files to try each, so the rest need their usual names",
				directory);
			break;
		}
		if (entry->fts_level >= MAX_LISTED_DEPTH)
			fts_set(walk, entry, FTS_SKIP);
		list_entry(places, entry);
	}
	if (walk)
		fts_close(walk);
}

static void list_directories(struct places *places)
{
	vec_free_all(&places->listed);
	places->listing_error = 0;
	for (size_t i = 0; i + 1 < places->debug_dirs.count; i++)
		list_directory(places, places->debug_dirs.items[i]);
}

void places_refresh(struct places *places)
{
	pthread_mutex_lock(&places->listed_lock);
	list_directories(places);
	pthread_mutex_unlock(&places->listed_lock);
}

/* A listing that failed is made again for each search, and has its error as one more entry. */
static int open_listed(struct places *places, uint32_t index)
{
	int fd = -ERANGE;

	pthread_mutex_lock(&places->listed_lock);
	if (places->listing_error && !index)
		list_directories(places);
	if (index < places->listed.count)
		fd = open_elf(-1, places->listed.items[index]);
	else if (index == places->listed.count && places->listing_error)
		fd = places->listing_error;
	pthread_mutex_unlock(&places->listed_lock);
	return fd;
}

static bool climbs(const char *path)
{
	for (const char *dots = path; (dots = strstr(dots, "..")); dots++) {
		if ((dots == path || dots[-1] == '/') && (!dots[2] || dots[2] == '/'))
			return true;
	}
	return false;
}

/* The user vouches for these directories, so their symbolic links may lead anywhere. */
static int open_in_debug_dir(const struct places *places, uint32_t index, const char *name)
{
	if (index >= places->debug_dirs.count)
		return -ERANGE;
	scoped_free char *path = str_format("%s/%s", places->debug_dirs.items[index], name);

	return climbs(name) ? -ENOENT : open_elf(-1, path);
}

static int open_in_root(const struct asker *asker, const char *name)
{
	scoped_fd own_root = asker->root_fd < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;
	scoped_fd fd = open_elf(asker->root_fd < 0 ? own_root : asker->root_fd, name);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) || !(status.st_mode & S_IROTH || status.st_uid == asker->owner))
		return -ENOENT;
	return fd_take(&fd);
}

static int open_package_list(const struct asker *asker, const char *name)
{
	static const char *const folders[] = { "/var/lib/dpkg/", "/lib/apk/db/", "/var/lib/rpm/",
					       "/usr/lib/sysimage/rpm/" };
	bool is_list = false;
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		is_list |= starts_with(name, folders[i]) && !climbs(name);
	scoped_fd fd = is_list ? file_open_regular(asker->root_fd, name) : -1;

	if (fd < 0 || file_is_kernel_interface(fd) || fstat(fd, &status) ||
	    !(status.st_mode & S_IROTH))
		return -ENOENT;
	return fd_take(&fd);
}

static bool is_module_file(const char *file, const char *module)
{
	for (; *module; file++, module++) {
		if ((*file == '-' ? '_' : *file) != *module)
			return false;
	}
	return starts_with(file, ".ko");
}

/* Debug packages mirror the tree of /lib/modules, whose modules.dep tells where each one is. */
static int open_module_file(const struct places *places, uint32_t index, const char *module)
{
	struct utsname system;
	char path[PATH_MAX];
	scoped_free char *line = NULL;
	size_t room = 0;

	if (index >= places->debug_dirs.count || uname(&system))
		return -ERANGE;
	snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", system.release);
	scoped_file *list = fopen(path, "re");

	if (!list)
		return transient_or_absent(-errno);
	while (getline(&line, &room, list) > 0) {
		line[strcspn(line, ":")] = '\0';
		char *file = basename(line);

		if (!is_module_file(file, module))
			continue;
		file[strlen(module)] = '\0';
		snprintf(path, sizeof(path), "lib/modules/%s/%s.ko.debug", system.release, line);
		int fd = open_in_debug_dir(places, index, path);

		*strrchr(path, '.') = '\0';
		return fd != -ENOENT ? fd : open_in_debug_dir(places, index, path);
	}
	return -ENOENT;
}

static int open_in_sysfs(enum place place, const char *name)
{
	const char *slash = strchr(name, '/');
	char path[PATH_MAX];

	if (climbs(name) || (place == PLACE_MODULE_SECTION) != (slash != NULL))
		return -ENOENT;
	if (place == PLACE_KERNEL_BTF)
		snprintf(path, sizeof(path), "/sys/kernel/btf/%s", name);
	else if (slash)
		snprintf(path, sizeof(path), "/sys/module/%.*s/sections%s", (int)(slash - name),
			 name, slash);
	else if (strcmp(name, "vmlinux") == 0)
		snprintf(path, sizeof(path), "/sys/kernel/notes");
	else
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", name);
	return file_open_regular(-1, path);
}

static int open_place(struct places *places, const struct asker *asker, enum place place,
		      uint32_t index, const char *name)
{
	switch (place) {
	case PLACE_ROOT:
		return open_in_root(asker, name);
	case PLACE_DEBUG_DIR:
		return open_in_debug_dir(places, index, name);
	case PLACE_LISTED:
		return open_listed(places, index);
	case PLACE_DEBUGINFOD:
		return asker->may_download ? downloader_fetch(places->downloader, name,
							      asker->root_fd, asker->deadline_ns)
					   : -ENOENT;
	case PLACE_KERNEL_BTF:
	case PLACE_KERNEL_NOTES:
	case PLACE_MODULE_SECTION:
		return asker->is_kernel ? open_in_sysfs(place, name) : -EPERM;
	case PLACE_MODULE_FILE:
		return open_module_file(places, index, name);
	case PLACE_PACKAGE_LIST:
		return asker->may_list_packages ? open_package_list(asker, name) : -EPERM;
	case PLACE_TRANSIENT_FAILURE:
		return index < INT_MAX ? transient_or_absent(-(int)index) : -ERANGE;
	}
	return -ERANGE;
}

static void warn_of_transient(int error, const char *name)
{
	const char *cure = error == -EMFILE   ? " Raise `ulimit -n`."
			   : error == -ENOMEM ? " Give pgbpf more memory."
					      : "";

	trouble_warn(
		strerror(-error),
		"cannot read %s: %s. Some code lacks names or types until a later try succeeds.%s",
		name, strerror(-error), cure);
}

int places_open(struct places *places, const struct asker *asker, enum place place, uint32_t index,
		const char *name)
{
	int fd = open_place(places, asker, place, index, name);

	if (error_is_transient(fd))
		warn_of_transient(fd, name[0] ? name : "debug files");
	return fd;
}

char *places_ask_symbols(struct places *places, const char *questions)
{
	char *answers = kallsyms_answer(places->kallsyms, questions);

	if (!answers)
		warn_of_transient(-errno, "the kernel's symbols");
	return answers;
}

#include "debuginfo/package.h"

#include <fnmatch.h>
#include <limits.h>
#include <sqlite3.h>
#include <sys/mman.h>

#include "util/alloc.h"
#include "util/scope.h"

enum {
	NAME_BYTES = 96,
	SQLITE_HEADER_BYTES = 100,
	SQLITE_JOURNAL_VERSIONS = 18, /* two bytes of the header: 2 for a write-ahead log, else 1 */
	MOST_SQLITE_STEPS = 1000000,
};

struct text {
	const char *at;
	size_t size;
};

static struct text map_list(const struct finder *finder, const char *path)
{
	scoped_fd fd = finder->open(finder->context, PLACE_PACKAGE_LIST, 0, path);
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

	return bytes == MAP_FAILED ? (struct text){ 0 } : (struct text){ bytes, size };
}

static void unmap_list(const struct text *list)
{
	if (list->at)
		munmap((void *)list->at, list->size);
}

#define scoped_list scoped(unmap_list) const struct text

/* Takes the next line off `rest`. One that does not fit is cut. */
static bool next_line(struct text *rest, char line[PATH_MAX])
{
	if (!rest->size)
		return false;
	const char *end = memchr(rest->at, '\n', rest->size);
	size_t length = end ? (size_t)(end - rest->at) : rest->size;

	*(char *)mempcpy(line, rest->at, length < PATH_MAX ? length : PATH_MAX - 1) = '\0';
	rest->at += length + !!end;
	rest->size -= length + !!end;
	return true;
}

static void take_field(const char *line, const char *label, char *value, size_t bytes)
{
	if (starts_with(line, label))
		*(char *)mempcpy(value, line + strlen(label),
				 strnlen(line + strlen(label), bytes - 1)) = '\0';
}

/* Where /lib is a link to /usr/lib, a package may list either. */
static const char *without_usr(const char *path)
{
	return starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

struct deb {
	char name[NAME_BYTES], architecture[NAME_BYTES], multi_arch[NAME_BYTES];
};

static bool deb_owns(const struct finder *finder, const struct deb *deb, const char *path)
{
	bool has_suffix = same_text(deb->multi_arch, "same");
	scoped_free char *name =
		str_format("/var/lib/dpkg/info/%s%s%s.list", deb->name, has_suffix ? ":" : "",
			   has_suffix ? deb->architecture : "");
	scoped_list list = map_list(finder, name);
	char line[PATH_MAX];

	for (struct text rest = list; next_line(&rest, line);)
		if (same_text(without_usr(line), without_usr(path)))
			return true;
	return false;
}

/* As "redis" is in both redis-tools and /usr/bin/redis-server. */
static bool is_likely_owner(const struct deb *deb, const char *path)
{
	scoped_free char *stem =
		str_format("%.*s", (int)strcspn(deb->name, "-.0123456789"), deb->name);

	return strstr(path, stem);
}

/* Debian and Ubuntu build NAME-dbgsym for each package, but for a few that bring their own. */
static char *deb_debug_name(const char *name)
{
	const char *python = starts_with(name, "lib") ? name + strlen("lib") : name;

	if (same_text(name, "libc6"))
		return str_copy("libc6-dbg");
	if (!fnmatch("python3.[0-9]*", python, 0))
		return str_format("%.*s-dbg", (int)strcspn(python, "-"), python);
	if (!fnmatch("openjdk-[0-9]*-j*", name, 0))
		return str_format("%.*s-dbg", (int)(strstr(name, "-j") - name), name);
	return str_format("%s-dbgsym", name);
}

/* Each package has a list of its own, so the few that are likely come first. */
static char *find_deb(const struct finder *finder, const char *path)
{
	scoped_list status = map_list(finder, "/var/lib/dpkg/status");
	char line[PATH_MAX];

	for (int likely = 1; likely >= 0; likely--) {
		struct deb deb = { 0 };

		for (struct text rest = status; next_line(&rest, line);) {
			take_field(line, "Package: ", deb.name, NAME_BYTES);
			take_field(line, "Architecture: ", deb.architecture, NAME_BYTES);
			take_field(line, "Multi-Arch: ", deb.multi_arch, NAME_BYTES);
			if (line[0] && rest.size)
				continue;
			if (deb.name[0] && !same_text(deb.architecture, "all") &&
			    is_likely_owner(&deb, path) == likely && deb_owns(finder, &deb, path))
				return deb_debug_name(deb.name);
			deb = (struct deb){ 0 };
		}
	}
	return NULL;
}

/* Alpine has one debug package for all that are built from one origin. */
static char *find_apk(const struct finder *finder, const char *path)
{
	scoped_list installed = map_list(finder, "/lib/apk/db/installed");
	char line[PATH_MAX], folder[PATH_MAX] = "", origin[NAME_BYTES] = "";

	for (struct text rest = installed; next_line(&rest, line);) {
		take_field(line, "P:", origin, sizeof(origin));
		take_field(line, "o:", origin, sizeof(origin));
		take_field(line, "F:", folder, sizeof(folder));
		if (!starts_with(line, "R:") || !same_text(line + 2, basename(path)))
			continue;
		scoped_free char *listed = str_format("/%s/%s", folder, line + 2);

		if (origin[0] && same_text(without_usr(listed), without_usr(path)))
			return str_format("%s-dbg", origin);
	}
	return NULL;
}

static int stop_query(void *context)
{
	(void)context;
	return 1;
}

static char *query_rpm_owner(const struct text *list, const char *file_name)
{
	sqlite3 *database = NULL;
	sqlite3_stmt *query = NULL;
	char *name = NULL;

	if (!sqlite3_open(":memory:", &database) &&
	    !sqlite3_deserialize(database, "main", (unsigned char *)list->at,
				 (sqlite3_int64)list->size, (sqlite3_int64)list->size,
				 SQLITE_DESERIALIZE_READONLY)) {
		sqlite3_progress_handler(database, MOST_SQLITE_STEPS, stop_query, NULL);
		sqlite3_prepare_v2(
			database,
			"SELECT n.key FROM Basenames b JOIN Name n USING(hnum) WHERE b.key=?", -1,
			&query, NULL);
	}
	if (query && !sqlite3_bind_text(query, 1, file_name, -1, SQLITE_STATIC) &&
	    sqlite3_step(query) == SQLITE_ROW)
		name = str_copy((const char *)sqlite3_column_text(query, 0));
	sqlite3_finalize(query);
	sqlite3_close(database);
	return name;
}

static char *find_rpm_in(const struct finder *finder, const char *path, const char *link_name)
{
	scoped_list list = map_list(finder, path);

	if (list.size < SQLITE_HEADER_BYTES ||
	    mprotect((void *)list.at, SQLITE_HEADER_BYTES, PROT_READ | PROT_WRITE))
		return NULL;
	/* A database in memory can have no log. This changes only our copy of the page. */
	memset((char *)list.at + SQLITE_JOURNAL_VERSIONS, 1, 2);
	scoped_free char *owner = query_rpm_owner(&list, link_name);

	return owner ? str_format("%s-debuginfo", owner) : NULL;
}

/* An RPM package owns a link to each of its binaries, which is named after the build id. */
static char *find_rpm(const struct finder *finder, const char *id)
{
	if (strlen(id) <= 2)
		return NULL;
	scoped_free char *link = str_format("/usr/lib/.build-id/%.2s/%s", id, id + 2);
	scoped_fd linked = finder->open(finder->context, PLACE_ROOT, 0, link);

	if (linked < 0)
		return NULL;
	/* Before RHEL 9 the database has another form. dnf also takes the path of a file. */
	return find_rpm_in(finder, "/usr/lib/sysimage/rpm/rpmdb.sqlite", id + 2) ?:
	       find_rpm_in(finder, "/var/lib/rpm/rpmdb.sqlite", id + 2) ?:
	       str_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
}

char *debug_package_of(const struct finder *finder, const char *path, const char *build_id)
{
	return find_rpm(finder, build_id) ?: find_apk(finder, path) ?: find_deb(finder, path);
}

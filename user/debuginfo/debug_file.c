#include "debuginfo/debug_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>

#include "util/alloc.h"
#include "util/scope.h"
#include "util/trouble.h"

enum need {
	NEED_DWARF,
	NEED_CODE,
	NEED_ANY,
};

struct search {
	const struct finder *finder;
	enum need need;
	const char *build_id; /* empty if the binary has none */
	bool has_checksum;
	uint32_t checksum;
	struct elf_file *found, *symbols_only;
	char *mismatch; /* the name of a debug file of another build */
};

void finder_warn(const struct finder *finder, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	finder->warn(finder->context, text);
}

void finder_transient_failure(const struct finder *finder, const char *path, int error)
{
	finder->open(finder->context, PLACE_TRANSIENT_FAILURE, -error, path);
}

static int directory_length(const char *path)
{
	return (int)(basename(path) - path);
}

static bool is_same_build(const struct search *search, const struct elf_file *file)
{
	if (search->build_id[0] && file->build_id[0])
		return strcmp(search->build_id, file->build_id) == 0;
	if (search->has_checksum)
		return libdeflate_crc32(0, file->bytes, file->size) == search->checksum;
	return search->need == NEED_ANY && !search->build_id[0];
}

static bool meets_need(const struct search *search, const struct elf_file *file)
{
	GElf_Shdr header;

	if (search->need == NEED_CODE)
		return elf_file_section(file, ".text", &header);
	return search->need == NEED_ANY || elf_file_has_dwarf(file);
}

/* Returns false once `index` is past the last. */
static bool consider(struct search *search, enum place place, uint32_t index, const char *name)
{
	int fd = search->finder->open(search->finder->context, place, index, name);
	struct elf_file *file = elf_file_open(fd);
	int error = fd < 0 ? fd : -errno;
	GElf_Shdr header;

	if (!file && error_is_transient(error))
		finder_transient_failure(search->finder, name, error);
	if (!file)
		return fd != -ERANGE;
	file->is_copy = place == PLACE_DEBUGINFOD;
	if (!is_same_build(search, file)) {
		if (name[0] && !search->mismatch && meets_need(search, file))
			search->mismatch = str_copy(name);
	} else if (meets_need(search, file)) {
		search->found = file;
		return true;
	} else if (search->need == NEED_DWARF && !search->symbols_only &&
		   elf_file_section_of_type(file, SHT_SYMTAB, &header)) {
		search->symbols_only = file;
		return true;
	}
	elf_file_close(file);
	return true;
}

/* Tries one name in a place, or in each of its kind, unless the search is over. */
__attribute__((format(printf, 3, 4))) static void look(struct search *search, enum place place,
						       const char *format, ...)
{
	bool is_single = place == PLACE_ROOT || place == PLACE_DEBUGINFOD;
	char name[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);
	for (uint32_t index = 0; !search->found; index++) {
		if (!consider(search, place, index, name) || is_single)
			break;
	}
}

static void look_by_build_id(struct search *search, const char *suffix)
{
	const char *id = search->build_id;

	if (strlen(id) <= 2)
		return;
	look(search, PLACE_DEBUG_DIR, ".build-id/%.2s/%s%s", id, id + 2, suffix);
	look(search, PLACE_ROOT, "/usr/lib/debug/.build-id/%.2s/%s%s", id, id + 2, suffix);
}

static void look_by_name(struct search *search, const char *path, const char *name)
{
	int length = directory_length(path);

	look(search, PLACE_DEBUG_DIR, "%s", name);
	look(search, PLACE_DEBUG_DIR, "%.*s%s", length, path, name);
	look(search, PLACE_ROOT, "%.*s%s", length, path, name);
	look(search, PLACE_ROOT, "%.*s.debug/%s", length, path, name);
	look(search, PLACE_ROOT, "/usr/lib/debug/%.*s%s", length, path, name);
}

/* Tries the places that need no name, and ends the search. */
static struct elf_file *conclude(struct search *search, const char *subject)
{
	scoped_free char *mismatch = search->mismatch;

	if (search->build_id[0])
		look(search, PLACE_LISTED, "%s", "");
	if (search->build_id[0] && search->need != NEED_CODE)
		look(search, PLACE_DEBUGINFOD, "%s", search->build_id);
	if (!search->found && mismatch)
		finder_warn(search->finder, "%s: ignored %s, which is from another build", subject,
			    mismatch);
	if (mismatch != search->mismatch)
		free(search->mismatch);
	if (!search->found)
		return search->symbols_only;
	elf_file_close(search->symbols_only);
	return search->found;
}

struct elf_file *debug_file_of_binary(const struct finder *finder, const struct elf_file *binary,
				      const char *path)
{
	struct search search = { .finder = finder, .build_id = binary->build_id };
	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &search.checksum);
	scoped_free char *usual_name = str_format("%s.debug", basename(path));

	search.has_checksum = link;
	look_by_build_id(&search, ".debug");
	if (link)
		look_by_name(&search, path, basename(link));
	if (binary->build_id[0] && (!link || strcmp(link, usual_name) != 0))
		look_by_name(&search, path, usual_name);
	return conclude(&search, path);
}

static void look_for_vmlinux(struct search *search)
{
	struct utsname system;

	if (uname(&system))
		return;
	look(search, PLACE_DEBUG_DIR, "boot/vmlinux-%s", system.release);
	look(search, PLACE_DEBUG_DIR, "lib/modules/%s/vmlinux", system.release);
	look(search, PLACE_DEBUG_DIR, "vmlinux");
	look(search, PLACE_ROOT, "/boot/vmlinux-%s", system.release);
	look(search, PLACE_ROOT, "/lib/modules/%s/build/vmlinux", system.release);
}

struct elf_file *debug_file_of_kernel(const struct finder *finder, const char *build_id,
				      const char *module)
{
	struct search search = { .finder = finder, .build_id = build_id };

	if (!build_id[0])
		return NULL;
	look_by_build_id(&search, ".debug");
	if (module)
		look(&search, PLACE_MODULE_FILE, "%s", module);
	else
		look_for_vmlinux(&search);
	return conclude(&search, module ?: "the kernel");
}

struct elf_file *debug_file_shared(const struct finder *finder, const char *build_id,
				   const char *link, const char *path)
{
	struct search search = { .finder = finder, .need = NEED_ANY, .build_id = build_id };
	const char *in_tree = strstr(link, ".dwz/");

	if (!build_id[0])
		return NULL;
	look_by_build_id(&search, ".debug");
	if (in_tree)
		look(&search, PLACE_DEBUG_DIR, "%s", in_tree);
	if (in_tree)
		look(&search, PLACE_ROOT, "/usr/lib/debug/%s", in_tree);
	look(&search, PLACE_ROOT, "%.*s%s", link[0] == '/' ? 0 : directory_length(path), path,
	     link);
	look_by_name(&search, path, basename(link));
	return conclude(&search, path);
}

struct elf_file *debug_file_split(const struct finder *finder, const char *name,
				  const char *build_dir, const char *path)
{
	struct search search = { .finder = finder, .need = NEED_ANY, .build_id = "" };

	look(&search, PLACE_DEBUG_DIR, "%s", name);
	if (name[0] == '/' || (build_dir && build_dir[0] == '/'))
		look(&search, PLACE_ROOT, "%s/%s", name[0] == '/' ? "" : build_dir, name);
	look(&search, PLACE_ROOT, "%.*s%s", directory_length(path), path, name);
	look_by_name(&search, path, basename(name));
	return conclude(&search, path);
}

struct elf_file *debug_file_executable(const struct finder *finder, const char *build_id,
				       const char *path)
{
	struct search search = { .finder = finder, .need = NEED_CODE, .build_id = build_id };

	look(&search, PLACE_DEBUG_DIR, "%s", basename(path));
	look(&search, PLACE_DEBUG_DIR, "%s", path);
	look_by_build_id(&search, "");
	look_by_build_id(&search, "/elf"); /* as perf keeps it */
	look_by_build_id(&search, ".debug");
	look(&search, PLACE_ROOT, "%s", path);
	return conclude(&search, path);
}

struct elf_file *debug_file_package(const struct finder *finder, const char *path)
{
	struct search search = { .finder = finder, .need = NEED_ANY, .build_id = "" };
	scoped_free char *name = str_format("%s.dwp", basename(path));

	look_by_name(&search, path, name);
	return conclude(&search, path);
}

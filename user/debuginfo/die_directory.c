#include "debuginfo/die_directory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "debuginfo/debug_info_private.h"
#include "util/bisect.h"
#include "util/scope.h"
#include "util/sort.h"

enum {
	LEAST_INFO_BYTES = 1 << 20, /* a pass over less is as cheap as asking */
};

struct listed_die {
	uint64_t key, offset;
};

struct die_directory die_directory_of(struct debug_info *info, const char *subject)
{
	return (struct die_directory){ .info = info,
				       .subject = subject,
				       .found = TABLE(struct directory_entry, die) };
}

void die_directory_clear(struct die_directory *directory)
{
	table_clear(&directory->found);
	if (directory->listed)
		munmap((void *)directory->listed,
		       directory->listed_count * sizeof(struct listed_die));
}

void die_directory_load(struct die_directory *directory)
{
	const struct debug_info *info = directory->info;
	struct stat status;

	if (directory->was_sought || !info->image.blob_name ||
	    dwarf_sections_of(info->image.dwarf)->info.size < LEAST_INFO_BYTES)
		return;
	scoped_free char *name = str_format("%s of %s", directory->subject, info->image.blob_name);
	scoped_fd fd = info->finder->open_blob(info->finder->context, name);
	size_t count =
		fd < 0 || fstat(fd, &status) ? 0 : status.st_size / sizeof(struct listed_die);
	void *listed =
		count ? mmap(NULL, count * sizeof(struct listed_die), PROT_READ, MAP_PRIVATE, fd, 0)
		      : MAP_FAILED;

	directory->was_sought = true;
	directory->is_wanted = fd == -ENOENT;
	if (listed == MAP_FAILED)
		return;
	directory->listed = listed;
	directory->listed_count = count;
	directory->is_complete = true;
}

void die_directory_complete(struct die_directory *directory)
{
	const struct debug_info *info = directory->info;
	const struct section_bytes section = dwarf_sections_of(info->image.dwarf)->info;
	VEC(struct listed_die) listed = { 0 };
	/* Files of split units come and go. */
	bool may_keep = directory->is_wanted && !info->split_units.count;

	directory->is_complete = true;
	table_each(struct directory_entry, entry, &directory->found) {
		uint64_t offset = (uintptr_t)entry->die.addr - (uintptr_t)section.bytes;

		may_keep &= offset < section.size;
		if (may_keep && !entry->is_ambiguous)
			vec_push(&listed, (struct listed_die){ entry->key, offset });
	}
	if (may_keep && listed.count) {
		scoped_free char *name =
			str_format("%s of %s", directory->subject, info->image.blob_name);

		vec_sort_by_key(&listed, NULL);
		info->finder->offer_blob(info->finder->context, name, listed.items,
					 listed.count * sizeof(*listed.items));
	}
	vec_free(&listed);
}

bool die_directory_find(const struct die_directory *directory, uint64_t key, Dwarf_Die *die)
{
	const struct directory_entry *entry = table_find(&directory->found, &key);
	const struct listed_die *listed = directory->listed;
	size_t index = bisect(at, directory->listed_count, listed[at].key < key);

	if (entry) {
		*die = entry->die;
		return !entry->is_ambiguous;
	}
	return index < directory->listed_count && listed[index].key == key &&
	       dwarf_offdie(directory->info->image.dwarf, listed[index].offset, die);
}

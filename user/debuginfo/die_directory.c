#include "debuginfo/die_directory.h"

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
	blob_close(&directory->listed);
}

void die_directory_load(struct die_directory *directory)
{
	const struct debug_info *info = directory->info;
	const struct dwarf_image *shared = &info->shared_image;

	if (directory->was_sought || !info->image.blob_name ||
	    (shared->dwarf && !shared->blob_name) ||
	    dwarf_sections_of(info->image.dwarf)->info.size < LEAST_INFO_BYTES)
		return;
	/* Names may lie in the dwz file, so a pass finds less while that is missing. */
	scoped_free char *source = str_format("%s with %s", info->image.blob_name,
					      shared->dwarf ? shared->blob_name : "no shared file");

	directory->was_sought = true;
	directory->listed = blob_open(info->finder, directory->subject, source);
	directory->is_complete = directory->listed.bytes;
}

/* Files of split units come and go. */
bool die_directory_is_wanted(const struct die_directory *directory)
{
	return directory->listed.is_wanted && !directory->info->split_units.count;
}

void die_directory_complete(struct die_directory *directory)
{
	const struct debug_info *info = directory->info;
	const struct section_bytes section = dwarf_sections_of(info->image.dwarf)->info;
	VEC(struct listed_die) listed = { 0 };
	bool may_keep = die_directory_is_wanted(directory);

	directory->is_complete = true;
	table_each(struct directory_entry, entry, &directory->found) {
		uint64_t offset = (uintptr_t)entry->die.addr - (uintptr_t)section.bytes;

		may_keep &= offset < section.size;
		if (may_keep && !entry->is_ambiguous)
			vec_push(&listed, (struct listed_die){ entry->key, offset });
	}
	if (may_keep) {
		vec_sort_by_key(&listed, NULL);
		blob_offer(&directory->listed, listed.items, listed.count * sizeof(*listed.items));
	}
	if (directory->listed.bytes)
		table_clear(&directory->found);
	vec_free(&listed);
}

bool die_directory_find(const struct die_directory *directory, uint64_t key, Dwarf_Die *die)
{
	const struct directory_entry *entry = table_find(&directory->found, &key);
	const struct listed_die *listed = directory->listed.bytes;
	size_t count = directory->listed.size / sizeof(*listed);
	size_t index = bisect(at, count, listed[at].key < key);

	if (entry) {
		*die = entry->die;
		return !entry->is_ambiguous;
	}
	return index < count && listed[index].key == key &&
	       dwarf_offdie(directory->info->image.dwarf, listed[index].offset, die);
}

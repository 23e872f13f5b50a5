#include "protocol/listing.h"

#include <errno.h>

#include "util/cursor.h"
#include "util/scope.h"

/* Followed by those records as they are in memory, and by the site map. */
struct encoded_header {
	uint64_t entry;
	uint32_t insns, waits;
	name_id directory;
	uint32_t is_partial;
};

void listing_clear(struct listing *listing)
{
	vec_free(&listing->insns);
	vec_free(&listing->waits);
}

void listing_encode(const struct listing *listing, const struct site_map *map, FILE *out)
{
	struct encoded_header header = { listing->entry, listing->insns.count, listing->waits.count,
					 listing->directory, listing->is_partial };

	fwrite(&header, sizeof(header), 1, out);
	vec_each(insn, &listing->insns)
		fwrite(insn, sizeof(*insn), 1, out);
	vec_each(wait, &listing->waits)
		fwrite(wait, sizeof(*wait), 1, out);
	site_map_encode(map, out);
}

static bool import_name(const struct site_map *map, struct profile *profile, name_id *name)
{
	if (*name > map->store->names.texts.count)
		return false;
	*name = profile_name(profile, profile_text(map->store, *name));
	return true;
}

static bool import_insns(const struct site_map *map, struct profile *profile, uint32_t image,
			 struct listing *listing)
{
	scoped(site_copier_close) struct site_copier copier = site_copier_open(map, profile);

	vec_each(insn, &listing->insns) {
		struct site_key key = { .offset = insn->offset, .kind = SITE_EXACT };
		struct profile_site site;

		if (site_map_find(map, &key, &site) == SITE_UNKNOWN || !insn->text ||
		    !import_name(map, profile, &insn->text))
			return false;
		site = site_copier_copy(&copier, site);
		site.image = image;
		insn->site = table_intern(&profile->sites, &site);
	}
	return true;
}

int listing_decode(const void *bytes, size_t size, struct profile *profile, uint32_t image,
		   struct listing *listing)
{
	struct cursor in = { .at = bytes, .left = size };
	scoped(site_map_clear) struct site_map map;
	struct encoded_header header;

	site_map_init(&map);
	*listing = (struct listing){ 0 };
	if (!cursor_take(&in, sizeof(header)))
		return -EBADMSG;
	memcpy(&header, bytes, sizeof(header));
	struct cursor insns = cursor_slice(&in, header.insns, sizeof(struct listed_insn));
	struct cursor waits = cursor_slice(&in, header.waits, sizeof(struct listed_wait));

	if (!insns.left || !waits.left || site_map_add_encoded(&map, in.at, in.left))
		return -EBADMSG;
	*listing = (struct listing){
		header.entry,
		header.directory,
		header.is_partial,
		{ mem_copy(insns.at, insns.left), header.insns, header.insns },
		{ mem_copy(waits.at, waits.left), header.waits, header.waits },
	};
	if (!import_name(&map, profile, &listing->directory) ||
	    !import_insns(&map, profile, image, listing))
		return -EBADMSG;
	return 0;
}

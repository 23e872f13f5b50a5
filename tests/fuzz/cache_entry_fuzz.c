/* What a worker sends, and what the cache keeps on disk. */
#include "fuzz.h"
#include "protocol/listing.h"
#include "symbolize/cache_entry.h"

static void read_as_listing(const uint8_t *data, size_t size)
{
	scoped_profile *profile = profile_create();
	struct listing listing;

	listing_decode(data, size, profile, 0, &listing);
	listing_clear(&listing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cache_entry *cached = cache_entry_decode(data, size);
	scoped_free char *bytes = NULL;

	read_as_listing(data, size);
	if (!cached)
		return 0;
	scoped_profile *profile = profile_create();
	FILE *out = open_memstream(&bytes, &size);
	scoped(site_copier_close) struct site_copier copier =
		site_copier_open(&cached->map, profile);
	struct profile_site site;

	table_each(struct site_map_entry, entry, &cached->map.entries)
		if (site_map_find(&cached->map, &entry->key, &site))
			site_copier_copy(&copier, site);
	vec_each(run, &cached->map.runs) {
		struct site_key key = { .offset = run->start, .kind = run->kind };

		if (site_map_find(&cached->map, &key, &site))
			site_copier_copy(&copier, site);
	}
	site_map_encode(&cached->map, out);
	fclose(out);
	require(site_map_add_encoded(&cached->map, bytes, size) == 0);
	cache_entry_destroy(cached);
	return 0;
}

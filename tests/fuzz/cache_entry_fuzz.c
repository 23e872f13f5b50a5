/* What a worker sends, and what the cache keeps on disk. */
#include "fuzz.h"
#include "symbolize/cache_entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cache_entry *cached = cache_entry_decode(data, size);
	scoped_free char *bytes = NULL;

	if (!cached)
		return 0;
	scoped_profile *profile = profile_create();
	FILE *out = open_memstream(&bytes, &size);

	table_each(struct site_map_entry, entry, &cached->map.entries)
		site_map_export(&cached->map, entry, profile);
	site_map_encode(&cached->map, out);
	fclose(out);
	require(site_map_add_encoded(&cached->map, bytes, size) == 0);
	cache_entry_destroy(cached);
	return 0;
}

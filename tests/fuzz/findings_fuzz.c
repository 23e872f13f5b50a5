/* What a worker sends, and what the cache keeps on disk. */
#include "fuzz.h"
#include "symbolize/findings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct findings *findings = findings_decode(data, size);
	scoped_free char *bytes = NULL;

	if (!findings)
		return 0;
	scoped_profile *profile = profile_create();
	FILE *out = open_memstream(&bytes, &size);

	table_each(struct site_map_entry, entry, &findings->map.entries)
		site_map_export(&findings->map, entry, profile);
	site_map_encode(&findings->map, out);
	fclose(out);
	require(site_map_add_encoded(&findings->map, bytes, size) == 0);
	findings_destroy(findings);
	return 0;
}

#include "worker/jit_sites.h"

#include "debuginfo/perf_map.h"
#include "util/scope.h"
#include "worker/visit.h"

void resolve_jit(int perf_map_fd, const struct site_key *keys, size_t count, struct site_map *map)
{
	scoped_free struct jit_name *names = mem_alloc(count, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		names[i].address = code_offset(&keys[i]);
	perf_map_find(perf_map_fd, names, count);
	for (size_t i = 0; i < count; i++) {
		struct site_map_entry entry = {
			.key = { .offset = keys[i].offset, .kind = keys[i].kind },
			.site = { .offset = keys[i].offset,
				  .kind = keys[i].kind,
				  .symbol = site_map_name(map->store, names[i].name),
				  .symbol_offset =
					  names[i].name ? keys[i].offset - names[i].start : 0,
				  .type_miss = TYPE_MISS_JIT },
			.is_passing = true,
		};

		table_intern(&map->entries, &entry);
		free(names[i].name);
	}
}

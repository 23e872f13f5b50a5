#include "output/sample_line.h"

#include "output/json.h"

void sample_line_write(const struct profile *profile, const struct profile_row *row,
		       const struct sample_moment *moment, bool with_physical_address, FILE *out)
{
	/* These come first, in this order, and then any other. */
	struct key_list keys = KEYS(
		KEY_COMM, KEY_PID, KEY_DSO, KEY_SYMBOL, KEY_SYMOFF, KEY_SRCLINE, KEY_CALLER, KEY_OP,
		KEY_TYPE, KEY_FIELD, KEY_OFFSET, KEY_VARIABLE, KEY_TYPE_MISS, KEY_MAPPING,
		KEY_ADDRESS, KEY_PAGE_SIZE, KEY_PAGE_SIZE_FROM, KEY_PAGE_MISS, KEY_BACKING,
		KEY_NODE, KEY_CODE_PAGE_SIZE, KEY_LEVEL, KEY_HIT, KEY_REMOTE, KEY_HOPS, KEY_TLB);
	bool has_pmu = profile->runs.items[row->run - 1].unit == UNIT_ACCESSES;
	bool has_address = row->facts.address_quality;
	json_t *line = json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "time_ns",
				 json_count(moment->time_ns), "cpu", json_count(moment->cpu), "tid",
				 json_count(moment->tid), "weight", json_count(moment->weight),
				 "ip", json_address(moment->ip), "data_address",
				 has_address ? json_address(moment->address) : json_null());

	if (with_physical_address)
		json_object_set_new(line, "physical_address",
				    has_address && moment->physical_address
					    ? json_address(moment->physical_address)
					    : json_null());
	for (enum key key = 0; key < KEY_COUNT; key++)
		key_list_add(&keys, key);
	for (const enum key *key = keys.items; key < keys.items + keys.count; key++)
		if (!key_infos[*key].not_in_samples && (has_pmu || !key_infos[*key].needs_pmu))
			json_add_keys(line, profile, row, KEYS(*key));
	if (has_pmu)
		json_object_set_new(line, "latency",
				    json_count_if(moment->latency_cycles, moment->latency_cycles));
	json_write(line, out);
	putc('\n', out);
}

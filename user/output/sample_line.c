#include "output/sample_line.h"

#include "output/heading.h"
#include "output/json.h"

static void add_keys(json_t *line, const struct profile *profile, const struct profile_row *row,
		     const enum key *keys, size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_object_set_new(line, key_infos[keys[i]].name,
				    json_key_value(keys[i], key_value_of(keys[i], profile, row)));
}

void sample_line_write(const struct profile *profile, const struct profile_row *row,
		       const struct sample_moment *moment, bool with_physical_address, FILE *out)
{
	static const enum key always[] = {
		KEY_COMM,	    KEY_PID,	   KEY_DSO,	KEY_SYMBOL,
		KEY_SYMOFF,	    KEY_SRCLINE,   KEY_CALLER,	KEY_OP,
		KEY_TYPE,	    KEY_FIELD,	   KEY_OFFSET,	KEY_VARIABLE,
		KEY_TYPE_MISS,	    KEY_MAPPING,   KEY_ADDRESS, KEY_PAGE_SIZE,
		KEY_PAGE_SIZE_FROM, KEY_PAGE_MISS, KEY_BACKING, KEY_NODE,
		KEY_CODE_PAGE_SIZE,
	};
	static const enum key from_a_pmu[] = {
		KEY_LEVEL, KEY_HIT,	      KEY_REMOTE, KEY_HOPS,
		KEY_TLB,   KEY_TLB_PAGE_SIZE, KEY_SNOOP,  KEY_LOCKED
	};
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
	add_keys(line, profile, row, always, ARRAY_SIZE(always));
	if (profile->runs.items[row->run - 1].unit == UNIT_ACCESSES) {
		add_keys(line, profile, row, from_a_pmu, ARRAY_SIZE(from_a_pmu));
		json_object_set_new(line, "latency",
				    moment->latency_cycles ? json_count(moment->latency_cycles)
							   : json_null());
	}
	json_write(line, out);
	putc('\n', out);
}

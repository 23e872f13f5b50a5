#include "profile/profile.h"

#include "profile/schema.h"

enum {
	ACCESSES_TO_A_PAGE = 8, /* with fewer, a stride meets the TLB as often as a random walk */
};

_Static_assert(offsetof(struct profile_process, thp_disabled) == 40, "a key has no padding");
_Static_assert(sizeof(struct profile_site) == 72, "a key has no padding");
_Static_assert(offsetof(struct profile_row, totals) == 48, "a key has no padding");
_Static_assert(offsetof(struct profile_line_access, totals) == 32, "a key has no padding");

struct profile *profile_create(void)
{
	struct profile *profile = mem_alloc(1, sizeof(*profile));

	profile->processes = TABLE(struct profile_process, thp_disabled);
	profile->images = TABLE(struct profile_image, debug_package);
	profile->types = TABLE(struct profile_type, first_member);
	profile->frames = TABLE_SET(struct profile_frame);
	profile->sites = TABLE_SET(struct profile_site);
	profile->stacks = TABLE_SET(struct profile_stack);
	profile->mappings = TABLE(struct profile_mapping, end);
	profile->own_types = TABLE_SET(struct profile_own_type);
	profile->rows = profile->pmu_rows = TABLE(struct profile_row, totals);
	profile->regions = TABLE(struct profile_region, samples);
	profile->extents = TABLE(struct profile_extent, end);
	profile->calibrations = TABLE(struct profile_calibration, chase_base_ps);
	profile->line_accesses = profile->pmu_line_accesses =
		TABLE(struct profile_line_access, totals);
	profile->joined_names = mem_alloc(1, sizeof(*profile->joined_names));
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		if (record_schemas[kind].table_offset)
			table_clear(record_table(profile, kind));
	names_clear(&profile->names);
	names_clear(profile->joined_names);
	free(profile->joined_names);
	vec_free(&profile->runs);
	vec_free(&profile->members);
	free(profile);
}

uint32_t profile_add_type(struct profile *profile, const struct profile_type *type,
			  const struct profile_member *members)
{
	bool added;
	struct profile_type *stored = table_put(&profile->types, type, &added);

	if (added) {
		stored->first_member = profile->members.count;
		stored->member_count = type->member_count;
		for (uint32_t i = 0; i < type->member_count; i++)
			vec_push(&profile->members, members[i]);
	}
	return table_id(&profile->types, stored);
}

char *typed_data_name(const char *type, const char *field, const char *variable)
{
	if (field)
		return str_format("%s%s%s", type, *field == '[' ? "" : ".", field);
	return variable ? str_format("%s (%s)", type, variable) : str_copy(type);
}

bool site_is_sequential(const struct profile *profile, uint32_t id, uint64_t page_bytes)
{
	const struct profile_site *site = table_at(&profile->sites, id);

	return site && (site->pattern == PATTERN_STRIDE || site->pattern == PATTERN_RUNS) &&
	       (uint64_t)llabs(site->stride_bytes) * ACCESSES_TO_A_PAGE <= page_bytes;
}

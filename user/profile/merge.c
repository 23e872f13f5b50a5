#include "profile/merge.h"

#include <string.h>
#include <sys/param.h>

#include "profile/schema.h"
#include "util/scope.h"

enum row_detail {
	ROW_WHOLE,
	ROW_WITH_OUTLINE, /* of its site */
	ROW_ONLY_SITE,
	ROW_ONLY_FACTS,
};

struct merger {
	struct profile *into;
	const struct profile *from;
	unsigned int parts;
	const struct filter *filter;
	const bool *kept_processes; /* by id; NULL keeps all */
	const bool *kept_sites;	    /* likewise */
	const uint32_t *stand_ins;  /* by id; NULL if each process stands for itself */
	enum row_detail row_detail;
	uint64_t start_unix_ns, end_unix_ns;
	/* By id in `from`: the id in `into`, once it has been copied. NULL to remember none. */
	name_id *names;
	uint32_t *ids[RECORD_KINDS], *outlines;
};

static name_id copy_name(struct merger *merger, name_id name)
{
	if (!merger->names)
		return profile_name(merger->into, profile_text(merger->from, name));
	if (name && !merger->names[name])
		merger->names[name] = profile_name(merger->into, profile_text(merger->from, name));
	return merger->names[name];
}

static uint32_t store_type(struct merger *merger, struct profile_type type)
{
	if (!(merger->parts & PART_MEMBERS) || table_find(&merger->into->types, &type))
		type.member_count = 0;
	scoped_free struct profile_member *members = mem_alloc(type.member_count, sizeof(*members));

	for (uint32_t i = 0; i < type.member_count; i++) {
		members[i] = merger->from->members.items[type.first_member + i];
		members[i].path = copy_name(merger, members[i].path);
		members[i].type_name = copy_name(merger, members[i].type_name);
	}
	return profile_add_type(merger->into, &type, members);
}

/* Where times are not kept, rows go to the first run of the same machine and settings. */
static uint32_t first_like_run(const struct profile *profile, const struct profile_run *run)
{
	const struct profile_run *other = profile->runs.items;

	while (other->host != run->host || other->boot_id != run->boot_id ||
	       other->source != run->source || other->pmu.source != run->pmu.source ||
	       other->is_from_beside != run->is_from_beside ||
	       other->thp_enabled != run->thp_enabled || other->thp_defrag != run->thp_defrag ||
	       other->thp_shmem != run->thp_shmem ||
	       other->tells_kernel_work != run->tells_kernel_work ||
	       other->pmd_page_bytes != run->pmd_page_bytes)
		other++;
	return other - profile->runs.items + 1;
}

static uint32_t store(struct merger *merger, enum record_kind kind, union record *record)
{
	if (kind == RECORD_TYPE)
		return store_type(merger, record->type);
	if (kind == RECORD_PROCESS && !record->process.measured_unix_ns)
		record->process.measured_unix_ns = merger->end_unix_ns;
	if (kind == RECORD_PROCESS && !record->process.last_unix_ns) {
		record->process.first_unix_ns = merger->start_unix_ns;
		record->process.last_unix_ns = merger->end_unix_ns;
	}
	if (kind == RECORD_MAPPING && !record->mapping.measured_unix_ns)
		record->mapping.measured_unix_ns = merger->end_unix_ns;
	uint32_t id = record_store(merger->into, kind, record);

	return kind == RECORD_RUN && !(merger->parts & PART_TIMES)
		       ? first_like_run(merger->into, &record->run)
		       : id;
}

static uint32_t copy_record(struct merger *merger, enum record_kind kind, uint32_t id);

/* Makes a record refer to `into`, by copying what it refers to. Chains of records are short. */
static void translate(struct merger *merger, enum record_kind kind, void *record)
{
	for (const struct column *column = record_schemas[kind].columns; column->name; column++)
		if (column->kind == COLUMN_NAME)
			column_set(column, record, copy_name(merger, column_get(column, record)));
		else if (column->kind == COLUMN_ID && column_get(column, record))
			column_set(column, record,
				   copy_record(merger, column->target, column_get(column, record)));
}

static uint32_t copy_record(struct merger *merger, enum record_kind kind, uint32_t id)
{
	uint32_t *copied = merger->ids[kind];
	union record record;

	if (!id || !record_is_wanted(kind, merger->parts))
		return 0;
	if (kind == RECORD_PROCESS && merger->stand_ins && merger->stand_ins[id] != id) {
		id = copy_record(merger, kind, merger->stand_ins[id]);
		((struct profile_process *)table_at(&merger->into->processes, id))->is_pooled =
			true;
		return id;
	}
	if (copied && copied[id])
		return copied[id];
	memcpy(&record, record_at(merger->from, kind, id), record_schemas[kind].bytes);
	translate(merger, kind, &record);
	uint32_t new_id = store(merger, kind, &record);

	if (copied)
		copied[id] = new_id;
	return new_id;
}

struct profile_site profile_import_site(struct profile *into, const struct profile *from,
					struct profile_site site)
{
	translate(&(struct merger){ .into = into, .from = from, .parts = PART_ALL }, RECORD_SITE,
		  &site);
	return site;
}

static void copy_all(struct merger *merger, enum record_kind kind)
{
	for (uint32_t id = 1; id <= record_count(merger->from, kind); id++)
		copy_record(merger, kind, id);
}

static bool is_kept(const struct merger *merger, uint32_t process, uint32_t site)
{
	return (!merger->kept_processes || merger->kept_processes[process]) &&
	       filter_matches_owner(merger->filter, merger->from, process, site);
}

static bool keeps_row(const struct merger *merger, const struct profile_row *row)
{
	return is_kept(merger, row->process, 0) &&
	       (!merger->kept_sites || merger->kept_sites[row->site]) &&
	       filter_matches(merger->filter, merger->from, row);
}

static uint32_t copy_outline(struct merger *merger, uint32_t id)
{
	const struct profile_site *site = table_at(&merger->from->sites, id);
	struct profile_site outline = {
		.image = copy_record(merger, RECORD_IMAGE, site->image),
		.symbol = copy_name(merger, site->symbol),
		.stride_bytes = site->stride_bytes,
		.pattern = site->pattern,
	};

	return table_intern(&merger->into->sites, &outline);
}

static void copy_row(struct merger *merger, const struct profile_row *row)
{
	struct profile_row key = *row;

	if (merger->row_detail == ROW_WITH_OUTLINE)
		key.site = key.own_type = 0;
	else if (merger->row_detail == ROW_ONLY_SITE)
		key = (struct profile_row){ row->run, .site = row->site, .own_type = row->own_type,
					    .facts = row->facts };
	else if (merger->row_detail == ROW_ONLY_FACTS)
		key = (struct profile_row){ row->run, .facts = row->facts };
	translate(merger, RECORD_ROW, &key);
	if (merger->row_detail == ROW_WITH_OUTLINE && row->site) {
		uint32_t *outline = &merger->outlines[row->site];

		key.site = *outline = *outline ?: copy_outline(merger, row->site);
	}
	totals_add(&((struct profile_row *)table_put(&merger->into->rows, &key, NULL))->totals,
		   &row->totals);
}

static void copy_measurements(struct merger *merger)
{
	const struct profile *from = merger->from;

	table_each(const struct profile_row, row, &from->rows)
		if (merger->parts & PART_ROWS && keeps_row(merger, row))
			copy_row(merger, row);
	table_each(const struct profile_region, region, &from->regions)
		if (is_kept(merger, region->process, region->site))
			copy_record(merger, RECORD_REGION, table_id(&from->regions, region));
	table_each(const struct profile_line_access, access, &from->line_accesses)
		if (is_kept(merger, access->process, access->site))
			copy_record(merger, RECORD_LINE_ACCESS,
				    table_id(&from->line_accesses, access));
}

static void copy_pmu_samples(struct merger *merger)
{
	const struct profile *from = merger->from;

	table_each(const struct profile_row, row, &from->pmu_rows)
		if (keeps_row(merger, row))
			copy_record(merger, RECORD_PMU_ROW, table_id(&from->pmu_rows, row));
	table_each(const struct profile_line_access, access, &from->pmu_line_accesses)
		if (is_kept(merger, access->process, access->site))
			copy_record(merger, RECORD_PMU_LINE_ACCESS,
				    table_id(&from->pmu_line_accesses, access));
}

/* A mapping that no sample fell in still matters: it may be huge, and cold. */
static void copy_address_spaces(struct merger *merger)
{
	const struct profile *from = merger->from;

	table_each(const struct profile_mapping, mapping, &from->mappings)
		if (is_kept(merger, mapping->process, 0))
			copy_record(merger, RECORD_MAPPING, table_id(&from->mappings, mapping));
	table_each(const struct profile_extent, extent, &from->extents)
		if (is_kept(merger, extent->process, 0) &&
		    (!merger->stand_ins || merger->stand_ins[extent->process] == extent->process))
			copy_record(merger, RECORD_EXTENT, table_id(&from->extents, extent));
	copy_all(merger, RECORD_CALIBRATION);
}

/* Of the processes that have been copied: these join their cache lines with those of others. */
static void copy_shared_mappings(struct merger *merger)
{
	table_each(const struct profile_mapping, mapping, &merger->from->mappings)
		if (mapping->flags & MAPPING_SHARED &&
		    merger->ids[RECORD_PROCESS][mapping->process])
			copy_record(merger, RECORD_MAPPING,
				    table_id(&merger->from->mappings, mapping));
}

static void merge(struct merger merger)
{
	const struct profile *from = merger.from;

	merger.names = mem_alloc(from->names.texts.count + 1, sizeof(name_id));
	merger.outlines = mem_alloc(from->sites.count + 1, sizeof(uint32_t));
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		merger.ids[kind] = mem_alloc(record_count(from, kind) + 1, sizeof(uint32_t));
	vec_each(run, &from->runs) {
		merger.start_unix_ns = MIN(merger.start_unix_ns ?: UINT64_MAX, run->start_unix_ns);
		merger.end_unix_ns = MAX(merger.end_unix_ns, run->start_unix_ns + run->duration_ns);
	}
	copy_all(&merger, RECORD_RUN);
	copy_measurements(&merger);
	if (merger.parts & PART_PMU)
		copy_pmu_samples(&merger);
	if (merger.row_detail == ROW_ONLY_FACTS)
		copy_shared_mappings(&merger);
	if (merger.parts & PART_MEMBERS && merger.row_detail != ROW_ONLY_FACTS)
		copy_all(&merger, RECORD_TYPE);
	if (merger.parts & PART_REGIONS)
		copy_address_spaces(&merger);
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		free(merger.ids[kind]);
	free(merger.outlines);
	free(merger.names);
}

void profile_merge(struct profile *into, const struct profile *from, unsigned int parts,
		   const struct filter *filter)
{
	merge((struct merger){ .into = into, .from = from, .parts = parts, .filter = filter });
}

void profile_merge_processes(struct profile *into, const struct profile *from, unsigned int parts,
			     const bool *kept, const uint32_t *stand_ins)
{
	merge((struct merger){ .into = into,
			       .from = from,
			       .parts = parts,
			       .kept_processes = kept,
			       .stand_ins = stand_ins,
			       .row_detail = ROW_WITH_OUTLINE });
}

void profile_merge_sites(struct profile *into, const struct profile *from, unsigned int parts,
			 const struct filter *filter)
{
	merge((struct merger){ into, from, parts, filter, .row_detail = ROW_ONLY_SITE });
}

void profile_merge_lines(struct profile *into, const struct profile *from, unsigned int parts,
			 const struct filter *filter)
{
	merge((struct merger){ into, from, parts, filter, .row_detail = ROW_ONLY_FACTS });
}

void profile_merge_code(struct profile *into, const struct profile *from, unsigned int parts,
			const struct filter *filter, const bool *kept)
{
	merge((struct merger){ into, from, parts, filter, .kept_sites = kept });
}

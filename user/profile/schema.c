#include "profile/schema.h"

#include <string.h>
#include <sys/param.h>

static void combine_processes(union record *stored, const union record *more)
{
	struct profile_process *old = &stored->process;
	const struct profile_process *new = &more->process;

	old->thp_disabled = MAX(old->thp_disabled, new->thp_disabled);
	old->forks = MAX(old->forks, new->forks);
	old->runtime = MAX(old->runtime, new->runtime);
	old->threads = MAX(old->threads, new->threads);
	old->turn_ns = new->turn_ns ?: old->turn_ns;
	old->has_ended |= new->has_ended;
	old->is_pooled |= new->is_pooled;
	old->heap_start = old->heap_start ?: new->heap_start;
	if (!old->founder_pid) {
		old->service = new->service ?: old->service;
		old->founder_pid = new->founder_pid;
		old->founder_start_ticks = new->founder_start_ticks;
	}
	if (new->family_page_table_bytes &&
	    (!old->family_page_table_bytes || new->last_unix_ns >= old->last_unix_ns))
		old->family_page_table_bytes = new->family_page_table_bytes;
	old->first_unix_ns = MIN(old->first_unix_ns, new->first_unix_ns);
	old->last_unix_ns = MAX(old->last_unix_ns, new->last_unix_ns);
	if (new->resident_bytes &&
	    (!old->resident_bytes || new->measured_unix_ns >= old->measured_unix_ns)) {
		old->resident_bytes = new->resident_bytes;
		old->huge_bytes = new->huge_bytes;
		old->cow_bytes = new->cow_bytes;
		old->measured_unix_ns = new->measured_unix_ns;
	}
}

static void combine_images(union record *stored, const union record *more)
{
	stored->image.debug_package = more->image.debug_package ?: stored->image.debug_package;
}

static void combine_mappings(union record *stored, const union record *more)
{
	struct profile_mapping *old = &stored->mapping;
	const struct profile_mapping *new = &more->mapping;
	uint64_t end = MAX(old->end, new->end);
	uint32_t stack_flag =
		old->end == new->end ? (old->flags | new->flags) & MAPPING_THREAD_STACK : 0;
	int better = compare_numbers(new->flags &MAPPING_MEASURED, old->flags & MAPPING_MEASURED);

	if (better > 0 || (!better && new->measured_unix_ns >= old->measured_unix_ns))
		*old = *new;
	old->end = end;
	old->flags |= stack_flag;
}

static void combine_rows(union record *stored, const union record *more)
{
	totals_add(&stored->row.totals, &more->row.totals);
}

void profile_region_add(struct profile_region *sum, const struct profile_region *more)
{
	if (!sum->site || (more->site && more->weight > sum->weight))
		sum->site = more->site;
	if (more->touch_samples > sum->touch_samples ||
	    (more->touch_samples == sum->touch_samples &&
	     more->touched_pages > sum->touched_pages)) {
		sum->touched_pages = more->touched_pages;
		sum->touch_samples = more->touch_samples;
	}
	sum->samples += more->samples;
	sum->weight += more->weight;
	sum->huge_samples += more->huge_samples;
	sum->tlb_miss_samples += more->tlb_miss_samples;
	sum->tlb_measured_samples += more->tlb_measured_samples;
	tlb_cycles_add(&sum->tlb_cycles, &more->tlb_cycles);
}

static void combine_regions(union record *stored, const union record *more)
{
	profile_region_add(&stored->region, &more->region);
}

static void combine_extents(union record *stored, const union record *more)
{
	if (more->extent.measured_unix_ns >= stored->extent.measured_unix_ns)
		stored->extent = more->extent;
}

static void combine_calibrations(union record *stored, const union record *more)
{
	stored->calibration = more->calibration;
}

static void combine_line_accesses(union record *stored, const union record *more)
{
	line_access_add(&stored->line_access, &more->line_access);
}

/* Each list below sets RECORD to its struct. Column names are part of the snapshot format. */
#define COLUMN(text, member, ...)                                                                  \
	{                                                                                          \
		text, offsetof(RECORD, member), sizeof(((RECORD *)0)->member), __VA_ARGS__         \
	}
#define NUMBER_AS(text, member) COLUMN(text, member, .kind = COLUMN_NUMBER)
#define NUMBER(member) NUMBER_AS(#member, member)
#define SHIFT(member) COLUMN(#member, member, .kind = COLUMN_SHIFT)
#define NAME(member) COLUMN(#member, member, .kind = COLUMN_NAME)
#define WORD_AS(text, member, list) COLUMN(text, member, .kind = COLUMN_WORD, .words = &(list))
#define WORD(member, list) WORD_AS(#member, member, list)
#define ID_AS(text, member, record) COLUMN(text, member, .kind = COLUMN_ID, .target = (record))
#define ID(member, record) ID_AS(#member, member, record)
#define OFFSET_AS(text, member) COLUMN(text, member, .kind = COLUMN_NUMBER, .part = PART_OFFSETS)
#define OFFSET(member) OFFSET_AS(#member, member)
#define TOTALS                                                                                     \
	NUMBER_AS("samples", totals.samples), NUMBER_AS("weight", totals.weight),                  \
		NUMBER_AS("latency_cycles", totals.latency_cycles),                                \
		NUMBER_AS("latency_samples", totals.latency_samples)

_Static_assert(LOSS_COUNT == 3, "each reason needs a column");

#define RECORD struct profile_run
static const struct column run_columns[] = {
	NAME(host),
	NAME(boot_id),
	NAME(kernel),
	NAME(cpu_model),
	NAME(source_note),
	NAME(thp_enabled),
	NAME(thp_defrag),
	NAME(thp_shmem),
	NUMBER(tlb_entries),
	WORD(arch, arch_words),
	WORD(source, source_words),
	NUMBER(unit),
	NUMBER(cpus),
	NUMBER(nodes),
	NUMBER(frequency_hz),
	NUMBER(period),
	NUMBER(start_unix_ns),
	NUMBER(duration_ns),
	NUMBER(base_page_bytes),
	NUMBER(pmd_page_bytes),
	NUMBER(cache_line_bytes),
	NUMBER(taken),
	NUMBER(in_bpf),
	NUMBER_AS("lost_map_full", lost[LOSS_MAP_FULL]),
	NUMBER_AS("lost_map_busy", lost[LOSS_MAP_BUSY]),
	NUMBER_AS("lost_ring_full", lost[LOSS_RING_FULL]),
	NUMBER(lost_process_records),
	NUMBER(lost_region_samples),
	NUMBER(lost_line_samples),
	NUMBER(own_cpu_ns),
	NUMBER(own_peak_bytes),
	NUMBER_AS("thp_faults", thp.faults),
	NUMBER_AS("thp_fallbacks", thp.fallbacks),
	NUMBER_AS("thp_splits", thp.splits),
	NUMBER_AS("compaction_stalls", thp.compaction_stalls),
	NUMBER(hugetlb_page_bytes),
	NUMBER(hugetlb_pages),
	NUMBER(spare_hugetlb_pages),
	NUMBER(counts_thp),
	NUMBER(tells_kernel_work),
	NUMBER(whole_command),
	WORD_AS("pmu_source", pmu.source, source_words),
	NUMBER_AS("pmu_frequency_hz", pmu.frequency_hz),
	NUMBER_AS("pmu_period", pmu.period),
	NUMBER_AS("pmu_taken", pmu.counts.taken),
	NUMBER_AS("pmu_in_bpf", pmu.counts.in_bpf),
	NUMBER_AS("pmu_lost_map_full", pmu.counts.lost[LOSS_MAP_FULL]),
	NUMBER_AS("pmu_lost_map_busy", pmu.counts.lost[LOSS_MAP_BUSY]),
	NUMBER_AS("pmu_lost_ring_full", pmu.counts.lost[LOSS_RING_FULL]),
	NUMBER_AS("pmu_contended_samples", pmu.contended_samples),
	{ 0 },
};
#undef RECORD

#define RECORD struct access_facts
static const struct column facts_columns[] = {
	NUMBER(node),
	WORD(op, op_words),
	WORD(address_quality, address_words),
	SHIFT(page_shift),
	WORD(page_size_from, page_from_words),
	NUMBER(page_miss),
	WORD(backing, backing_words),
	SHIFT(code_page_shift),
	SHIFT(tlb_page_shift),
	WORD_AS("level", memory.level, level_words),
	WORD_AS("hit", memory.hit, answer_words),
	WORD_AS("remote", memory.remote, answer_words),
	NUMBER_AS("hops", memory.hops),
	WORD_AS("tlb_hit", memory.tlb_hit, answer_words),
	WORD_AS("snoop", memory.snoop, snoop_words),
	WORD_AS("locked", memory.locked, answer_words),
	WORD(kernel_work, kernel_work_words),
	WORD(locality, locality_words),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_process
static const struct column process_columns[] = {
	NAME(host),
	NAME(boot_id),
	NUMBER(pid),
	NAME(comm),
	NAME(cgroup),
	NAME(container),
	NAME(pod),
	NUMBER(exec_count),
	NUMBER(start_ticks),
	WORD(thp_disabled, answer_words),
	WORD(forks, answer_words),
	NUMBER(runtime),
	NUMBER(resident_bytes),
	NUMBER(huge_bytes),
	NUMBER(measured_unix_ns),
	NAME(service),
	NUMBER(founder_pid),
	NUMBER(founder_start_ticks),
	NUMBER(family_page_table_bytes),
	NUMBER(heap_start),
	NUMBER(first_unix_ns),
	NUMBER(last_unix_ns),
	NUMBER(turn_ns),
	NUMBER(threads),
	NUMBER(has_ended),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_image
static const struct column image_columns[] = {
	NAME(path),	     NAME(build_id), NUMBER(kind), WORD(arch, arch_words),
	NAME(debug_package), { 0 },
};
#undef RECORD

#define RECORD struct profile_type
static const struct column type_columns[] = {
	NAME(name),	      NUMBER(layout_hash),  NUMBER(bytes),
	NUMBER(first_member), NUMBER(member_count), { 0 },
};
#undef RECORD

#define RECORD struct profile_frame
static const struct column frame_columns[] = {
	NAME(function), NAME(file), NUMBER(line), ID_AS("outer_frame", outer, RECORD_FRAME), { 0 },
};
#undef RECORD

#define RECORD struct profile_site
static const struct column site_columns[] = {
	OFFSET_AS("file_offset", offset),
	OFFSET(type_offset),
	ID(image, RECORD_IMAGE),
	NAME(symbol),
	OFFSET(symbol_offset),
	ID(frame, RECORD_FRAME),
	ID(type, RECORD_TYPE),
	NAME(field),
	NAME(variable),
	NUMBER(stride_bytes),
	OFFSET(access_bytes),
	OFFSET(kind),
	COLUMN("op", op, .kind = COLUMN_WORD, .words = &op_words, .part = PART_OFFSETS),
	NUMBER(type_miss),
	WORD(pattern, pattern_words),
	WORD(type_from, type_from_words),
	OFFSET(return_slot),
	NAME(via),
	NUMBER(wave),
	COLUMN("companions", companions, .kind = COLUMN_NAME, .part = PART_MEMBERS),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_stack
static const struct column stack_columns[] = {
	ID(site, RECORD_SITE),
	ID_AS("outer_stack", outer, RECORD_STACK),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_mapping
static const struct column mapping_columns[] = {
	NUMBER_AS("start_address", start),
	ID(process, RECORD_PROCESS),
	NAME(name),
	NUMBER_AS("end_address", end),
	NUMBER(resident_bytes),
	NUMBER(huge_bytes),
	NUMBER(measured_unix_ns),
	NUMBER(flags),
	NUMBER(cow_bytes),
	NUMBER(lazy_free_bytes),
	NUMBER(device),
	NUMBER(inode),
	NUMBER(file_offset),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_own_type
static const struct column own_type_columns[] = {
	OFFSET(type_offset),
	ID(type, RECORD_TYPE),
	NAME(field),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_row
static const struct column row_columns[] = {
	ID(run, RECORD_RUN),
	ID(process, RECORD_PROCESS),
	ID(site, RECORD_SITE),
	ID(stack, RECORD_STACK),
	ID(mapping, RECORD_MAPPING),
	COLUMN("facts", facts, .kind = COLUMN_FACTS),
	TOTALS,
	ID(own_type, RECORD_OWN_TYPE),
	NUMBER_AS("weight_apart", totals.weight_apart),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_region
static const struct column region_columns[] = {
	NUMBER_AS("start_address", start),
	ID(process, RECORD_PROCESS),
	NUMBER_AS("is_code", kind),
	NUMBER(samples),
	NUMBER(weight),
	NUMBER(huge_samples),
	NUMBER(tlb_miss_samples),
	NUMBER(tlb_measured_samples),
	ID(site, RECORD_SITE),
	NUMBER(touched_pages),
	NUMBER(touch_samples),
	NUMBER_AS("load_cycles", tlb_cycles.all),
	NUMBER_AS("tlb_miss_cycles", tlb_cycles.missed),
	NUMBER_AS("tlb_timed_cycles", tlb_cycles.timed),
	NUMBER_AS("tlb_refill_cycles", tlb_cycles.refill),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_extent
static const struct column extent_columns[] = {
	NUMBER_AS("start_address", start),
	ID(process, RECORD_PROCESS),
	NUMBER_AS("end_address", end),
	NUMBER(resident_bytes),
	NUMBER(huge_bytes),
	NUMBER(measured_unix_ns),
	NUMBER(cow_bytes),
	NUMBER(cow_measured),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_calibration
static const struct column calibration_columns[] = {
	NAME(host),
	NAME(cpu_model),
	NUMBER(footprint_bytes),
	NUMBER(chase_base_ps),
	NUMBER(chase_huge_ps),
	NUMBER(gather_base_ps),
	NUMBER(gather_huge_ps),
	{ 0 },
};
#undef RECORD

#define RECORD struct profile_line_access
static const struct column line_access_columns[] = {
	NUMBER(address),
	ID(process, RECORD_PROCESS),
	NUMBER(tid),
	ID(site, RECORD_SITE),
	NUMBER(cpu),
	NUMBER(cpu_node),
	WORD(op, op_words),
	WORD(snoop, snoop_words),
	WORD(remote, answer_words),
	TOTALS,
	NUMBER_AS("watched", changes.watched),
	NUMBER_AS("changed", changes.changed),
	NUMBER_AS("overwritten", changes.overwritten),
	NUMBER_AS("changed_bytes", changes.bytes),
	NUMBER_AS("late", changes.late),
	{ 0 },
};
#undef RECORD

/* The columns and the table of a record that struct profile keeps in `member`. */
#define STORED(record, member)                                                                     \
	"raw_" #member, sizeof(struct profile_##record), record##_columns,                         \
		.table_offset = offsetof(struct profile, member)

const struct record_schema record_schemas[RECORD_KINDS] = {
	[RECORD_RUN] = { "raw_runs", sizeof(struct profile_run), .columns = run_columns },
	[RECORD_FACTS] = { "raw_facts", sizeof(struct access_facts), facts_columns,
			   .part = PART_ROWS | PART_PMU },
	[RECORD_PROCESS] = { STORED(process, processes), .combine = combine_processes },
	[RECORD_IMAGE] = { STORED(image, images), .combine = combine_images },
	[RECORD_TYPE] = { STORED(type, types) },
	[RECORD_FRAME] = { STORED(frame, frames), .part = PART_FRAMES },
	[RECORD_SITE] = { STORED(site, sites) },
	[RECORD_STACK] = { STORED(stack, stacks), .part = PART_STACKS },
	[RECORD_MAPPING] = { STORED(mapping, mappings), .combine = combine_mappings },
	[RECORD_OWN_TYPE] = { STORED(own_type, own_types), .part = PART_ROWS,
			      .may_be_missing = true },
	[RECORD_ROW] = { STORED(row, rows), .part = PART_ROWS, .combine = combine_rows },
	[RECORD_REGION] = { STORED(region, regions), .part = PART_REGIONS,
			    .combine = combine_regions },
	[RECORD_EXTENT] = { STORED(extent, extents), .part = PART_REGIONS,
			    .combine = combine_extents },
	[RECORD_CALIBRATION] = { STORED(calibration, calibrations), .part = PART_REGIONS,
				 .combine = combine_calibrations },
	[RECORD_LINE_ACCESS] = { STORED(line_access, line_accesses), .part = PART_LINES,
				 .combine = combine_line_accesses },
	[RECORD_PMU_ROW] = { STORED(row, pmu_rows), .part = PART_PMU, .combine = combine_rows,
			     .may_be_missing = true },
	[RECORD_PMU_LINE_ACCESS] = { STORED(line_access, pmu_line_accesses), .part = PART_PMU,
				     .combine = combine_line_accesses, .may_be_missing = true },
};

struct table *record_table(const struct profile *profile, enum record_kind kind)
{
	return (struct table *)((char *)profile + record_schemas[kind].table_offset);
}

size_t record_count(const struct profile *profile, enum record_kind kind)
{
	if (kind == RECORD_RUN)
		return profile->runs.count;
	return record_schemas[kind].table_offset ? record_table(profile, kind)->count : 0;
}

const void *record_at(const struct profile *profile, enum record_kind kind, uint32_t id)
{
	if (kind == RECORD_RUN)
		return &profile->runs.items[id - 1];
	return table_at(record_table(profile, kind), id);
}

bool record_is_valid(const struct profile *profile, enum record_kind kind, const void *record)
{
	for (const struct column *column = record_schemas[kind].columns; column->name; column++) {
		uint64_t value = column_get(column, record);

		if ((column->kind == COLUMN_NAME && value > profile->names.texts.count) ||
		    (column->kind == COLUMN_ID && value > record_count(profile, column->target)) ||
		    (column->kind == COLUMN_WORD && value >= column->words->count))
			return false;
	}
	return true;
}

uint32_t record_store(struct profile *profile, enum record_kind kind, const union record *record)
{
	const struct record_schema *schema = &record_schemas[kind];
	bool added;

	if (kind == RECORD_RUN)
		vec_push(&profile->runs, record->run);
	if (!schema->table_offset)
		return record_count(profile, kind);
	void *stored = table_put(record_table(profile, kind), record, &added);

	if (added)
		memcpy(stored, record, schema->bytes);
	else if (schema->combine)
		schema->combine(stored, record);
	return table_id(record_table(profile, kind), stored);
}

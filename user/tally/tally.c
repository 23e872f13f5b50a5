/* Adding counts: who took them, in which code, on which mapping. */
#include "tally/tally_internal.h"

#include <string.h>
#include <sys/param.h>

#include "process/cgroup.h"
#include "util/scope.h"

enum {
	SITES_BEFORE_POOLING = 1 << 15,
};

_Static_assert(offsetof(struct raw_site, named) == 40, "a key has no padding");

struct tally *tally_create(struct tracker *tracker)
{
	struct tally *tally = mem_alloc(1, sizeof(*tally));

	tally->tracker = tracker;
	tally->profile = profile_create();
	vec_push(&tally->profile->runs, { .tells_kernel_work = true });
	tally->processes = TABLE(struct raw_process, id);
	tally->files = TABLE(struct raw_file, file);
	tally->sites = TABLE(struct raw_site, named);
	tally->stacks = TABLE(struct raw_stack, named);
	tally->mappings = TABLE(struct raw_mapping, start);
	tally->regions = tally->doubtful_regions = TABLE(struct raw_region, site);
	tally->rows = tally->pmu_rows = TABLE(struct profile_row, totals);
	tally->localities = TABLE(struct raw_locality, steps);
	tally->runtimes = TABLE(struct raw_runtime, process);
	tally->objects = TABLE(struct raw_object, named);
	tally->line_accesses = TABLE(struct raw_line_access, access.totals);
	return tally;
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	struct table *tables[] = {
		&tally->processes, &tally->files,	  &tally->sites,
		&tally->stacks,	   &tally->mappings,	  &tally->regions,
		&tally->rows,	   &tally->line_accesses, &tally->doubtful_regions,
		&tally->runtimes,  &tally->objects,	  &tally->localities,
		&tally->pools,	   &tally->pmu_rows
	};

	table_each(struct raw_process, process, &tally->processes)
		vec_free(&process->measured);
	table_each(struct raw_file, file, &tally->files)
		code_file_release(file->file);
	tally_release_runtimes(tally);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		table_clear(tables[i]);
	survey_clear(&tally->last_survey);
	free(tally->trails);
	if (!tally->named)
		profile_destroy(tally->profile);
	free(tally);
}

struct profile *tally_profile(struct tally *tally)
{
	return tally->profile;
}

struct profile_run *tally_run(struct tally *tally)
{
	return &tally->profile->runs.items[0];
}

static name_id optional_name(struct profile *profile, const char *text)
{
	return text && *text ? profile_name(profile, text) : 0;
}

static uint32_t intern_process(struct tally *tally, struct process *process, uint64_t cgroup_id)
{
	const char *cgroup = tracker_cgroup(tally->tracker, process, cgroup_id);
	struct container_names names = container_of_cgroup(cgroup ? cgroup : "");
	scoped_free char *service = service_of_cgroup(cgroup);
	const char *family = process->founder_comm[0] ? process->founder_comm : process->comm;
	struct profile *profile = tally->profile;
	struct profile_process described = {
		.host = tally_run(tally)->host,
		.boot_id = tally_run(tally)->boot_id,
		.pid = process->pid,
		.comm = optional_name(profile, process->comm),
		.cgroup = optional_name(profile, cgroup),
		.container = optional_name(profile, names.container),
		.pod = optional_name(profile, names.pod),
		.exec_count = process->exec_id ?: process->exec_count,
		.start_ticks = process->start_ticks,
		.service = optional_name(profile, service ?: process->java_service ?: family),
		.founder_pid = process->founder_pid,
		.founder_start_ticks = process->founder_start_ticks,
		.heap_start = process->heap_start,
	};

	return table_intern(&profile->processes, &described);
}

struct raw_process *tally_process(struct tally *tally, struct process *process, uint64_t cgroup_id)
{
	struct raw_process key = { .tracker_id = process->id, .cgroup_id = cgroup_id };
	bool added;

	memcpy(key.comm, process->comm, strnlen(process->comm, sizeof(key.comm)));
	struct raw_process *raw = table_put(&tally->processes, &key, &added);

	if (added)
		raw->id = intern_process(tally, process, cgroup_id);
	/* A first sample in its exec did not show it. */
	if (process->heap_start)
		((struct profile_process *)table_at(&tally->profile->processes, raw->id))
			->heap_start = process->heap_start;
	return raw;
}

static uint32_t intern_file(struct tally *tally, struct code_file *file)
{
	if (!file)
		return 0;
	struct raw_file *raw = table_put(&tally->files, &file->id, NULL);

	/* A later sighting may have a descriptor, or a process through which to get one. */
	if (!raw->file || (raw->file->fd < 0 && raw->file != file)) {
		code_file_release(raw->file);
		raw->file = code_file_hold(file);
	}
	return table_id(&tally->files, raw);
}

struct raw_site tally_site_at(struct tally *tally, struct code_place place, enum site_kind kind)
{
	return (struct raw_site){ .file = intern_file(tally, place.file),
				  .offset = place.file ? place.offset : 0,
				  .kind = kind };
}

static struct raw_site sampled_site(struct tally *tally, struct process *process, uint64_t ip,
				    uint32_t flags, uint16_t code_check, uint64_t time_ns)
{
	struct code_place place = tracker_code(tally->tracker, process, ip, time_ns);
	enum site_kind kind = flags & SAMPLE_EXACT_IP ? SITE_EXACT : SITE_TIMER;
	struct raw_site site =
		tally_site_at(tally, place, flags & SAMPLE_SOURCE ? SITE_SOURCE : kind);
	bool is_jit = place.file && place.file->kind == IMAGE_JIT;

	/* Naming finds no operand in compiled code, and so has none to drop. */
	if (flags &
	    (is_jit ? SAMPLE_FETCH : SAMPLE_FETCH | SAMPLE_NO_ACCESS | SAMPLE_STACK_OPERATION))
		site.other_op = flags & SAMPLE_STACK_OPERATION ? OP_STACK : OP_NONE;
	site.code_check = is_jit ? code_check : 0;
	tally_ask_method(tally, process, &site, time_ns);
	return site;
}

uint32_t tally_region_site(struct tally *tally, struct process *process,
			   const struct region_value *region)
{
	struct raw_site site = sampled_site(tally, process, region->ip, region->ip_flags,
					    region->code_check, region->first_ns);

	return table_intern(&tally->sites, &site);
}

/* An index into a global gives a new range at each drain. In a long run, late ones are pooled. */
static uint32_t intern_with_range(struct tally *tally, struct raw_site site, uint64_t low,
				  uint64_t high)
{
	bool added;

	site.has_data_range = true;
	site.key_low = low;
	site.key_high = high;
	if (tally->sites.count >= SITES_BEFORE_POOLING && !table_find(&tally->sites, &site))
		site.key_low = site.key_high = UINT64_MAX;
	struct raw_site *stored = table_put(&tally->sites, &site, &added);

	stored->data_low = added ? low : MIN(low, stored->data_low);
	stored->data_high = MAX(high, stored->data_high);
	return table_id(&tally->sites, stored);
}

/* The data addresses can name a global where the instruction cannot. */
static uint32_t site_with_data(struct tally *tally, struct process *process,
			       const struct count_key *key, const struct count_value *value)
{
	struct raw_site site = sampled_site(tally, process, key->ip, key->flags, value->code_check,
					    value->first_ns);
	uint64_t base;

	site.return_slot = key->return_slot;
	if (!site.file || !address_is_own(key->address_quality) || site.other_op ||
	    is_kernel_address(key->ip) ||
	    !tracker_image_base(tally->tracker, process, key->ip, value->low_address,
				value->first_ns, &base))
		return table_intern(&tally->sites, &site);
	return intern_with_range(tally, site, value->low_address - base,
				 value->high_address - base);
}

uint32_t mapping_flags_of(const struct area *area)
{
	return (area->flags & AREA_WRITE ? MAPPING_WRITE : 0) |
	       (area->flags & AREA_EXEC ? MAPPING_EXEC : 0) |
	       (area->flags & AREA_SHARED ? MAPPING_SHARED : 0) |
	       (area->flags & AREA_HUGETLB ? MAPPING_HUGETLB : 0) |
	       (area->inode ? MAPPING_FILE : 0);
}

/* Its bounds were never told, so they are those of its samples. */
static uint32_t moved_mapping(struct tally *tally, const struct raw_process *raw, uint64_t place,
			      const struct count_value *value)
{
	uint64_t in_page = tally_run(tally)->base_page_bytes - 1;
	struct raw_mapping key = { .place = place,
				   .process = table_id(&tally->processes, raw),
				   .name = profile_name(tally->profile, "[anon]") };
	struct raw_mapping *mapping = table_put(&tally->mappings, &key, NULL);

	mapping->start = MIN(value->low_address & ~in_page, mapping->start ?: UINT64_MAX);
	mapping->end = MAX((value->high_address | in_page) + 1, mapping->end);
	mapping->flags = MAPPING_WRITE;
	return table_id(&tally->mappings, mapping);
}

uint32_t tally_mapping(struct tally *tally, struct process *process, const struct raw_process *raw,
		       const struct count_value *value, bool is_anonymous)
{
	static const struct area kernel = { .name = "[kernel]" };
	const struct area *area = &kernel;

	if (!is_kernel_address(value->low_address)) {
		area = tracker_area(tally->tracker, process, value->low_address, value->first_ns);
		uint64_t moved = is_anonymous ? tracker_moved_place(tally->tracker, process, area,
								    value->low_address)
					      : 0;

		if (moved)
			return moved_mapping(tally, raw, moved, value);
		if (!area)
			return 0;
	}
	struct raw_mapping key = { .place = area->start,
				   .process = table_id(&tally->processes, raw),
				   .name = profile_name(tally->profile, area_name(process, area)) };
	struct area first = *area;

	/* Anonymous memory grows and splits under its samples; it is still of the same kind. */
	if (area != &kernel && value->high_address >= first.end) {
		area = tracker_area(tally->tracker, process, value->high_address, UINT64_MAX);
		if (area ? profile_name(tally->profile, area_name(process, area)) != key.name
			 : !is_anonymous || first.inode)
			return 0;
	}
	struct runtime_area own;

	/* The kernel may have merged it with its neighbours. */
	if (tally_runtime_area(tally, raw, value->low_address, value->high_address + 1, &own)) {
		key.place = MAX(first.start, own.start);
		key.name = profile_name(tally->profile, own.name);
		first.file_offset += key.place - first.start;
		first.end = MIN(first.end, own.end);
	}
	struct raw_mapping *mapping = table_put(&tally->mappings, &key, NULL);

	mapping->start = key.place;
	mapping->end = MAX(first.end, mapping->end);
	mapping->flags = mapping_flags_of(&first);
	mapping->device = first.device;
	mapping->inode = first.inode;
	mapping->file_offset = first.device ? first.file_offset : 0;
	return table_id(&tally->mappings, mapping);
}

/* Hugetlb looks like THP here; naming sets it from the mapping. */
static enum backing backing_of(const struct profile_run *run, const struct count_key *key,
			       uint64_t address)
{
	uint64_t bytes = 1ULL << key->page_shift;

	if (!key->page_shift)
		return BACKING_UNKNOWN;
	if (is_kernel_address(address))
		return bytes == run->base_page_bytes ? BACKING_BASE : BACKING_UNKNOWN;
	if (bytes == run->pmd_page_bytes)
		return BACKING_THP;
	if (bytes > run->pmd_page_bytes)
		return BACKING_HUGETLB;
	if (bytes > run->base_page_bytes || (key->flags & SAMPLE_LARGE_FOLIO))
		return BACKING_MTHP;
	return key->flags & SAMPLE_SMALL_FOLIO ? BACKING_BASE : BACKING_UNKNOWN;
}

static struct access_facts facts_of(const struct profile_run *run, const struct count_key *key,
				    uint64_t address, const struct count_details *details)
{
	return (struct access_facts){
		.node = key->node,
		.op = key->op,
		.address_quality = key->address_quality,
		.page_shift = key->page_shift,
		.page_size_from = key->page_size_from,
		.page_miss = key->page_miss,
		.backing = backing_of(run, key, address),
		.code_page_shift = key->code_page_shift,
		.tlb_page_shift = key->tlb_page_shift,
		.memory = details->memory,
		/* Naming says which part of the fault. */
		.kernel_work = key->flags & SAMPLE_IN_FAULT ? KERNEL_WORK_FAULT : KERNEL_WORK_NONE,
	};
}

static struct totals totals_of_count(const struct count_key *key, const struct count_value *value)
{
	bool is_apart = key->flags & SAMPLE_APART;

	return (struct totals){ value->samples, is_apart ? 0 : value->weight, value->latency_cycles,
				value->latency_samples, is_apart ? value->weight : 0 };
}

static void add_beside(struct tally *tally, const struct profile_row *raw, struct totals totals)
{
	struct profile_row *stored = table_put(&tally->pmu_rows, raw, NULL);
	enum snoop snoop = raw->facts.memory.snoop;

	totals_add(&stored->totals, &totals);
	if (snoop == SNOOP_HITM || snoop == SNOOP_PEER)
		tally_run(tally)->pmu.contended_samples += totals.samples;
}

uint32_t tally_add(struct tally *tally, const struct count_key *key,
		   const struct count_value *value, const struct count_details *details)
{
	struct process *process = tracker_process(tally->tracker, key->pid, value->first_ns);
	struct raw_process *raw = tally_process(tally, process, key->cgroup_id);
	struct count_key checked = *key;
	uint32_t stack = tally_callers(tally, process, &checked, details->stack, value->first_ns);
	struct profile_row row = {
		.run = 1,
		.process = raw->id,
		.site = site_with_data(tally, process, &checked, value),
		.stack = stack,
		.own_type = tally_object(tally, process, &key->object),
		.facts = facts_of(tally_run(tally), key, value->low_address, details),
	};
	struct raw_site *site = table_at(&tally->sites, row.site);
	struct raw_file *file = table_at(&tally->files, site->file);

	site->is_doubtful |= key->flags & SAMPLE_DOUBTFUL;
	if (key->address_quality && key->page_miss != PAGE_MISS_NOT_PRESENT)
		row.mapping =
			tally_mapping(tally, process, raw, value, key->flags & SAMPLE_ANONYMOUS);
	if (key->flags & SAMPLE_BESIDE) {
		add_beside(tally, &row, totals_of_count(key, value));
		return 0;
	}
	if (file)
		file->samples += value->samples;
	raw->samples += value->samples;
	if (key->op == OP_STACK)
		tally_note_push(tally, process, row.mapping, value);
	tally_add_steps(tally, &row, value);
	tally_heat_code(tally, row.process, row.site, key, value);
	struct profile_row *stored = table_put(&tally->rows, &row, NULL);
	struct totals totals = totals_of_count(key, value);

	totals_add(&stored->totals, &totals);
	return table_id(&tally->rows, stored);
}

void tally_add_line_access(struct tally *tally, const struct count_key *key, uint64_t time_ns,
			   const struct profile_line_access *access)
{
	struct process *process = tracker_process(tally->tracker, key->pid, time_ns);
	struct count_value place = { .first_ns = time_ns,
				     .low_address = access->address,
				     .high_address = access->address };
	struct count_key exact = *key;
	struct raw_line_access raw = { tally_object(tally, process, &key->object),
				       !!(key->flags & SAMPLE_BESIDE), *access };

	exact.address_quality = ADDRESS_EXACT;
	raw.access.process =
		tally_process(tally, process, key->cgroup_id ? key->cgroup_id : process->cgroup_id)
			->id;
	raw.access.site = site_with_data(tally, process, &exact, &place);
	struct raw_line_access *stored = table_put(&tally->line_accesses, &raw, NULL);

	line_access_add(&stored->access, access);
}

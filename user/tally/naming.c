/* Describes each raw site once, and moves the raw tables into the profile. */
#include "tally/tally_internal.h"

#include <errno.h>

#include "symbolize/worker_call.h"
#include "util/scope.h"
#include "util/trouble.h"

enum {
	MINOR_ONE_IN = 100, /* of the samples */
};

static const struct raw_file *file_of(const struct tally *tally, const struct raw_site *site)
{
	static const struct raw_file none;

	return table_at(&tally->files, site->file) ?: &none;
}

/* What matters most goes first, in case time runs out. Each change of client takes a new worker. */
static int by_file_and_offset(const void *left, const void *right, void *tally)
{
	const struct raw_site *a = *(struct raw_site *const *)left,
			      *b = *(struct raw_site *const *)right;

	if (a->file == b->file)
		return compare_numbers(a->offset, b->offset);
	const struct raw_file *first = file_of(tally, a), *second = file_of(tally, b);

	return compare_numbers(first->is_minor, second->is_minor) ?: compare_numbers(first->client, second->client)
		       ?: compare_numbers(second->samples, first->samples) ?: compare_numbers(a->file, b->file);
}

static struct profile_site without_operand(const struct profile_site *site, enum access_op op)
{
	return (struct profile_site){
		.offset = site->offset,
		.image = site->image,
		.symbol = site->symbol,
		.symbol_offset = site->symbol_offset,
		.frame = site->frame,
		.kind = site->kind,
		.op = op,
		.type_miss = op == OP_STACK ? TYPE_MISS_STACK_OPERATION : TYPE_MISS_NO_ACCESS,
	};
}

/* A file that went with its short-lived process is too usual to mention. */
static bool warn_if_unread(const struct code_file *file)
{
	const char *cause = NULL;

	if (file->error == -EMFILE)
		cause = "was gone when its turn came, and no descriptor was free to hold it. Raise `ulimit -n`";
	else if (file->error == -EACCES)
		cause = "may not be read by pgbpf. Add CAP_DAC_READ_SEARCH, or allow_other to its FUSE mount";
	else if (file->error == -ESTALE)
		cause = "was overwritten after it ran. Replace a binary by renaming, as `install` does";
	if (cause)
		trouble_warn(cause, "%s, and maybe others, has no names or types: it %s.",
			     file->path, cause);
	return cause || file->error == -EPERM;
}

/* Assembly has no types either, but it has lines once its debug file is there. */
static void name_debug_package(struct profile *profile, struct symbolizer *symbolizer,
			       const struct code_file *file, const struct profile_site *sites,
			       size_t count)
{
	struct profile_image *image = table_at(&profile->images, sites->image);
	bool lacks_dwarf = false;

	for (size_t i = 0; i < count; i++) {
		if (sites[i].frame)
			return;
		lacks_dwarf |= sites[i].type_miss == TYPE_MISS_NO_DEBUG_INFO;
	}
	if (lacks_dwarf && !image->debug_package)
		image->debug_package = profile_name(
			profile, symbolizer_debug_package(symbolizer, file,
							  profile_text(profile, image->build_id)));
}

static void name_sites_of_file(struct tally *tally, struct symbolizer *symbolizer,
			       struct raw_site *const *raw, size_t count)
{
	struct raw_file *file = table_at(&tally->files, raw[0]->file);
	scoped_free struct site_key *keys = mem_alloc(count, sizeof(*keys));
	scoped_free struct profile_site *sites = mem_alloc(count, sizeof(*sites));

	for (size_t i = 0; i < count; i++) {
		keys[i] = (struct site_key){ raw[i]->offset, raw[i]->data_low, raw[i]->data_high,
					     raw[i]->kind, false };
		sites[i] = (struct profile_site){ .kind = raw[i]->kind,
						  .type_miss = TYPE_MISS_NO_CODE };
	}
	if (file) {
		scoped_code_file *opened = code_file_open(file->file);

		file->is_missing = opened->fd < 0;
		file->was_explained = warn_if_unread(opened);
		symbolizer_resolve(symbolizer, opened, keys, count, tally->profile, sites);
		if (file->samples * MINOR_ONE_IN >= tally_run(tally)->taken)
			name_debug_package(tally->profile, symbolizer, opened, sites, count);
	}
	for (size_t i = 0; i < count; i++) {
		raw[i]->guess_is_wrong =
			raw[i]->return_slot && raw[i]->return_slot != sites[i].return_slot;
		tally_name_method(tally, raw[i], &sites[i]);
		if (raw[i]->other_op)
			sites[i] = without_operand(&sites[i], raw[i]->other_op);
		if (file && file->file->kind == IMAGE_KERNEL)
			raw[i]->work = i && sites[i].symbol == sites[i - 1].symbol
					       ? raw[i - 1]->work
					       : kernel_work_of_function(profile_text(
							 tally->profile, sites[i].symbol));
		raw[i]->named = table_intern(&tally->profile->sites, &sites[i]);
	}
}

static void name_sites(struct tally *tally, struct symbolizer *symbolizer)
{
	bool may_run_late = symbolizer_may_run_late(symbolizer);
	VEC(struct raw_site *) sites = { 0 };

	table_each(struct raw_site, site, &tally->sites)
		vec_push(&sites, site);
	table_each(struct raw_file, raw, &tally->files) {
		scoped_code_file *opened = code_file_open(raw->file);

		raw->client = worker_client_of(opened);
		raw->is_minor =
			may_run_late && raw->samples * MINOR_ONE_IN < tally_run(tally)->taken;
	}
	if (sites.count)
		qsort_r(sites.items, sites.count, sizeof(struct raw_site *), by_file_and_offset,
			tally);
	for (size_t first = 0, end = 0; first < sites.count; first = end) {
		while (end < sites.count && sites.items[end]->file == sites.items[first]->file)
			end++;
		symbolizer_set_minor(symbolizer, file_of(tally, sites.items[first])->is_minor);
		name_sites_of_file(tally, symbolizer, sites.items + first, end - first);
	}
	symbolizer_set_minor(symbolizer, false);
	vec_free(&sites);
}

static void drop_address(struct profile_row *row, const struct profile_site *site)
{
	bool no_access = site->op == OP_NONE && site->type_miss != TYPE_MISS_BRANCH_TARGET;

	row->mapping = row->own_type = 0;
	row->facts = (struct access_facts){
		.op = site->op,
		.page_miss = no_access ? PAGE_MISS_NO_ACCESS : PAGE_MISS_BRANCH_TARGET,
		.code_page_shift = row->facts.code_page_shift,
	};
}

/* x86's `rep stosb`, which newer kernels inline into functions of ever new names. */
static bool fills_bytes(const struct tally *tally, uint32_t raw_site)
{
	const struct profile_site *site =
		table_at(&tally->profile->sites, tally_named_site(tally, raw_site));

	return site->op == OP_STORE && site->pattern == PATTERN_STRIDE && site->stride_bytes == 1;
}

static enum kernel_work kernel_work_of(const struct tally *tally, const struct profile_row *raw)
{
	const struct raw_site *site = table_at(&tally->sites, raw->site);
	const struct profile_process *process = table_at(&tally->profile->processes, raw->process);

	/* A fault's own sample is of the code that caused it. */
	if (!site->work.in_fault || tally->profile->runs.items[0].unit == UNIT_FAULTS)
		return KERNEL_WORK_NONE;
	if (raw->facts.kernel_work)
		return site->work.in_fault == KERNEL_WORK_FAULT && fills_bytes(tally, raw->site)
			       ? KERNEL_WORK_ZEROING
			       : site->work.in_fault;
	enum kernel_work of_thread =
		process->heap_start
			? KERNEL_WORK_NONE
			: kernel_work_of_thread(profile_text(tally->profile, process->comm));

	return of_thread ?: site->work.alone;
}

static struct profile_row named_row(const struct tally *tally, struct profile_row row,
				    bool is_beside)
{
	const struct raw_mapping *raw = table_at(&tally->mappings, row.mapping);
	bool was_wrong = !is_beside && tally_recipe_was_wrong(tally, row.site, row.facts.op);
	enum kernel_work work = kernel_work_of(tally, &row);

	row.facts.locality = is_beside ? LOCALITY_UNKNOWN : tally_locality(tally, &row);
	row.stack = tally_named_stack(tally, &row);
	row.site = tally_named_site(tally, row.site);
	row.mapping = raw ? raw->named : 0;
	row.own_type = tally_named_object(tally, row.own_type);
	row.totals = (struct totals){ 0 };
	const struct profile_site *site = table_at(&tally->profile->sites, row.site);
	const struct profile_mapping *mapping = table_at(&tally->profile->mappings, row.mapping);

	if (mapping && (mapping->flags & MAPPING_HUGETLB) && row.facts.page_shift)
		row.facts.backing = BACKING_HUGETLB;
	if (was_wrong)
		drop_address(&row, site);
	else if (row.facts.op == OP_UNKNOWN || (!is_beside && is_typed_as_stack(site)))
		row.facts.op = site->op;
	row.facts.kernel_work = work;
	return row;
}

struct profile_row tally_row(const struct tally *tally, uint32_t id)
{
	return named_row(tally, *(struct profile_row *)table_at(&tally->rows, id), false);
}

static void name_pmu_rows(struct tally *tally)
{
	table_each(const struct profile_row, raw, &tally->pmu_rows) {
		struct profile_row key = named_row(tally, *raw, true);
		struct profile_row *row = table_put(&tally->profile->pmu_rows, &key, NULL);

		totals_add(&row->totals, &raw->totals);
	}
}

static void name_rows(struct tally *tally)
{
	table_each(struct profile_row, raw, &tally->rows) {
		if (!raw->totals.samples)
			continue;
		struct profile_row key = tally_row(tally, table_id(&tally->rows, raw));
		struct profile_row *row = table_put(&tally->profile->rows, &key, NULL);

		totals_add(&row->totals, &raw->totals);
	}
}

static void name_line_accesses(struct tally *tally)
{
	table_each(const struct raw_line_access, line, &tally->line_accesses) {
		const struct profile_line_access *raw = &line->access;
		struct profile_line_access key = *raw;

		key.site = tally_named_site(tally, raw->site);
		const struct profile_site *site = table_at(&tally->profile->sites, key.site);
		bool is_load_to_update = key.op == OP_RMW && site->op == OP_LOAD;

		if (!line->is_beside && !is_load_to_update &&
		    tally_recipe_was_wrong(tally, raw->site, key.op))
			continue;
		key.site = tally_site_with_type(tally, key.site,
						tally_named_object(tally, line->object));
		struct profile_line_access *access =
			table_put(line->is_beside ? &tally->profile->pmu_line_accesses
						  : &tally->profile->line_accesses,
				  &key, NULL);

		line_access_add(access, raw);
	}
}

struct profile *tally_name(struct tally *tally, struct symbolizer *symbolizer)
{
	tally_name_objects(tally, symbolizer);
	tally_measure_memory(tally);
	name_sites(tally, symbolizer);
	tally_name_stacks(tally);
	tally_name_mappings(tally);
	tally_pool_steps(tally);
	name_rows(tally);
	name_pmu_rows(tally);
	tally_name_regions(tally);
	tally_type_regions(tally);
	name_line_accesses(tally);
	tally_warn_of_unnamed(tally);
	tally->named = true;
	return tally->profile;
}

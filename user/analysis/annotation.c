#include "analysis/annotation.h"

#include "profile/own_frame.h"
#include "util/bisect.h"
#include "util/scope.h"

/* Where the samples of a site belong. */
struct place {
	uint32_t function; /* an index plus 1, or 0 */
	uint64_t offset;
	bool is_known;
};

static const struct profile_site *site_at(const struct annotation *annotation, uint32_t id)
{
	return table_at(&annotation->profile->sites, id);
}

static bool is_wanted(const struct annotation *annotation, name_id name)
{
	return name &&
	       annotation->is_wanted(annotation->context, profile_text(annotation->profile, name));
}

/* The outermost, or NULL. */
static const struct profile_frame *wanted_frame(const struct annotation *annotation, uint32_t site)
{
	const struct table *frames = &annotation->profile->frames;
	const struct profile_frame *found = NULL;

	for (const struct profile_frame *frame = table_at(frames, site_at(annotation, site)->frame);
	     frame; frame = table_at(frames, frame->outer))
		if (is_wanted(annotation, frame->function))
			found = frame;
	return found;
}

static bool is_wanted_site(const struct annotation *annotation, uint32_t site)
{
	return is_wanted(annotation, site_at(annotation, site)->symbol) ||
	       wanted_frame(annotation, site);
}

/* The wanted function, if the site lies only in a copy of it that was inlined. */
static name_id inlined_at(const struct annotation *annotation, uint32_t site)
{
	const struct profile_frame *frame = wanted_frame(annotation, site);

	return frame && frame->outer && !is_wanted(annotation, site_at(annotation, site)->symbol)
		       ? frame->function
		       : 0;
}

static int compare_sites(const void *left, const void *right, void *context)
{
	const uint32_t *a = left, *b = right;

	return compare_numbers(site_at(context, *a)->offset, site_at(context, *b)->offset)
		       ?: compare_numbers(*a, *b);
}

/* A flag for each site, by its id. */
static bool *sites_in(const struct annotation *annotation, const struct table *rows)
{
	bool *is_sampled = mem_alloc(annotation->profile->sites.count + 1, sizeof(*is_sampled));

	table_each(const struct profile_row, row, rows)
		is_sampled[row->site] |= row->totals.samples > 0;
	return is_sampled;
}

site_list annotation_sites(const struct annotation *annotation, uint32_t image)
{
	const struct profile *profile = annotation->profile;
	scoped_free bool *is_sampled = sites_in(annotation, &profile->rows);
	scoped_free bool *is_measured = sites_in(annotation, &profile->pmu_rows);
	site_list sites = { 0 };

	for (uint32_t id = 1; id <= profile->sites.count; id++)
		if ((is_sampled[id] || is_measured[id]) &&
		    site_at(annotation, id)->image == image && is_wanted_site(annotation, id))
			vec_push(&sites, id);
	if (sites.count)
		qsort_r(sites.items, sites.count, sizeof(*sites.items), compare_sites,
			(void *)annotation);
	return sites;
}

/* Its index plus 1. The slices of one function share an entry. */
static uint32_t add_function(struct annotation *annotation, uint32_t site, uint64_t entry,
			     enum code_miss miss)
{
	const struct profile_site *first = site_at(annotation, site);
	struct annotated_function added = {
		.image = first->image,
		.symbol = first->symbol,
		.inlined = inlined_at(annotation, site),
		.entry = entry,
		.miss = miss,
		.lines = TABLE(struct annotated_line, text),
		.files = TABLE(struct annotated_file, path),
	};

	vec_each(known, &annotation->functions)
		if (known->image == added.image && known->entry == entry && known->miss == miss)
			return known - annotation->functions.items + 1;
	vec_push(&annotation->functions, added);
	return annotation->functions.count;
}

static void add_listing(struct annotation *annotation, const site_list *sites,
			const struct listing *listing, struct place *places)
{
	uint32_t id = add_function(annotation, sites->items[listing->waits.items->query],
				   listing->entry, CODE_MISS_NONE);
	struct annotated_function *function = &annotation->functions.items[id - 1];

	function->directory = listing->directory;
	function->is_partial |= listing->is_partial;
	vec_each(insn, &listing->insns) {
		bool is_next = insn > listing->insns.items &&
			       insn->address == insn[-1].address + insn[-1].bytes;

		vec_push(&function->insns, { insn->address, insn->target, insn->text, insn->site,
					     .row.site = insn->site, .follows_gap = !is_next });
		if (insn->address == listing->entry)
			function->symbol =
				site_at(annotation, insn->site)->symbol ?: function->symbol;
	}
	vec_each(wait, &listing->waits)
		places[sites->items[wait->query]] =
			(struct place){ id, wait->offset, wait->is_known };
}

static void add_bare_site(struct annotation *annotation, uint32_t id, enum code_miss miss,
			  struct place *places)
{
	const struct profile_site *site = site_at(annotation, id);
	/* A runtime compiles one method to many places, and tells no offsets in them. */
	uint64_t entry =
		miss == CODE_MISS_NO_FILE ? site->symbol : site->offset - site->symbol_offset;
	uint32_t function = add_function(annotation, id, entry, miss);
	struct annotated_function *into = &annotation->functions.items[function - 1];
	const struct annotated_insn *last = vec_last(&into->insns);

	if (!last || site_at(annotation, last->site)->offset != site->offset)
		vec_push(&into->insns, { .site = id, .row.site = id });
	places[id] = (struct place){ function, site->offset, true };
}

static int compare_offsets(const void *left, const void *right, void *context)
{
	const struct annotated_insn *a = left, *b = right;

	return compare_sites(&a->site, &b->site, context);
}

/* The instructions are in order of offset. */
static struct annotated_insn *insn_at(const struct annotation *annotation,
				      const struct annotated_function *function, uint64_t offset)
{
	struct annotated_insn *insns = function->insns.items;
	size_t count = function->insns.count;

	return &insns[bisect(at, count - 1, site_at(annotation, insns[at].site)->offset < offset)];
}

static void count_by(struct key_list keys, const struct profile *profile,
		     const struct profile_row *row, struct query **query)
{
	struct key_value values[KEY_COUNT];

	*query = *query ?: query_create(keys, NULL);
	for (size_t i = 0; i < keys.count; i++)
		values[keys.items[i]] = key_value_of(keys.items[i], profile, row);
	query_add_values(*query, values, &row->totals);
}

static void add_measurement(const struct profile *profile, struct annotated_insn *insn,
			    const struct profile_row *row)
{
	if (row->facts.memory.level || row->facts.memory.tlb_hit || row->totals.latency_samples)
		count_by(KEYS(KEY_LEVEL, KEY_TLB), profile, row, &insn->measured);
}

static void add_row(const struct profile *profile, struct annotated_insn *insn,
		    const struct profile_row *row)
{
	const struct profile_site *own = table_at(&profile->sites, insn->site);
	struct profile_row typed = *row;

	/* The debug info may have come since it was sampled. */
	if (own->type && !profile_row_data(profile, row).type)
		typed.site = insn->site;
	if (row->totals.weight >= insn->row.totals.weight)
		insn->row = typed;
	totals_add(&insn->totals, &row->totals);
	count_by(KEYS(KEY_DATA, KEY_PAGE_SIZE, KEY_LOCALITY), profile, &typed, &insn->samples);
	add_measurement(profile, insn, row);
}

static void add_pmu_beside(struct annotation *annotation, const struct place *places)
{
	table_each(const struct profile_row, row, &annotation->profile->pmu_rows) {
		const struct place *place = &places[row->site];

		if (place->is_known)
			add_measurement(annotation->profile,
					insn_at(annotation,
						&annotation->functions.items[place->function - 1],
						place->offset),
					row);
	}
}

static void add_samples(struct annotation *annotation, const struct place *places)
{
	table_each(const struct profile_row, row, &annotation->profile->rows) {
		const struct place *place = &places[row->site];

		if (!place->function || !row->totals.samples)
			continue;
		struct annotated_function *function =
			&annotation->functions.items[place->function - 1];
		struct annotated_insn *insn = insn_at(annotation, function, place->offset);

		totals_add(&function->totals, &row->totals);
		if (place->is_known) {
			add_row(annotation->profile, insn, row);
		} else {
			totals_add(&insn->before, &row->totals);
			insn->before_miss = site_at(annotation, row->site)->type_miss;
		}
	}
}

void annotation_add(struct annotation *annotation, const site_list *sites,
		    const struct listing *listings, size_t listing_count, enum code_miss miss)
{
	scoped_free struct place *places =
		mem_alloc(annotation->profile->sites.count + 1, sizeof(*places));
	scoped_free bool *is_sampled = sites_in(annotation, &annotation->profile->rows);

	for (size_t i = 0; i < listing_count; i++)
		add_listing(annotation, sites, &listings[i], places);
	vec_each(site, sites)
		if (!places[*site].function && is_sampled[*site])
			add_bare_site(annotation, *site, miss, places);
	vec_each(function, &annotation->functions)
		qsort_r(function->insns.items, function->insns.count, sizeof(struct annotated_insn),
			compare_offsets, annotation);
	add_samples(annotation, places);
	add_pmu_beside(annotation, places);
}

static void keep_inlined_code(const struct annotation *annotation,
			      struct annotated_function *function)
{
	size_t kept = 0;
	bool has_gap = false;

	vec_each(insn, &function->insns) {
		if (!insn->samples && !insn->measured && !insn->before.samples &&
		    !wanted_frame(annotation, insn->site)) {
			has_gap = true;
			continue;
		}
		insn->follows_gap |= has_gap;
		has_gap = false;
		function->insns.items[kept++] = *insn;
	}
	function->insns.count = kept;
}

/* Cold parts usually lie before the rest. */
static int compare_entry_first(const void *left, const void *right, void *context)
{
	const struct annotated_insn *a = left, *b = right;
	uint64_t entry = *(const uint64_t *)context;

	return compare_numbers(a->address - entry, b->address - entry);
}

/* The user's own line, but none outside the wanted function. Library code has its innermost. */
static const struct profile_frame *frame_of(const struct annotation *annotation, uint32_t site)
{
	const struct table *frames = &annotation->profile->frames;
	const struct profile_frame *own = profile_own_frame(annotation->profile, site, 0);
	const struct profile_frame *wanted = wanted_frame(annotation, site), *innermost = NULL;

	for (const struct profile_frame *frame = table_at(frames, site_at(annotation, site)->frame);
	     frame; frame = frame == wanted ? NULL : table_at(frames, frame->outer)) {
		if (frame == own)
			return own;
		if (!innermost && frame->file && frame->line)
			innermost = frame;
	}
	return innermost;
}

/* The line of an accessor in some header says little about the function that calls it. */
static const struct profile_frame *home_of(const struct annotation *annotation, uint32_t site,
					   const struct profile_frame *frame)
{
	const struct profile_frame *wanted = wanted_frame(annotation, site);
	const struct table *frames = &annotation->profile->frames;
	const struct profile_frame *top = wanted ?: frame, *home = frame;

	while (!wanted && top->outer)
		top = table_at(frames, top->outer);
	while (home && (home->file != top->file || !home->line))
		home = table_at(frames, home->outer);
	return home && home->file ? home : frame;
}

static struct annotated_line *line_of(struct annotated_function *function,
				      const struct profile_frame *frame)
{
	struct annotated_line key = { .file = frame->file, .number = frame->line };

	table_put(&function->files, &frame->file, NULL);
	return table_put(&function->lines, &key, NULL);
}

static void add_lines(const struct annotation *annotation, struct annotated_function *function,
		      struct annotated_insn *insn)
{
	const struct profile_frame *frame = frame_of(annotation, insn->site);

	if (!frame)
		return;
	struct annotated_line *line = line_of(function, frame);

	insn->frame = table_id(&annotation->profile->frames, frame);
	insn->line = table_id(&function->lines, line);
	totals_add(&line->totals, &insn->totals);

	line = line_of(function, home_of(annotation, insn->site, frame));
	insn->home = table_id(&function->lines, line);
	if (!line->home_totals.samples ||
	    insn->totals.weight > function->insns.items[line->heaviest_insn].totals.weight)
		line->heaviest_insn = insn - function->insns.items;
	totals_add(&line->home_totals, &insn->totals);
}

static int compare_functions(const void *left, const void *right)
{
	const struct annotated_function *a = left, *b = right;

	return compare_numbers(b->totals.weight, a->totals.weight) ?: compare_numbers(b->totals.samples, a->totals.samples) ?: compare_numbers(a->image, b->image) ?: compare_numbers(a->entry, b->entry);
}

static void function_clear(struct annotated_function *function)
{
	vec_each(insn, &function->insns) {
		query_destroy(insn->samples);
		query_destroy(insn->measured);
	}
	vec_free(&function->insns);
	table_clear(&function->lines);
	table_clear(&function->files);
}

void annotation_finish(struct annotation *annotation)
{
	vec_each(function, &annotation->functions) {
		if (function->inlined)
			keep_inlined_code(annotation, function);
		if (!function->miss)
			qsort_r(function->insns.items, function->insns.count,
				sizeof(struct annotated_insn), compare_entry_first,
				&function->entry);
		vec_each(insn, &function->insns)
			add_lines(annotation, function, insn);
	}
	vec_sort(&annotation->functions, compare_functions);
	/* Those that only a PMU beside the timer saw have no share. */
	while (annotation->functions.count && !vec_last(&annotation->functions)->totals.samples)
		function_clear(&annotation->functions.items[--annotation->functions.count]);
}

void annotation_clear(struct annotation *annotation)
{
	vec_each(function, &annotation->functions)
		function_clear(function);
	vec_free(&annotation->functions);
	query_destroy(annotation->all);
	profile_destroy(annotation->profile);
}

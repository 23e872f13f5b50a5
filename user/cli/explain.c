#include "cli/explain.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "cli/sampled_code.h"
#include "collect/kernel_reader.h"
#include "output/explanation.h"
#include "profile/merge.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	DEFAULT_LOCATIONS = 3,
	EXPLAINED_PARTS = PART_ROWS | PART_FRAMES | PART_OFFSETS,
};

static int compare_heaviest_first(const void *left, const void *right)
{
	const struct explanation *a = left, *b = right;

	return compare_numbers(b->samples, a->samples) ?: compare_numbers(a->site, b->site);
}

/* Fills `found`, which has room for every site, and returns how many have samples. */
static size_t rank_sites(const struct profile *profile, struct explanation *found)
{
	size_t count = 0;

	table_each(const struct profile_row, row, &profile->rows) {
		if (!row->site)
			continue;
		count += !found[row->site - 1].site;
		found[row->site - 1].site = table_at(&profile->sites, row->site);
		found[row->site - 1].samples += row->totals.samples;
	}
	qsort(found, profile->sites.count, sizeof(*found), compare_heaviest_first);
	return count;
}

static int reach_kernel(const struct profile *profile, const struct explanation *found,
			size_t count, struct symbolizer_options *options)
{
	for (size_t i = 0; i < count; i++) {
		const struct profile_image *image =
			table_at(&profile->images, found[i].site->image);

		if (!image || image->kind != IMAGE_KERNEL)
			continue;
		if (profile_is_from_this_boot(profile))
			return kernel_reader_open(options);
		return fail(
			-ENOENT,
			"kernel code can be explained only on the machine that was sampled, until it reboots.");
	}
	return 0;
}

static int find_steps(struct symbolizer *symbolizer, const struct profile *profile,
		      struct explanation *explanation)
{
	const struct profile_site *site = explanation->site;
	const struct profile_image *image = table_at(&profile->images, site->image);

	if (!image || image->kind == IMAGE_JIT || image->kind == IMAGE_VDSO) {
		explanation->steps = str_copy("This code has no file with debug info.\n");
		return 0;
	}
	scoped(sampled_file_close) struct code_file file = sampled_file_open(profile, image);
	struct site_key query = sampled_site_key(site);

	if (sampled_file_may_match(symbolizer, &file, profile, site))
		explanation->steps = symbolizer_explain(symbolizer, &file, &query);
	if (explanation->steps)
		return 0;
	return fail(
		-ENOENT,
		"%s is missing, or is not the build that was sampled (build id %s). Put that one in a --debug-dir.",
		file.path, file.build_id ?: "none");
}

static int explain_profile(const struct profile *profile, const char *location,
			   const struct input_options *inputs, const struct report_options *report,
			   FILE *out)
{
	scoped_free struct explanation *found = mem_alloc(profile->sites.count, sizeof(*found));
	scoped(kernel_reader_close) struct symbolizer_options options = input_naming(inputs);
	size_t count = rank_sites(profile, found), most = report->top ?: DEFAULT_LOCATIONS;

	if (!count)
		return fail(-ENOENT, "no sample fell on %s. `--sort symoff` lists the locations.",
			    location);
	count = count < most ? count : most;
	int error = reach_kernel(profile, found, count, &options);
	struct symbolizer *symbolizer = symbolizer_create(&options);

	for (size_t i = 0; !error && i < count; i++)
		error = find_steps(symbolizer, profile, &found[i]);
	symbolizer_destroy(symbolizer);
	if (!error && report->format == FORMAT_JSON)
		explanations_write_json(profile, found, count, out);
	else if (!error)
		explanations_write_text(profile, found, count, out);
	for (size_t i = 0; i < count; i++)
		free(found[i].steps);
	return error;
}

struct merging {
	struct profile *into;
	const struct filter *filter;
};

static void add_profile(void *context, const struct profile *profile)
{
	const struct merging *merging = context;

	profile_merge_sites(merging->into, profile, EXPLAINED_PARTS, merging->filter);
}

int explain_inputs(const char *location, struct operands paths, const struct input_options *inputs,
		   struct report_options *report, FILE *out)
{
	const char *plus = strrchr(location, '+');
	bool has_offset = plus && isdigit((unsigned char)plus[1]);
	scoped_free char *condition =
		str_format("%s=%s", has_offset ? "symoff" : "symbol", location);
	scoped_profile *profile = profile_create();

	if (report->sort.count || (report->format != FORMAT_TEXT && report->format != FORMAT_JSON))
		return fail(EXIT_USAGE, "--explain prints text or JSON, and takes no --sort.");
	if (filter_add(&report->where, condition))
		return EXIT_USAGE;
	return inputs_each(paths, inputs, EXPLAINED_PARTS | filter_parts(&report->where),
			   add_profile, &(struct merging){ profile, &report->where })
		       ?: explain_profile(profile, location, inputs, report, out);
}

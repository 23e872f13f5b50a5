#include "cli/annotate_code.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "cli/sampled_code.h"
#include "collect/kernel_reader.h"
#include "symbolize/source_file.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	LONGEST_LINE_BYTES = 512
};

/* Of one image. */
struct origin {
	struct provenance provenance;
	uint64_t built_unix_ns; /* or a later time */
};

struct filling {
	struct annotation *annotation;
	struct symbolizer *symbolizer;
	enum code_miss kernel_miss;
	struct origin *origins; /* by image */
};

static enum code_miss reach_kernel(const struct profile *profile,
				   struct symbolizer_options *options)
{
	bool is_wanted = false;
	char cause[256];

	table_each(const struct profile_image, image, &profile->images)
		is_wanted |= image->kind == IMAGE_KERNEL;
	if (!is_wanted || !profile_is_from_this_boot(profile))
		return CODE_MISS_OTHER_BOOT;
	log_capture_errors(cause, sizeof(cause));
	int error = kernel_reader_open(options);

	log_capture_errors(NULL, 0);
	if (error)
		log_debug("%s", cause);
	return error ? CODE_MISS_PRIVILEGES : CODE_MISS_NONE;
}

/* 0 if there is no file. */
static uint64_t modified_unix_ns(const struct code_file *file)
{
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status))
		return 0;
	return status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
}

/* Why it cannot be listed, as far as that shows before a worker tries. */
static enum code_miss check_file(const struct filling *filling, const struct code_file *file,
				 uint32_t site)
{
	const struct profile *profile = filling->annotation->profile;

	if (file->kind == IMAGE_KERNEL)
		return filling->kernel_miss;
	if (file->kind != IMAGE_FILE)
		return CODE_MISS_NO_FILE;
	if (file->build_id)
		return CODE_MISS_NONE;
	if (file->fd < 0)
		return CODE_MISS_MISSING;
	/* A new build can have other code in the same places. */
	if (modified_unix_ns(file) > filling->annotation->all->runs.last_unix_ns ||
	    !sampled_file_may_match(filling->symbolizer, file, profile,
				    table_at(&profile->sites, site)))
		return CODE_MISS_OTHER_BUILD;
	return CODE_MISS_NONE;
}

static struct listed_code list_code(const struct filling *filling, const struct code_file *file,
				    uint32_t image, const site_list *sites)
{
	struct profile *profile = filling->annotation->profile;
	scoped_free struct site_key *keys = mem_alloc(sites->count, sizeof(*keys));

	for (size_t i = 0; i < sites->count; i++)
		keys[i] = sampled_site_key(table_at(&profile->sites, sites->items[i]));
	return symbolizer_list(filling->symbolizer, file, keys, sites->count, profile, image);
}

static enum code_miss why_unlisted(const struct code_file *file, const struct listed_code *code)
{
	if (!code->is_absent || file->kind == IMAGE_KERNEL)
		return CODE_MISS_UNDECODED;
	return file->fd < 0 ? CODE_MISS_MISSING : CODE_MISS_OTHER_BUILD;
}

static void add_image(const struct filling *filling, uint32_t id, const site_list *sites)
{
	struct annotation *annotation = filling->annotation;
	const struct profile *profile = annotation->profile;
	scoped(sampled_file_close) struct code_file file =
		sampled_file_open(profile, table_at(&profile->images, id));
	enum code_miss miss = check_file(filling, &file, sites->items[0]);
	struct listed_code code =
		miss ? (struct listed_code){ 0 } : list_code(filling, &file, id, sites);
	/* The file at that path may be a later build, and the sampled one in a --debug-dir. */
	uint64_t sampled_ns = annotation->all->runs.last_unix_ns;

	filling->origins[id] =
		(struct origin){ code.provenance,
				 MIN(modified_unix_ns(&file) ?: sampled_ns, sampled_ns) };
	annotation_add(annotation, sites, code.listings.items, code.listings.count,
		       miss ?: why_unlisted(&file, &code));
	vec_each(listing, &code.listings)
		listing_clear(listing);
	vec_free(&code.listings);
}

static enum source_miss source_miss_of(int error)
{
	if (error == -ENOENT)
		return SOURCE_MISS_MISSING;
	if (error == -EACCES)
		return SOURCE_MISS_DENIED;
	return error ? SOURCE_MISS_NOT_TEXT : SOURCE_MISS_NONE;
}

static void read_source(struct profile *profile, struct annotated_function *function,
			struct annotated_file *file, const struct source_search *search,
			uint64_t built_unix_ns)
{
	scoped(source_file_clear) struct source_file source;

	file->miss = source_miss_of(
		source_file_read(search, profile_text(profile, file->name), &source));
	file->path = profile_name(profile, source.path);
	file->is_newer = source.modified_unix_ns > built_unix_ns;
	table_each(struct annotated_line, line, &function->lines) {
		if (line->file != file->name || line->number > source.lines.count)
			continue;
		scoped_free char *text = str_format("%.*s", LONGEST_LINE_BYTES,
						    source.lines.items[line->number - 1]);

		line->text = profile_name(profile, text);
	}
}

static void read_sources(struct profile *profile, struct annotated_function *function,
			 const struct origin *origin, const text_list *folders)
{
	struct source_search search = { &origin->provenance,
					profile_text(profile, function->directory), folders->items,
					folders->count };

	table_each(struct annotated_file, file, &function->files)
		if (function->miss)
			file->miss = SOURCE_MISS_NO_CODE;
		else
			read_source(profile, function, file, &search, origin->built_unix_ns);
}

void annotation_fill(struct annotation *annotation, const struct input_options *inputs,
		     const text_list *source_dirs, size_t shown)
{
	struct profile *profile = annotation->profile;
	scoped(kernel_reader_close) struct symbolizer_options options = input_naming(inputs);
	scoped_free struct origin *origins = mem_alloc(profile->images.count + 1, sizeof(*origins));
	struct filling filling = { annotation, .kernel_miss = reach_kernel(profile, &options),
				   .origins = origins };

	filling.symbolizer = symbolizer_create(&options);
	for (uint32_t image = 1; image <= profile->images.count; image++) {
		site_list sites = annotation_sites(annotation, image);

		if (sites.count)
			add_image(&filling, image, &sites);
		vec_free(&sites);
	}
	symbolizer_destroy(filling.symbolizer);
	annotation_finish(annotation);
	for (size_t i = 0; i < MIN(shown, annotation->functions.count); i++) {
		struct annotated_function *function = &annotation->functions.items[i];

		read_sources(profile, function, &origins[function->image], source_dirs);
	}
}

#include "symbolize/retype.h"

#include "symbolize/symbolizer.h"
#include "util/log.h"
#include "util/scope.h"

struct retyper {
	struct symbolizer *symbolizer;
	const char *option; /* that asked for it */
	bool has_helped;
	char *busiest_lacking; /* the binary with the most sites that are still untyped */
	size_t lacking_sites;
};

typedef VEC(uint32_t) id_list;

struct retyper *retyper_create(const struct symbolizer_options *options)
{
	struct retyper *retyper = mem_alloc(1, sizeof(*retyper));

	retyper->symbolizer = symbolizer_create(options);
	retyper->option = options->debug_dir_count ? "--debug-dir" : "--debuginfod";
	return retyper;
}

void retyper_finish(struct retyper *retyper)
{
	if (!retyper)
		return;
	if (!retyper->has_helped && retyper->busiest_lacking)
		log_warning("%s added nothing; %s", retyper->option, retyper->busiest_lacking);
	symbolizer_destroy(retyper->symbolizer);
	free(retyper->busiest_lacking);
	free(retyper);
}

static bool lacks_debug_info(const struct profile_site *site)
{
	return site->type_miss == TYPE_MISS_NO_DEBUG_INFO ||
	       site->type_miss == TYPE_MISS_BAD_DEBUG_INFO ||
	       site->type_miss == TYPE_MISS_NO_CODE || site->type_miss == TYPE_MISS_UNREAD;
}

static void note_lacking(struct retyper *retyper, const struct code_file *file, size_t sites,
			 bool has_code)
{
	if (sites <= retyper->lacking_sites)
		return;
	retyper->lacking_sites = sites;
	free(retyper->busiest_lacking);
	if (file->build_id)
		retyper->busiest_lacking = str_format(
			"%s needs %s with build id %s", file->path,
			has_code ? "its debug file" : "its executable and its debug file",
			file->build_id);
	else
		retyper->busiest_lacking = str_format(
			"%s has no build id to know its files by; link it with -Wl,--build-id",
			file->path);
}

/*
 * A sample that had no data access, such as a fault on code, gains only its place in the source. So
 * does one that has its object's class, and no other type.
 */
static struct profile_site improved(const struct profile_site *old,
				    const struct profile_site *fresh)
{
	bool has_no_data = old->type_miss == TYPE_MISS_NO_ACCESS ||
			   old->type_miss == TYPE_MISS_STACK_OPERATION;
	struct profile_site site = has_no_data || (old->type && !fresh->type) ? *old : *fresh;

	site.image = old->image;
	site.symbol = fresh->symbol;
	site.symbol_offset = fresh->symbol_offset;
	site.frame = fresh->frame;
	return site;
}

/* `ids` are the untyped sites of one image; `sites` is a copy of all, by id less 1. */
static void retype_image(struct retyper *retyper, struct profile *profile, const id_list *ids,
			 struct profile_site *sites)
{
	const struct profile_image *image =
		table_at(&profile->images, sites[ids->items[0] - 1].image);
	const struct code_file file = { .kind = IMAGE_FILE,
					.path = profile_text(profile, image->path) ?: "",
					.fd = -1,
					.root_fd = -1,
					.build_id = profile_text(profile, image->build_id) };
	scoped_free struct site_key *queries = mem_alloc(ids->count, sizeof(*queries));
	scoped_free struct profile_site *fresh = mem_alloc(ids->count, sizeof(*fresh));
	bool has_code = false;

	for (size_t i = 0; i < ids->count; i++) {
		queries[i].offset = sites[ids->items[i] - 1].offset;
		queries[i].kind = sites[ids->items[i] - 1].kind;
	}
	symbolizer_resolve(retyper->symbolizer, &file, queries, ids->count, profile, fresh);
	for (size_t i = 0; i < ids->count; i++) {
		struct profile_site *site = &sites[ids->items[i] - 1];

		has_code |= fresh[i].symbol != 0;
		if (fresh[i].frame || (fresh[i].symbol && !site->symbol)) {
			retyper->has_helped |= fresh[i].frame && lacks_debug_info(site);
			*site = improved(site, &fresh[i]);
		}
	}
	note_lacking(retyper, &file, ids->count, has_code);
}

/* Where two sites would become one, the second stays as it was, so that no id moves. */
static void replace_sites(struct profile *profile, const struct profile_site *sites)
{
	struct table replaced = TABLE_SET(struct profile_site);

	for (uint32_t id = 1; id <= profile->sites.count; id++) {
		const struct profile_site *site = &sites[id - 1];

		if (table_find(&profile->sites, site) || table_find(&replaced, site))
			site = table_at(&profile->sites, id);
		table_intern(&replaced, site);
	}
	table_clear(&profile->sites);
	profile->sites = replaced;
}

void retyper_apply(struct retyper *retyper, struct profile *profile)
{
	uint32_t image_count = profile->images.count;
	scoped_free struct profile_site *sites = mem_alloc(profile->sites.count, sizeof(*sites));
	scoped_free id_list *untyped = mem_alloc(image_count + 1, sizeof(*untyped));
	scoped_free bool *is_lacking = mem_alloc(image_count + 1, sizeof(*is_lacking));

	for (uint32_t id = 1; id <= profile->sites.count; id++) {
		const struct profile_site *site = table_at(&profile->sites, id);
		const struct profile_image *image = table_at(&profile->images, site->image);

		sites[id - 1] = *site;
		if (image && image->kind == IMAGE_FILE &&
		    (!site->type || site->type_from == TYPE_FROM_OBJECT)) {
			vec_push(&untyped[site->image], id);
			is_lacking[site->image] |= lacks_debug_info(site);
		}
	}
	for (uint32_t image = 1; image <= image_count; image++) {
		if (is_lacking[image])
			retype_image(retyper, profile, &untyped[image], sites);
		vec_free(&untyped[image]);
	}
	replace_sites(profile, sites);
}

#include "resolve/symbolizer.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "profile/words.h"
#include "resolve/cache.h"
#include "resolve/cache_dir.h"
#include "resolve/errand.h"
#include "resolve/kernel_recipes.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	MAX_KEYS_IN_JOB = 100000,
	MAX_BROKEN_FILES = 1024,
	MAX_WHOLE_FUNCTION_BYTES = 4 << 20,
};

#define LISTING_LIFE_NS (5 * NS_PER_SECOND)

static const struct worker_limits recipe_limits = { .step_cpu_ns = 3 * NS_PER_SECOND,
						    .step_wall_ns = 10 * NS_PER_SECOND,
						    .job_cpu_ns = 3 * NS_PER_SECOND };
static const struct worker_limits describe_limits = { .step_cpu_ns = 10 * NS_PER_SECOND,
						      .step_wall_ns = 60 * NS_PER_SECOND,
						      .job_cpu_ns = 60 * NS_PER_SECOND };

struct symbolizer {
	struct symbolizer_options options;
	struct places *places;
	/* symbolizer_recipes alone uses these, */
	struct worker_link recipe_worker;
	struct kernel_recipes kernel_recipes;
	struct table broken_files; /* ids */
	/* and the other calls these. */
	struct worker_link describe_worker;
	struct cache *cache;
	uint64_t own_identity, listed_ns;
};

typedef VEC(struct site_key) key_list;

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = mem_alloc(1, sizeof(*symbolizer));

	symbolizer->options = *options;
	symbolizer->cache = cache_create();
	symbolizer->places = places_create(options->debug_dirs, options->debug_dir_count,
					   cache_directory_fd(symbolizer->cache));
	symbolizer->kernel_recipes.options = &symbolizer->options;
	symbolizer->kernel_recipes.places = symbolizer->places;
	symbolizer->listed_ns = now_ns();
	symbolizer->recipe_worker.limits = recipe_limits;
	symbolizer->describe_worker.limits = describe_limits;
	pthread_mutex_init(&symbolizer->recipe_worker.lock, NULL);
	pthread_mutex_init(&symbolizer->describe_worker.lock, NULL);
	symbolizer->broken_files = TABLE_SET(uint64_t);
	symbolizer->own_identity = cache_dir_own_identity();
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	worker_link_stop(&symbolizer->recipe_worker);
	worker_link_stop(&symbolizer->describe_worker);
	kernel_recipes_close(&symbolizer->kernel_recipes);
	places_destroy(symbolizer->places);
	cache_destroy(symbolizer->cache);
	table_clear(&symbolizer->broken_files);
	free(symbolizer);
}

void symbolizer_usage(struct symbolizer *symbolizer, uint64_t *cpu_ns, uint64_t *peak_bytes)
{
	*cpu_ns = *peak_bytes = 0;
	worker_link_usage(&symbolizer->recipe_worker, cpu_ns, peak_bytes);
	worker_link_usage(&symbolizer->describe_worker, cpu_ns, peak_bytes);
}

static bool is_at_hand(const struct symbolizer *symbolizer, const struct code_file *file)
{
	if (file->kind == IMAGE_KERNEL)
		return symbolizer->options.read_kernel;
	return file->fd >= 0 || (file->kind != IMAGE_JIT && file->build_id && file->build_id[0]);
}

static struct errand errand_for(struct symbolizer *symbolizer, enum job_kind kind,
				const struct code_file *file)
{
	return (struct errand){ .kind = kind,
				.file = file,
				.options = &symbolizer->options,
				.places = symbolizer->places };
}

static int take_recipes(void *context, const void *bytes, size_t size)
{
	const struct keyed_recipe *keyed = bytes;
	recipe_list *recipes = context;

	for (size_t i = 0; i < size / sizeof(*keyed); i++) {
		const struct recipe *recipe = &keyed[i].recipe;

		if (recipe->op > OP_NONE ||
		    (recipe->page_miss && !word_of(&page_miss_words, recipe->page_miss)))
			return -EBADMSG;
		vec_push(recipes, keyed[i]);
	}
	return 0;
}

void symbolizer_recipes(struct symbolizer *symbolizer, const struct code_file *file,
			uint64_t offset, enum site_kind kind, recipe_list *recipes)
{
	struct errand errand = errand_for(symbolizer, JOB_RECIPES, file);
	struct site_key key = { .offset = offset, .kind = kind };
	size_t count_before = recipes->count;

	if (file->kind == IMAGE_JIT || !is_at_hand(symbolizer, file) ||
	    table_find(&symbolizer->broken_files, &file->id))
		return;
	if (file->kind == IMAGE_KERNEL) {
		kernel_recipes_add(&symbolizer->kernel_recipes,
				   &(struct site_query){ .offset = offset, .kind = kind }, recipes);
		return;
	}
	errand.keys = &key;
	errand.key_count = 1;
	errand.take_result = take_recipes;
	errand.context = recipes;
	if (!errand_run(&errand, &symbolizer->recipe_worker))
		return;
	recipes->count = count_before;
	if (symbolizer->broken_files.count == MAX_BROKEN_FILES)
		table_clear(&symbolizer->broken_files);
	table_intern(&symbolizer->broken_files, &file->id);
}

void symbolizer_wind_down(struct symbolizer *symbolizer)
{
	cache_keep_nothing(symbolizer->cache);
	kernel_recipes_close(&symbolizer->kernel_recipes);
	worker_link_stop(&symbolizer->recipe_worker);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text ?: "", strlen(text ?: ""), seed);
}

/* The boot, and the name and address of each module. */
static uint64_t kernel_identity(void)
{
	scoped_file *modules = fopen("/proc/modules", "re");
	char line[4096];

	file_read_text(line, sizeof(line), "/proc/sys/kernel/random/boot_id");
	uint64_t hash = hash_text(line, 0);

	while (modules && fgets(line, sizeof(line), modules)) {
		hash = hash_text(strstr(line, " 0x"), hash);
		hash = XXH3_64bits_withSeed(line, strcspn(line, " "), hash);
	}
	return hash;
}

static uint64_t cache_key(const struct symbolizer *symbolizer, const struct code_file *file)
{
	uint64_t facts[] = { symbolizer->own_identity, file->kind,
			     file->kind == IMAGE_KERNEL ? kernel_identity()
							: file_identity(file->fd) };

	return hash_text(file->path, hash_text(file->build_id, XXH3_64bits(facts, sizeof(facts))));
}

static struct findings *current_findings(struct symbolizer *symbolizer, const struct errand *errand,
					 uint64_t key)
{
	struct findings *findings = cache_take(symbolizer->cache, key);
	struct asker asker = errand_asker(errand);

	if (now_ns() - symbolizer->listed_ns > LISTING_LIFE_NS) {
		places_refresh(symbolizer->places);
		symbolizer->listed_ns = now_ns();
	}
	if (findings && findings_are_current(findings, symbolizer->places, &asker))
		return findings;
	findings_destroy(findings);
	return findings_create();
}

static struct site_key key_of(const struct site_query *query)
{
	return (struct site_key){ .offset = query->offset,
				  .kind = query->kind,
				  .data_low = query->has_data_range ? query->data_low : 0,
				  .data_high = query->has_data_range ? query->data_high : 0 };
}

/* In the order of the code, in which a return address stands for the byte before it. */
static int compare_keys(const void *left, const void *right)
{
	const struct site_key *a = left, *b = right;

	return compare_numbers(a->offset - (a->kind == SITE_RETURN),
			       b->offset - (b->kind == SITE_RETURN));
}

static int take_site_map(void *context, const void *bytes, size_t size)
{
	struct findings *findings = context;

	findings->has_changed = true;
	return site_map_add_encoded(&findings->map, bytes, size);
}

static void note_failure(const struct errand *errand, int error)
{
	const char *cause = error == -ETIMEDOUT ? "took too long" : "crashed or ran out of memory";

	if (++errand->findings->failures == 1)
		log_warning(
			"%s: reading its debug info %s, so it lacks types. The file may be damaged.",
			errand->file->path, cause);
}

/* Whole functions cost twice as much, which pays only for a binary that keeps coming back. */
static enum effort effort_for(const struct symbolizer *symbolizer, const struct findings *findings)
{
	if (findings->failures)
		return EFFORT_NO_DWARF;
	return (symbolizer->options.runs_long || findings->map.entries.count) &&
			       findings_memory_bytes(findings) < MAX_WHOLE_FUNCTION_BYTES
		       ? EFFORT_WHOLE_FUNCTIONS
		       : EFFORT_ASKED_SITES;
}

/* Asks for the queries that the findings lack. Returns whether another try could bring more. */
static bool ask_worker(struct symbolizer *symbolizer, struct errand *errand,
		       const struct site_query *queries, size_t count)
{
	struct findings *findings = errand->findings;
	key_list missing = { 0 };
	int error = 0;

	for (size_t i = 0; i < count; i++) {
		struct site_key key = key_of(&queries[i]);

		if (!site_map_find(&findings->map, &key))
			vec_push(&missing, key);
	}
	vec_sort(&missing, compare_keys);
	if (missing.count)
		log_debug("%s: describing %zu of %zu locations", errand->file->path, missing.count,
			  count);
	errand->effort = effort_for(symbolizer, findings);
	errand->take_result = take_site_map;
	errand->context = findings;
	for (size_t done = 0; !error && done < missing.count; done += errand->key_count) {
		errand->keys = missing.items + done;
		errand->key_count = MIN(missing.count - done, MAX_KEYS_IN_JOB);
		error = errand_run(errand, &symbolizer->describe_worker);
	}
	vec_free(&missing);
	if (error && error != -ECHILD)
		note_failure(errand, error);
	return error && error != -ECHILD;
}

static void tell_notices(struct findings *findings)
{
	while (findings->notices_told < findings->notices.texts.count)
		log_note("%s", findings->notices.texts.items[findings->notices_told++]);
}

static uint32_t add_image(const struct code_file *file, const struct site_map *map,
			  struct profile *profile)
{
	static const char *const usual_paths[] = {
		[IMAGE_KERNEL] = "[kernel]", [IMAGE_JIT] = "[jit]", [IMAGE_VDSO] = "[vdso]"
	};
	const char *build_id = profile_text(map->store, map->build_id) ?: file->build_id;
	struct profile_image image = {
		.path = profile_name(profile, usual_paths[file->kind] ?: file->path),
		.build_id = profile_name(profile, build_id && build_id[0] ? build_id : NULL),
		.kind = file->kind,
		.arch = map->arch,
	};

	return table_intern(&profile->images, &image);
}

static struct profile_site site_of(const struct errand *errand, const struct site_query *query,
				   struct profile *profile)
{
	const struct findings *findings = errand->findings;
	struct site_key key = key_of(query);
	const struct site_map_entry *entry = site_map_find(&findings->map, &key);
	struct profile_site site = { .offset = query->offset, .kind = query->kind };

	if (entry)
		return site_map_export(&findings->map, entry, profile);
	site.type_miss = findings->failures ? TYPE_MISS_BAD_DEBUG_INFO : TYPE_MISS_NO_CODE;
	if (errand->file->kind == IMAGE_JIT)
		site.type_miss = TYPE_MISS_JIT;
	return site;
}

static bool is_passing(void *record, void *context)
{
	(void)context;
	return ((struct site_map_entry *)record)->is_passing;
}

void symbolizer_describe(struct symbolizer *symbolizer, const struct code_file *file,
			 const struct site_query *queries, size_t count, struct profile *profile,
			 struct profile_site *sites)
{
	struct errand errand = errand_for(symbolizer, JOB_DESCRIBE, file);
	bool can_ask = is_at_hand(symbolizer, file), is_cached = can_ask && file->kind != IMAGE_JIT;
	uint64_t key = is_cached ? cache_key(symbolizer, file) : 0;
	struct findings *findings =
		is_cached ? current_findings(symbolizer, &errand, key) : findings_create();

	errand.findings = findings;
	while (can_ask && findings->failures < 2)
		can_ask = ask_worker(symbolizer, &errand, queries, count);
	tell_notices(findings);
	uint32_t image = add_image(file, &findings->map, profile);

	for (size_t i = 0; i < count; i++) {
		sites[i] = site_of(&errand, &queries[i], profile);
		sites[i].image = image;
	}
	table_remove_if(&findings->map.entries, is_passing, NULL);
	if (is_cached)
		cache_put(symbolizer->cache, key, findings, file->kind != IMAGE_VDSO);
	else
		findings_destroy(findings);
	malloc_trim(0); /* what decoding and saving took would otherwise stay ours */
}

static int take_text(void *context, const void *bytes, size_t size)
{
	char **text = context;

	free(*text);
	*text = str_format("%.*s", (int)size, (const char *)bytes);
	return 0;
}

char *symbolizer_explain(struct symbolizer *symbolizer, const struct code_file *file,
			 const struct site_query *query)
{
	struct errand errand = errand_for(symbolizer, JOB_EXPLAIN, file);
	struct site_key key = key_of(query);
	char *text = NULL;

	if (file->kind == IMAGE_JIT || !is_at_hand(symbolizer, file))
		return NULL;
	errand.keys = &key;
	errand.key_count = 1;
	errand.findings = findings_create();
	errand.take_result = take_text;
	errand.context = &text;
	int error = errand_run(&errand, &symbolizer->describe_worker);

	if (error && error != -ECHILD)
		note_failure(&errand, error);
	tell_notices(errand.findings);
	findings_destroy(errand.findings);
	return text;
}

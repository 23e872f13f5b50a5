#include "symbolize/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "process/peak.h"
#include "symbolize/cache.h"
#include "symbolize/packages.h"
#include "symbolize/recipe_client.h"
#include "symbolize/runtime_client.h"
#include "symbolize/unwind_client.h"
#include "symbolize/worker_failure.h"
#include "util/log.h"
#include "util/trouble.h"

enum {
	MAX_KEYS_IN_JOB = 100000,
};

#define HURRY_NS NS_PER_SECOND
#define LISTING_LIFE_NS (5 * NS_PER_SECOND)

static const struct worker_limits resolve_limits = { .step_cpu_ns = 10 * NS_PER_SECOND,
						     .step_wall_ns = 60 * NS_PER_SECOND,
						     .job_cpu_ns = 60 * NS_PER_SECOND,
						     .memory_percent = 50 };

struct symbolizer {
	struct symbolizer_options options;
	struct places *places;
	_Atomic uint64_t deadline_ns;
	struct recipe_client recipes;
	struct runtime_client runtimes;
	struct unwind_client unwinding;
	struct worker_link worker;
	struct cache *cache;
	struct table packages;
	struct memory_peak peak;
	uint64_t listed_ns;
	uint64_t minor_since_ns; /* 0 while the files are not minor */
	bool is_behind,
		was_ever_behind; /* the minor files of the last interval outlasted patience */
	bool is_hurried;	 /* its deadline has passed, and it reads no more DWARF */
};

enum haste {
	HASTE_NONE,
	HASTE_NAMES_ONLY,
	HASTE_NOTHING,
};

typedef VEC(struct site_key) key_list;

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = mem_alloc(1, sizeof(*symbolizer));

	symbolizer->options = *options;
	symbolizer->cache = cache_create();
	symbolizer->places = places_create(options, cache_directory_fd(symbolizer->cache));
	symbolizer->packages = known_packages_create();
	recipe_client_init(&symbolizer->recipes, &symbolizer->options, symbolizer->places);
	runtime_client_init(&symbolizer->runtimes, &symbolizer->options);
	unwind_client_init(&symbolizer->unwinding, &symbolizer->options, symbolizer->places);
	symbolizer->listed_ns = now_ns();
	symbolizer->worker.limits = resolve_limits;
	symbolizer->worker.budget = options->budget;
	pthread_mutex_init(&symbolizer->worker.lock, NULL);
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	recipe_client_deinit(&symbolizer->recipes);
	runtime_client_deinit(&symbolizer->runtimes);
	worker_link_stop(&symbolizer->unwinding.worker);
	worker_link_stop(&symbolizer->worker);
	places_destroy(symbolizer->places);
	cache_destroy(symbolizer->cache);
	table_clear(&symbolizer->packages);
	free(symbolizer);
}

struct recipe_client *symbolizer_recipes(struct symbolizer *symbolizer)
{
	return &symbolizer->recipes;
}

struct runtime_client *symbolizer_runtimes(struct symbolizer *symbolizer)
{
	return &symbolizer->runtimes;
}

struct unwind_client *symbolizer_unwinding(struct symbolizer *symbolizer)
{
	return &symbolizer->unwinding;
}

uint64_t symbolizer_cpu_ns(struct symbolizer *symbolizer)
{
	return worker_link_cpu_ns(&symbolizer->recipes.worker) +
	       worker_link_cpu_ns(&symbolizer->runtimes.worker) +
	       worker_link_cpu_ns(&symbolizer->unwinding.worker) +
	       worker_link_cpu_ns(&symbolizer->worker);
}

uint64_t symbolizer_peak_bytes(struct symbolizer *symbolizer)
{
	memory_peak_look(&symbolizer->peak,
			 (pid_t[]){ getpid(), worker_link_pid(&symbolizer->recipes.worker),
				    worker_link_pid(&symbolizer->runtimes.worker),
				    worker_link_pid(&symbolizer->unwinding.worker),
				    worker_link_pid(&symbolizer->worker) });
	return symbolizer->peak.bytes;
}

static struct worker_call call_for(struct symbolizer *symbolizer, enum job_kind kind,
				   const struct code_file *file)
{
	return (struct worker_call){ .kind = kind,
				     .file = file,
				     .options = &symbolizer->options,
				     .places = symbolizer->places,
				     .deadline_ns = &symbolizer->deadline_ns };
}

void symbolizer_set_deadline(struct symbolizer *symbolizer, uint64_t deadline_ns)
{
	symbolizer->deadline_ns = deadline_ns;
	symbolizer->recipes.worker.deadline_ns = deadline_ns;
	symbolizer->runtimes.worker.deadline_ns = deadline_ns;
	symbolizer->unwinding.worker.deadline_ns = deadline_ns;
	symbolizer->worker.deadline_ns = deadline_ns;
}

void symbolizer_wind_down(struct symbolizer *symbolizer)
{
	symbolizer_peak_bytes(symbolizer);
	cache_keep_nothing(symbolizer->cache);
	recipe_client_deinit(&symbolizer->recipes);
	worker_link_stop(&symbolizer->unwinding.worker);
}

bool symbolizer_may_run_late(const struct symbolizer *symbolizer)
{
	return symbolizer->options.budget;
}

/* How long the minor files of this interval had been going when they last had to wait. */
static uint64_t minor_wait_ns(const struct symbolizer *symbolizer)
{
	uint64_t waited_ns = symbolizer->options.budget->waited_ns;

	return waited_ns - MIN(waited_ns, symbolizer->minor_since_ns);
}

/* A backlog that has come once will come again, and waiting it out only makes the next longer. */
static uint64_t patience_for_types_ns(const struct symbolizer *symbolizer)
{
	if (symbolizer->is_behind)
		return 0;
	return symbolizer->options.patience_ns / (symbolizer->was_ever_behind ? 4 : 1);
}

void symbolizer_set_minor(struct symbolizer *symbolizer, bool is_minor)
{
	if (!is_minor && symbolizer->minor_since_ns) {
		symbolizer->is_behind =
			minor_wait_ns(symbolizer) > patience_for_types_ns(symbolizer);
		symbolizer->was_ever_behind |= symbolizer->is_behind;
	}
	symbolizer->minor_since_ns = !is_minor ? 0 : symbolizer->minor_since_ns ?: now_ns();
}

/*
 * New binaries can come faster than the budget names them, as on a build server. The backlog would
 * then grow without end, and with it our memory and the files that we hold.
 */
static enum haste haste_for(const struct symbolizer *symbolizer, const struct cache_entry *cached)
{
	uint64_t for_types_ns = patience_for_types_ns(symbolizer);
	uint64_t for_names_ns =
		symbolizer->options.patience_ns / (symbolizer->was_ever_behind ? 2 : 1);

	if (!symbolizer->minor_since_ns || cached->came_back ||
	    minor_wait_ns(symbolizer) < for_types_ns)
		return HASTE_NONE;
	trouble_warn(
		"behind",
		"new binaries come faster than --cpu-limit lets them be typed, so some with under 1%% of the samples stay `unread`. Raise it.");
	return minor_wait_ns(symbolizer) < for_types_ns + for_names_ns ? HASTE_NAMES_ONLY
								       : HASTE_NOTHING;
}

/* A minor file that is deleted will hardly run again, so nothing of it goes to the disk. */
static bool is_fleeting(const struct symbolizer *symbolizer, const struct code_file *file)
{
	struct statx status;

	return symbolizer->minor_since_ns && file->kind == IMAGE_FILE &&
	       !statx(file->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_NLINK, &status) &&
	       !status.stx_nlink;
}

static struct cache_entry *current_entry(struct symbolizer *symbolizer,
					 const struct worker_call *call, struct cache_key key)
{
	struct cache_entry *cached = cache_take(symbolizer->cache, key);
	struct asker asker = worker_call_asker(call);

	if (now_ns() - symbolizer->listed_ns > LISTING_LIFE_NS) {
		places_refresh(symbolizer->places);
		symbolizer->listed_ns = now_ns();
	}
	if (cached && (!cached->retry_ns || now_ns() < cached->retry_ns) &&
	    cache_entry_is_current(cached, symbolizer->places, &asker)) {
		cached->came_back = true;
		return cached;
	}
	cache_entry_destroy(cached);
	return cache_entry_create();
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
	struct cache_entry *cached = context;

	cached->has_changed = true;
	return site_map_add_encoded(&cached->map, bytes, size);
}

/* Whole functions cost twice as much, which pays only for a binary that keeps coming back. */
static enum effort effort_for(const struct symbolizer *symbolizer, const struct worker_call *call)
{
	const struct cache_entry *cached = call->cached;

	if (cached->failures || symbolizer->is_hurried || haste_for(symbolizer, cached))
		return EFFORT_NO_DWARF;
	if (cache_entry_memory_bytes(cached) >= WHOLE_FUNCTIONS_MAX_BYTES ||
	    (symbolizer->minor_since_ns && !cached->came_back) ||
	    cpu_budget_is_behind(symbolizer->options.budget, now_ns()))
		return EFFORT_ASKED_SITES;
	if (symbolizer->options.runs_long || cached->came_back)
		return EFFORT_WHOLE_FUNCTIONS;
	/* With BTF, describing a function costs much beside its analysis. */
	return cache_directory_fd(symbolizer->cache) < 0 || call->file->kind == IMAGE_KERNEL
		       ? EFFORT_ASKED_SITES
		       : EFFORT_HOT_FUNCTIONS;
}

/* Asks for the queries that the cache entry lacks. */
static enum worker_failure ask_worker(struct symbolizer *symbolizer, struct worker_call *call,
				      const struct site_key *queries, size_t count)
{
	struct cache_entry *cached = call->cached;
	key_list missing = { 0 };
	int error = 0;

	for (size_t i = 0; i < count; i++) {
		struct site_key key = queries[i];
		struct profile_site site;
		enum site_knowledge knowledge = site_map_find(&cached->map, &key, &site);

		key.is_known = knowledge == SITE_LACKS_RANGE;
		if (knowledge != SITE_KNOWN)
			vec_push(&missing, key);
	}
	vec_sort(&missing, compare_keys);
	if (missing.count)
		log_debug("%s: describing %zu of %zu locations", call->file->path, missing.count,
			  count);
	call->effort = effort_for(symbolizer, call);
	call->take_result = take_site_map;
	call->context = cached;
	for (size_t done = 0; !error && done < missing.count; done += call->key_count) {
		call->keys = missing.items + done;
		call->key_count = MIN(missing.count - done, MAX_KEYS_IN_JOB);
		error = worker_call_run(call, &symbolizer->worker);
		symbolizer_peak_bytes(symbolizer); /* before that worker is replaced */
	}
	vec_free(&missing);
	return error ? symbolizer->worker.failure : FAILURE_NONE;
}

/* False if it had to give up for a reason that is not the file's. */
static bool ask_until_known(struct symbolizer *symbolizer, struct worker_call *call,
			    const struct site_key *queries, size_t count)
{
	struct cache_entry *cached = call->cached;

	for (int tries = 1; cached->failures < 2; tries++) {
		enum worker_failure failure = ask_worker(symbolizer, call, queries, count);

		if (!failure)
			break;
		if (worker_failure_deserves_retry(failure, tries)) {
			log_debug("%s: its worker ended, and another takes over", call->file->path);
			continue;
		}
		if (!cached->failures && !symbolizer->is_hurried)
			worker_failure_explain(&symbolizer->worker, call->file->path);
		/* Symbols are quick to read, and the build id lets a snapshot be typed later. */
		if (failure == FAILURE_DEADLINE && !symbolizer->is_hurried) {
			symbolizer->is_hurried = true;
			symbolizer->worker.deadline_ns = now_ns() + HURRY_NS;
			continue;
		}
		if (failure <= FAILURE_KILLED)
			return false;
		if (failure < FAILURE_CPU_TIME)
			cached->retry_ns = now_ns() + FAILURE_LIFE_NS;
		cached->failures++;
		tries = 0;
	}
	return true;
}

static void tell_warnings(struct cache_entry *cached)
{
	while (cached->warnings_told < cached->warnings.texts.count)
		log_note("%s", cached->warnings.texts.items[cached->warnings_told++]);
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

static struct profile_site site_of(const struct worker_call *call, const struct site_key *query,
				   enum type_miss if_unknown, struct site_copier *copier)
{
	struct profile_site site;

	if (site_map_find(&call->cached->map, query, &site) != SITE_UNKNOWN)
		return site_copier_copy(copier, site);
	return (struct profile_site){
		.offset = query->offset,
		.kind = query->kind,
		.type_miss = call->file->kind == IMAGE_JIT ? TYPE_MISS_JIT : if_unknown,
	};
}

static bool is_passing(void *record, void *context)
{
	(void)context;
	return ((struct site_map_entry *)record)->is_passing;
}

void symbolizer_resolve(struct symbolizer *symbolizer, const struct code_file *file,
			const struct site_key *queries, size_t count, struct profile *profile,
			struct profile_site *sites)
{
	struct worker_call call = call_for(symbolizer, JOB_RESOLVE, file);
	bool can_ask = worker_call_can_run(&call), is_cached = can_ask && file->kind != IMAGE_JIT;
	struct cache_key key = is_cached
				       ? cache_key(symbolizer->cache, file, worker_client_of(file))
				       : (struct cache_key){ 0 };
	struct cache_entry *cached =
		is_cached ? current_entry(symbolizer, &call, key) : cache_entry_create();
	bool may_save = is_cached && !is_fleeting(symbolizer, file);

	call.cached = cached;
	call.blobs = may_save ? cache_blobs_of(symbolizer->cache) : NULL;
	call.cache_key = key;
	bool is_skipped = haste_for(symbolizer, cached) == HASTE_NOTHING;
	enum type_miss if_unknown = TYPE_MISS_NO_CODE;

	if (can_ask && (is_skipped || !ask_until_known(symbolizer, &call, queries, count)))
		if_unknown = TYPE_MISS_UNREAD;
	else if (cached->failures)
		if_unknown = TYPE_MISS_BAD_DEBUG_INFO;
	bool is_partial = symbolizer->is_hurried || is_skipped ||
			  (call.effort == EFFORT_NO_DWARF && !cached->failures);

	tell_warnings(cached);
	uint32_t image = add_image(file, &cached->map, profile);
	scoped(site_copier_close) struct site_copier copier =
		site_copier_open(&cached->map, profile);

	for (size_t i = 0; i < count; i++) {
		sites[i] = site_of(&call, &queries[i], if_unknown, &copier);
		sites[i].image = image;
		if (is_partial && sites[i].type_miss == TYPE_MISS_BAD_DEBUG_INFO)
			sites[i].type_miss = TYPE_MISS_UNREAD;
	}
	table_remove_if(&cached->map.entries, is_passing, NULL);
	if (is_cached && !is_partial)
		cache_put(symbolizer->cache, key, cached, may_save && file->kind != IMAGE_VDSO);
	else
		cache_entry_destroy(cached);
	malloc_trim(0); /* what decoding and saving took would otherwise stay ours */
}

const char *symbolizer_debug_package(struct symbolizer *symbolizer, const struct code_file *file,
				     const char *build_id)
{
	if (file->kind != IMAGE_FILE || file->fd < 0 || symbolizer->is_hurried)
		return NULL;
	return package_find(&symbolizer->packages, call_for(symbolizer, JOB_PACKAGE, file),
			    &symbolizer->worker, build_id);
}

static int take_text(void *context, const void *bytes, size_t size)
{
	char **text = context;

	free(*text);
	*text = str_format("%.*s", (int)size, (const char *)bytes);
	return 0;
}

/* For a job whose results are not kept. False if its worker failed. */
static bool run_once(struct symbolizer *symbolizer, struct worker_call *call)
{
	if (call->file->kind == IMAGE_JIT || !worker_call_can_run(call))
		return true;
	call->cached = cache_entry_create();
	int error = worker_call_run(call, &symbolizer->worker);

	if (error)
		worker_failure_explain(&symbolizer->worker, call->file->path);
	tell_warnings(call->cached);
	cache_entry_destroy(call->cached);
	return !error;
}

char *symbolizer_explain(struct symbolizer *symbolizer, const struct code_file *file,
			 const struct site_key *query)
{
	struct worker_call call = call_for(symbolizer, JOB_EXPLAIN, file);
	char *text = NULL;

	call.keys = query;
	call.key_count = 1;
	call.take_result = take_text;
	call.context = &text;
	run_once(symbolizer, &call);
	return text;
}

struct listing_taker {
	struct profile *profile;
	uint32_t image;
	size_t query_count;
	bool was_opened;
	struct listed_code code;
};

static int take_listing(void *context, const void *bytes, size_t size)
{
	struct listing_taker *taker = context;
	struct listing listing;

	taker->was_opened = true;
	if (!size)
		return 0;
	int error = listing_decode(bytes, size, taker->profile, taker->image, &listing);

	vec_each(wait, &listing.waits)
		if (wait->query >= taker->query_count)
			error = -EBADMSG;
	if (taker->code.listings.count == taker->query_count)
		error = -EBADMSG;
	if (error)
		listing_clear(&listing);
	else
		vec_push(&taker->code.listings, listing);
	return error;
}

struct listed_code symbolizer_list(struct symbolizer *symbolizer, const struct code_file *file,
				   const struct site_key *queries, size_t count,
				   struct profile *profile, uint32_t image)
{
	struct worker_call call = call_for(symbolizer, JOB_LIST, file);
	struct listing_taker taker = { profile, image, .query_count = count };

	call.keys = queries;
	call.key_count = count;
	call.provenance = &taker.code.provenance;
	call.take_result = take_listing;
	call.context = &taker;
	taker.code.is_absent = run_once(symbolizer, &call) && !taker.was_opened;
	return taker.code;
}

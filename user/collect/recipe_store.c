#include "collect/recipe_store.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "collect/recipe_table.h"
#include "symbolize/cache_dir.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

/* Code that looks alike makes a recipe ambiguous. That must not outlast the program for long. */
#define LIFE_NS (NS_PER_SECOND * 24 * 3600)

enum {
	LEAST_GAIN_PERCENT = 2,
};

struct stored_recipes {
	uint64_t created_unix_ns;
	uint64_t secret; /* that the keys were made with. Only we can read the file */
	struct keyed_recipe recipes[];
};

static int draw_secret(__u64 *secret)
{
	if (TEMP_FAILURE_RETRY(getrandom(secret, sizeof(*secret), 0)) < 0)
		return fail(
			-errno,
			"cannot get random bytes: %s. Allow getrandom() in the seccomp profile.",
			strerror(errno));
	return 0;
}

int recipe_store_load(struct recipe_store *store, struct sampler *sampler, enum skid skid)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);
	scoped_fd directory_fd = cache_dir_open();
	size_t size = 0;

	*store = (struct recipe_store){ cache_dir_own_identity() + skid, now, 0 };
	scoped_free struct stored_recipes *stored =
		cache_dir_read(directory_fd, (struct cache_key){ .file = store->key }, &size);

	if (!stored || size < sizeof(*stored) || now - stored->created_unix_ns > LIFE_NS)
		return draw_secret(&sampler->bpf->bss->recipe_secret);
	sampler->bpf->bss->recipe_secret = stored->secret;
	store->created_unix_ns = stored->created_unix_ns;
	recipe_table_restore(sampler, stored->recipes,
			     (size - sizeof(*stored)) / sizeof(*stored->recipes));
	store->loaded_count = sampler->recipes_added;
	return 0;
}

void recipe_store_save(const struct recipe_store *store, const struct sampler *sampler)
{
	if (!store->key || (sampler->recipes_added - store->loaded_count) * 100 <=
				   store->loaded_count * LEAST_GAIN_PERCENT)
		return;
	scoped_fd directory_fd = cache_dir_open();

	if (directory_fd < 0)
		return;
	scoped_free struct stored_recipes *stored = mem_resize(
		NULL, 1, sizeof(*stored) + sizeof(*stored->recipes) * RECIPE_SETS * RECIPE_WAYS);
	size_t count = recipe_table_list(sampler, stored->recipes);

	stored->created_unix_ns = store->created_unix_ns;
	stored->secret = sampler->bpf->bss->recipe_secret;
	cache_dir_write(directory_fd, (struct cache_key){ .file = store->key }, stored,
			sizeof(*stored) + count * sizeof(*stored->recipes));
	cache_dir_prune(directory_fd, CACHE_DIR_MAX_BYTES);
}

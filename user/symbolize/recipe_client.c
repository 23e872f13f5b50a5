#include "symbolize/recipe_client.h"

#include <errno.h>

#include "profile/words.h"
#include "symbolize/worker_failure.h"

enum {
	MAX_BROKEN_FILES = 1024
};

static const struct worker_limits recipe_limits = { .step_cpu_ns = 3 * NS_PER_SECOND,
						    .step_wall_ns = 10 * NS_PER_SECOND,
						    .job_cpu_ns = 3 * NS_PER_SECOND,
						    .memory_percent = 25 };

void recipe_client_init(struct recipe_client *client, const struct symbolizer_options *options,
			struct places *places)
{
	*client = (struct recipe_client){ .worker = { .limits = recipe_limits,
						      .lock = PTHREAD_MUTEX_INITIALIZER },
					  .kernel = { .options = options, .places = places },
					  .broken_files = TABLE_SET(uint64_t) };
}

void recipe_client_deinit(struct recipe_client *client)
{
	worker_link_stop(&client->worker);
	kernel_recipes_close(&client->kernel);
	table_clear(&client->broken_files);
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

void recipe_client_function(struct recipe_client *client, const struct code_file *file,
			    uint64_t offset, enum site_kind kind, recipe_list *recipes)
{
	struct worker_link *link = &client->worker;
	struct site_key key = { .offset = offset, .kind = kind };
	struct worker_call call = { .kind = JOB_RECIPES,
				    .file = file,
				    .keys = &key,
				    .key_count = 1,
				    .options = client->kernel.options,
				    .places = client->kernel.places,
				    .take_result = take_recipes,
				    .context = recipes };
	size_t count_before = recipes->count;

	if (client->broken_files.count == MAX_BROKEN_FILES ||
	    now_ns() - client->broken_since_ns > FAILURE_LIFE_NS) {
		table_clear(&client->broken_files);
		client->broken_since_ns = now_ns();
	}
	if (file->kind == IMAGE_JIT || !worker_call_can_run(&call) ||
	    table_find(&client->broken_files, &file->id))
		return;
	if (file->kind == IMAGE_KERNEL) {
		kernel_recipes_add(&client->kernel, &key, recipes);
		return;
	}
	for (int tries = 1; worker_call_run(&call, link); tries++) {
		recipes->count = count_before;
		if (worker_failure_deserves_retry(link->failure, tries))
			continue;
		if (link->failure > FAILURE_KILLED)
			table_intern(&client->broken_files, &file->id);
		return;
	}
}

static int ask_windows(struct worker_link *link, const struct window_query *queries, size_t count,
		       recipe_list *recipes)
{
	struct message job = { MESSAGE_WINDOWS, 0, (void *)queries, count * sizeof(*queries), -1 };
	scoped_message reply = { .fd = -1 };
	int error = worker_link_begin_job(link) ?: channel_send(&link->channel, &job) ?: channel_receive(&link->channel, &reply);

	if (!error &&
	    (reply.kind != MESSAGE_RESULT || reply.size != count * sizeof(*recipes->items)))
		error = -EBADMSG;
	error = error ?: take_recipes(recipes, reply.bytes, reply.size);
	if (error)
		worker_link_stop(link);
	return error;
}

void recipe_client_windows(struct recipe_client *client, const struct window_query *queries,
			   size_t count, recipe_list *recipes)
{
	struct worker_link *link = &client->worker;
	size_t count_before = recipes->count;

	for (int tries = 1; ask_windows(link, queries, count, recipes); tries++) {
		recipes->count = count_before;
		if (!worker_failure_deserves_retry(link->failure, tries))
			return;
	}
}

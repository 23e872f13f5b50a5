#include "symbolize/recipe_client.h"

#include <errno.h>

#include "arch/host.h"
#include "profile/words.h"
#include "symbolize/worker_failure.h"

enum {
	MAX_BROKEN_FILES = 1024,
	OPENING_ROUNDS = 2, /* a file that breaks the worker takes the open ones with it */
};

void recipe_client_init(struct recipe_client *client, const struct symbolizer_options *options,
			struct places *places)
{
	*client = (struct recipe_client){ .worker = { .limits = live_worker_limits,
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

static bool names_known_ops(const struct recipe *part)
{
	for (size_t i = 0; i < ACTIONS_IN_PART; i++)
		if (action_op(part->actions[i]) == ACTION_WAY &&
		    (part->actions[i].source & WAY_OP_MASK) > OP_PREFETCH)
			return false;
	return true;
}

static bool are_sound(const struct keyed_recipe *recipes, size_t count)
{
	for (const struct keyed_recipe *keyed = recipes; keyed < recipes + count; keyed++)
		if (keyed->recipe.op > OP_PREFETCH ||
		    (recipe_is_script(&keyed->recipe) && !names_known_ops(&keyed->recipe)) ||
		    (keyed->recipe.page_miss &&
		     !word_of(&page_miss_words, keyed->recipe.page_miss)))
			return false;
	return true;
}

static int take_recipes(void *context, const void *bytes, size_t size)
{
	const struct keyed_recipe *keyed = bytes;
	size_t count = size / sizeof(*keyed);

	if (!are_sound(keyed, count))
		return -EBADMSG;
	for (size_t i = 0; i < count; i++)
		vec_push((recipe_list *)context, keyed[i]);
	return 0;
}

/* The questions that are for the worker, and still open. */
struct asking {
	struct recipe_client *client;
	uint64_t scope;
	enum skid skid;
	recipe_list *others;
	VEC(struct recipe_question *) open;
};

static bool has_binary(const struct asking *asking, const struct recipe_question *question)
{
	return question->file && question->file->kind != IMAGE_JIT &&
	       !table_find(&asking->client->broken_files, &question->file->id);
}

/*
 * The worker learns a file anew for each scope, since some recipes come only with the learning, and
 * files that could not be opened may share an id.
 */
static uint64_t id_in_worker(const struct asking *asking, const struct code_file *file)
{
	return code_file_alias(file, asking->scope);
}

static int take_answers(struct asking *asking, const struct message *reply)
{
	const struct keyed_recipe *answers = reply->bytes;
	size_t count = asking->open.count, answer_bytes = count * sizeof(*answers), left = 0;

	if (reply->kind != MESSAGE_RESULT || reply->size < answer_bytes ||
	    !are_sound(answers, count) ||
	    take_recipes(asking->others, answers + count, reply->size - answer_bytes))
		return -EBADMSG;
	for (size_t i = 0; i < count; i++) {
		struct recipe_question *question = asking->open.items[i];

		question->is_answered = answers[i].code_hash;
		question->recipe = answers[i].recipe;
		if (!question->is_answered)
			asking->open.items[left++] = question;
	}
	asking->open.count = left;
	return 0;
}

/* One message serves all files. False if the worker failed. */
static bool ask_worker(struct asking *asking, bool uses_binaries)
{
	struct worker_link *link = &asking->client->worker;
	size_t count = asking->open.count;

	if (!count)
		return true;
	scoped_free struct miss_query *queries = mem_alloc(count, sizeof(*queries));
	struct message job = { MESSAGE_MISSES, 0, queries, count * sizeof(*queries), -1 };
	scoped_message reply = { .fd = -1 };

	for (size_t i = 0; i < count; i++) {
		const struct recipe_question *question = asking->open.items[i];
		bool is_placed = uses_binaries && has_binary(asking, question);

		queries[i] = (struct miss_query){
			question->window, is_placed ? id_in_worker(asking, question->file) : 0,
			is_placed ? question->offset : question->offset % CODE_PAGE_BYTES,
			host_ops.arch->id, .skid = asking->skid
		};
		queries[i].is_jit = question->surroundings && question->file &&
				    question->file->kind == IMAGE_JIT;
		if (queries[i].is_jit)
			queries[i].surroundings = *question->surroundings;
	}
	int error = worker_link_begin_job(link) ?: channel_send(&link->channel, &job) ?: channel_receive(&link->channel, &reply) ?: take_answers(asking, &reply);

	if (error)
		worker_link_stop(link);
	return !error;
}

/* In a job of its own, so that a file that breaks the worker is known. */
static void open_in_worker(struct asking *asking, struct code_file *file)
{
	struct recipe_client *client = asking->client;
	scoped_code_file *opened = code_file_open(file);
	scoped_free struct site_key *keys = mem_alloc(asking->open.count, sizeof(*keys));
	struct worker_call call = { .kind = JOB_RECIPES,
				    .file = opened,
				    .file_alias = id_in_worker(asking, file),
				    .keys = keys,
				    .options = client->kernel.options,
				    .places = client->kernel.places,
				    .take_result = take_recipes,
				    .context = asking->others };

	vec_each(question, &asking->open)
		if ((*question)->file && (*question)->file->id == file->id)
			keys[call.key_count++] =
				(struct site_key){ .offset = (*question)->offset,
						   .kind = asking->skid == SKID_NONE ? SITE_EXACT
										     : SITE_TIMER };
	if (!worker_call_can_run(&call))
		return;
	for (int tries = 1; worker_call_run(&call, &client->worker); tries++) {
		if (worker_failure_deserves_retry(client->worker.failure, tries))
			continue;
		if (client->worker.failure > FAILURE_KILLED)
			table_intern(&client->broken_files, &file->id);
		return;
	}
}

/* False if none was left to open. */
static bool open_files(struct asking *asking)
{
	scoped(table_clear) struct table tried = TABLE_SET(uint64_t);

	vec_each(question, &asking->open) {
		bool is_new = false;

		if (has_binary(asking, *question))
			table_put(&tried, &(*question)->file->id, &is_new);
		if (is_new)
			open_in_worker(asking, (*question)->file);
	}
	return tried.count;
}

static void forgive_files(struct recipe_client *client)
{
	if (client->broken_files.count < MAX_BROKEN_FILES &&
	    now_ns() - client->broken_since_ns <= FAILURE_LIFE_NS)
		return;
	table_clear(&client->broken_files);
	client->broken_since_ns = now_ns();
}

void recipe_client_ask(struct recipe_client *client, uint64_t scope,
		       struct recipe_question *questions, size_t count, enum skid skid,
		       recipe_list *others)
{
	struct asking asking = { .client = client, .scope = scope, .skid = skid, .others = others };

	forgive_files(client);
	for (struct recipe_question *question = questions; question < questions + count;
	     question++) {
		/* No worker may see the kernel's code. */
		question->is_answered = question->is_kernel;
		if (question->is_answered)
			question->recipe = kernel_recipes_answer(&client->kernel, question->offset,
								 &question->window, skid,
								 question->file ? others : NULL);
		else
			vec_push(&asking.open, question);
	}
	ask_worker(&asking, true);
	for (int round = 0; round < OPENING_ROUNDS && open_files(&asking); round++)
		ask_worker(&asking, true);
	for (int tries = 1; !ask_worker(&asking, false); tries++)
		if (!worker_failure_deserves_retry(client->worker.failure, tries))
			break;
	vec_free(&asking.open);
}

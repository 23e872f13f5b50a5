#include "symbolize/unwind_client.h"

#include <errno.h>

#include "symbolize/worker_failure.h"

struct answers {
	struct unwind_question *questions;
	size_t count;
};

void unwind_client_init(struct unwind_client *client, const struct symbolizer_options *options,
			struct places *places)
{
	*client = (struct unwind_client){
		.worker = { .limits = live_worker_limits, .lock = PTHREAD_MUTEX_INITIALIZER },
		.options = options,
		.places = places,
	};
}

/* A rule only steers reads of its own process's memory, so any that holds for its place will do. */
static int take_rules(void *context, const void *bytes, size_t size)
{
	const struct answers *answers = context;
	const struct unwind_rule *rules = bytes;

	if (size != answers->count * sizeof(*rules))
		return -EBADMSG;
	for (size_t i = 0; i < answers->count; i++) {
		struct unwind_question *question = &answers->questions[i];
		uint8_t byte = question->offset % UNWIND_STRETCH_BYTES;

		if (byte < rules[i].first || byte > rules[i].last)
			return -EBADMSG;
		question->rule = rules[i];
		question->is_answered = true;
	}
	return 0;
}

/* False if the file is to blame for the questions that are left open. */
static bool ask_of_file(struct unwind_client *client, struct answers answers)
{
	scoped_code_file *opened = code_file_open(answers.questions->file);
	scoped_free struct site_key *keys = mem_alloc(answers.count, sizeof(*keys));
	struct worker_call call = { .kind = JOB_UNWIND,
				    .file = opened,
				    .keys = keys,
				    .key_count = answers.count,
				    .options = client->options,
				    .places = client->places,
				    .take_result = take_rules,
				    .context = &answers };

	for (size_t i = 0; i < answers.count; i++)
		keys[i].offset = answers.questions[i].offset;
	if (!worker_call_can_run(&call))
		return opened->error == -EMFILE;
	return !worker_call_run(&call, &client->worker) ||
	       client->worker.failure <= FAILURE_KILLED || client->worker.failure == FAILURE_MEMORY;
}

void unwind_client_ask(struct unwind_client *client, struct unwind_question *questions,
		       size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && questions[end].file->id == questions[first].file->id)
			end++;
		if (ask_of_file(client, (struct answers){ questions + first, end - first }))
			continue;
		for (size_t i = first; i < end; i++) {
			questions[i].rule =
				(struct unwind_rule){ .last = UNWIND_STRETCH_BYTES - 1 };
			questions[i].is_answered = true;
		}
	}
}

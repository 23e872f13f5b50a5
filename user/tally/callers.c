/* Judges the callers that BPF guessed for faults, by the recipes of the sampled functions. */
#include "tally/tally_internal.h"

#include <sys/param.h>
#include <unistd.h>

#include "symbolize/recipe_client.h"

enum {
	QUESTIONS_AT_ONCE = 64,
};

/* The code around `offset`, as BPF would read it. */
static bool read_window(int fd, uint64_t offset, struct code_window *window)
{
	uint64_t in_page = offset % CODE_PAGE_BYTES;
	uint64_t before = MIN(in_page, CODE_BYTES_BEFORE);
	uint64_t after = MIN(CODE_PAGE_BYTES - in_page, CODE_BYTES_AFTER);
	char *start = (char *)window + CODE_BYTES_BEFORE - before;

	*window = (struct code_window){ 0 };
	return pread(fd, start, before + after, (off_t)(offset - before)) > 0;
}

/* Under the faults source, no other thread asks for recipes. */
void tally_judge_callers(struct symbolizer *symbolizer, struct code_file *code,
			 struct raw_site *const *sites, size_t count)
{
	for (size_t next = 0; next < count;) {
		struct recipe_question questions[QUESTIONS_AT_ONCE];
		struct raw_site *asked[QUESTIONS_AT_ONCE];
		recipe_list others = { 0 };
		size_t asked_count = 0;

		for (; next < count && asked_count < QUESTIONS_AT_ONCE; next++) {
			struct recipe_question *question = &questions[asked_count];

			if (!sites[next]->guesses_caller)
				continue;
			sites[next]->guess_is_wrong = true;
			*question = (struct recipe_question){ .file = code,
							      .offset = sites[next]->offset,
							      .needs_function = true };
			if (read_window(code->fd, question->offset, &question->window))
				asked[asked_count++] = sites[next];
		}
		if (asked_count)
			recipe_client_ask(symbolizer_recipes(symbolizer), questions, asked_count,
					  SKID_NONE, &others);
		for (size_t i = 0; i < asked_count; i++)
			asked[i]->guess_is_wrong = !questions[i].is_answered ||
						   !(questions[i].recipe.flags & RECIPE_FRAMELESS);
		vec_free(&others);
	}
}

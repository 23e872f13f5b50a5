/* Judges the callers that BPF guessed for faults, by the recipes of the sampled functions. */
#include "tally/tally_internal.h"

#include <sys/param.h>
#include <unistd.h>

#include "symbolize/recipe_client.h"

/* The hash that BPF would take of the code around `offset`. */
static uint64_t hash_code_at(int fd, uint64_t offset)
{
	uint64_t in_page = offset % CODE_PAGE_BYTES;
	uint64_t before = MIN(in_page, CODE_BYTES_BEFORE);
	uint64_t after = MIN(CODE_PAGE_BYTES - in_page, CODE_BYTES_AFTER);
	struct code_window window = { 0 };
	char *start = (char *)&window + CODE_BYTES_BEFORE - before;

	return pread(fd, start, before + after, (off_t)(offset - before)) > 0
		       ? code_window_hash(&window)
		       : 0;
}

static enum answer is_frameless(const recipe_list *recipes, uint64_t code_hash)
{
	enum answer answer = ANSWER_UNKNOWN;

	vec_each(keyed, recipes) {
		if (keyed->code_hash != code_hash)
			continue;
		if (!(keyed->recipe.flags & RECIPE_FRAMELESS))
			return ANSWER_NO;
		answer = ANSWER_YES;
	}
	return answer;
}

/* Under the faults source, no other thread asks for recipes. */
void tally_judge_callers(struct symbolizer *symbolizer, const struct code_file *code,
			 struct raw_site *const *sites, size_t count)
{
	recipe_list recipes = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (!sites[i]->guesses_caller)
			continue;
		uint64_t code_hash = hash_code_at(code->fd, sites[i]->offset);

		if (code_hash && is_frameless(&recipes, code_hash) == ANSWER_UNKNOWN) {
			recipes.count = 0;
			recipe_client_function(symbolizer_recipes(symbolizer), code,
					       sites[i]->offset, SITE_EXACT, &recipes);
		}
		sites[i]->guess_is_wrong = is_frameless(&recipes, code_hash) != ANSWER_YES;
	}
	vec_free(&recipes);
}

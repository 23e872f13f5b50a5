#include "symbolize/kernel_recipes.h"

#include "debuginfo/decode.h"
#include "util/clock.h"
#include "util/log.h"

/* Modules and BPF programs come and go. */
#define SYMBOLS_LIFE_NS (60 * NS_PER_SECOND)

enum {
	FUNCTIONS_BETWEEN_TRIMS = 32,
};

static int open_place(void *context, enum place place, uint32_t index, const char *name)
{
	const struct kernel_recipes *kernel = context;

	return places_open(kernel->places, &(struct asker){ .root_fd = -1, .is_kernel = true },
			   place, index, name);
}

static int read_kernel(void *context, uint64_t address, void *bytes, size_t count)
{
	const struct symbolizer_options *options = ((struct kernel_recipes *)context)->options;

	return options->read_kernel(options->context, address, bytes, count);
}

static char *ask_symbols(void *context, const char *questions)
{
	const struct kernel_recipes *kernel = context;
	const struct symbolizer_options *options = kernel->options;
	char *answers =
		options->ask_symbols ? options->ask_symbols(options->context, questions) : NULL;

	return answers ?: places_ask_symbols(kernel->places, questions);
}

static void pass_on_warning(void *context, const char *text)
{
	(void)context;
	log_debug("%s", text);
}

void kernel_recipes_add(struct kernel_recipes *kernel, const struct site_key *query,
			recipe_list *recipes)
{
	if (!kernel->binary || now_ns() - kernel->opened_ns > SYMBOLS_LIFE_NS) {
		kernel_recipes_close(kernel);
		kernel->finder = (struct finder){ open_place, read_kernel, ask_symbols,
						  pass_on_warning, kernel };
		binary_open_kernel(&kernel->finder, &kernel->binary);
		kernel->opened_ns = now_ns();
	}
	decode_recipes_at(kernel->binary, query->offset, skid_of(query), recipes);
	if (++kernel->function_count % FUNCTIONS_BETWEEN_TRIMS == 0)
		binary_trim(kernel->binary);
}

void kernel_recipes_close(struct kernel_recipes *kernel)
{
	binary_close(kernel->binary);
	kernel->binary = NULL;
}

#include "symbolize/kernel_recipes.h"

#include "arch/host.h"
#include "util/clock.h"
#include "util/log.h"

/* Modules and BPF programs come and go. */
#define SYMBOLS_LIFE_NS (60 * NS_PER_SECOND)

enum {
	INSNS_BETWEEN_TRIMS = 16 << 10,
	MOST_BOOK_BYTES = 1 << 20,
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

static struct binary *current_binary(struct kernel_recipes *kernel)
{
	if (recipe_book_bytes(&kernel->book) > MOST_BOOK_BYTES)
		recipe_book_shrink(&kernel->book);
	if (!kernel->binary || now_ns() - kernel->opened_ns > SYMBOLS_LIFE_NS) {
		binary_close(kernel->binary);
		kernel->finder = (struct finder){ open_place, read_kernel, ask_symbols,
						  pass_on_warning, .context = kernel };
		binary_open_kernel(&kernel->finder, &kernel->binary);
		kernel->opened_ns = now_ns();
	}
	if (kernel->book.entry_count - kernel->entries_at_trim > INSNS_BETWEEN_TRIMS) {
		kernel->entries_at_trim = kernel->book.entry_count;
		binary_trim(kernel->binary);
	}
	return kernel->binary;
}

struct recipe kernel_recipes_answer(struct kernel_recipes *kernel, uint64_t address,
				    const struct code_window *window, enum skid skid,
				    recipe_list *others)
{
	struct sampled_code code = { address, code_window_hash(window), skid, NULL };
	struct recipe recipe;

	if (others &&
	    recipe_book_answer(&kernel->book, current_binary(kernel), &code, &recipe, others))
		return recipe;
	recipe = recipe_from_window(&host_ops.arch->isa, skid, window, address);
	recipe.flags |= RECIPE_FROM_WINDOW;
	return recipe;
}

void kernel_recipes_close(struct kernel_recipes *kernel)
{
	recipe_book_clear(&kernel->book);
	binary_close(kernel->binary);
	kernel->binary = NULL;
}

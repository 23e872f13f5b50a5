/* Machine code of both architectures: decoding, control flow, step back, recipes and patterns. */
#include <errno.h>

#include "../unit/run_script.h"
#include "arch/arch.h"
#include "fuzz.h"
#include "insn/excerpt.h"
#include "insn/pattern.h"
#include "insn/recipes.h"
#include "insn/step_back.h"

enum {
	START = 0x401000,
};

struct code {
	const uint8_t *bytes;
	size_t size;
};

static int read_code(void *context, uint64_t address, void *bytes, size_t count)
{
	const struct code *code = context;

	if (address - START > code->size || count > code->size - (address - START))
		return -EFAULT;
	memcpy(bytes, code->bytes + (address - START), count);
	return 0;
}

static bool read_zeros(void *context, uint64_t address, void *bytes, size_t count)
{
	(void)context, (void)address;
	return memset(bytes, 0, count);
}

static void analyse(const struct function *function)
{
	scoped_free struct placed_recipe *recipes =
		mem_alloc(function->insns.count, sizeof(*recipes));
	const struct insn *previous;
	int32_t stride;

	require(recipes_of_function(function, SKID_NONE, NULL, recipes) <= function->insns.count);
	for (size_t i = recipes_of_function(function, SKID_NEXT, NULL, recipes); i--;)
		retrace_sample(function, &recipes[i], &(struct ring_record){ 0 }, read_zeros, NULL);
	scoped(pattern_finder_clear) struct pattern_finder finder = { 0 };

	vec_each(insn, &function->insns) {
		if (step_back(function, insn, &previous) == STEP_BACK_FOUND &&
		    insn_accesses_data(previous))
			access_pattern_of(&finder, function, previous, &stride);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct code code = { data, size };
	struct code_window window = { 0 };
	struct surroundings around = { 0 };
	struct script script;
	char text[128];

	memcpy(&around, data, size < sizeof(around) ? size : sizeof(around));
	memcpy(&window, data, size < sizeof(window) ? size : sizeof(window));
	for (enum arch arch = ARCH_UNKNOWN + 1; arch < ARCH_COUNT; arch++) {
		struct code_reader reader = { .isa = isa_of(arch),
					      .read = read_code,
					      .context = &code };
		struct function *function;
		struct recipe recipe = recipe_from_window(
			reader.isa, size / 4 % 2 ? SKID_NONE : SKID_NEXT, &window, START + size);

		excerpt_write_script(reader.isa, &around, START + size, &recipe, &script);
		insn_format(reader.isa, data, size, START, text, sizeof(text));
		if (function_decode(&reader, &(struct code_range){ START, START + size }, 1,
				    &function))
			continue;
		analyse(function);
		function_destroy(function);
	}
	return 0;
}

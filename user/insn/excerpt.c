#include "insn/excerpt.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "insn/ways.h"

enum {
	/* Decoding from a wrong start has nearly always fallen into step after so many bytes. */
	SETTLING_BYTES = 24,
};

struct excerpt {
	const struct surroundings *code;
	uint64_t start; /* the address of its first byte */
};

static int read_excerpt(void *context, uint64_t address, void *bytes, size_t count)
{
	const struct excerpt *excerpt = context;
	uint64_t offset = address - excerpt->start;

	if (offset > sizeof(*excerpt->code) || count > sizeof(*excerpt->code) - offset)
		return -EFAULT;
	memcpy(bytes, (const uint8_t *)excerpt->code + offset, count);
	return 0;
}

/*
 * Where the run of instructions that leads to the IP has settled; SIZE_MAX if it has not. Data may
 * lie before a method, so the run starts again after anything that is no instruction.
 */
static size_t settled_start(const struct isa *isa, const struct surroundings *code, size_t first)
{
	size_t at = first, settled = SIZE_MAX;
	struct insn insn;

	while (at < SURROUNDINGS_BEFORE) {
		if (settled == SIZE_MAX &&
		    at >= first + (isa->least_insn_bytes > 1 ? 0 : SETTLING_BYTES))
			settled = at;
		if (insn_decode(isa, (const uint8_t *)code + at, sizeof(*code) - at, at, &insn) &&
		    !(insn.flags & INSN_UNLIKELY)) {
			at += insn.length;
		} else {
			first = at += isa->least_insn_bytes;
			settled = SIZE_MAX;
		}
	}
	return at == SURROUNDINGS_BEFORE ? settled : SIZE_MAX;
}

bool excerpt_write_script(const struct isa *isa, const struct surroundings *code, uint64_t ip,
			  const struct recipe *recipe, struct script *script)
{
	uint64_t in_page = ip % CODE_PAGE_BYTES, here = CODE_PAGE_BYTES + in_page;
	struct excerpt excerpt = { code, here - SURROUNDINGS_BEFORE };
	struct code_reader reader = { .isa = isa, .read = read_excerpt, .context = &excerpt };
	size_t settled =
		settled_start(isa, code, SURROUNDINGS_BEFORE - MIN(in_page, SURROUNDINGS_BEFORE));
	struct code_range range = { excerpt.start + settled,
				    here + MIN(CODE_PAGE_BYTES - in_page, SURROUNDINGS_AFTER) };
	struct function *function;

	if (settled == SIZE_MAX || function_decode(&reader, &range, 1, &function))
		return false;
	function->is_excerpt = true;
	const struct insn *next = function_insn_at(function, here);
	bool is_written = next && ways_write_script(function, next, recipe, script);

	function_destroy(function);
	return is_written;
}

/*
 * list_insns MACHINE <CODE: decodes raw machine code, and prints a line for each instruction: its
 * address, text, operation, the general registers that it writes, and its memory operand.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "arch/arch.h"
#include "profile/words.h"
#include "util/contents.h"

int main(int argc, char **argv)
{
	const struct isa *isa = argc == 2 ? isa_of(arch_named(argv[1])) : NULL;
	struct insn insn;
	char text[128];

	if (!isa) {
		fputs("usage: list_insns MACHINE <CODE\n", stderr);
		return 2;
	}
	struct contents code = contents_read(STDIN_FILENO);

	for (size_t at = 0; at < code.size; at += insn.length) {
		insn_decode(isa, code.bytes + at, code.size - at, at, &insn);
		insn_format(isa, code.bytes + at, code.size - at, at, text, sizeof(text));
		printf("%zu\t%s\t%s\t%" PRIu64 "\t%d\t%d\t%" PRId64 "\t%d\t%" PRId64 "\n", at, text,
		       word_of(&op_words, insn.op), (uint64_t)(insn.written & ~VECTOR_REGISTERS),
		       insn.memory.base, insn.memory.index, insn.memory.displacement,
		       insn.memory.bytes, (int64_t)insn.target);
	}
	contents_release(&code);
	return 0;
}

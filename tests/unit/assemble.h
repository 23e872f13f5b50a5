/* Turns assembly text into a decoded function, through clang. Include it after cmocka. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "arch/arch.h"
#include "insn/function.h"
#include "util/scope.h"

enum {
	TEXT_START = 0x400000, /* of the section */
	CODE_START = TEXT_START + 64,
};

/* The function is the text up to a label `end:`, or all of it. A label `here:` marks one place. */
struct assembled {
	uint8_t text[8192];
	size_t text_bytes;
	uint64_t here, end;
	struct function *function;
};

static inline int read_assembled(void *context, uint64_t address, void *bytes, size_t count)
{
	const struct assembled *code = context;

	if (address - TEXT_START > sizeof(code->text) - count)
		return -EFAULT;
	memcpy(bytes, code->text + (address - TEXT_START), count);
	return 0;
}

static inline void take_labels(const char *object, const Elf64_Shdr *symbols,
			       const Elf64_Shdr *strings, struct assembled *code)
{
	const Elf64_Sym *symbol = (const Elf64_Sym *)(object + symbols->sh_offset);

	for (size_t i = 0; i < symbols->sh_size / sizeof(*symbol); i++) {
		const char *name = object + strings->sh_offset + symbol[i].st_name;

		if (!strcmp(name, "here"))
			code->here = TEXT_START + symbol[i].st_value;
		if (!strcmp(name, "end"))
			code->end = TEXT_START + symbol[i].st_value;
	}
}

static inline void take_object(const char *object, struct assembled *code)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(object + header->e_shoff);

	for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum;
	     section++) {
		assert_int_not_equal(section->sh_type, SHT_RELA);
		if (section->sh_type == SHT_SYMTAB)
			take_labels(object, section, &sections[section->sh_link], code);
		if (section->sh_flags & SHF_EXECINSTR) {
			code->text_bytes = section->sh_size;
			assert_in_range(code->text_bytes, 1, sizeof(code->text));
			memcpy(code->text, object + section->sh_offset, code->text_bytes);
		}
	}
}

/* x86-64 is in Intel's syntax; ';' ends an instruction. The result lasts until the next call. */
static inline struct assembled *assemble(enum arch arch, const char *source)
{
	static const char *const targets[ARCH_COUNT] = {
		[ARCH_X86_64] = "x86_64-linux-gnu",
		[ARCH_ARM64] = "aarch64-linux-gnu -march=armv8.5-a+sve",
		[ARCH_PPC64LE] = "powerpc64le-linux-gnu",
	};
	static struct assembled code;
	static char object[1 << 15] __attribute__((aligned(8)));
	scoped_free char *command = str_format(
		"clang -c -x assembler -o - - --target=%s <<'END'\n%s\n.skip %d\n%s\nEND",
		targets[arch], arch != ARCH_X86_64 ? "" : ".intel_syntax noprefix",
		CODE_START - TEXT_START, source);
	FILE *output = popen(command, "r");
	struct code_reader reader = { .isa = isa_of(arch),
				      .read = read_assembled,
				      .context = &code };
	struct code_range range = { .start = CODE_START };

	assert_non_null(output);
	assert_in_range(fread(object, 1, sizeof(object), output), 1, sizeof(object) - 1);
	assert_int_equal(pclose(output), 0);
	function_destroy(code.function);
	memset(&code, 0, sizeof(code));
	take_object(object, &code);
	range.end = code.end ? code.end : TEXT_START + code.text_bytes;
	assert_int_equal(function_decode(&reader, &range, 1, &code.function), 0);
	return &code;
}

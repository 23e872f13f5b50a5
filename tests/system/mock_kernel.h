/* Serves an ELF file as the running kernel: its code and symbols, and BTF in place of its DWARF. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../unit/local_finder.h"
#include "debuginfo/binary.h"
#include "util/scope.h"

#define MOCK_KERNEL_START 0xffffffff81000000ULL

struct mock_kernel {
	struct finder finder;
	struct binary *file;
	const char *btf_path;
	uint64_t slide; /* what the file's addresses lack of the kernel's */
};

static inline int mock_open(void *context, enum place place, uint32_t index, const char *name)
{
	const struct mock_kernel *kernel = context;

	(void)index, (void)name;
	return place == PLACE_KERNEL_BTF ? open(kernel->btf_path, O_RDONLY | O_CLOEXEC) : -ERANGE;
}

/* Pages are read whole, and the file's last one is not. */
static inline int mock_read(void *context, uint64_t address, void *bytes, size_t count)
{
	const struct mock_kernel *kernel = context;

	memset(bytes, 0, count);
	for (size_t i = 0; i < count; i++)
		binary_read(kernel->file, address - kernel->slide + i, (char *)bytes + i, 1);
	return 0;
}

static inline void mock_answer(const struct mock_kernel *kernel, const char *question, FILE *out)
{
	uint64_t address = strtoull(question, NULL, 16) - kernel->slide;
	struct symbol symbol;

	if (same_text(question, "?_stext"))
		fprintf(out, "%llx", MOCK_KERNEL_START);
	else if (same_text(question, "?_etext"))
		fprintf(out, "%" PRIx64, UINT64_MAX);
	else if (question[0] == '?' && binary_symbol_named(kernel->file, question + 1, &symbol))
		fprintf(out, "%" PRIx64, symbol.address + kernel->slide);
	else if ((binary_function_at(kernel->file, address, &symbol) ||
		  binary_object_at(kernel->file, address, &symbol)) &&
		 symbol.name)
		fprintf(out, "%s+0x%" PRIx64 "/0x%" PRIx64, symbol.name, address - symbol.address,
			symbol.bytes);
	fputc('\n', out);
}

static inline char *mock_ask(void *context, const char *questions)
{
	scoped_free char *copy = str_copy(questions);
	char *rest = copy, *answers = NULL;
	size_t bytes;
	FILE *out = mem_stream(&answers, &bytes);

	while (rest && *rest)
		mock_answer(context, strsep(&rest, "\n"), out);
	fclose(out);
	return answers;
}

/* `kernel` must outlive the result, which is NULL if it cannot be opened. */
static inline struct binary *mock_kernel_open(struct mock_kernel *kernel, struct binary *file,
					      const char *btf_path)
{
	struct binary *binary;

	*kernel = (struct mock_kernel){
		.finder = { mock_open, mock_read, mock_ask, local_warn, kernel, NULL, NULL },
		.file = file,
		.btf_path = btf_path,
		.slide = binary_has_byte(file, MOCK_KERNEL_START) ? 0 : MOCK_KERNEL_START,
	};
	return binary_open_kernel(&kernel->finder, &binary) ? NULL : binary;
}

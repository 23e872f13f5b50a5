/*
 * list_accesses FILE ADDRESS...: types every load and store of the functions at those addresses,
 * and prints a line of JSON for each. Tests use it to reach instructions without waiting for
 * samples. With $KERNEL_BTF, the path of raw BTF, the file stands for a kernel with no DWARF.
 */
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>

#include "../unit/local_finder.h"
#include "../unit/register_name.h"
#include "debuginfo/decode.h"
#include "mock_kernel.h"
#include "profile/words.h"
#include "types/typer.h"
#include "util/scope.h"
#include "util/table.h"

static json_t *members_json(const struct type_layout *type)
{
	json_t *members = json_array();

	for (const struct layout_member *member = type->members;
	     member && member < type->members + type->member_count; member++)
		json_array_append_new(members, json_pack("[s?IIiii]", member->path,
							 (json_int_t)member->offset,
							 (json_int_t)member->bytes, member->depth,
							 member->bit_offset, member->bit_count));
	return members;
}

static void print_access(struct typed_function *typed, const struct function *function,
			 const struct insn *insn, struct table *printed)
{
	bool is_new;
	struct typed_access access = typed_function_access(typed, insn, NULL);
	scoped_free char *explanation = typed_function_explain(typed, insn, NULL);
	const struct insn *entry =
		block_first(function, &function->blocks.items[function->entry_block]);
	json_t *line = json_pack(
		"{sI sI ss ss? sI ss? ss? ss? ss? ss?}", "function", (json_int_t)entry->address,
		"address", (json_int_t)insn->address, "base",
		register_name(function->abi, insn->memory.base), "type",
		access.type ? access.type->name : NULL, "offset", (json_int_t)access.offset,
		"field", access.field, "variable", access.variable, "via", access.via, "miss",
		word_of(&type_miss_words, access.miss), "explanation", explanation);

	table_put(printed, &access.type, &is_new);
	if (access.type && is_new)
		json_object_set_new(line, "layout",
				    json_pack("{sI sI so}", "bytes", (json_int_t)access.type->bytes,
					      "hash", (json_int_t)access.type->hash, "members",
					      members_json(access.type)));
	json_dumpf(line, stdout, 0);
	putchar('\n');
	json_decref(line);
}

static void print_function(struct binary *binary, struct typer *typer, uint64_t address,
			   struct table *printed)
{
	struct function *function = decode_function_at(binary, address, true);
	struct typed_function *typed;

	if (!function)
		return;
	typed = typed_function_create(typer, function);
	vec_each(insn, &function->insns) {
		if (insn_accesses_data(insn))
			print_access(typed, function, insn, printed);
	}
	typed_function_destroy(typed);
	function_destroy(function);
}

int main(int argc, char **argv)
{
	scoped_fd fd = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	struct table printed = TABLE_SET(void *); /* layouts, which come once each */
	const char *btf = getenv("KERNEL_BTF");
	struct mock_kernel kernel = { 0 };
	struct binary *file, *binary;
	struct typer *typer;

	if (fd < 0 || binary_open(fd, argv[1], local_finder(), &file) ||
	    !(binary = btf ? mock_kernel_open(&kernel, file, btf) : file)) {
		fputs("usage: list_accesses ELF-FILE FUNCTION-ADDRESS...\n", stderr);
		return 2;
	}
	typer = typer_create(binary);
	for (int i = 2; i < argc; i++)
		print_function(binary, typer, strtoull(argv[i], NULL, 16) + kernel.slide, &printed);
	table_clear(&printed);
	typer_destroy(typer);
	if (btf)
		binary_close(binary);
	binary_close(file);
	return 0;
}

/*
 * Perf map files, kallsyms as a list and as answers, BTF, build id notes, mangled names, and the
 * lists of installed packages.
 */
#include "debuginfo/btf_types.h"
#include "debuginfo/demangle.h"
#include "debuginfo/kernel_symbols.h"
#include "debuginfo/package.h"
#include "debuginfo/perf_map.h"
#include "fuzz.h"
#include "symbolize/kallsyms.h"
#include "util/build_id.h"

static void read_perf_map(int fd)
{
	struct jit_name names[] = { { .address = 0 },
				    { .address = 0x1010 },
				    { .address = UINT64_MAX } };

	perf_map_find(fd, names, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		require(!names[i].name || names[i].start <= names[i].address);
		free(names[i].name);
	}
}

/* The questions are a worker's, and so as little trusted as the list. */
static void use_list(int fd, const char *questions)
{
	scoped_free char *path = str_format("/proc/self/fd/%d", fd);
	struct kallsyms *list = kallsyms_create(path);

	free(kallsyms_answer(list, "?schedule\nffffffff81000010\n"));
	free(kallsyms_answer(list, questions));
	kallsyms_destroy(list);
}

static char *answer_with(void *text, const char *questions)
{
	return str_copy(questions[0] == '?' ? "ffffffff81000000" : text);
}

static void use_answers(char *text)
{
	const uint64_t addresses[] = { 0xffffffff81000010, 0xffffffff81000110, UINT64_MAX };
	const struct finder finder = { .ask_symbols = answer_with, .context = text };
	struct kernel_symbols *symbols = kernel_symbols_open(&finder);
	struct code_range ranges[2];
	struct symbol symbol;

	kernel_symbols_prefetch(symbols, addresses, ARRAY_SIZE(addresses));
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		kernel_symbols_ranges(symbols, addresses[i], ranges, ARRAY_SIZE(ranges));
		require(!kernel_symbols_object_at(symbols, addresses[i], &symbol) ||
			addresses[i] - symbol.address < symbol.bytes);
	}
	kernel_symbols_close(symbols);
}

static void use_type(struct btf_types *types, struct type *type, int depth)
{
	container_list containers = { 0 };

	if (!type || depth > 2)
		return;
	require(type_name(type) != NULL);
	use_type(types, type->target, depth + 1);
	type = type_definition(type);
	if (type->kind == TYPE_RECORD)
		btf_containers(types, type, &containers);
	vec_each(container, &containers)
		require(container->type->kind == TYPE_RECORD);
	vec_free(&containers);
	vec_each(member, type_members(type))
		use_type(types, member->type, depth + 1);
}

/* The names are those of the seed. */
static void use_btf(struct btf_types *types)
{
	struct type *outer = btf_record_named(types, "outer");
	struct object object;

	use_type(types, outer, 0);
	use_type(types, btf_prototype_named(types, "call"), 0);
	use_type(types, btf_integer_named(types, "int"), 0);
	use_type(types, btf_variable_named(types, "count"), 0);
	if (btf_per_cpu_at(types, 4, &object) || btf_per_cpu_named(types, "count", &object))
		use_type(types, object.type, 0);
	require(btf_record_named(types, "outer") == outer);
}

/* As a kernel's, and then as that of a module on top of it. */
static void read_btf(struct raw_btf raw)
{
	struct type_pool pool = { 0 };
	struct btf_types *kernel = btf_types_create(raw, NULL, &pool);
	struct btf_types *module = kernel ? btf_types_create(raw, kernel, &pool) : NULL;

	if (kernel)
		use_btf(kernel);
	if (module)
		use_btf(module);
	btf_types_destroy(module);
	btf_types_destroy(kernel);
	type_pool_clear(&pool);
}

/* Only the first of a package's lists is there, or a run would take the square of its size. */
static int open_input(void *context, enum place place, uint32_t index, const char *name)
{
	int *fd = context;
	int opened = dup(*fd);

	(void)place, (void)index;
	if (strstr(name, ".list"))
		*fd = -1;
	return opened;
}

static void read_package_lists(int fd)
{
	for (int is_rpm = 0; is_rpm <= 1; is_rpm++)
		free(debug_package_of(&(struct finder){ open_input, .context = &(int){ fd } },
				      "/usr/bin/app", is_rpm ? "abcdef" : ""));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_file *file = fdopen(input_fd(data, size), "r");
	scoped_free char *text = input_text(data, size);
	char build_id[BUILD_ID_TEXT_BYTES];

	read_perf_map(fileno(file));
	use_list(fileno(file), text);
	use_answers(text);
	read_package_lists(fileno(file));
	read_btf((struct raw_btf){ text, size });
	build_id_from_notes(data, size, build_id);
	free(demangle(text));
	return 0;
}

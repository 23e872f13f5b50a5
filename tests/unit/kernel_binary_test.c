/* A made-up kernel: a program stands for vmlinux, moved by KASLR, and an object file for a module.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "debuginfo/debug_info.h"
#include "symbolize/kallsyms.h"
#include "util/alloc.h"
#include "util/scope.h"

#define LINKED_TEXT 0xffffffff81000000ULL
#define RUNNING_TEXT (LINKED_TEXT + 0x1a00000)
#define MODULE_TEXT 0xffffffffc0400000ULL
#define SOURCE "tests/workloads/two_units_second.c"

struct fake_kernel {
	int vmlinux, module;
	char list_path[32];
	struct kallsyms *list;
	uint8_t module_id;
	struct finder finder;
	struct binary *binary;
};

static int reopen(int fd)
{
	scoped_free char *path = str_format("/proc/self/fd/%d", fd);

	return open(path, O_RDONLY | O_CLOEXEC);
}

static int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("fake", MFD_CLOEXEC);

	assert_int_equal(pwrite(fd, bytes, size, 0), size);
	return fd;
}

static int compiled(const char *flags)
{
	char path[] = "/tmp/pgbpf-test-XXXXXX";

	close(mkstemp(path));
	scoped_free char *command =
		str_format("cc -O2 -g -nostdlib " SOURCE " %s -o %s", flags, path);

	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	unlink(path);
	return fd;
}

static int fake_open(void *context, enum place place, uint32_t index, const char *name)
{
	const struct fake_kernel *kernel = context;
	bool is_module = strncmp(name, "levels", strlen("levels")) == 0;
	uint32_t note[] = { 4, 4, NT_GNU_BUILD_ID, 0x554e47, is_module ? kernel->module_id : 0x11 };

	if (place == PLACE_KERNEL_NOTES)
		return file_of(note, sizeof(note));
	if (place == PLACE_MODULE_SECTION && strcmp(name, "levels/.text") == 0)
		return file_of("0xffffffffc0400000\n", strlen("0xffffffffc0400000\n"));
	if (place == PLACE_MODULE_FILE && !index && is_module)
		return reopen(kernel->module);
	if (place == PLACE_DEBUG_DIR && !index && strcmp(name, "vmlinux") == 0)
		return reopen(kernel->vmlinux);
	return -ERANGE;
}

static void ignore_warning(void *context, const char *text)
{
	(void)context, (void)text;
}

static char *ask_list(void *context, const char *questions)
{
	return kallsyms_answer(((struct fake_kernel *)context)->list, questions);
}

static int open_with_list(struct fake_kernel *kernel, const char *text)
{
	snprintf(kernel->list_path, sizeof(kernel->list_path), "/proc/self/fd/%d",
		 file_of(text, strlen(text)));
	kernel->list = kallsyms_create(kernel->list_path);
	return binary_open_kernel(&kernel->finder, &kernel->binary);
}

static int boot(void **state)
{
	struct fake_kernel *kernel = *state = mem_alloc(1, sizeof(*kernel));

	kernel->vmlinux =
		compiled("-static -Dwalk_levels=schedule "
			 "-Wl,--build-id=0x11000000,-Ttext=0xffffffff81000000,-e,schedule");
	kernel->module = compiled("-r -Wl,--build-id=0x22000000");
	kernel->module_id = 0x22;
	kernel->finder = (struct finder){ .open = fake_open,
					  .ask_symbols = ask_list,
					  .warn = ignore_warning,
					  .context = kernel };
	return open_with_list(kernel, "ffffffff82a00000 T schedule\n"
				      "ffffffff82a00000 T _stext\n"
				      "ffffffff82a00100 t schedule.cold\n"
				      "ffffffff82a00140 T _etext\n"
				      "ffffffffc0400080 t other\t[levels]\n"
				      "ffffffffc0400000 t $x\t[levels]\n"
				      "ffffffffc0400000 t walk_levels\t[levels]\n");
}

static int shut_down(void **state)
{
	struct fake_kernel *kernel = *state;

	binary_close(kernel->binary);
	kallsyms_destroy(kernel->list);
	free(kernel);
	return 0;
}

static void expect_source(struct binary *binary, uint64_t address, const char *function)
{
	struct debug_info *info = binary_debug_info(binary, address);
	struct source_frame frame;

	assert_non_null(info);
	assert_int_equal(debug_info_frames_at(info, address, &frame, 1), 1);
	assert_string_equal(frame.function, function);
	assert_string_equal(frame.file, SOURCE);
}

static void vmlinux_is_found_and_moved_to_the_running_addresses(void **state)
{
	struct binary *binary = ((struct fake_kernel *)*state)->binary;
	struct code_range ranges[4];

	assert_string_equal(binary_build_id(binary), "11000000");
	expect_source(binary, RUNNING_TEXT + 4, "schedule");
	assert_int_equal(debug_info_bias(binary_debug_info(binary, RUNNING_TEXT)),
			 RUNNING_TEXT - LINKED_TEXT);
	assert_int_equal(binary_function_ranges(binary, RUNNING_TEXT + 0x104, ranges, 4), 2);
	assert_int_equal(ranges[0].start, RUNNING_TEXT);
	assert_int_equal(ranges[1].end, RUNNING_TEXT + 0x140);
}

static void a_module_is_named_and_relocated(void **state)
{
	struct binary *binary = ((struct fake_kernel *)*state)->binary;
	struct symbol function;

	assert_true(binary_function_at(binary, MODULE_TEXT + 4, &function));
	assert_string_equal(function.module, "levels");
	expect_source(binary, MODULE_TEXT + 4, "walk_levels");
}

static void a_module_of_another_build_is_not_used(void **state)
{
	struct fake_kernel *kernel = *state;

	kernel->module_id++;
	assert_null(binary_debug_info(kernel->binary, MODULE_TEXT));
}

/* As Linux 5.16 and later answer. */
static char *answer(void *context, const char *questions)
{
	static const struct symbol symbols[] = {
		{ RUNNING_TEXT, 0x100, "schedule", "" },
		{ RUNNING_TEXT + 0x100, 0x40, "schedule.cold", "" },
		{ RUNNING_TEXT + 0x1000, 8, "jiffies", "" },
		{ MODULE_TEXT, 0x80, "walk_levels", " [levels]" },
		{ MODULE_TEXT + 0x1000, 0x80, "bpf_prog_1234_count", "" },
	};
	char *answers;
	size_t size;

	(void)context;
	if (questions[0] == '?')
		return str_format("%llx\n",
				  RUNNING_TEXT + (strstr(questions, "_etext") ? 0x140 : 0));
	FILE *out = open_memstream(&answers, &size);

	for (const char *line = questions; *line; line = strchr(line, '\n') + 1) {
		uint64_t address = strtoull(line, NULL, 16);

		for (const struct symbol *at = symbols; at < symbols + ARRAY_SIZE(symbols); at++)
			if (address - at->address < at->bytes)
				fprintf(out, "%s+0x%" PRIx64 "/0x%" PRIx64 "%s", at->name,
					address - at->address, at->bytes, at->module);
		fputc('\n', out);
	}
	fclose(out);
	return answers;
}

static void a_kernel_that_answers_needs_no_list(void **state)
{
	struct fake_kernel *kernel = *state;
	struct code_range ranges[4];
	struct symbol symbol;

	binary_close(kernel->binary);
	kernel->finder.ask_symbols = answer;
	binary_open_kernel(&kernel->finder, &kernel->binary);
	expect_source(kernel->binary, RUNNING_TEXT + 4, "schedule");
	expect_source(kernel->binary, MODULE_TEXT + 4, "walk_levels");
	binary_expect_targets(kernel->binary,
			      (uint64_t[]){ 64, RUNNING_TEXT + 0x800, RUNNING_TEXT + 0x108 }, 3);
	assert_int_equal(binary_function_ranges(kernel->binary, RUNNING_TEXT + 4, ranges, 4), 2);
	assert_int_equal(ranges[1].start, RUNNING_TEXT + 0x100);
	assert_int_equal(binary_function_ranges(kernel->binary, RUNNING_TEXT + 0x104, ranges, 4),
			 2);
	assert_int_equal(ranges[0].start, RUNNING_TEXT);
	assert_true(binary_function_at(kernel->binary, MODULE_TEXT + 0x1010, &symbol));
	assert_string_equal(symbol.module, "bpf");
	assert_false(binary_function_at(kernel->binary, RUNNING_TEXT + 0x1000, &symbol));
	assert_false(binary_function_at(kernel->binary, RUNNING_TEXT + 0x800, &symbol));
}

/* The first function is padded after 300 bytes. */
static int read_padded(void *context, uint64_t address, void *bytes, size_t count)
{
	(void)context;
	for (uint64_t at = address - RUNNING_TEXT, i = 0; i < count; i++, at++)
		((uint8_t *)bytes)[i] = at < 300 || at >= 0x80000 ? at : 0xcc;
	return 0;
}

static void padding_is_no_part_of_a_function(void **state)
{
	struct fake_kernel *kernel = *state;
	struct symbol symbol;

	binary_close(kernel->binary);
	kallsyms_destroy(kernel->list);
	kernel->finder.read_kernel = read_padded;
	open_with_list(kernel, "ffffffff82a00000 T thunk\n"
			       "ffffffff82a00000 T _stext\n"
			       "ffffffff82a80000 T large\n"
			       "ffffffff82aa0000 T _etext\n");
	assert_true(binary_function_at(kernel->binary, RUNNING_TEXT + 299, &symbol));
	assert_in_range(symbol.bytes, 300, 600);
	assert_true(binary_function_at(kernel->binary, RUNNING_TEXT + 0x9ffff, &symbol));
	assert_int_equal(symbol.address, RUNNING_TEXT + 0x80000);
	assert_int_equal(symbol.bytes, 0x20000);
}

static void hidden_addresses_are_no_symbols(void **state)
{
	struct fake_kernel *kernel = *state;
	struct symbol symbol;

	binary_close(kernel->binary);
	kallsyms_destroy(kernel->list);
	open_with_list(kernel, "0000000000000000 T _stext\n0000000000000000 T schedule\n");
	assert_false(binary_function_at(kernel->binary, RUNNING_TEXT, &symbol));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(vmlinux_is_found_and_moved_to_the_running_addresses,
						boot, shut_down),
		cmocka_unit_test_setup_teardown(a_module_is_named_and_relocated, boot, shut_down),
		cmocka_unit_test_setup_teardown(a_module_of_another_build_is_not_used, boot,
						shut_down),
		cmocka_unit_test_setup_teardown(a_kernel_that_answers_needs_no_list, boot,
						shut_down),
		cmocka_unit_test_setup_teardown(padding_is_no_part_of_a_function, boot, shut_down),
		cmocka_unit_test_setup_teardown(hidden_addresses_are_no_symbols, boot, shut_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

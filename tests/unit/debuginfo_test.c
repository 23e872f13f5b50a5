#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "debuginfo/debug_info.h"
#include "debuginfo/demangle.h"
#include "debuginfo/perf_map.h"
#include "debuginfo/unwind_table.h"
#include "local_finder.h"
#include "util/scope.h"

static struct binary *open_self(void)
{
	scoped_fd fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct binary *binary = NULL;

	assert_int_equal(binary_open(fd, "/proc/self/exe", local_finder(), &binary), 0);
	return binary;
}

/* Returns how many addresses it compared. */
static size_t compare_lines(struct debug_info *info, Dwarf_Die *unit)
{
	size_t compared = 0;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;) {
		for (uint64_t address = start; start > 1 && address < end; address++) {
			Dwarf_Line *expected = dwarf_getsrc_die(unit, address);
			struct source_frame frames[64];
			int line;

			if (dwarf_lineno(expected, &line) ||
			    !debug_info_frames_at(info, address, frames, ARRAY_SIZE(frames)))
				continue;
			assert_int_equal(frames[0].line, line);
			assert_string_equal(basename(frames[0].file),
					    basename(dwarf_linesrc(expected, NULL, NULL)));
			compared++;
		}
	}
	return compared;
}

static void lines_agree_with_libdw_at_every_address(void **state)
{
	struct binary *binary = open_self();
	struct debug_info *info = binary_debug_info(binary, 0);
	Dwarf_CU *cursor = NULL;
	size_t compared = 0;
	Dwarf_Die unit;

	(void)state;
	assert_non_null(info);
	while (debug_info_next_unit(info, &cursor, &unit))
		compared += compare_lines(info, &unit);
	assert_in_range(compared, 10000, SIZE_MAX);
	binary_close(binary);
}

static void check_unwind_table(const struct elf_file *file)
{
	static const char *const names[] = { "main", "binary_open", "perf_map_find" };
	struct unwind_table *table = unwind_table_open(file);
	struct binary *binary = open_self();
	struct symbol symbol, unwound;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_true(binary_symbol_named(binary, names[i], &symbol));
		assert_true(unwind_table_function_at(table, symbol.address + 5, &unwound));
		assert_int_equal(unwound.address, symbol.address);
		assert_int_equal(unwound.bytes, symbol.bytes);
	}
	assert_false(unwind_table_function_at(table, 1, &unwound));
	assert_false(unwind_table_function_at(table, UINT64_MAX, &unwound));
	binary_close(binary);
	unwind_table_close(table);
}

static void the_unwind_table_gives_the_bounds_that_symbols_give(void **state)
{
	struct elf_file *file = elf_file_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
	GElf_Shdr index;

	(void)state;
	check_unwind_table(file);
	/* With an index of a version that we do not know, the frames are walked. */
	assert_non_null(elf_file_section(file, ".eh_frame_hdr", &index));
	assert_int_equal(mprotect(file->bytes, file->size, PROT_READ | PROT_WRITE), 0);
	file->bytes[index.sh_offset] = 2;
	check_unwind_table(file);
	elf_file_close(file);
}

static void a_copy_of_code_equals_what_runs(void **state)
{
	struct binary *binary = open_self();
	struct symbol function;
	uint8_t bytes[1100];

	(void)state;
	assert_true(binary_symbol_named(binary, "binary_open", &function));
	for (size_t i = 0; i < 2000; i++) {
		uint64_t address = function.address + i * 37 % 700, count = i * 13 % sizeof(bytes);

		assert_true(binary_read(binary, address, bytes, count));
		assert_memory_equal(bytes, (const char *)binary_open + (address - function.address),
				    count);
	}
	assert_false(binary_read(binary, 1ULL << 40, bytes, 1));
	binary_close(binary);
}

static void names_are_demangled(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN4shop4Cart3addERKi", "shop::Cart::add" },
		{ "_ZN4shop4Cart3addERKi.cold", "shop::Cart::add.cold" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvNtCs1234_4shop4cart3add", "shop::cart::add" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_Zbroken", "_Zbroken" },
		{ "main.(*Cart).Add", "main.(*Cart).Add" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_free char *name = demangle(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void a_perf_map_gives_its_latest_line(void **state)
{
	struct jit_name names[] = { { .address = 0x1004 },
				    { .address = 0x1018 },
				    { .address = 0x1020 } };
	scoped_fd fd = memfd_create("map", MFD_CLOEXEC);

	(void)state;
	dprintf(fd, "1000 20 old name\nnonsense\n%0*d 1000 40 too long\n", 200000, 0);
	dprintf(fd, "0x1010 0x10 new name\n1000 4");
	perf_map_find(fd, names, ARRAY_SIZE(names));
	assert_string_equal(names[0].name, "old name");
	assert_string_equal(names[1].name, "new name");
	assert_int_equal(names[1].start, 0x1010);
	assert_null(names[2].name);
	free(names[0].name);
	free(names[1].name);
}

static void assert_names(const char *text, const char *first, const char *second)
{
	struct jit_name names[] = { { .address = 0x1000 }, { .address = 0x2000 } };
	scoped_fd fd = memfd_create("map", MFD_CLOEXEC);

	dprintf(fd, "%s", text);
	perf_map_find(fd, names, ARRAY_SIZE(names));
	assert_string_equal(names[0].name ?: "", first);
	assert_string_equal(names[1].name ?: "", second);
	free(names[0].name);
	free(names[1].name);
}

static void a_perf_map_is_read_however_its_lines_end(void **state)
{
	static const char *const texts[] = {
		"1000 8 a b\n2000 8 c",		"1000 8 a b\r\n2000 8 c\r\n",
		"1000 8 a b\r2000 8 c\r",	"\357\273\2771000 8 a b\n\n2000 8 c\n",
		"1000\t8\ta b \n 2000  8  c\t",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_names(texts[i], "a b", "c");
}

static void a_name_that_a_full_buffer_cut_is_marked(void **state)
{
	scoped_free char *text = str_format("1000 8 a%4077s\n2000 8 unfinished\n", "");

	(void)state;
	text[4096] = '\0';
	assert_names(text, "a", "unf...");
}

static void only_the_end_of_a_huge_perf_map_is_read(void **state)
{
	struct jit_name names[] = { { .address = 0x1000 }, { .address = 0x2000 } };
	scoped_fd fd = open("/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	(void)state;
	dprintf(fd, "1000 10 early\n");
	lseek(fd, 64L << 30, SEEK_SET);
	dprintf(fd, "\n2000 10 late\n");
	perf_map_find(fd, names, ARRAY_SIZE(names));
	assert_null(names[0].name);
	assert_string_equal(names[1].name, "late");
	free(names[1].name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_agree_with_libdw_at_every_address),
		cmocka_unit_test(the_unwind_table_gives_the_bounds_that_symbols_give),
		cmocka_unit_test(a_copy_of_code_equals_what_runs),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(a_perf_map_gives_its_latest_line),
		cmocka_unit_test(a_perf_map_is_read_however_its_lines_end),
		cmocka_unit_test(a_name_that_a_full_buffer_cut_is_marked),
		cmocka_unit_test(only_the_end_of_a_huge_perf_map_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

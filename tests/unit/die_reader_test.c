/* Our own readers of DWARF against libdw, on this program and on the C library. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "debuginfo/debug_info_private.h"
#include "debuginfo/die.h"
#include "debuginfo/die_directory.h"
#include "debuginfo/location_list.h"
#include "local_finder.h"
#include "util/names.h"
#include "util/scope.h"

static struct binary *open_binary(const char *path, const struct finder *finder)
{
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	struct binary *binary = NULL;

	assert_int_equal(binary_open(fd, path, finder, &binary), 0);
	return binary;
}

static void compare_locations(Dwarf_Attribute *attribute)
{
	struct location_list list;
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;

	location_list_open(&list, attribute);
	ptrdiff_t at = 0;

	while ((at = dwarf_getlocations(attribute, at, &base, &start, &end, &ops, &count)) > 0) {
		assert_true(location_list_next(&list));
		assert_int_equal(list.range.start, start);
		assert_int_equal(list.range.end, end);
		if (!list.op_count && count > LOCATION_MAX_OPS)
			continue;
		assert_int_equal(list.op_count, count);
		for (size_t i = 0; i < count; i++) {
			if (list.ops[i].atom != OP_ENTRY_REGISTER)
				assert_int_equal(list.ops[i].atom, ops[i].atom);
			if ((ops[i].atom >= DW_OP_const1u && ops[i].atom <= DW_OP_consts) ||
			    (ops[i].atom >= DW_OP_breg0 && ops[i].atom <= DW_OP_piece))
				assert_int_equal(list.ops[i].number, ops[i].number);
		}
	}
	/* libdw gives a list up at an operation that it does not know. */
	assert_true(at < 0 || !location_list_next(&list));
}

/* Returns how many entries it compared. */
static size_t compare_tree(Dwarf_Die *die)
{
	static const unsigned int names[] = { DW_AT_name, DW_AT_type, DW_AT_decl_file, DW_AT_ranges,
					      DW_AT_location };
	Dwarf_Attribute ours, theirs;
	Dwarf_Die expected;
	size_t compared = 1;

	assert_int_equal(die_tag(die), dwarf_tag(die));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool has = dwarf_attr_integrate(die, names[i], &theirs);

		assert_int_equal(die_has(die, names[i]), dwarf_hasattr(die, names[i]));
		assert_int_equal(!!die_attribute(die, names[i], &ours), has);
		if (has)
			assert_memory_equal(&ours, &theirs, sizeof(ours));
	}
	if (dwarf_attr(die, DW_AT_location, &theirs))
		compare_locations(&theirs);
	int is_done = dwarf_child(die, &expected);

	die_each_child(child, die)
	{
		assert_false(is_done);
		assert_ptr_equal(child.addr, expected.addr);
		compared += compare_tree(&child);
		is_done = dwarf_siblingof(&expected, &expected);
	}
	assert_true(is_done);
	return compared;
}

static void entries_and_locations_agree_with_libdw(void **state)
{
	struct binary *binary = open_binary("/proc/self/exe", local_finder());
	struct debug_info *info = binary_debug_info(binary, 0);
	Dwarf_CU *cursor = NULL;
	size_t compared = 0;
	Dwarf_Die unit;

	(void)state;
	while (debug_info_next_unit(info, &cursor, &unit))
		compared += compare_tree(&unit);
	assert_true(compared > 1000);
	binary_close(binary);
}

static struct {
	struct names names;
	int fds[16];
} kept;

static int open_blob(void *context, const char *name)
{
	name_id id = names_find(&kept.names, name);

	(void)context;
	return id ? dup(kept.fds[id]) : -ENOENT;
}

static void offer_blob(void *context, const char *name, const void *bytes, size_t size)
{
	int fd = memfd_create("blob", MFD_CLOEXEC);

	(void)context;
	assert_false(names_find(&kept.names, name));
	assert_int_equal(write(fd, bytes, size), size);
	assert_int_equal(ftruncate(fd, size + FINDER_BLOB_TRAILER_BYTES), 0);
	kept.fds[names_add(&kept.names, name)] = fd;
}

static int find_libc(struct dl_phdr_info *object, size_t size, void *path)
{
	(void)size;
	*(const char **)path = object->dlpi_name;
	return strstr(object->dlpi_name, "/libc.so") != NULL;
}

/* As when a dwz file that was missing has arrived. */
static bool is_kept_with_a_shared_file(struct debug_info *info)
{
	const struct dwarf_image before = info->shared_image;
	scoped(die_directory_clear) struct die_directory directory =
		die_directory_of(info, "units");

	info->shared_image = info->image;
	die_directory_load(&directory);
	info->shared_image = before;
	return directory.is_complete;
}

static void a_second_opening_maps_the_sections_and_directories_of_the_first(void **state)
{
	struct finder finder = *local_finder();
	const char *path = NULL;
	Dwarf_Die unit, found;

	(void)state;
	finder.open_blob = open_blob;
	finder.offer_blob = offer_blob;
	assert_true(dl_iterate_phdr(find_libc, &path));
	for (int opening = 0; opening < 2; opening++) {
		struct binary *binary = open_binary(path, &finder);
		struct debug_info *info = binary_debug_info(binary, 0);
		struct die_directory directory = die_directory_of(info, "units");

		if (!info) {
			binary_close(binary);
			print_message("the C library has no debug file\n");
			skip();
			return;
		}
		assert_true(debug_info_next_unit(info, &(Dwarf_CU *){ NULL }, &unit));
		compare_tree(&unit);
		die_directory_load(&directory);
		assert_int_equal(directory.is_complete, opening);
		if (!opening) {
			table_intern(&directory.found,
				     &(struct directory_entry){ .key = 7, .die = unit });
			die_directory_complete(&directory);
		}
		assert_true(die_directory_find(&directory, 7, &found));
		assert_ptr_equal(found.addr, unit.addr);
		assert_false(die_directory_find(&directory, 6, &found));
		die_directory_clear(&directory);
		assert_false(is_kept_with_a_shared_file(info));
		binary_close(binary);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_and_locations_agree_with_libdw),
		cmocka_unit_test(a_second_opening_maps_the_sections_and_directories_of_the_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Our own readers of DWARF against libdw, on this program and on the C library. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "debuginfo/btf_types.h"
#include "debuginfo/debug_info_private.h"
#include "debuginfo/die.h"
#include "debuginfo/die_directory.h"
#include "debuginfo/location_list.h"
#include "local_finder.h"
#include "util/contents.h"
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

static const char *libc_path(void)
{
	const char *path = NULL;

	assert_true(dl_iterate_phdr(find_libc, &path));
	return path;
}

static struct finder keeping_finder(void)
{
	struct finder finder = *local_finder();

	finder.open_blob = open_blob;
	finder.offer_blob = offer_blob;
	return finder;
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
	const struct finder finder = keeping_finder();
	Dwarf_Die unit, found;

	(void)state;
	for (int opening = 0; opening < 2; opening++) {
		struct binary *binary = open_binary(libc_path(), &finder);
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

static void assert_same_text(const char *one, const char *other)
{
	assert_string_equal(one ?: "", other ?: "");
}

/* Returns how many of the addresses have a source line. */
static size_t compare_binaries(struct binary *plain, struct binary *mapping)
{
	size_t with_line = 0;

	for (uint64_t address = 0; address < 2 << 20; address += 97) {
		struct binary *both[] = { plain, mapping };
		struct symbol functions[2] = { 0 }, objects[2] = { 0 };
		struct code_range ranges[2][4] = { 0 };
		struct source_frame frames[2] = { 0 };

		for (int i = 0; i < 2; i++) {
			binary_function_at(both[i], address, &functions[i]);
			binary_object_at(both[i], address, &objects[i]);
			binary_function_ranges(both[i], address, ranges[i], ARRAY_SIZE(ranges[i]));
			debug_info_frames_at(binary_debug_info(both[i], 0), address, &frames[i], 1);
		}
		assert_same_text(functions[0].name, functions[1].name);
		assert_same_text(objects[0].name, objects[1].name);
		assert_memory_equal(ranges[0], ranges[1], sizeof(*ranges));
		assert_same_text(frames[0].file, frames[1].file);
		assert_int_equal(frames[0].line, frames[1].line);
		with_line += frames[0].line != 0;
	}
	return with_line;
}

static void kept_symbols_and_lines_give_the_same_answers(void **state)
{
	const struct finder finder = keeping_finder();
	struct binary *plain = open_binary(libc_path(), local_finder());

	(void)state;
	if (!binary_debug_info(plain, 0)) {
		binary_close(plain);
		print_message("the C library has no debug file\n");
		skip();
		return;
	}
	for (int opening = 0; opening < 2; opening++) {
		struct binary *binary = open_binary(libc_path(), &finder);

		assert_true(compare_binaries(plain, binary) > 1000);
		assert_non_null(binary->symbols.kept.bytes);
		assert_non_null(binary->debug.info->checkpoints.bytes);
		binary_close(binary);
	}
	binary_close(plain);
}

static void kept_indexes_of_btf_give_the_same_answers(void **state)
{
	scoped_fd fd = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
	const struct finder finder = keeping_finder();
	size_t holders[2], blobs = kept.names.texts.count;

	(void)state;
	if (fd < 0) {
		print_message("the kernel has no BTF\n");
		skip();
	}
	scoped(contents_release) struct contents btf = contents_read(fd);

	for (int opening = 0; opening < 2; opening++) {
		struct type_pool pool = { 0 };
		container_list containers = { 0 };
		struct object object;

		struct btf_types *types = btf_types_of_kernel(
			(struct raw_btf){ btf.bytes, btf.size }, &finder, &pool);

		assert_int_equal(kept.names.texts.count, blobs + 1);
		assert_non_null(btf_prototype_named(types, "schedule"));
		assert_true(btf_per_cpu_named(types, "runqueues", &object));
		btf_containers(types, btf_record_named(types, "list_head"), &containers);
		holders[opening] = containers.count;
		vec_free(&containers);
		btf_types_destroy(types);
		type_pool_clear(&pool);
	}
	assert_true(holders[0] > 100);
	assert_int_equal(holders[0], holders[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_and_locations_agree_with_libdw),
		cmocka_unit_test(a_second_opening_maps_the_sections_and_directories_of_the_first),
		cmocka_unit_test(kept_symbols_and_lines_give_the_same_answers),
		cmocka_unit_test(kept_indexes_of_btf_give_the_same_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

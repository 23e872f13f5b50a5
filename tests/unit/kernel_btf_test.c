#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "collect/kernel_btf.h"
#include "util/alloc.h"
#include "util/scope.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

static const struct btf_type *struct_named(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

static void the_excerpt_has_the_layout_of_what_we_name_and_little_else(void **state)
{
	scoped_fd fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);

	(void)state;
	if (fd < 0) {
		print_message("this kernel has no BTF\n");
		skip();
	}
	scoped_free char *path = str_format("/proc/self/fd/%d", fd);
	struct btf *ours = btf__new_empty(), *whole = btf__parse_raw(path);

	btf__add_struct(ours, "task_struct___flavoured", 0);
	kernel_btf_narrow(fd, ours);
	struct btf *narrow = btf__parse_raw(path);

	assert_non_null(whole);
	assert_non_null(narrow);
	assert_in_range(btf__type_cnt(narrow), 2, btf__type_cnt(whole) / 10);
	assert_null(struct_named(narrow, "inode"));
	const struct btf_type *expected = struct_named(whole, "task_struct");
	const struct btf_type *found = struct_named(narrow, "task_struct");

	assert_non_null(found);
	assert_int_equal(found->info, expected->info);
	for (int i = 0; i < btf_vlen(expected); i++) {
		const struct btf_member *a = btf_members(found) + i, *b = btf_members(expected) + i;

		assert_string_equal(btf__name_by_offset(narrow, a->name_off),
				    btf__name_by_offset(whole, b->name_off));
		assert_int_equal(a->offset, b->offset);
		assert_int_equal(btf__resolve_size(narrow, a->type),
				 btf__resolve_size(whole, b->type));
	}
	btf__free(narrow);
	btf__free(whole);
	btf__free(ours);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		the_excerpt_has_the_layout_of_what_we_name_and_little_else) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "output/brief_name.h"
#include "output/grid.h"
#include "util/scope.h"

static void check(char *(*change)(const char *), const char *text, const char *expected)
{
	scoped_free char *changed = change(text);

	assert_string_equal(changed, expected);
}

static void unsafe_bytes_are_spelled_out(void **state)
{
	(void)state;
	check(text_safe, "é日本🙂", "é日本🙂");
	check(text_safe, "a\n\033[0m\x7f", "a\\x0a\\x1b[0m\\x7f");
	check(text_safe, "\xc2\x9b", "\\xc2\\x9b");
	check(text_valid, "a\n\xff", "a\n\\xff");
	check(text_valid, "\xc0\xaf", "\\xc0\\xaf");	      /* overlong */
	check(text_valid, "\xed\xa0\x80", "\\xed\\xa0\\x80"); /* a surrogate */
	check(text_valid, "\xe6\x97", "\\xe6\\x97");	      /* cut short, as a comm may be */
}

static void long_names_keep_their_last_parts(void **state)
{
	(void)state;
	check(brief_type, "class std::vector<int>", "class std::vector<int>");
	check(brief_type, "struct leveldb::SkipList<char const*, Compare<int>>::Node",
	      "struct leveldb::SkipList<…>::Node");
	check(brief_function,
	      "leveldb::(anonymous namespace)::BytewiseComparator::Compare(int) const",
	      "BytewiseComparator::Compare");
	check(brief_function, "shop::Cart::operator()(void (*)(int)) [clone .cold]",
	      "shop::Cart::operator()");
	check(brief_function, "shop::Cart::operator<(int)", "shop::Cart::operator<");
	check(brief_function,
	      "std::thread::_State_impl<std::thread::_Invoker<std::tuple<main::{lambda()#1}> > >::_M_run",
	      "_State_impl<…lambda…>::_M_run");
	check(brief_function, "sort<(u32, u8)>", "sort<(u32, u8)>");
	check(brief_function, "main.each[func(int)]", "main.each[func(int)]");
	check(brief_function, "__memcpy_avx_unaligned_erms", "memcpy");
	check(brief_function, "__memcg_slab_free_hook", "__memcg_slab_free_hook");
	check(brief_function, "main.(*Book).match", "main.(*Book).match");
}

static void containers_keep_what_they_hold(void **state)
{
	(void)state;
	check(brief_type,
	      "struct std::__detail::_Hash_node<std::pair<long int const, shop::Order>, false>",
	      "_Hash_node<…Order…>");
	check(brief_type, "struct alloc::vec::Vec<(u64, shop::Order), alloc::alloc::Global>",
	      "Vec<…Order…>");
	check(brief_type, "class Minisat::vec<Minisat::Solver::Watcher>",
	      "class Minisat::vec<Watcher>");
	check(brief_type, "struct alloc::vec::Vec<u8, alloc::alloc::Global>", "Vec<u8…>");
	check(brief_type, "(u64, shop::orders::model::Order)", "(u64, shop::orders::model::Order)");
	check(brief_field, "_M_storage._M_storage.second.name._M_string_length",
	      "second.name._M_string_length");
	check(brief_field, "__0.__1.qty", "__0.__1.qty");
}

static void check_apart(const char *first, const char *second, const char *expected)
{
	const char *both[] = { first, second };
	scoped_free char *one = brief_type_among(first, both, 2);
	scoped_free char *other = brief_type_among(second, both, 2);

	assert_string_equal(one, expected);
	assert_string_not_equal(one, other);
}

static void like_names_keep_what_tells_them_apart(void **state)
{
	(void)state;
	check_apart("struct std::_Rb_tree_node<std::pair<const long, Order> >",
		    "struct std::_Rb_tree_node<std::pair<const int, Order> >",
		    "_Rb_tree_node<…long…Order…>");
	check_apart("struct storage::index::Table<old::Key, 16>",
		    "struct storage::index::Table<new::Key, 16>", "struct index::Table<old::Key…>");
	check_apart("struct std::__detail::_List_node<Order*>",
		    "struct std::__detail::_List_node<Order>", "_List_node<Order*>");
	check_apart("struct first::detail::storage::index::Entry",
		    "struct second::detail::storage::index::Entry",
		    "struct first::detail::storage::index::Entry");
}

static void check_grid(struct grid *grid, const char *expected)
{
	scoped_free char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	grid_print(grid, out);
	fclose(out);
	assert_string_equal(text, expected);
}

static void cut_cells_show_where_they_differ(void **state)
{
	struct grid grid = { .width_limit = 24 };

	(void)state;
	grid_column(&grid, NULL, GRID_SHRINK);
	grid_text(&grid, STYLE_PLAIN, "std::_Hash_node<std::pair<long, Order>, false, true>");
	grid_text(&grid, STYLE_PLAIN, "std::_Hash_node<std::pair<long, Offer>, false, true>");
	check_grid(&grid, "std::_…Order>, fa… true>\nstd::_…Offer>, fa… true>\n");
}

static void a_cut_spares_short_arguments(void **state)
{
	struct grid grid = { .width_limit = 30 };

	(void)state;
	grid_column(&grid, NULL, GRID_SHRINK);
	grid_text(&grid, STYLE_PLAIN, "_Sp_counted_ptr_inplace<User>._M_use_count");
	check_grid(&grid, "_Sp_counte…<User>._M_use_count\n");
}

static void columns_align_and_shrink(void **state)
{
	struct grid grid = { .width_limit = 20 };

	(void)state;
	grid_column(&grid, "Name", GRID_SHRINK);
	grid_column(&grid, "Empty", GRID_OPTIONAL);
	grid_column(&grid, "Count", GRID_RIGHT);
	grid_text(&grid, STYLE_BOLD, "abcdefghijklmnopqrstuvwxyz");
	grid_end_row(&grid);
	grid_text(&grid, STYLE_PLAIN, "é");
	grid_text(&grid, STYLE_PLAIN, NULL);
	grid_cell(&grid, STYLE_PLAIN, "%d", 7);
	check_grid(&grid, "Name           Count\n"
			  "abcdef…uvwxyz\n"
			  "é                  7\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unsafe_bytes_are_spelled_out),
		cmocka_unit_test(long_names_keep_their_last_parts),
		cmocka_unit_test(containers_keep_what_they_hold),
		cmocka_unit_test(like_names_keep_what_tells_them_apart),
		cmocka_unit_test(cut_cells_show_where_they_differ),
		cmocka_unit_test(a_cut_spares_short_arguments),
		cmocka_unit_test(columns_align_and_shrink),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

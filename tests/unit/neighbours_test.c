#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "assemble.h"
#include "insn/neighbours.h"

/* A sign for each block by address: '!' always runs with `here`, '+' may, and '-' is no neighbour.
 */
static void check(enum arch arch, const char *source, const char *expected)
{
	const struct assembled *code = assemble(arch, source);
	const struct function *function = code->function;
	scoped_free char *signs = mem_alloc(function->blocks.count + 1, 1);
	struct neighbours found;

	memset(signs, '-', function->blocks.count);
	for (enum direction direction = 0; direction <= DIRECTION_AFTER; direction++) {
		neighbours_find(function,
				function_block_of(function, function_insn_at(function, code->here)),
				direction, &found);
		for (uint32_t i = 0; i < found.count; i++) {
			char *sign = &signs[found.blocks[i] - function->blocks.items];

			*sign = *sign == '!' || found.certain >> i & 1 ? '!' : '+';
		}
	}
	assert_string_equal(signs, expected);
}

static void branches_are_only_possible(void **state)
{
	(void)state;
	check(ARCH_X86_64, "js 1f; inc eax; 1: js 3f; here: js 2f; inc eax; 2: ret; 3: ret",
	      "!+!!+!-");
	check(ARCH_ARM64, "cbz x0, 1f; add x0, x0, 1; 1: here: cbz x1, 2f; ret; 2: ret", "!+!++");
}

static void what_surrounds_a_loop_does_not_run_in_each_turn(void **state)
{
	(void)state;
	check(ARCH_X86_64, "inc eax; 1: js 2f; here: inc eax; 2: jne 1b; ret", "+!!!+");
}

static void a_failed_check_is_no_way_out(void **state)
{
	(void)state;
	check(ARCH_X86_64, "here: js 1f; inc eax; ret; 1: ud2", "!!-");
}

static void a_far_block_is_not_certain_by_default(void **state)
{
	(void)state;
	check(ARCH_X86_64, "here: .rept 40; js 1f; .endr; 1: ret",
	      "!++++++++++++++++++++++++++++++---------+");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branches_are_only_possible),
		cmocka_unit_test(what_surrounds_a_loop_does_not_run_in_each_turn),
		cmocka_unit_test(a_failed_check_is_no_way_out),
		cmocka_unit_test(a_far_block_is_not_certain_by_default),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The measurement that chooses how to read a timer sample on arm64. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/host.h"
#include "collect/skid.h"

static void only_clear_evidence_means_no_skid(void **state)
{
	(void)state;
	assert_int_equal(skid_of_landings((unsigned int[SKID_POSITIONS]){ 40, 3, 1 }), SKID_NONE);
	assert_int_equal(skid_of_landings((unsigned int[SKID_POSITIONS]){ 2, 40 }), SKID_NEXT);
	assert_int_equal(skid_of_landings((unsigned int[SKID_POSITIONS]){ 3 }), SKID_NEXT);
	assert_int_equal(skid_of_landings((unsigned int[SKID_POSITIONS]){ 12, 9, 11, 10 }),
			 SKID_NEXT);
}

static void x86_lands_on_the_next_instruction(void **state)
{
	unsigned int landings[SKID_POSITIONS], on_load = 0, on_next = 0;

	(void)state;
	if (host_ops.arch->id != ARCH_X86_64) {
		print_message("the answer is known only for x86-64\n");
		skip();
	}
	for (int trial = 0; trial < 50 && on_load + on_next < 50; trial++) {
		skid_measure(landings);
		on_load += landings[0];
		on_next += landings[1];
	}
	print_message("%u on the load, %u on the next\n", on_load, on_next);
	assert_true(on_next > 2 * on_load);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_clear_evidence_means_no_skid),
		cmocka_unit_test(x86_lands_on_the_next_instruction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

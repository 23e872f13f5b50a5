/* The TLB's size, from what processors and their hypervisors say. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/x86/tlb.h"

enum {
	ZEN_3 = 0x00a00f11,
	ZEN_5 = 0x00b00f21,
};

static uint32_t entries(uint32_t signature, uint32_t l2_tlb, uint32_t features)
{
	return tlb_entries_of_amd(&(struct amd_tlb_leaves){ signature, l2_tlb, features });
}

static void zen_5_counts_in_32s_even_where_a_hypervisor_hides_that(void **state)
{
	(void)state;
	assert_int_equal(entries(ZEN_3, 0x68004200, 0), 2048);
	assert_int_equal(entries(ZEN_5, 0x60804040, 0x00024204), 4096);
	assert_int_equal(entries(ZEN_5, 0x60804040, 0x00020204), 4096);
}

static void made_up_sizes_are_unknown(void **state)
{
	(void)state;
	assert_int_equal(entries(ZEN_3, 0x42004200, 0), 0);
	assert_int_equal(entries(ZEN_5, 0x42004200, 0), 0);
	assert_int_equal(entries(ZEN_3, 0, 0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(zen_5_counts_in_32s_even_where_a_hypervisor_hides_that),
		cmocka_unit_test(made_up_sizes_are_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

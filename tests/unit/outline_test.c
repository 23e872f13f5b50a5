/* The slices of a large function against the same code decoded in one piece. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "arch/arch.h"
#include "insn/outline.h"

enum {
	START = 0x400000,
	CASE_BYTES = 13,
	CASES = 50000,
	CODE_BYTES = (CASES + 1) * CASE_BYTES,
	TABLE_ENTRIES = 5000,
	CASES_PER_ENTRY = CASES / TABLE_ENTRIES,
};

/* x86-64: a jump through the table, then cases that fall through or branch anywhere. */
static struct __attribute__((packed)) {
	uint8_t code[CODE_BYTES];
	uint64_t table[TABLE_ENTRIES + 1];
} image;

static void write_image(void)
{
	static const uint8_t jump[CASE_BYTES] = { 0x90, 0x90, 0x90, 0x90, 0x90,
						  0x90, 0xff, 0x24, 0xc5 };
	/* mov rax, [rdi+8]; test rax, rax; jz */
	static const uint8_t body[] = { 0x48, 0x8b, 0x47, 0x08, 0x48, 0x85, 0xc0, 0x0f, 0x84 };

	memcpy(image.code, jump, sizeof(jump));
	memcpy(image.code + sizeof(body), &(uint32_t){ START + CODE_BYTES }, 4);
	for (int64_t i = 1; i <= CASES; i++) {
		int64_t target = (1 + i * i * 7919 % CASES) * CASE_BYTES + 4;

		memcpy(image.code + i * CASE_BYTES, body, sizeof(body));
		memcpy(image.code + i * CASE_BYTES + sizeof(body),
		       &(int32_t){ (int32_t)(target - (i + 1) * CASE_BYTES) }, 4);
	}
	for (size_t i = 0; i < TABLE_ENTRIES; i++)
		image.table[i] = START + (1 + i * CASES_PER_ENTRY) * CASE_BYTES;
}

static int read_image(void *context, uint64_t address, void *bytes, size_t count)
{
	(void)context;
	if (count > sizeof(image) || address - START > sizeof(image) - count)
		return -EFAULT;
	memcpy(bytes, (uint8_t *)&image + (address - START), count);
	return 0;
}

static uint64_t previous_address(const struct function *function, uint64_t address)
{
	const struct insn *insn = function_insn_at(function, address);

	assert_non_null(insn);
	insn = function_only_previous(function, insn);
	return insn ? insn->address : 0;
}

static void slices_know_each_way_into_an_instruction(void **state)
{
	const struct code_reader reader = { .isa = &x86_ops.isa, .read = read_image };
	const struct code_range range = { START, START + CODE_BYTES };
	struct function *whole, *slice = NULL;
	struct outline outline = { 0 };

	(void)state;
	write_image();
	assert_int_equal(function_decode_slice(&reader, &range, 1,
					       &(struct function_slice){ .entry = START }, &whole),
			 0);
	assert_int_equal(whole->blocks.items[0].successor_count, TABLE_ENTRIES);
	vec_each(insn, &whole->insns) {
		if (!slice || !function_speaks_for(slice, insn->address)) {
			function_destroy(slice);
			assert_int_equal(outline_decode(&outline, &reader, &range, 1, insn->address,
							(struct slice_size){ 4, 1 }, &slice),
					 0);
			assert_true(slice->insns.count < whole->insns.count / 10);
		}
		assert_int_equal(previous_address(slice, insn->address),
				 previous_address(whole, insn->address));
	}
	function_destroy(slice);
	function_destroy(whole);
	outline_clear(&outline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slices_know_each_way_into_an_instruction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Blocks, jump tables, the step back and access patterns, on small assembled functions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "assemble.h"
#include "insn/pattern.h"
#include "insn/recipes.h"
#include "insn/step_back.h"

static const struct block *marked_block(const struct assembled *code)
{
	return function_block_of(code->function, function_insn_at(code->function, code->here));
}

static void padding_is_no_predecessor(void **state)
{
	const struct assembled *code =
		assemble(ARCH_X86_64, "test edi, edi; je here; ret; nop; int3; here: ret");
	const struct block *block = marked_block(code);

	(void)state;
	assert_int_equal(block->predecessor_count, 1);
	assert_true(block_predecessor(code->function, block, 0)->flags & BLOCK_ENTRY);
	assert_true(block[-1].flags & BLOCK_PADDING);
}

static void jump_tables_give_successors(void **state)
{
	static const struct {
		enum arch arch;
		const char *source;
	} switches[] = {
		/* The fourth entry belongs to another table. */
		{ ARCH_X86_64,
		  "lea rdx, [rip+9f]; cmp edi, 2; ja 4f; movsxd rax, dword ptr [rdx+rdi*4];"
		  "add rax, rdx; here: jmp rax; 1: nop; 2: nop; 3: ret; 4: ret; end:;"
		  "9: .long 1b-9b, 2b-9b, 3b-9b, 4b-9b" },
		{ ARCH_X86_64, "here: jmp [0x400100+rdi*8]; ret; ret; ret; end: .org 0x100;"
			       ".quad 0x400047, 0x400048, 0x400049, 0" },
		{ ARCH_PPC64LE,
		  "addis 2, 12, 1; addi 2, 2, -256; cmplwi 7, 3, 2; bgtlr 7; addis 9, 2, -1;"
		  "addi 9, 9, 256+44; sldi 3, 3, 2; lwax 3, 3, 9; add 3, 3, 9; mtctr 3; here: bctr;"
		  "1: .long 2f-1b, 3f-1b, 4f-1b; 2: blr; 3: blr; 4: blr" },
		{ ARCH_ARM64,
		  "cmp w0, #2; b.hi 4f; adrp x1, #0; add x1, x1, #0x100;"
		  "ldrb w0, [x1, w0, uxtw]; adr x2, 1f; add x0, x2, w0, sxtb #2;"
		  "here: br x0; 1: nop; nop; ret; 4: ret; end: .org 0x100; .byte 0, 1, 2, 3" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		const struct block *block =
			marked_block(assemble(switches[i].arch, switches[i].source));

		assert_int_equal(block->successor_count, 3);
	}
	assert_int_equal(marked_block(assemble(ARCH_X86_64, "here: jmp rax; ret"))->successor_count,
			 0);
}

static bool always(void *context, const struct insn *call)
{
	(void)context;
	return call;
}

static void cold_parts_and_calls_that_never_return(void **state)
{
	struct assembled *code =
		assemble(ARCH_X86_64, "1: call 1b+99; ud2; here: js 1b; ret; end:");
	struct code_reader reader = code->function->reader;
	struct code_range ranges[] = { { code->here, code->end }, { CODE_START, code->here } };
	struct function *function;

	(void)state;
	reader.never_returns = always;
	assert_int_equal(function_decode(&reader, ranges, 2, &function), 0);
	assert_int_equal(function->entry_block, 2);
	assert_int_equal(function->blocks.items[0].predecessor_count, 1);
	assert_int_equal(function->blocks.items[0].successor_count, 0);
	assert_true(function->blocks.items[1].flags & BLOCK_ORPHAN);
	function_destroy(function);
	ranges[1].end++;
	assert_int_equal(function_decode(&reader, ranges, 2, &function), -EINVAL);
	ranges[0].end += FUNCTION_MAX_BYTES;
	assert_int_equal(function_decode(&reader, ranges, 1, &function), -E2BIG);
}

static void steps_back(void **state)
{
	static const struct {
		const char *source;
		int waited_on; /* the index of the instruction; else minus the result */
		enum access_op op;
	} examples[] = {
		{ "mov rax, [rdi]; here: ret", 0, OP_LOAD },
		{ "mov rax, [rdi]; here: rep stosb; ret", 1, OP_STORE },
		{ "cmp [rdi], rax; je 1f; here: nop; 1: ret", 0, OP_LOAD },
		{ "cmp [rdi], rax; je here; ret; here: ret", 0, OP_LOAD },
		{ "cmp dword ptr [rdi], 1; je 1f; here: nop; 1: ret", 1, OP_NONE },
		{ "je here; inc eax; here: ret", -STEP_BACK_NO_ACCESS, OP_UNKNOWN },
		{ "jmp rax; here: ret", -STEP_BACK_NO_ACCESS, OP_UNKNOWN },
		{ "jmp [rax]; here: ret", -STEP_BACK_BRANCH_TARGET, OP_UNKNOWN },
		{ "je here; mov rax, [rdi]; here: ret", -STEP_BACK_BRANCH_TARGET, OP_UNKNOWN },
		{ "mov rax, [rdi]; here: dec rax; jne here; ret", -STEP_BACK_BRANCH_TARGET,
		  OP_UNKNOWN },
		{ "jmp here; 1: mov rax, [rax]; here: dec rcx; jne 1b; ret", 1, OP_LOAD },
		{ "jmp here; 1: mov rdx, [rax]; here: dec rcx; jne 1b; ret",
		  -STEP_BACK_BRANCH_TARGET, OP_UNKNOWN },
		{ "call [rax]; here: ret", -STEP_BACK_RETURN, OP_UNKNOWN },
		{ "here: ret", -STEP_BACK_BRANCH_TARGET, OP_UNKNOWN },
		{ "mov rax, fs:[40]; mov [rsp+8], rax; here: ret", 1, OP_STACK },
		{ "mov rax, [rsp+8]; here: sub rax, fs:[40]; ret", 0, OP_STACK },
		/* As the kernel has them: a patched return thunk, and a warning that resumes. */
		{ "js 1f; ret; int3; int3; 1: inc dword ptr gs:[rip+64]; here: jmp 1b+999", 4,
		  OP_RMW },
		{ "js 1f; ret; 1: ud2; mov [rdi], al; here: ret", 3, OP_STORE },
	};
	const struct assembled *code;
	const struct insn *insn;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		code = assemble(ARCH_X86_64, examples[i].source);
		assert_int_equal(step_back(code->function,
					   function_insn_at(code->function, code->here), &insn),
				 examples[i].waited_on < 0 ? -examples[i].waited_on
							   : STEP_BACK_FOUND);
		assert_int_equal(insn ? insn - code->function->insns.items : -1,
				 examples[i].waited_on < 0 ? -1 : examples[i].waited_on);
		assert_int_equal(insn ? insn->op : OP_UNKNOWN, examples[i].op);
	}
	assert_int_equal(
		step_back(code->function, function_insn_at(code->function, CODE_START + 1), &insn),
		STEP_BACK_NO_CODE);
}

static void a_lone_saved_register_is_a_stack_operation(void **state)
{
	static const enum access_op expected[] = { OP_STACK, OP_LOAD, OP_STORE, OP_LOAD, OP_STACK };
	const struct function *function =
		assemble(ARCH_ARM64, "str x19, [sp, #16]; ldr x19, [x0]; str x19, [sp, #24];"
				     "ldr x19, [sp, #24]; ldr x19, [sp, #16]; ret")
			->function;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(function->insns.items[i].op, expected[i]);
}

static void finds_patterns(void **state)
{
	static const struct {
		enum arch arch;
		const char *loop;
		enum access_pattern pattern;
		int stride_bytes;
	} examples[] = {
		{ ARCH_X86_64, "here: add rax, [rdi]; add rdi, 64; jne 1b", PATTERN_STRIDE, 64 },
		{ ARCH_X86_64, "movsxd rcx, edx; here: mov [rdi+rcx*4], eax; dec edx; jne 1b",
		  PATTERN_STRIDE, -4 },
		{ ARCH_X86_64,
		  "mov rax, [rbp-8]; here: mov dl, [rax]; add qword ptr [rbp-8], 2; jne 1b",
		  PATTERN_STRIDE, 2 },
		{ ARCH_X86_64, "mov rax, [rdi]; here: inc dword ptr [rax+8]; jne 1b", PATTERN_FIXED,
		  0 },
		{ ARCH_X86_64, "here: add rax, [rdi+8]; mov rdi, [rdi]; jne 1b", PATTERN_CHASE, 0 },
		{ ARCH_X86_64, "here: mov rax, [rdi+rax*8]; and rax, rsi; jne 1b", PATTERN_CHASE,
		  0 },
		{ ARCH_X86_64, "mov rax, [rsi]; here: add rdx, [rax]; add rsi, 8; jne 1b",
		  PATTERN_INDEXED, 0 },
		{ ARCH_X86_64,
		  "imul rax, r8; mov rcx, rax; shr rcx, 40; here: add rdx, [rdi+rcx]; jne 1b",
		  PATTERN_INDEXED, 0 },
		{ ARCH_X86_64, "here: mov rax, [rdi]", PATTERN_UNKNOWN, 0 },
		{ ARCH_X86_64, "here: add al, [rdi+rcx]; inc rcx; cmp rcx, 8; jb 1b",
		  PATTERN_UNKNOWN, 0 },
		{ ARCH_X86_64, "here: add al, [rdi+rcx]; inc rcx; cmp rcx, 8000; jb 1b",
		  PATTERN_STRIDE, 1 },
		{ ARCH_X86_64,
		  "here: add al, [rdi+rcx]; inc rcx; cmp rcx, 8; setb dl; cmp rcx, rsi; jb 1b",
		  PATTERN_STRIDE, 1 },
		{ ARCH_X86_64, "here: add al, [rdi]; inc rdi; dec rcx; cmp rcx, 8; ja 1b",
		  PATTERN_STRIDE, 1 },
		{ ARCH_X86_64, "inc rdi; here: cmp byte ptr [rdi], 0; jne 1b", PATTERN_RUNS, 1 },
		{ ARCH_X86_64, "here: mov rax, [rdi]; add rdi, 8; test rax, rax; jne 1b",
		  PATTERN_RUNS, 8 },
		{ ARCH_X86_64,
		  "mov rdi, [rsi]; 2: here: add rax, [rdi]; add rdi, 8; cmp rdi, rdx; jne 2b;"
		  "add rsi, 8; jmp 1b",
		  PATTERN_RUNS, 8 },
		{ ARCH_X86_64,
		  "mov rdi, [rsi]; 2: here: add rax, [rdi]; add rdi, 8; cmp rdi, rdx; jne 2b; jmp 1b",
		  PATTERN_STRIDE, 8 },
		{ ARCH_X86_64,
		  "mov rdi, rsi; 2: here: add rax, [rdi]; add rdi, 8; cmp rdi, rdx; jne 2b;"
		  "add rsi, r8; jmp 1b",
		  PATTERN_STRIDE, 8 },
		{ ARCH_ARM64, "here: ldrb w2, [x0], #1; cbnz w2, 1b", PATTERN_RUNS, 1 },
		{ ARCH_X86_64, "mov ecx, 16; here: rep movsd", PATTERN_UNKNOWN, 0 },
		{ ARCH_X86_64, "mov ecx, 4096; here: rep stosb", PATTERN_STRIDE, 1 },
		{ ARCH_X86_64, "mov rcx, rdx; here: rep movsb", PATTERN_STRIDE, 1 },
		{ ARCH_ARM64, "here: ldr x2, [x0, x1, lsl #3]; add x1, x1, #1; cmp x1, #8; b.ne 1b",
		  PATTERN_UNKNOWN, 0 },
		{ ARCH_ARM64, "here: ldp x2, x3, [x0], #16; b.ne 1b", PATTERN_STRIDE, 16 },
		{ ARCH_ARM64, "here: ldp x1, x0, [x0]; cbnz x0, 1b", PATTERN_CHASE, 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		scoped_free char *source = str_format("1: %s; ret", examples[i].loop);
		const struct assembled *code = assemble(examples[i].arch, source);
		int32_t stride_bytes;
		scoped(pattern_finder_clear) struct pattern_finder finder = { 0 };
		enum access_pattern pattern = access_pattern_of(
			&finder, code->function, function_insn_at(code->function, code->here),
			&stride_bytes);

		if (pattern != examples[i].pattern || stride_bytes != examples[i].stride_bytes)
			fail_msg("%s: pattern %d, stride %d", source, pattern, stride_bytes);
	}
}

static void check_graph(const struct function *function)
{
	uint32_t next = 0, successors = 0, predecessors = 0;

	vec_each(block, &function->blocks) {
		assert_int_equal(block->first, next);
		next += block->count;
		successors += block->successor_count;
		predecessors += block->predecessor_count;
	}
	assert_int_equal(next, function->insns.count);
	assert_int_equal(successors, predecessors);
}

static void random_bytes_make_a_whole_graph(void **state)
{
	static struct assembled code;
	static struct placed_recipe recipes[sizeof(code.text)];
	struct code_range range = { CODE_START, TEXT_START + sizeof(code.text) };
	unsigned int seed = 1;
	int32_t stride_bytes;

	(void)state;
	for (int round = 0; round < 20; round++) {
		struct code_reader reader = { .isa = isa_of(1 + round % (ARCH_COUNT - 1)),
					      .read = read_assembled,
					      .context = &code };

		for (size_t i = 0; i < sizeof(code.text); i++)
			code.text[i] = rand_r(&seed);
		assert_int_equal(function_decode(&reader, &range, 1, &code.function), 0);
		check_graph(code.function);
		assert_in_range(recipes_of_function(code.function,
						    round % 4 < 2 ? SKID_NEXT : SKID_NONE, NULL,
						    recipes),
				1, code.function->insns.count);
		scoped(pattern_finder_clear) struct pattern_finder finder = { 0 };

		vec_each(insn, &code.function->insns)
			access_pattern_of(&finder, code.function, insn, &stride_bytes);
		function_destroy(code.function);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(padding_is_no_predecessor),
		cmocka_unit_test(jump_tables_give_successors),
		cmocka_unit_test(cold_parts_and_calls_that_never_return),
		cmocka_unit_test(steps_back),
		cmocka_unit_test(a_lone_saved_register_is_a_stack_operation),
		cmocka_unit_test(finds_patterns),
		cmocka_unit_test(random_bytes_make_a_whole_graph),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

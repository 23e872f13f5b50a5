/* The recipe for a sample at the label `here`, found as BPF finds it: by its window. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "assemble.h"
#include "insn/frame.h"
#include "insn/recipes.h"
#include "register_name.h"

struct example {
	const char *source, *recipe;
};

static struct code_window window_at(const struct assembled *code)
{
	struct code_window window = { 0 };

	for (size_t i = 0; i < sizeof(window); i++) {
		uint64_t address = code->here - CODE_BYTES_BEFORE + i;

		if (address / CODE_PAGE_BYTES == code->here / CODE_PAGE_BYTES)
			((uint8_t *)&window)[i] = code->text[address - TEXT_START];
	}
	return window;
}

static struct recipe recipe_with_skid(const struct assembled *code, enum skid skid)
{
	scoped_free struct placed_recipe *recipes =
		mem_alloc(code->function->insns.count, sizeof(*recipes));
	size_t count = recipes_of_function(code->function, skid, NULL, recipes), i = 0;
	struct code_window window = window_at(code);

	while (i < count && recipes[i].keyed.code_hash != code_window_hash(&window))
		i++;
	assert_true(i < count);
	return recipes[i].keyed.recipe;
}

static struct recipe recipe_at(const struct assembled *code)
{
	return recipe_with_skid(code, SKID_NEXT);
}

static struct recipe exact_recipe_at(const struct assembled *code)
{
	struct code_window window = window_at(code);
	struct recipe alone =
		recipe_from_window(code->function->reader.isa, SKID_NONE, &window, code->here);
	struct recipe recipe = recipe_with_skid(code, SKID_NONE);

	assert_int_equal(recipe_merge(&alone, &recipe).page_miss, recipe.page_miss);
	return recipe;
}

static const char *recipe_register_name(const struct abi *abi, unsigned int reg)
{
	static const char *const others[] = { "ip", "tls", "" };

	return reg < RECIPE_REGISTER_IP ? register_name(abi, reg)
					: others[reg - RECIPE_REGISTER_IP];
}

static void write_sum(FILE *out, const struct abi *abi, const struct recipe_sum *sum)
{
	static const char *const extends[] = { "", ":u32", ":s32", ":page" };

	fputs(recipe_register_name(abi, sum->base), out);
	if (sum->index != RECIPE_REGISTER_NONE)
		fprintf(out, "+%s%s<<%d", recipe_register_name(abi, sum->index),
			extends[sum->extend], sum->shift);
	fprintf(out, "%+d", sum->displacement);
}

static void write_recipe(FILE *out, const struct abi *abi, const struct recipe *recipe)
{
	static const char *const ops[] = {
		"?", "load", "store", "rmw", "stack", "none", "prefetch"
	};
	static const char *const misses[] = {
		[PAGE_MISS_NO_ACCESS] = "no-access",
		[PAGE_MISS_BRANCH_TARGET] = "branch-target",
		[PAGE_MISS_ADDRESS_OVERWRITTEN] = "overwritten",
		[PAGE_MISS_NO_CODE] = "no-code",
		[PAGE_MISS_AMBIGUOUS_CODE] = "ambiguous",
		[PAGE_MISS_UNSUPPORTED_ADDRESS] = "unsupported",
	};

	fprintf(out, "%s %s", ops[recipe->op], recipe->page_miss ? misses[recipe->page_miss] : "");
	if (recipe->page_miss)
		return;
	write_sum(out, abi, &recipe->address);
	if (recipe->flags & RECIPE_INDIRECT) {
		fputs(" + [", out);
		write_sum(out, abi, &recipe->pointer);
		fprintf(out, "]:%s%d<<%d", recipe->loaded.is_signed ? "s" : "u",
			64 - recipe->loaded.unused_bits, recipe->loaded.shift);
	}
	if (recipe->flags & RECIPE_TWO_SIDES) {
		fputs(" from ", out);
		write_sum(out, abi, &recipe->pointer);
	}
	fputs(recipe->flags & RECIPE_ADD_TLS ? " + tls" : "", out);
	fputs(recipe->flags & RECIPE_ESTIMATED ? " estimated" : "", out);
}

static struct recipe window_recipe_at(const struct assembled *code)
{
	struct code_window window = window_at(code);

	return recipe_from_window(code->function->reader.isa, SKID_NEXT, &window, code->here);
}

static void check_examples(enum arch arch, struct recipe (*make)(const struct assembled *),
			   const struct example *examples, size_t count)
{
	int wrong = 0;

	for (size_t i = 0; i < count; i++) {
		struct recipe recipe = make(assemble(arch, examples[i].source));
		char text[128];
		FILE *out = fmemopen(text, sizeof(text), "w");

		write_recipe(out, &isa_of(arch)->abi, &recipe);
		fclose(out);
		if (strcmp(text, examples[i].recipe) != 0 && ++wrong)
			print_error("%s\n   is %s\n  not %s\n", examples[i].source, text,
				    examples[i].recipe);
	}
	assert_int_equal(wrong, 0);
}

static void x86_plain_addresses(void **state)
{
	static const struct example examples[] = {
		{ "mov rax, [rdi+rcx*8+16]; here: ret", "load rdi+rcx<<3+16" },
		{ "add [rip+100], eax; here: ret", "rmw ip+100" },
		{ "mov [rdi+8], rax; lock or qword ptr [rsp], 0; here: ret", "store rdi+8" },
		{ "mov [rdi+8], rax; lock add qword ptr [rsi], 1; here: ret", "rmw rsi+0" },
		{ "cmp [rip+100], eax; jne here+64; here: ret", "load ip+98" },
		{ "mov fs:[rax-8], edx; here: ret", "store rax-8 + tls" },
		{ "nop; here: rep movsq; ret", "store rdi+0 from rsi+0" },
		{ "prefetcht0 [rdi+64]; here: ret", "prefetch rdi+64" },
		{ "stosd; here: ret", "store rdi-4" },
		{ "pop rbx; here: ret", "stack rsp-8" },
		{ "lea rax, [rdi]; here: ret", "none no-access" },
		{ "call rax; here: ret", "stack rsp-8" },
		{ "mov rax, gs:[rbx]; here: ret", "load unsupported" },
		/* A join: the same bytes elsewhere may not be one. */
		{ "je here; mov eax, [rdi]; here: ret", "load rdi+0" },
		{ ".org 4094, 0x90; mov rax, [rdi]; here: ret", "? no-code" },
	};

	(void)state;
	check_examples(ARCH_X86_64, recipe_at, examples, ARRAY_SIZE(examples));
}

static void x86_overwritten_addresses(void **state)
{
	static const struct example examples[] = {
		{ "mov rax, rbx; mov rax, [rax+8]; here: ret", "load rbx+8" },
		{ "mov rbx, rax; add rbx, 4; mov rax, [rax]; here: ret", "load rbx-4" },
		{ "lea rax, [rdi+rsi*4]; add rax, 32; mov eax, [rax]; here: ret",
		  "load rdi+rsi<<2+32" },
		{ "movsxd rax, esi; mov rax, [rdi+rax*8]; here: ret", "load rdi+rsi:s32<<3+0" },
		{ "lea rax, [rip+64]; mov rax, [rax+rdx*8]; here: ret", "load ip+rdx<<3+60" },
		{ "mov rax, [rbx+16]; mov rax, [rax+8]; here: ret", "load +8 + [rbx+16]:u64<<0" },
		{ "movzx eax, byte ptr [rsi]; mov eax, [rdi+rax*4]; here: ret",
		  "load rdi+0 + [rsi+0]:u8<<2" },
		{ "mov [rsp+8], rax; mov rax, [rax]; here: ret", "load +0 + [rsp+8]:u64<<0" },
		{ "mov rax, rbx; xor ebx, ebx; mov rax, [rax]; here: ret", "load overwritten" },
		{ "mov rax, [rbx]; mov [rbx+4], ecx; mov rax, [rax]; here: ret",
		  "load overwritten" },
		{ "je 1f; mov rax, rbx; 1: mov rax, [rax]; here: ret", "load overwritten" },
		{ "mov eax, ebx; add eax, 1; mov al, [rax]; here: ret", "load overwritten" },
		{ "mov rax, rbx; .rept 8; inc rdx; .endr\nmov rax, [rax]; here: ret",
		  "load overwritten" },
		{ "1: mov rax, [rax+8]; here: test rax, rax; jne 1b; ret", "load rax+8 estimated" },
		{ "1: mov rax, [rax]; mov rax, [rax]; here: jmp 1b", "load rax+0 estimated" },
		{ "1: mov eax, [rdi+rax*4]; here: jmp 1b", "load rdi+rax<<2+0 estimated" },
		/* In a loop, but no chase. */
		{ "1: mov rax, [rax+8]; here: mov rax, rbx; jmp 1b", "load overwritten" },
		{ "1: mov rax, [rax+8]; here: call rbx; jmp 1b", "load overwritten" },
	};

	(void)state;
	check_examples(ARCH_X86_64, recipe_at, examples, ARRAY_SIZE(examples));
}

static void arm64_addresses(void **state)
{
	static const struct example examples[] = {
		{ "ldr x0, [x1, #8]!; here: ret", "load x1+0" },
		{ "str x0, [x1], #8; here: ret", "store x1-8" },
		{ "ldrh w0, [x1, w2, sxtw #1]; here: ret", "load x1+x2:s32<<1+0" },
		{ "ldp x29, x30, [sp], #32; here: ret", "stack sp-32" },
		{ "prfm pldl1keep, [x1, x2]; here: ret", "prefetch x1+x2<<0+0" },
		{ "blr x1; here: ret", "none no-access" },
		{ "ldaddal x1, x1, [x2]; here: ret", "rmw x2+0" },
		{ "adrp x0, #8192; ldr x0, [x0, #24]; here: ret", "load +ip:page<<0+8216" },
		{ "add x0, x1, x2, lsl #6; ldp x0, x3, [x0, #16]; here: ret", "load x1+x2<<6+16" },
		{ "ldp x2, x0, [x1]; ldr w0, [x0]; here: ret", "load +0 + [x1+8]:u64<<0" },
		{ "1: ldp x1, x0, [x0]; here: cbnz x0, 1b; ret", "load x0+0 estimated" },
		{ "ld1 {v0.16b}, [x1], x2; here: ret", "load overwritten" },
	};

	(void)state;
	check_examples(ARCH_ARM64, recipe_at, examples, ARRAY_SIZE(examples));
}

static void power_addresses(void **state)
{
	static const struct example examples[] = {
		{ "ldu 9, 8(3); here: blr", "load r3+0" },
		{ "lwzux 9, 3, 4; here: blr", "load r3+0" },
		{ "pld 9, 70000(3), 0; here: blr", "load r3+70000" },
		{ "addis 9, 2, 1; ld 9, -8(9); here: blr", "load r2+65528" },
		{ "sldi 9, 4, 3; ldx 9, 3, 9; here: blr", "load r3+r4<<3+0" },
		{ "1: ld 3, 8(3); here: cmpdi 3, 0; bne 1b; blr", "load r3+8 estimated" },
	};

	(void)state;
	check_examples(ARCH_PPC64LE, recipe_at, examples, ARRAY_SIZE(examples));
}

static void with_no_skid(void **state)
{
	static const struct example examples[] = {
		{ "here: ldr x0, [x0, #8]; ret", "load x0+8" },
		{ "here: str x0, [x1], #8; ret", "store x1+0" },
		{ "ldr x0, [x1]; here: ret", "none no-access" },
	};

	(void)state;
	check_examples(ARCH_ARM64, exact_recipe_at, examples, ARRAY_SIZE(examples));
}

#define X86_FILLER ".rept 8; add rdx, rcx; .endr\n"

static void a_window_alone(void **state)
{
	static const struct example x86[] = {
		{ X86_FILLER "mov r8, [r9+16]; here: ret", "load r9+16" },
		{ X86_FILLER "1: mov rax, [rax]; here: test rax, rax; jne 1b; ret",
		  "load rax+0 estimated" },
		{ X86_FILLER "mov eax, [rdi]; here: dec eax; jne here", "none branch-target" },
		/* As HotSpot compiles ++ on a volatile field. */
		{ X86_FILLER
		  "mov r8, [r10+16]; add r8, 1; mov [r10+16], r8; lock add dword ptr [rsp-64], 0; here: ret",
		  "store r10+16" },
		/* Each of these bytes can start `mov al, imm8`, so the load may be half of one. */
		{ ".rept 12; mov al, 0xb0; .endr\nmov eax, [rbx+0x50]; here: ret", "? ambiguous" },
		{ ".org 4096, 0x90; mov eax, [rdi]; here: ret", "? no-code" },
	};
	static const struct example arm64[] = {
		{ ".rept 6; mov x3, x4; .endr\nldr x0, [x1], #8; here: ret", "load x1-8" },
	};

	(void)state;
	check_examples(ARCH_X86_64, window_recipe_at, x86, ARRAY_SIZE(x86));
	check_examples(ARCH_ARM64, window_recipe_at, arm64, ARRAY_SIZE(arm64));
}

static bool is_frameless(enum arch arch, const char *source)
{
	const struct assembled *code = assemble(arch, source);
	scoped_free bool *frameless = frameless_insns(code->function);

	return frameless[function_insn_at(code->function, code->here) -
			 code->function->insns.items];
}

static void frames(void **state)
{
	(void)state;
	assert_true(is_frameless(ARCH_X86_64, "mov eax, [rdi]; here: mov [rsi], eax; ret"));
	assert_true(is_frameless(ARCH_X86_64, "push rbx; call rax; pop rbx; here: nop; ret"));
	assert_false(is_frameless(ARCH_X86_64, "push rbx; here: nop; pop rbx; ret"));
	assert_false(is_frameless(ARCH_X86_64, "nop; here: nop; pop rbx; ret"));
	assert_false(is_frameless(ARCH_X86_64, "nop; here: nop; jmp here+99"));
	assert_true(is_frameless(ARCH_X86_64, "nop; here: jmp [rdi+8]"));
	assert_false(is_frameless(ARCH_X86_64, "nop; here: jmp [rdi+rax*8]"));
	assert_false(is_frameless(ARCH_X86_64, "nop; here: pop rbx; jmp [rdi+8]"));
	assert_true(is_frameless(ARCH_ARM64, "sub sp, sp, #16; here: add sp, sp, #16; ret"));
	assert_false(is_frameless(ARCH_ARM64, "stp x29, x30, [sp, #-16]!; mov x29, sp; here: nop;"
					      "ldp x29, x30, [sp], #16; ret"));
}

static void merging_keeps_what_agrees(void **state)
{
	struct recipe leaf = recipe_at(assemble(ARCH_X86_64, "mov eax, [rdi]; here: ret"));
	struct recipe other = leaf, merged;

	(void)state;
	leaf.return_slot = RETURN_SLOT_STACK;
	merged = recipe_merge(&leaf, &other);
	assert_memory_equal(&merged, &other, sizeof(merged));
	other.address.displacement++;
	merged = recipe_merge(&leaf, &other);
	assert_int_equal(merged.page_miss, PAGE_MISS_AMBIGUOUS_CODE);
	assert_int_equal(merged.op, OP_LOAD);
}

static void evaluates(void **state)
{
	__u64 registers[RECIPE_REGISTERS] = { 0x1000, 0x5fffffffe, [RECIPE_REGISTER_IP] = 0x7123 };
	struct recipe_sum sum = {
		.displacement = 4, .index = 1, .shift = 3, .extend = RECIPE_EXTEND_S32
	};
	struct recipe_loaded loaded = { .unused_bits = 56, .is_signed = true, .shift = 1 };

	(void)state;
	assert_int_equal(recipe_sum_value(&sum, registers), 0x1000 - 16 + 4);
	sum = (struct recipe_sum){ .index = RECIPE_REGISTER_IP, .extend = RECIPE_EXTEND_PAGE };
	assert_int_equal(recipe_sum_value(&sum, registers), 0x8000);
	assert_int_equal(recipe_loaded_value(&loaded, 0x12fe), -4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_plain_addresses),
		cmocka_unit_test(x86_overwritten_addresses),
		cmocka_unit_test(arm64_addresses),
		cmocka_unit_test(power_addresses),
		cmocka_unit_test(with_no_skid),
		cmocka_unit_test(a_window_alone),
		cmocka_unit_test(frames),
		cmocka_unit_test(merging_keeps_what_agrees),
		cmocka_unit_test(evaluates),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

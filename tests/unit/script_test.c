/* What a script makes of a sample at the label `here`, with given registers, flags and memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "assemble.h"
#include "insn/excerpt.h"
#include "profile/words.h"
#include "register_name.h"
#include "run_script.h"

enum {
	MOST_STATES = 4,
};

/*
 * A state is like "rax=1f [1000]=7 flags=1", in hex; other registers are 0, and other memory cannot
 * be read. An outcome is the operation, the address or the reason for none, and the number of the
 * instruction that the sample was moved to.
 */
struct example {
	const char *source;
	struct {
		const char *state, *outcome;
	} samples[MOST_STATES];
};

static bool find_value(const char *state, const char *name, uint64_t *value)
{
	scoped_free char *spaced = str_format(" %s", state), *wanted = str_format(" %s=", name);
	const char *found = strstr(spaced, wanted);

	*value = found ? strtoull(found + strlen(wanted), NULL, 16) : 0;
	return found;
}

static bool read_state(void *state, uint64_t address, void *bytes, size_t count)
{
	scoped_free char *name = str_format("[%lx]", address);
	uint64_t value;
	bool found = find_value(state, name, &value);

	memcpy(bytes, &value, count);
	return found;
}

static struct ring_record record_of(const struct assembled *code, const char *state)
{
	struct ring_record record = { .sample.key.ip = code->here };
	uint64_t value;

	for (unsigned int reg = 0; reg < (code->function->abi->sp < 16 ? 16 : 32); reg++)
		if (find_value(state, register_name(code->function->abi, reg), &value))
			record.registers[reg] = value;
	if (find_value(state, "flags", &value))
		record.flags = (struct condition_flags){ value, FLAGS_TESTED };
	return record;
}

typedef bool script_runner(const struct assembled *code, struct ring_record *record, void *state);

static bool run_in_function(const struct assembled *code, struct ring_record *record, void *state)
{
	scoped_free struct placed_recipe *recipes =
		mem_alloc(code->function->insns.count, sizeof(*recipes));
	const struct placed_recipe *placed = recipes;

	recipes_of_function(code->function, SKID_NEXT, NULL, recipes);
	while (placed->address != code->here)
		placed++;
	return retrace_sample(code->function, placed, record, read_state, state);
}

static bool run_in_excerpt(const struct assembled *code, struct ring_record *record, void *state)
{
	const uint8_t *here = code->text + (code->here - TEXT_START);
	const struct isa *isa = code->function->reader.isa;
	struct script script;

	memcpy(&record->window, here - CODE_BYTES_BEFORE, sizeof(record->window));
	memcpy(&record->surroundings, here - SURROUNDINGS_BEFORE, sizeof(record->surroundings));
	struct recipe recipe = recipe_from_window(isa, SKID_NEXT, &record->window, code->here);

	if (!excerpt_write_script(isa, &record->surroundings, code->here, &recipe, &script))
		return false;
	run_script(&script, record, read_state, state);
	return true;
}

static char *outcome_of(const struct assembled *code, script_runner *run, const char *state)
{
	const struct function *function = code->function;
	struct ring_record record = record_of(code, state);
	const struct count_key *key = &record.sample.key;

	if (!run(code, &record, (void *)state))
		return str_copy("no script");
	scoped_free char *address =
		key->page_miss ? str_copy(word_of(&page_miss_words, key->page_miss))
			       : str_format("%llx %s", record.sample.address,
					    word_of(&address_words, key->address_quality));

	if (!(key->flags & SAMPLE_EXACT_IP))
		return str_format("%s %s", word_of(&op_words, key->op), address);
	return str_format("%s %s at %td", word_of(&op_words, key->op), address,
			  function_insn_at(function, key->ip) - function->insns.items);
}

static void check_examples(enum arch arch, script_runner *run, const struct example *examples,
			   size_t count)
{
	int wrong = 0;

	for (const struct example *example = examples; example < examples + count; example++) {
		const struct assembled *code = assemble(arch, example->source);

		for (size_t i = 0; i < MOST_STATES && example->samples[i].state; i++) {
			scoped_free char *outcome =
				outcome_of(code, run, example->samples[i].state);

			if (strcmp(outcome, example->samples[i].outcome) != 0 && ++wrong)
				print_error("%s\n with %s\n   is %s\n  not %s\n", example->source,
					    example->samples[i].state, outcome,
					    example->samples[i].outcome);
		}
	}
	assert_int_equal(wrong, 0);
}

static void x86_joins(void **state)
{
	static const struct example examples[] = {
		{ "test eax, eax; je here; lock add qword ptr [rdi+8], 1; here: ret",
		  { { "rax=1 rdi=1000 flags=0", "rmw 1008 exact at 2" },
		    { "rax=1 rdi=1000 flags=1", "rmw 1008 exact at 2" },
		    { "rax=0 rdi=1000 flags=1", "none no-access" },
		    { "rax=0 rdi=1000 flags=0", "none branch-target" } } },
		{ "cmp esi, edx; jl here; mov rcx, [rdi]; here: ret",
		  { { "rsi=ffffffff rdx=1 rdi=1000 flags=2", "none no-access" },
		    { "rsi=2 rdx=1 rdi=1000 flags=0", "load 1000 exact at 2" } } },
		/* The flags say nothing; a copy and what was loaded do. */
		{ "mov r15, rbx; jp here; mov r15, rcx; mov esi, [rbx+4]; here: ret",
		  { { "rbx=1000 rcx=5 r15=5", "load 1004 exact at 3" },
		    { "rbx=1000 rcx=1000 r15=1000 rsi=7 [1004]=7", "load 1004 likely at 3" },
		    { "rbx=1000 rcx=1000 r15=1000 rsi=7 [1004]=8", "none no-access" } } },
		/* Against a plain jump, a way must be proven. */
		{ "jp 1f; mov r15, rbx; jmp here; 1: mov esi, [rbx+4]; here: ret",
		  { { "rbx=1000 r15=5", "load 1004 exact at 3" },
		    { "rbx=1000 r15=1000 rsi=7 [1004]=7", "none branch-target" },
		    { "rbx=1000 r15=1000 rsi=7 [1004]=8", "none no-access" } } },
		/* Both ways to the store leave the zero flag set. */
		{ "cmp esi, 10; je 1f; cmp esi, 12; jne here; 1: mov byte ptr [rdi], 0; here: ret",
		  { { "rsi=d rdi=1000 flags=0 [1000]=0", "none no-access" },
		    { "rsi=a rdi=1000 flags=1 [1000]=0", "store 1000 exact at 4" } } },
		{ "nop; jp here; mov dword ptr [rdi], 0; here: ret",
		  { { "rdi=1000 [1000]=0", "none branch-target" } } },
		{ "nop; jp here; movsd [rdi], xmm1; here: ret",
		  { { "rdi=1000", "none branch-target" } } },
		{ "nop; jp here; mov [rdi], esi; here: ret",
		  { { "rsi=7 rdi=1000 [1000]=7", "store 1000 likely at 2" } } },
		/* A call leaves its return address below the stack. */
		{ "jp here; call rax; mov ecx, [rbx]; here: ret",
		  { { "rsp=2008 rbx=1000 [1000]=0 [2000]=1", "none no-access" },
		    { "rsp=2008 rbx=1000 [1000]=0 [2000]=400044", "none branch-target" } } },
		{ "jp 1f; cmp [rdi], rsi; je here; ret; 1: mov eax, [rdx]; here: ret",
		  { { "rdi=1000 rdx=2000 flags=0", "load 2000 exact at 4" },
		    { "rdi=1000 rdx=2000 flags=1", "none branch-target" },
		    { "rdi=1000 rdx=2000 flags=1 [1000]=0 [2000]=1", "load 1000 likely at 1" } } },
		/* A loop is entered far less often than it turns. */
		{ "mov rcx, [rdi]; here: dec rsi; jne here; ret",
		  { { "rdi=1000 rsi=5 flags=0 [1000]=0", "none branch-target" },
		    { "rdi=1000 rsi=5 flags=1", "load 1000 exact at 0" } } },
		{ "here: mov rdi, [rdi]; test rdi, rdi; jne here; ret",
		  { { "rdi=1 flags=0", "none branch-target" } } },
		{ "nop; cmp [rdi], rsi; je here; ret; here: ret",
		  { { "rdi=1000", "load 1000 exact" } } },
		{ "jmp [0x400100+rdi*8]; ret; here: ret; end: .org 0x100; .quad 0x400047, 0x400048, 0",
		  { { "rdi=1", "load 400108 exact" } } },
		{ "test eax, eax; je here; inc eax; here: ret", { { "", "no script" } } },
	};

	(void)state;
	check_examples(ARCH_X86_64, run_in_function, examples, ARRAY_SIZE(examples));
}

#define HASH "rsi=fedcba9876543210 rdi=1000"

static void x86_overwritten_addresses(void **state)
{
	static const struct example examples[] = {
		{ "mov rax, rsi; shr rax, 33; and rax, rdx; mov rax, [rdi+rax*8]; here: ret",
		  { { HASH " rdx=ff", "load 1260 exact" } } },
		{ "mov rax, rsi; shr rax, 34; and eax, 0x3ffffc0; movsxd rax, [rdi+rax+20]; here: ret",
		  { { HASH, "load 3b73e94 exact" } } },
		{ "mov rax, rsi; sar rax, 60; mov rax, [rdi+rax*8]; here: ret",
		  { { HASH, "load ff8 exact" } } },
		{ "mov eax, esi; shr eax, cl; mov eax, [rdi+rax]; here: ret",
		  { { HASH " rcx=38", "load 1076 exact" } } },
		{ "imul eax, esi, 0x9e3779b1; shr eax, 24; mov eax, [rdi+rax]; here: ret",
		  { { "rsi=1 rdi=1000", "load 109e exact" } } },
		{ "mov rax, rsi; shr rax, 56; inc rsi; mov rax, [rdi+rax]; here: ret",
		  { { "rsi=0 rdi=1000", "load 10ff exact" } } },
		{ "mov rsi, rax; shr rax, 13; and eax, 0x1fff; mov rax, [rdx+rax*8]; here: ret",
		  { { "rsi=4000 rdx=1000", "load 1010 exact" } } },
		{ "mov rax, rbx; .rept 8; inc rdx; .endr\nmov rax, [rax]; here: ret",
		  { { "rbx=1000", "load 1000 exact" } } },
		{ "mov rax, [rbx]; mov rax, [rax+8]; mov rax, [rax]; here: ret",
		  { { "rbx=1000 [1000]=2000 [2008]=3000", "load 3000 exact" },
		    { "rbx=1000 [1000]=2000", "load address-overwritten" } } },
		/* The store may have changed the pointer, so what was loaded must be there. */
		{ "mov rax, [rbx]; mov rax, [rax]; mov [rdi], ecx; mov rax, [rax]; here: ret",
		  { { "rax=7 rbx=1000 [1000]=2000 [2000]=3000 [3000]=7", "load 3000 exact" },
		    { "rax=7 rbx=1000 [1000]=2000 [2000]=3000 [3000]=8",
		      "load address-overwritten" } } },
		{ "mov rax, [rbx]; mov [rbx], rcx; mov rax, [rax]; here: ret",
		  { { "", "no script" } } },
		{ "mov rax, rsi; shr rax, 40; and al, 15; mov rax, [rdi+rax]; here: ret",
		  { { "", "no script" } } },
		{ "1: and rax, rsi; mov rax, [rdi+rax*8]; here: dec edx; jne 1b; ret",
		  { { "rax=f2 rsi=f rdi=1000", "load 1010 estimated" } } },
		{ "movzx eax, al; mov eax, [rdi+rax*4+8]; here: ret",
		  { { "rax=f2 rdi=1000", "load 1008 estimated" } } },
		{ "movzx eax, ax; mov eax, [rdi+rax*4]; here: ret", { { "", "no script" } } },
		{ "vmovdqu ymm1, [rsi]; vpgatherdd ymm0, [rdi+ymm1*4], ymm2; here: ret",
		  { { "rsi=2000 rdi=1000 [2000]=5fffffffe", "load ff8 estimated" } } },
	};

	(void)state;
	check_examples(ARCH_X86_64, run_in_function, examples, ARRAY_SIZE(examples));
}

static void arm64_joins(void **state)
{
	static const struct example examples[] = {
		{ "nop; cbz w1, here; ldadd x2, x3, [x0]; here: ret",
		  { { "x1=1 x0=1000", "rmw 1000 exact at 2" },
		    { "x1=100000000 x0=1000", "none no-access" } } },
		{ "nop; tbnz x1, #33, here; str x2, [x0], #8; here: ret",
		  { { "x1=1 x0=1008", "store 1000 exact at 2" },
		    { "x1=200000000", "none no-access" } } },
		{ "cmp x1, x2; b.hs here; ldr x3, [x0]; here: ret",
		  { { "x1=1 x2=2 x0=1000 flags=6", "load 1000 exact at 2" },
		    { "x1=2 x2=1 x0=1000 flags=0", "none no-access" } } },
		{ "cmp w1, #5; b.gt here; cmp x4, x4; ldr x3, [x0]; here: ret",
		  { { "x1=5 x0=1000 flags=1", "load 1000 exact at 3" },
		    { "x1=6 x0=1000 flags=0", "none no-access" } } },
	};

	(void)state;
	check_examples(ARCH_ARM64, run_in_function, examples, ARRAY_SIZE(examples));
}

static void arm64_overwritten_addresses(void **state)
{
	static const struct example examples[] = {
		{ "lsr x3, x2, #33; and x3, x3, x1; ldr x3, [x0, x3, lsl #3]; here: ret",
		  { { "x2=fedcba9876543210 x1=ff x0=1000", "load 1260 exact" } } },
		{ "and x3, x1, x2, lsr #33; ldr x3, [x0, x3, lsl #3]; here: ret",
		  { { "x2=fedcba9876543210 x1=ff x0=1000", "load 1260 exact" } } },
		{ "eor w3, w2, w2, lsr #28; ldrb w3, [x0, x3]; here: ret",
		  { { "x2=fedcba9876543210 x0=1000", "load 76544217 exact" } } },
		{ "add x3, x0, x2, asr #60; ldrb w3, [x3]; here: ret",
		  { { "x2=fedcba9876543210 x0=1000", "load fff exact" } } },
		{ "add w3, w1, w2, asr #28; ldrb w3, [x0, x3]; here: ret",
		  { { "x2=e0000000 x1=5 x0=1000", "load 1003 exact" } } },
		{ "eor x3, x3, x3, lsr #33; ldr x3, [x0, x3]; here: ret", { { "", "no script" } } },
		{ "ubfx x3, x2, #8, #4; ldrb w3, [x0, x3]; here: ret",
		  { { "x2=1a00 x0=1000", "load 100a exact" } } },
		{ "sbfx x3, x2, #8, #4; ldrb w3, [x0, x3]; here: ret",
		  { { "x2=1a00 x0=1000", "load ffa exact" } } },
		{ "mov x3, x2; ubfiz x3, x3, #3, #8; ldr x3, [x0, x3]; here: ret",
		  { { "x2=181 x0=1000", "load 1408 exact" } } },
		{ "bfi x3, x2, #3, #8; ldr x3, [x0, x3]; here: ret", { { "", "no script" } } },
		{ "ldp x2, x3, [x1]; ldr x3, [x3]; ldr w3, [x3, #4]; here: ret",
		  { { "x1=1000 [1008]=2000 [2000]=3000", "load 3004 exact" } } },
	};

	(void)state;
	check_examples(ARCH_ARM64, run_in_function, examples, ARRAY_SIZE(examples));
}

#define X86_FILLER ".skip 150, 0xfe; .rept 16; add r8, r9; .endr\n"

static void code_with_no_function(void **state)
{
	static const struct example x86[] = {
		{ X86_FILLER "test eax, eax; je here; mov ecx, [rdi+8]; here: ret",
		  { { "rax=1 rdi=1000 flags=0", "load 1008 exact" },
		    { "rax=0 rdi=1000 flags=1", "none no-access" } } },
		{ X86_FILLER "mov eax, [rbx+12]; mov eax, [r12+rax*8+16]; here: ret",
		  { { "rax=7 rbx=1000 [100c]=400 [2010]=7", "load 2010 exact" } } },
		/* A jump from afar may have passed the copy by. */
		{ X86_FILLER "mov rax, rbx; mov rax, [rax]; here: ret",
		  { { "rax=7 rbx=1000 [1000]=7", "load 1000 exact" },
		    { "rax=7 rbx=1000 [1000]=8", "load address-overwritten" } } },
		{ X86_FILLER ".rept 12; mov al, 0xb0; .endr\nmov eax, [rbx+0x50]; here: ret",
		  { { "rbx=1000", "load 1050 exact" } } },
		{ X86_FILLER "mov eax, [rbx]; here: ret", { { "", "no script" } } },
	};
	static const struct example arm64[] = {
		{ ".rept 50; mov x3, x4; .endr\ncbz x1, here; str x2, [x0]; here: ret",
		  { { "x1=1 x0=1000", "store 1000 exact" }, { "x0=1000", "none no-access" } } },
	};

	(void)state;
	check_examples(ARCH_X86_64, run_in_excerpt, x86, ARRAY_SIZE(x86));
	check_examples(ARCH_ARM64, run_in_excerpt, arm64, ARRAY_SIZE(arm64));
}

static void power_joins_and_overwritten_addresses(void **state)
{
	static const struct example examples[] = {
		{ "cmpdi 4, 0; beq here; ld 5, 0(3); here: blr",
		  { { "r4=1 r3=1000 flags=0", "load 1000 exact at 2" },
		    { "r4=0 r3=1000 flags=1", "none no-access" } } },
		/* Unsigned, 1 is less than this, though their difference is positive. */
		{ "cmpld 4, 6; bge here; ld 5, 0(3); here: blr",
		  { { "r4=1 r6=ffffffffffffff00 r3=1000 flags=2", "load 1000 exact at 2" },
		    { "r4=ffffffffffffff00 r6=1 flags=0", "none no-access" } } },
		{ "rlwinm 9, 4, 27, 21, 28; ldx 9, 3, 9; here: blr",
		  { { "r4=1234ff r3=1000", "load 11a0 exact" } } },
	};

	(void)state;
	check_examples(ARCH_PPC64LE, run_in_function, examples, ARRAY_SIZE(examples));
}

static void numbers_of_any_size(void **state)
{
	static const int64_t numbers[] = { 0x7fff,    0x8000,	 -0x8001,
					   INT64_MAX, INT64_MIN, 0x5851f42d4c957f2d };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct ring_record record = { 0 };
		struct script script = { 0 };
		struct retrace retrace = { 0 };

		script_add_number(&script, ACTION_SET, numbers[i]);
		for (size_t at = 0; at < script.count; at++)
			retrace_act(&retrace, (__u64[KEPT_VALUES]){ 0 }, script.items[at], &record,
				    0, false);
		assert_int_equal(retrace.value, numbers[i]);
	}
}

static void no_way_leads_a_user_sample_into_the_kernel(void **state)
{
	(void)state;
	for (int32_t distance = -4; distance >= -64; distance *= 16) {
		struct sample sample = { .key.ip = 16 };
		struct retrace retrace = { 0 };

		retrace_open_way(&retrace, OP_LOAD, distance);
		assert_int_equal(!!retrace_finish(&retrace, &sample), distance == -4);
		assert_int_equal(sample.key.ip, distance == -4 ? 12 : 16);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_joins),
		cmocka_unit_test(x86_overwritten_addresses),
		cmocka_unit_test(arm64_joins),
		cmocka_unit_test(arm64_overwritten_addresses),
		cmocka_unit_test(code_with_no_function),
		cmocka_unit_test(power_joins_and_overwritten_addresses),
		cmocka_unit_test(numbers_of_any_size),
		cmocka_unit_test(no_way_leads_a_user_sample_into_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

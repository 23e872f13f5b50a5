/* Each instruction's neutral form, written out as text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/x86/decode.h"
#include "assemble.h"
#include "register_name.h"

struct example {
	const char *source, *meaning;
};

static const char *const kinds[] = {
	"other",  "nop",    "move", "load",	"store",   "lea",    "add",	"sub",
	"mul",	  "and",    "or",   "xor",	"shl",	   "shr",    "extract", "insert",
	"select", "pack",   "swap", "exchange", "compare", "test",   "push",	"pop",
	"leave",  "thread", "task", "call",	"jump",	   "branch", "return",	"trap",
};
static const char *const ops[] = { "?", "load", "store", "rmw", "stack", "none", "prefetch" };

static void write_operand(FILE *out, const struct abi *abi, const struct operand *operand)
{
	if (operand->kind == OPERAND_IMMEDIATE)
		fprintf(out, " %lld", (long long)operand->immediate);
	if (operand->kind != OPERAND_REGISTER && operand->kind != OPERAND_MEMORY)
		return;
	fprintf(out, " %s:%s%d%s",
		operand->kind == OPERAND_MEMORY ? "m" : register_name(abi, operand->reg),
		operand->is_signed ? "s" : "", operand->bytes, operand->high_half ? "h" : "");
	if (operand->shift)
		fprintf(out, "<<%d", operand->shift);
}

static void write_memory(FILE *out, const struct abi *abi, const struct insn *insn)
{
	static const char *const segments[] = { "", "fs:", "gs:" };
	const struct memory_operand *memory = &insn->memory;
	uint64_t origin = insn->flags & INSN_PAGE ? TEXT_START : insn->address;
	bool is_relative = insn->flags & INSN_PC_RELATIVE;

	fprintf(out, " [%s%s", segments[memory->segment], is_relative ? "pc" : "");
	if (memory->base != REGISTER_NONE)
		fputs(register_name(abi, memory->base), out);
	if (memory->index != REGISTER_NONE)
		fprintf(out, "+%s%s<<%d", register_name(abi, memory->index),
			memory->index_bytes == 8 ? ""
			: memory->index_signed	 ? ":s4"
						 : ":4",
			memory->shift);
	fprintf(out, "%+lld]%d", (long long)(memory->displacement - (is_relative ? origin : 0)),
		memory->bytes);
	if (memory->writeback)
		fprintf(out, "!%d", memory->writeback);
}

/* "KIND OPERANDS [ADDRESS]BYTES!WRITEBACK OP FLAGS > WRITTEN" */
static void write_insn(FILE *out, const struct abi *abi, const struct insn *insn)
{
	const struct operand *operands[] = { &insn->dst, &insn->dst2, &insn->a, &insn->b,
					     &insn->c };

	fputs(kinds[insn->kind], out);
	for (size_t i = 0; insn->kind != INSN_OTHER && i < ARRAY_SIZE(operands); i++)
		write_operand(out, abi, operands[i]);
	if (insn->target)
		fprintf(out, " pc%+lld", (long long)(insn->target - insn->address));
	if (insn->flags & INSN_ODD_ADDRESS)
		fputs(" odd", out);
	else if (insn->flags & INSN_HAS_MEMORY)
		write_memory(out, abi, insn);
	fprintf(out, " %s%s%s >", ops[insn->op], insn->flags & INSN_ATOMIC ? " atomic" : "",
		insn->flags & INSN_REPEATS ? " rep" : "");
	if (insn->written == abi->call_clobbered)
		fputs(" clobbered", out);
	for (unsigned int reg = 0; insn->written != abi->call_clobbered && reg < REGISTER_COUNT;
	     reg++)
		if (insn->written & register_bit(reg))
			fprintf(out, " %s", register_name(abi, reg));
}

static void check_examples(enum arch arch, const struct example *examples, size_t count)
{
	char source[8192] = "", *end = source, meaning[128];
	const struct function *function;
	int wrong = 0;

	for (size_t i = 0; i < count; i++)
		end += sprintf(end, "%s\n", examples[i].source);
	function = assemble(arch, source)->function;
	assert_int_equal(function->insns.count, count);
	for (size_t i = 0; i < count; i++) {
		FILE *out = fmemopen(meaning, sizeof(meaning), "w");

		write_insn(out, function->abi, &function->insns.items[i]);
		fclose(out);
		if (strcmp(meaning, examples[i].meaning) != 0 && ++wrong)
			print_error("%s\n   is %s\n  not %s\n", examples[i].source, meaning,
				    examples[i].meaning);
	}
	assert_int_equal(wrong, 0);
}

static void x86_instructions(void **state)
{
	static const struct example examples[] = {
		{ "mov rax, rbx", "move rax:8 rbx:8 none > rax" },
		{ "mov eax, -1", "move rax:4 4294967295 none > rax" },
		{ "xor r9d, r9d", "move r9:4 0 none > r9" },
		{ "cdqe", "move rax:8 rax:s4 none > rax" },
		{ "mov ah, 1", "other none > rax" },
		{ "mov rdx, [rsi+rcx*8-16]", "load rdx:8 m:8 [rsi+rcx<<3-16]8 load > rdx" },
		{ "movsx ecx, word ptr [r13]", "load rcx:4 m:s2 [r13+0]2 load > rcx" },
		{ "mov rax, [rip+100]", "load rax:8 m:8 [pc+107]8 load > rax" },
		{ "mov byte ptr [rdi+1], 7", "store m:1 7 [rdi+1]1 store >" },
		{ "lea rax, [rdi+rdi*2]", "lea rax:8 [rdi+rdi<<1+0]0 none > rax" },
		{ "add dword ptr [rbp+4], esi", "add m:4 m:4 rsi:4 [rbp+4]4 rmw >" },
		{ "lock inc qword ptr [rdi]", "add m:8 m:8 1 [rdi+0]8 rmw atomic >" },
		{ "imul rax, rsi, 24", "mul rax:8 rsi:8 24 none > rax" },
		{ "mul rcx", "other none > rax rdx" },
		{ "shl rdx, 6", "shl rdx:8 rdx:8 6 none > rdx" },
		{ "and rax, -8", "and rax:8 rax:8 -8 none > rax" },
		{ "cmovne rax, [rbx]", "select rax:8 rax:8 m:8 [rbx+0]8 load > rax" },
		{ "xchg rbx, rbx", "swap rbx:8 rbx:8 none > rbx" },
		{ "xchg [rdi], eax", "exchange rax:4 rax:4 [rdi+0]4 rmw atomic > rax" },
		{ "lock cmpxchg [rdi], rsi", "exchange rax:8 rsi:8 [rdi+0]8 rmw atomic > rax" },
		{ "cmp byte ptr [rax], 0", "compare m:1 0 [rax+0]1 load >" },
		{ "push rbp", "push rbp:8 stack > rsp" },
		{ "push qword ptr [rax]", "push m:8 [rax+0]8 load > rsp" },
		{ "pop r12", "pop r12:8 stack > rsp r12" },
		{ "leave", "leave stack > rbp rsp" },
		{ "mov rax, fs:[0]", "thread rax:8 m:8 [fs:+0]8 load > rax" },
		{ "mov rax, fs:[40]", "load rax:8 m:8 [fs:+40]8 stack > rax" },
		{ "mov rax, gs:[rbx]", "load rax:8 m:8 [gs:rbx+0]8 load > rax" },
		{ "movq xmm1, rax", "move xmm1:16 rax:8 none > xmm1" },
		{ "punpcklqdq xmm0, xmm1", "pack xmm0:16 xmm0:8 xmm1:8 none > xmm0" },
		{ "movhps xmm0, [rdi]", "pack xmm0:16 xmm0:8 m:8 [rdi+0]8 load > xmm0" },
		{ "pextrq rax, xmm2, 1", "move rax:8 xmm2:8h none > rax" },
		{ "vmovdqu64 zmm16, [rsi+64]", "load xmm16:64 m:64 [rsi+64]64 load > xmm16" },
		{ "vpgatherdd ymm0, [rax+ymm1*4], ymm2", "other odd load > xmm0 xmm2" },
		{ "mov eax, [ebx]", "load rax:4 m:4 odd load > rax" },
		{ "rep movsb", "other [rdi+0]1!1 store rep > rcx rsi rdi" },
		{ "stosq", "other [rdi+0]8!8 store > rdi" },
		{ "nop dword ptr [rax+rax]", "nop none >" },
		{ "prefetcht0 [rax]", "nop [rax+0]1 prefetch >" },
		{ "endbr64", "nop none >" },
		{ "1: call 1b+64", "call pc+64 stack > clobbered" },
		{ "call [rax+8]", "call m:8 [rax+8]8 load > clobbered" },
		{ "1: jne 1b-2", "branch pc-2 none >" },
		{ "notrack jmp rax", "jump rax:8 none >" },
		{ "ret", "return stack > rsp" },
		{ "ud2", "trap none >" },
	};

	(void)state;
	check_examples(ARCH_X86_64, examples, ARRAY_SIZE(examples));
}

static void arm64_accesses(void **state)
{
	static const struct example examples[] = {
		{ "ldr x0, [x1, #24]", "load x0:8 m:8 [x1+24]8 load > x0" },
		{ "ldrb w0, [x1, w2, uxtw]", "load x0:4 m:1 [x1+x2:4<<0+0]1 load > x0" },
		{ "ldrsw x0, [x1, w2, sxtw #2]", "load x0:8 m:s4 [x1+x2:s4<<2+0]4 load > x0" },
		{ "ldursh w3, [sp, #-2]", "load x3:4 m:s2 [sp-2]2 load > x3" },
		{ "ldr x0, [x1, #-8]!", "load x0:8 m:8 [x1-8]8!-8 load > x0 x1" },
		{ "str wzr, [x1], #4", "store m:4 0 [x1+0]4!4 store > x1" },
		{ "ldr q1, [x2, #32]", "load v1:16 m:16 [x2+32]16 load > v1" },
		{ "str d1, [x2, x3, lsl #3]", "store m:8 v1:8 [x2+x3<<3+0]8 store >" },
		{ "ldr w5, .+16", "load x5:4 m:4 [pc+16]4 load > x5" },
		{ "ldp x0, x1, [x0, #16]", "load x0:8 x1:8 m:8 [x0+16]16 load > x0 x1" },
		{ "stp q0, q1, [x3], #32", "store m:32 v0:16 v1:16 [x3+0]32!32 store > x3" },
		{ "stp x20, x19, [sp, #16]", "store m:16 x20:8 x19:8 [sp+16]16 stack >" },
		{ "stp x29, x30, [sp, #-48]!", "store m:16 x29:8 x30:8 [sp-48]16!-48 stack > sp" },
		{ "ldaxr w0, [x1]", "load x0:4 m:4 [x1+0]4 load atomic > x0" },
		{ "stlxr w2, x0, [x1]", "store m:8 x0:8 [x1+0]8 store atomic > x2" },
		{ "stlrh w0, [x1]", "store m:2 x0:2 [x1+0]2 store >" },
		{ "ldapr x0, [x1]", "load x0:8 m:8 [x1+0]8 load > x0" },
		{ "ldapur w0, [x1, #-4]", "load x0:4 m:4 [x1-4]4 load > x0" },
		{ "ldaddal w1, w2, [x0]", "exchange x2:4 x1:4 [x0+0]4 rmw atomic > x2" },
		{ "stadd x1, [x0]", "exchange x1:8 [x0+0]8 rmw atomic >" },
		{ "swpb w1, w2, [x0]", "exchange x2:4 x1:1 [x0+0]1 rmw atomic > x2" },
		{ "casal x1, x2, [x0]", "exchange x1:8 x2:8 [x0+0]8 rmw atomic > x1" },
		{ "casp x2, x3, x4, x5, [x0]", "other [x0+0]16 rmw atomic > x2 x3" },
		{ "ldraa x0, [x1, #-16]!", "load x0:8 m:8 [x1-16]8!-16 load > x0 x1" },
		{ "ld1 {v0.16b, v1.16b}, [x1], #32", "other [x1+0]32!32 load > x1 v0 v1" },
		{ "st1 {v0.d}[1], [x1]", "other [x1+0]8 store >" },
		{ "ld1r {v2.4s}, [x1], x2", "other [x1+0]4 load > x1 v2" },
		{ "ld1b {z0.b}, p0/z, [x1]", "other [x1+0]0 load > v0" },
		{ "st1b {z0.b}, p0, [x1, #1, mul vl]", "other odd store >" },
		{ "ld1d {z0.d}, p0/z, [x1, z1.d]", "other odd load > v0" },
		{ "dc zva, x3", "other [x3+0]0 store >" },
		{ "prfm pldl1keep, [x0, #64]", "nop [x0+64]1 prefetch >" },
	};

	(void)state;
	check_examples(ARCH_ARM64, examples, ARRAY_SIZE(examples));
}

static void arm64_computations(void **state)
{
	static const struct example examples[] = {
		{ "mov x29, sp", "move x29:8 sp:8 none > x29" },
		{ "mov x0, x19", "move x0:8 x19:8 none > x0" },
		{ "mov w0, wzr", "move x0:4 0 none > x0" },
		{ "mov x1, #0x10000", "move x1:8 65536 none > x1" },
		{ "mov w1, #-2", "move x1:4 4294967294 none > x1" },
		{ "movk x1, #5, lsl #16", "insert x1:8 5 16 16 none > x1" },
		{ "bfi w0, w1, #4, #3", "insert x0:4 x1:4 4 3 none > x0" },
		{ "ubfiz x0, x1, #6, #10", "insert x0:8 x1:8 6 10 none > x0" },
		{ "ubfx x0, x1, #4, #3", "extract x0:8 x1:8 4 3 none > x0" },
		{ "sxtw x0, w1", "move x0:8 x1:s4 none > x0" },
		{ "add x0, x1, #1, lsl #12", "add x0:8 x1:8 4096 none > x0" },
		{ "add x0, x1, w2, sxtw #3", "add x0:8 x1:8 x2:s4<<3 none > x0" },
		{ "eor x0, x1, x2, ror #3", "other none > x0" },
		{ "subs w0, w0, #1", "sub x0:4 x0:4 1 none > x0" },
		{ "madd x0, x1, x2, x3", "mul x0:8 x1:8 x2:8 x3:8 none > x0" },
		{ "smaddl x0, w1, w2, x3", "mul x0:8 x1:s4 x2:s4 x3:8 none > x0" },
		{ "lsl x0, x1, #6", "shl x0:8 x1:8 6 none > x0" },
		{ "sbfiz x0, x1, #3, #32", "shl x0:8 x1:s4 3 none > x0" },
		{ "and x0, x0, #-8", "and x0:8 x0:8 -8 none > x0" },
		{ "csel x0, x1, xzr, ne", "select x0:8 x1:8 0 none > x0" },
		{ "cmp w0, #7", "compare x0:4 7 none >" },
		{ "ccmp x0, x1, #0, ne", "other none >" },
		{ "fmov d0, x1", "move v0:8 x1:8 none > v0" },
		{ "mov v0.d[1], x2", "pack v0:16 v0:8 x2:8 none > v0" },
		{ "mov x2, v3.d[1]", "move x2:8 v3:8h none > x2" },
		{ "adr x0, .+12", "lea x0:8 [pc+12]0 none > x0" },
		{ "adrp x0, #8192", "lea x0:8 [pc+8192]0 none > x0" },
		{ "mrs x1, tpidr_el0", "thread x1:8 none > x1" },
		{ "mrs x1, sp_el0", "task x1:8 none > x1" },
		{ "paciasp", "nop none >" },
		{ "dmb ish", "other none >" },
		{ ".inst 0xdac02041", "other none > x1 v1" }, /* abs: newer than Capstone 5 */
		{ "bl .+64", "call pc+64 none > clobbered" },
		{ "blraa x1, x2", "call x1:8 none > clobbered" },
		{ "cbnz x0, .-8", "branch x0:8 0 pc-8 none >" },
		{ "tbz w0, #3, .+8", "branch x0:4 8 pc+8 none >" },
		{ "br x16", "jump x16:8 none >" },
		{ "retaa", "return none >" },
		{ "brk #0x800", "trap none >" },
	};

	(void)state;
	check_examples(ARCH_ARM64, examples, ARRAY_SIZE(examples));
}

static void power_instructions(void **state)
{
	static const struct example examples[] = {
		{ "lwa 3, -8(4)", "load r3:8 m:s4 [r4-8]4 load > r3" },
		{ "lbzu 9, 1(3)", "load r9:4 m:1 [r3+1]1!1 load > r3 r9" },
		{ "ldx 3, 0, 4", "load r3:8 m:8 [r4+0]8 load > r3" },
		{ "stwux 5, 3, 4", "store m:4 r5:4 [r3+r4<<0+0]4 store > r3" },
		{ "stdu 1, -48(1)", "store m:8 sp:8 [sp-48]8!-48 stack > sp" },
		{ "ld 2, 24(1)", "load r2:8 m:8 [sp+24]8 stack > r2" },
		{ "ldarx 3, 0, 4, 1", "load r3:8 m:8 [r4+0]8 load atomic > r3" },
		{ "lfd 1, 8(3)", "load v1:8 m:8 [r3+8]8 load > v1" },
		{ "lxv 34, 32(3)", "other [r3+32]16 load > v29" },
		{ "dcbt 0, 3", "nop [r3+0]1 prefetch >" },
		{ "pld 3, 70000(4), 0", "load r3:8 m:8 [r4+70000]8 load > r3" },
		{ "pstw 3, -16(0), 1", "store m:4 r3:4 [pc-16]4 store >" },
		{ "paddi 3, 0, 64, 1", "lea r3:8 [pc+64]0 none > r3" },
		{ "mr 3, 4", "move r3:8 r4:8 none > r3" },
		{ "or 1, 1, 1", "nop none >" },
		{ "addis 9, 2, -2", "add r9:8 r2:8 -131072 none > r9" },
		{ "subf 3, 4, 5", "sub r3:8 r5:8 r4:8 none > r3" },
		{ "neg 3, 4", "sub r3:8 0 r4:8 none > r3" },
		{ "extswsli 3, 4, 3", "shl r3:8 r4:s4 3 none > r3" },
		{ "sldi 3, 4, 6", "shl r3:8 r4:8 6 none > r3" },
		{ "srwi 3, 4, 6", "shr r3:4 r4:4 6 none > r3" },
		{ "clrldi 3, 4, 32", "move r3:8 r4:4 none > r3" },
		{ "rldic 3, 4, 3, 29", "shl r3:8 r4:4 3 none > r3" },
		{ "rldicr 3, 4, 0, 60", "and r3:8 r4:8 -8 none > r3" },
		{ "rlwinm 3, 4, 27, 21, 28", "extract r3:4<<3 r4:4 8 8 none > r3" },
		{ "rldimi 3, 4, 8, 52", "insert r3:8 r4:8 8 4 none > r3" },
		{ "rotldi 3, 4, 5", "other none > r3" },
		{ "isel 3, 0, 5, 2", "select r3:8 0 r5:8 none > r3" },
		{ "cmplwi 7, 3, 9", "compare r3:4 9 none >" },
		{ "mtctr 12", "move ctr:8 r12:8 none > ctr" },
		{ "bctrl", "call ctr:8 none > clobbered" },
		{ "bdnz .-8", "branch pc-8 none > ctr" },
		{ "beqlr", "branch none >" },
		{ "bcl 20, 31, .+4", "other none > lr" },
		{ "blr", "return none >" },
	};

	(void)state;
	check_examples(ARCH_PPC64LE, examples, ARRAY_SIZE(examples));
}

static void bad_bytes_are_invalid(void **state)
{
	static const uint8_t cut_short[] = { 0x48, 0x8b }, no_opcode[] = { 0x06 };
	struct insn insn;
	char text[32];

	(void)state;
	assert_false(insn_decode(&x86_ops.isa, cut_short, sizeof(cut_short), 0, &insn));
	assert_false(insn_decode(&arm64_ops.isa, cut_short, sizeof(cut_short), 0, &insn));
	assert_int_equal(insn.length, 4);
	assert_false(insn_decode(&x86_ops.isa, no_opcode, sizeof(no_opcode), 0, &insn));
	assert_int_equal(insn.flags, INSN_INVALID);
	insn_format(&x86_ops.isa, no_opcode, sizeof(no_opcode), 0, text, sizeof(text));
	assert_string_equal(text, "(bad)");
	insn_format(&x86_ops.isa, (const uint8_t *)"\x48\x8b\x47\x08", 4, 0, text, sizeof(text));
	assert_string_equal(text, "mov rax, [rdi+0x8]");
}

static bool operands_are_equal(const struct operand *a, const struct operand *b)
{
	return !memcmp(a, b, offsetof(struct operand, high_half) + 1);
}

static bool insns_are_equal(const struct insn *a, const struct insn *b)
{
	return !memcmp(a, b, offsetof(struct insn, dst)) && operands_are_equal(&a->dst, &b->dst) &&
	       operands_are_equal(&a->dst2, &b->dst2) && operands_are_equal(&a->a, &b->a) &&
	       operands_are_equal(&a->b, &b->b) && operands_are_equal(&a->c, &b->c) &&
	       !memcmp(&a->memory, &b->memory, offsetof(struct memory_operand, segment) + 1) &&
	       a->flags == b->flags && a->length == b->length && a->kind == b->kind &&
	       a->condition == b->condition && a->taken_when == b->taken_when && a->op == b->op;
}

/* Each is decoded, and then again elsewhere with other bytes from some point on. */
static void a_remembered_instruction_is_as_a_decoded_one(void **state)
{
	static const uint8_t usual[] = { 0x48, 0x0f, 0x66, 0x64, 0x65, 0x67, 0xc4, 0xc5, 0x62,
					 0xf3, 0x8b, 0xc7, 0x04, 0x25, 0x05, 0x28, 0,	 0 };
	unsigned int seed = 1, compared = 0;

	(void)state;
	for (unsigned int round = 0; round < 400000; round++) {
		uint8_t bytes[INSN_MAX_BYTES];

		for (uint64_t turn = 0, from = 0; turn < 2; turn++, from = 1 + rand_r(&seed) % 6) {
			struct insn quick = { .address = 0x1000 + turn * 0x8000 }, fresh = quick;
			size_t count = rand_r(&seed) % 4 ? sizeof(bytes) : round % sizeof(bytes);

			for (size_t i = from; i < sizeof(bytes); i++)
				bytes[i] = rand_r(&seed) % 2 ? usual[rand_r(&seed) % sizeof(usual)]
							     : (uint8_t)rand_r(&seed);
			bool is_valid = x86_decode(bytes, count, &quick);

			assert_int_equal(is_valid, x86_decode_anew(bytes, count, &fresh));
			assert_true(!is_valid || insns_are_equal(&quick, &fresh));
			compared += is_valid;
		}
	}
	assert_true(compared > 400000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_instructions),
		cmocka_unit_test(arm64_accesses),
		cmocka_unit_test(arm64_computations),
		cmocka_unit_test(power_instructions),
		cmocka_unit_test(bad_bytes_are_invalid),
		cmocka_unit_test(a_remembered_instruction_is_as_a_decoded_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * At a function's entry, the call before the return address ran last. Its bytes can be read in
 * several ways, and the right one is that which leads to the sampled instruction.
 */
#pragma once

#include "../memory.h"

/* The kernel's image and its modules. */
#define KERNEL_CODE_START 0xffffffff80000000ULL
#define KERNEL_CODE_END 0xffffffffff000000ULL

int reread(__u64 address, __u32 bytes);

enum {
	X86_STACK_POINTER = 7,
	REX_B = 1 << 0,
	REX_X = 1 << 1,
	MOST_STUB_JUMPS = 2,
	ENTRY_ALIGNMENT = 16,
	TAIL_SEARCH_BYTES = 128,
	TAIL_STEP_BYTES = 7, /* of a word, since an opcode needs the byte after it */
};

/* 0 if it may not be read. */
static __always_inline __u64 word_at(struct workspace *workspace, __u64 address)
{
	if (!in_kernel(workspace->record.sample.key.ip))
		return reread(address, sizeof(workspace->loaded)) ? workspace->loaded : 0;
	if (address - KERNEL_CODE_START >= KERNEL_CODE_END - KERNEL_CODE_START)
		return 0;
	read_kernel_memory(&workspace->loaded, sizeof(workspace->loaded), address);
	return workspace->loaded;
}

/* By its number in an instruction, as it was before the call. */
static __always_inline __u64 register_before_call(const __u64 *registers, __u32 number)
{
	__u32 reg = 0xfedcba9854673120ULL >> (number & 15) * 4 & 15;

	return registers[reg] + (reg == X86_STACK_POINTER) * 8;
}

static __always_inline void blame_call(struct sample *sample, __u64 sp)
{
	sample->key.op = OP_STACK;
	sample->key.flags |= SAMPLE_STACK_OPERATION;
	sample->key.address_quality = ADDRESS_EXACT;
	sample->address = sp;
}

/* The kernel walks its own stacks, from the IP that it knows. */
static __always_inline bool blame_load(struct sample *sample, __u64 ip, __u64 address)
{
	if (in_kernel(sample->key.ip | ip))
		return false;
	sample_move_to(sample, ip);
	sample->key.op = OP_LOAD;
	sample->key.address_quality = ADDRESS_EXACT;
	sample->address = address;
	return true;
}

static __always_inline void blame_nothing(struct sample *sample)
{
	sample->key.op = OP_NONE;
	sample->key.page_miss = PAGE_MISS_NO_ACCESS;
	sample->key.flags |= SAMPLE_NO_ACCESS;
}

/* A call to `target` may have come here through a PLT, or a function that only jumps. */
__noinline int follow_stubs(__u64 target)
{
	struct workspace *workspace = array_at(&workspaces, 0);
	const __u32 endbr64 = 0xfa1e0ff3;

	if (!workspace)
		return 0;
	struct sample *sample = &workspace->record.sample;
	__u64 ip = sample->key.ip;

	for (int i = 0; i < MOST_STUB_JUMPS; i++) {
		__u64 code = word_at(workspace, target);

		if ((__u32)code == endbr64)
			code = word_at(workspace, target += sizeof(endbr64));
		__u32 prefixes = (__u8)code == 0xf2;

		code >>= prefixes * 8;
		if ((__u16)code == 0x25ff) { /* jmp [rip+slot] */
			__u64 address = target + prefixes + 6 + (__s32)(code >> 16);
			__u64 next = word_at(workspace, address);

			if (next == ip)
				return blame_load(sample, target, address);
			target = next;
			break;
		}
		if ((__u8)code != 0xe9) {
			target = code ? target : 0;
			break;
		}
		target += prefixes + 5 + (__s32)(code >> 8);
		if (target == ip) {
			blame_nothing(sample);
			return 1;
		}
	}
	if (!workspace->tail.callee)
		workspace->tail.callee = target;
	return 0;
}

static __always_inline int follow_target(struct ring_record *record, __u64 target)
{
	if (target != record->sample.key.ip)
		return follow_stubs(target);
	blame_call(&record->sample, record->registers[X86_STACK_POINTER]);
	return 1;
}

/* Of a call through a register or memory, from its opcode on. `code` starts with its ModRM. */
static __always_inline __u32 call_bytes(__u64 code)
{
	__u32 mod = code >> 6 & 3, has_sib = (code & 7) == 4, base = code >> has_sib * 8 & 7;

	if (mod == 3)
		return 2;
	return 2 + has_sib + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

static __always_inline __u64 call_operand(const __u64 *registers, __u64 code, __u32 rex, __u64 end)
{
	__u32 mod = code >> 6 & 3, has_sib = (code & 7) == 4, base = code >> has_sib * 8 & 7;
	__u32 index = (code >> 11 & 7) | (rex & REX_X) << 2;
	__u64 rest = code >> (8 + has_sib * 8), address = 0;

	if (has_sib && index != 4)
		address = register_before_call(registers, index) << (code >> 14 & 3);
	if (!mod && base == 5)
		return (has_sib ? address : end) + (__s32)rest;
	address += register_before_call(registers, base | (rex & REX_B) << 3);
	return address + (mod == 1 ? (__s8)rest : mod == 2 ? (__s32)rest : 0);
}

/* `code` starts with the ModRM of a call from `start` to `end`. */
__noinline int follow_indirect_call(__u64 code, __u32 rex, __u64 start, __u64 end)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	struct ring_record *record = &workspace->record;

	if ((code & 0xc0) == 0xc0)
		return follow_target(record, register_before_call(record->registers,
								  (code & 7) | (rex & REX_B) << 3));
	__u64 address = call_operand(record->registers, code, rex, end);
	__u64 target = word_at(workspace, address);

	if (target != record->sample.key.ip)
		return follow_stubs(target);
	if (!blame_load(&record->sample, start, address))
		return 0;
	record->sample.key.flags |= SAMPLE_IN_CALL;
	return 1;
}

/* `before` is the 8 bytes up to `end`. Tries the last `bytes` of them, after a prefix or none. */
__noinline int follow_call_of(__u64 before, __u32 bytes, __u64 end)
{
	__u64 code = before >> ((7 - bytes) * 8 & 63);
	__u32 prefix = (__u8)code;

	if ((code & 0x38ff00) != 0x10ff00 || call_bytes(code >> 16) != bytes)
		return 0;
	if ((prefix & 0xf0) == 0x40 && (prefix & (REX_B | REX_X)) &&
	    follow_indirect_call(code >> 16, prefix, end - bytes - 1, end))
		return 1;
	return follow_indirect_call(code >> 16, 0, end - bytes, end);
}

/* Notes the indirect jump whose opcode is at `at`, if it leads to the sampled instruction. */
__noinline int try_tail_jump(__u64 at)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	const __u64 *registers = workspace->record.registers;
	__u64 code = word_at(workspace, at - 1), address = 0, target;
	__u32 rex = (code & 0xfc) == 0x40 ? code & (REX_B | REX_X) : 0;

	code >>= 16;
	if ((code & 0xc0) == 0xc0) {
		target = register_before_call(registers, (code & 7) | (rex & REX_B) << 3);
	} else {
		address = call_operand(registers, code, rex, at + call_bytes(code));
		target = word_at(workspace, address);
	}
	if (target == workspace->record.sample.key.ip) {
		workspace->tail.jump = at - !!rex;
		workspace->tail.address = address;
		workspace->tail.fitting_jumps++;
	}
	return 0;
}

/* `code` starts with the byte at `at`. False once no later jump can have run first. */
__noinline int search_tail_byte(__u64 code, __u64 at)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	if ((code & 0xf0) == 0x70 || (code & 0xf0ff) == 0x800f || (code & 0xfd) == 0xe9)
		workspace->tail.may_branch = 1;
	if ((code & 0x38ff) == 0x20ff)
		try_tail_jump(at);
	return workspace->tail.may_branch || !workspace->tail.fitting_jumps;
}

/* Likewise, for TAIL_STEP_BYTES. */
__noinline int search_tail_word(__u64 at)
{
	struct workspace *workspace = array_at(&workspaces, 0);
	__u64 code = workspace ? word_at(workspace, at) : 0;

	for (__u32 i = 0; i < TAIL_STEP_BYTES; i++)
		if (!search_tail_byte(code >> i * 8, at + i))
			return 0;
	return 1;
}

/*
 * The callee may have ended with an indirect jump, which left the registers as they are. That is
 * only likely: it may have led to another function that ends with the same jump. It is inlined
 * because older kernels allow only eight frames.
 */
static __always_inline int follow_tail_call(struct workspace *workspace)
{
	if (!workspace->tail.callee || in_kernel(workspace->record.sample.key.ip))
		return 0;
	const struct tail_search *tail = &workspace->tail;
	struct sample *sample = &workspace->record.sample;

	for (__u32 i = 0; i < TAIL_SEARCH_BYTES; i += TAIL_STEP_BYTES)
		if (!search_tail_word(tail->callee + i))
			break;
	if (tail->fitting_jumps != 1)
		return 0;
	if (!tail->address)
		blame_nothing(sample);
	else if (blame_load(sample, tail->jump, tail->address))
		sample->key.address_quality = ADDRESS_LIKELY;
	else
		return 0;
	return 1;
}

/*
 * Gives the sample its access, if it is at the entry of a function and the call leads there. The
 * search for a tail call is dear, so it needs a recipe that says `is_jumped_to`, or an aligned IP.
 */
__noinline int follow_call(int is_jumped_to)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	struct ring_record *record = &workspace->record;
	__u64 end = record->return_address, before = word_at(workspace, end - sizeof(before));

	workspace->tail = (struct tail_search){ 0 };
	if ((__u8)(before >> 24) == 0xe8 && follow_target(record, end + (__s32)(before >> 32)))
		return 1;
	for (__u32 bytes = 2; bytes < sizeof(before); bytes++)
		if (follow_call_of(before, bytes, end))
			return 1;
	return (is_jumped_to || !(record->sample.key.ip % ENTRY_ALIGNMENT)) &&
	       follow_tail_call(workspace);
}

#include "debuginfo/unwind_rules.h"

#include <dwarf.h>
#include <sys/param.h>

#include "arch/arch.h"
#include "debuginfo/binary_private.h"
#include "debuginfo/decode.h"
#include "insn/frame.h"
#include "insn/recipes.h"
#include "util/scope.h"

enum {
	LARGEST_FRAME_BYTES = 1 << 30,
};

/* A rule, and the addresses that it holds for. */
struct row {
	struct unwind_rule rule;
	struct code_range range;
};

enum keeping {
	KEPT_IN_REGISTER,
	KEPT_IN_FRAME,
	KEPT_NOWHERE,
	KEPT_OTHERWISE,
};

static bool is_small(int64_t offset)
{
	return offset > -LARGEST_FRAME_BYTES && offset < LARGEST_FRAME_BYTES;
}

static enum keeping where_kept(Dwarf_Frame *frame, int dwarf_register, int32_t *offset)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	if (dwarf_frame_register(frame, dwarf_register, room, &operations, &count))
		return KEPT_OTHERWISE;
	if (!count)
		return operations ? KEPT_NOWHERE : KEPT_IN_REGISTER;
	if (count != 2 || operations[0].atom != DW_OP_call_frame_cfa ||
	    operations[1].atom != DW_OP_plus_uconst || !is_small((int64_t)operations[1].number))
		return KEPT_OTHERWISE;
	*offset = (int32_t)operations[1].number;
	return KEPT_IN_FRAME;
}

/* A lazy PLT has one rule for all stubs: sp + n, and a word more after a stub's push. */
static bool read_plt_cfa(const struct abi *abi, const Dwarf_Op *operations, size_t count,
			 uint64_t address, struct row *row)
{
	static const uint8_t form[] = { 0,	  0,	      DW_OP_lit15, DW_OP_and, 0,
					DW_OP_ge, DW_OP_lit3, DW_OP_shl,   DW_OP_plus };

	if (count != ARRAY_SIZE(form) || operations[0].atom != DW_OP_breg0 + abi->sp ||
	    !is_small((int64_t)operations[0].number))
		return false;
	for (size_t i = 0; i < count; i++)
		if (form[i] && operations[i].atom != form[i])
			return false;
	uint64_t stub = address - address % PLT_STUB_BYTES;
	uint64_t pushed = stub + (operations[4].atom - DW_OP_lit0) % PLT_STUB_BYTES;

	row->rule.kind = UNWIND_FROM_SP;
	row->rule.cfa_offset = (int32_t)operations[0].number + (address >= pushed ? 8 : 0);
	row->range = address >= pushed ? (struct code_range){ pushed, stub + PLT_STUB_BYTES }
				       : (struct code_range){ stub, pushed };
	return true;
}

static bool read_cfa(const struct abi *abi, Dwarf_Frame *frame, uint64_t address, struct row *row)
{
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_frame_cfa(frame, &operations, &count))
		return false;
	if (count != 1)
		return read_plt_cfa(abi, operations, count, address, row);
	if (operations->atom != DW_OP_bregx || !is_small((int64_t)operations->number2) ||
	    (operations->number != abi->sp && operations->number != abi->fp))
		return false;
	row->rule.kind = operations->number == abi->sp ? UNWIND_FROM_SP : UNWIND_FROM_FP;
	row->rule.cfa_offset = (int32_t)operations->number2;
	return true;
}

/* False if .eh_frame has nothing for `address`. The range may start too early. */
static bool read_row(struct binary *binary, uint64_t address, struct row *row)
{
	const struct arch_ops *arch = arch_of(binary_arch(binary));
	scoped_free Dwarf_Frame *frame = NULL;
	struct unwind_rule *rule = &row->rule;

	*row = (struct row){ 0 };
	if (!binary_cfi(binary) || dwarf_cfi_addrframe(binary_cfi(binary), address, &frame))
		return false;
	int return_register = dwarf_frame_info(frame, &row->range.start, &row->range.end, NULL);
	enum keeping returns = where_kept(frame, return_register, &rule->return_offset);

	if (returns == KEPT_NOWHERE)
		rule->kind = UNWIND_ROOT;
	else if (returns != KEPT_OTHERWISE &&
		 where_kept(frame, arch->isa.abi.fp, &rule->fp_offset) != KEPT_OTHERWISE)
		read_cfa(&arch->isa.abi, frame, address, row);
	rule->needs_exact_sp = arch->frames.record_may_be_inside && rule->kind == UNWIND_FROM_SP;
	return code_range_holds(row->range, address);
}

/* After DW_CFA_restore_state, libdw gives the start of the row that was remembered. */
static uint64_t true_start(struct binary *binary, const struct row *row, uint64_t address)
{
	uint64_t start = MAX(row->range.start, address - MIN(address, UNWIND_STRETCH_BYTES));
	struct row earlier;

	while (start < address) {
		if (!read_row(binary, start, &earlier))
			return address;
		if (earlier.range.end > address)
			break;
		start = earlier.range.end;
	}
	return start;
}

/* As a call leaves the frame. */
static struct unwind_rule rule_at_entry(const struct abi *abi)
{
	return (struct unwind_rule){ .kind = UNWIND_FROM_SP,
				     .cfa_offset = abi->entry_cfa_offset,
				     .return_offset = -abi->entry_cfa_offset };
}

/* The frame pointer, but for the instructions at which there is no frame. */
static void fill_chain_rules(const struct function *function, struct unwind_rule *rules)
{
	scoped_free bool *frameless = frameless_insns(function);

	for (size_t i = 0; i < function->insns.count; i++)
		rules[i] = frameless[i] ? rule_at_entry(function->abi)
					: (struct unwind_rule){ .kind = UNWIND_CHAIN };
}

static struct unwind_rule back_chain_rule(const struct arch_ops *arch, int32_t depth)
{
	return (struct unwind_rule){
		.kind = depth & DEPTH_HAS_FRAME ? UNWIND_BACK_CHAIN : UNWIND_CALLERS_FRAME,
		.return_offset = depth & DEPTH_LINK_IS_SAVED ? arch->frames.link_slot : 0,
	};
}

static void fill_back_chain_rules(const struct arch_ops *arch, const struct function *function,
				  struct unwind_rule *rules)
{
	scoped_free int32_t *depths = frame_depths(function);

	for (size_t i = 0; i < function->insns.count; i++)
		rules[i] = back_chain_rule(arch, depths[i]);
}

static bool share_rule(const struct function *function, const struct unwind_rule *rules,
		       size_t first)
{
	const struct insn *insn = &function->insns.items[first];

	return insn_end(insn) == insn[1].address &&
	       !memcmp(&rules[first], &rules[first + 1], sizeof(*rules));
}

static struct row row_from_code(struct binary *binary, const struct arch_ops *arch,
				uint64_t address)
{
	struct function *function = decode_for_recipes(binary, address);
	const struct insn *insn = function ? function_insn_holding(function, address) : NULL;
	struct row row = { { .kind = UNWIND_CHAIN }, { address, address + 1 } };

	if (arch->frames.link_slot)
		row.rule = back_chain_rule(arch, FRAME_DEPTH_UNKNOWN);
	if (insn) {
		scoped_free struct unwind_rule *rules =
			mem_alloc(function->insns.count, sizeof(*rules));
		const struct insn *insns = function->insns.items;
		size_t first = insn - insns, last = first;

		if (arch->frames.link_slot)
			fill_back_chain_rules(arch, function, rules);
		else
			fill_chain_rules(function, rules);
		while (first && share_rule(function, rules, first - 1))
			first--;
		while (last + 1 < function->insns.count && share_rule(function, rules, last))
			last++;
		row = (struct row){ rules[first],
				    { insns[first].address, insn_end(&insns[last]) } };
	}
	function_destroy(function);
	return row;
}

/* Not every such trampoline has a rule, so it is known by its code. */
static bool returns_from_signal(struct binary *binary, const struct arch_ops *arch,
				uint64_t return_address)
{
	uint8_t code[sizeof(arch->frames.sigreturn)];

	return binary_read(binary, return_address, code, arch->frames.sigreturn_bytes) &&
	       memcmp(code, arch->frames.sigreturn, arch->frames.sigreturn_bytes) == 0;
}

static struct row row_at(struct binary *binary, const struct arch_ops *arch, uint64_t address)
{
	struct row row;
	uint64_t slot;

	if (returns_from_signal(binary, arch, address + 1))
		return (struct row){ { arch->frames.signal_sp, arch->frames.signal_ip,
				       arch->frames.signal_fp, .kind = UNWIND_SIGNAL },
				     { address, address + 1 } };
	/* A back chain needs no table, and clang's says nothing of epilogues. */
	if (!arch->frames.link_slot && read_row(binary, address, &row))
		row.range.start = true_start(binary, &row, address);
	else if (slots_find_stub(&binary->slots, binary->file, address, &row.range, &slot))
		row.rule = rule_at_entry(&arch->isa.abi);
	else
		row = row_from_code(binary, arch, address);
	return row;
}

struct unwind_rule unwind_rule_at(struct binary *binary, uint64_t offset)
{
	const struct arch_ops *arch = arch_of(binary_arch(binary));
	uint64_t address, byte = offset % UNWIND_STRETCH_BYTES;

	if (!arch || !binary_offset_to_address(binary, offset, &address))
		return (struct unwind_rule){ .first = byte, .last = byte };
	struct row row = row_at(binary, arch, address);

	row.rule.first = byte - MIN(byte, address - row.range.start);
	row.rule.last = byte + MIN(UNWIND_STRETCH_BYTES - 1 - byte, row.range.end - 1 - address);
	return row.rule;
}

/* Its functions work on any program's data, so that their callers say more than they do. */
static bool serves_callers(const struct binary *binary)
{
	static const char *const names[] = { "libc.so",	    "libc-2.",	   "ld-musl-",
					     "libjemalloc", "libtcmalloc", "libmimalloc" };
	const char *slash = strrchr(binary->path, '/');

	for (size_t i = 0; slash && i < ARRAY_SIZE(names); i++)
		if (starts_with(slash + 1, names[i]))
			return true;
	return false;
}

static uint8_t return_slot_of(struct unwind_rule rule)
{
	int64_t place = (int64_t)rule.cfa_offset + rule.return_offset;

	if (rule.kind != UNWIND_FROM_SP)
		return RETURN_SLOT_NONE;
	if (!rule.return_offset)
		return RETURN_SLOT_LINK;
	return place >= 0 && place % 8 == 0 && place / 8 < RETURN_SLOTS - RETURN_SLOT_STACK
		       ? RETURN_SLOT_STACK + place / 8
		       : RETURN_SLOT_NONE;
}

uint8_t *unwind_return_slots(struct binary *binary, const struct function *function)
{
	uint8_t *slots = mem_alloc(function->insns.count, sizeof(*slots));
	scoped_free bool *frameless = frameless_insns(function);
	bool has_rules = serves_callers(binary);
	struct row row = { 0 };

	for (size_t i = 0; i < function->insns.count; i++) {
		uint64_t address = function->insns.items[i].address;

		if (has_rules && !code_range_holds(row.range, address)) {
			has_rules = read_row(binary, address, &row) ||
				    (function->insns.items[i].flags & INSN_PADDING);
			row.range.start = address;
		}
		if (has_rules)
			slots[i] = return_slot_of(row.rule);
		else if (frameless[i])
			slots[i] = abi_entry_return_slot(function->abi);
	}
	return slots;
}

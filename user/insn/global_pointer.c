#include "insn/global_pointer.h"

struct setup {
	const struct code_reader *reader;
	uint64_t entry, pointer;
};

static bool value_of(const struct setup *setup, const struct insn *insn,
		     const struct operand *operand, uint64_t *value)
{
	const struct fixed_registers *fixed = &setup->reader->isa->abi.fixed;

	*value = operand->immediate;
	if (operand->kind == OPERAND_MEMORY)
		return insn->memory.base == fixed->entry && operand->bytes == sizeof(*value) &&
		       !setup->reader->read(setup->reader->context,
					    setup->entry + insn->memory.displacement, value,
					    sizeof(*value));
	if (operand->kind != OPERAND_REGISTER)
		return true;
	*value = operand->reg == fixed->entry ? setup->entry : setup->pointer;
	return operand->reg == fixed->entry || (operand->reg == fixed->global && setup->pointer);
}

uint64_t global_pointer_at(const struct code_reader *reader, uint64_t entry)
{
	const struct fixed_registers *fixed = &reader->isa->abi.fixed;
	struct setup setup = { reader, entry, 0 };
	size_t count = fixed->local_entry_bytes;
	uint8_t code[UINT8_MAX];
	struct insn insn;

	if (!count || reader->read(reader->context, entry, code, count))
		return 0;
	for (size_t at = 0; at < count; at += insn.length) {
		uint64_t a, b;

		insn_decode(reader->isa, code + at, count - at, entry + at, &insn);
		if (insn.dst.reg != fixed->global ||
		    (insn.kind != INSN_ADD && insn.kind != INSN_MOVE && insn.kind != INSN_LOAD) ||
		    !value_of(&setup, &insn, &insn.a, &a) || !value_of(&setup, &insn, &insn.b, &b))
			return 0;
		setup.pointer = a + b;
	}
	return setup.pointer;
}

#include "types/per_cpu.h"

/* The address in the first per-CPU access of a function. */
static bool first_access(struct binary *binary, const struct code_reader *reader, const char *name,
			 uint64_t *address)
{
	struct function *function;
	struct symbol symbol;
	bool found = false;

	if (!binary_symbol_named(binary, name, &symbol) ||
	    function_decode(reader,
			    &(struct code_range){ symbol.address, symbol.address + symbol.bytes },
			    1, &function))
		return false;
	vec_each(insn, &function->insns) {
		found = insn->op == OP_LOAD && insn->memory.segment == SEGMENT_GS &&
			insn->memory.base == REGISTER_NONE && insn->memory.bytes == 8;
		*address = insn->memory.displacement;
		if (found)
			break;
	}
	function_destroy(function);
	return found;
}

/* On x86-64 getpid() starts by reading `current`, which BTF places within the section. */
static bool start_from_code(struct btf_types *btf, struct binary *binary,
			    const struct code_reader *reader, uint64_t *start)
{
	struct object current;

	if (!btf_per_cpu_named(btf, "current_task", &current) &&
	    !btf_per_cpu_named(btf, "pcpu_hot", &current))
		return false;
	if (!first_access(binary, reader, "__do_sys_getpid", start) &&
	    !first_access(binary, reader, "__x64_sys_getpid", start))
		return false;
	*start -= current.address;
	return true;
}

void per_cpu_find(struct per_cpu *per_cpu, struct catalog *catalog, struct binary *binary,
		  const struct code_reader *reader)
{
	struct btf_types *btf;
	struct symbol symbol;

	if (per_cpu->has_looked)
		return;
	per_cpu->has_looked = true;
	btf = catalog_kernel_btf(catalog);
	if (btf && start_from_code(btf, binary, reader, &per_cpu->start)) {
		per_cpu->btf = btf;
	} else if (btf && binary_symbol_named(binary, "__per_cpu_start", &symbol)) {
		per_cpu->btf = btf;
		per_cpu->start = symbol.address;
	}
}

bool per_cpu_object_at(const struct per_cpu *per_cpu, uint64_t address, struct object *object)
{
	if (!per_cpu->btf || address - per_cpu->start > UINT32_MAX ||
	    !btf_per_cpu_at(per_cpu->btf, address - per_cpu->start, object))
		return false;
	object->address += per_cpu->start;
	return true;
}

#include "types/kernel_data.h"

struct search {
	struct binary *binary;
	const struct code_reader *reader;
};

static bool reads_per_cpu_word(const struct insn *insn)
{
	return insn->memory.segment == SEGMENT_GS && insn->memory.base == REGISTER_NONE;
}

static bool subtracts_global(const struct insn *insn)
{
	return insn->kind == INSN_SUB && (insn->flags & INSN_PC_RELATIVE);
}

static bool indexes_global(const struct insn *insn)
{
	return insn->memory.base == REGISTER_NONE && insn->memory.index != REGISTER_NONE &&
	       insn->memory.shift == 3;
}

/* The address in a function's first such load of a word. */
static bool first_load(const struct search *search, const char *name,
		       bool (*is_wanted)(const struct insn *), uint64_t *address)
{
	struct function *function;
	struct symbol symbol;
	bool found = false;

	if (!binary_symbol_named(search->binary, name, &symbol) ||
	    function_decode(search->reader,
			    &(struct code_range){ symbol.address, symbol.address + symbol.bytes },
			    1, &function))
		return false;
	vec_each(insn, &function->insns) {
		found = insn->op == OP_LOAD && insn->memory.bytes == 8 && is_wanted(insn);
		if (found) {
			*address = insn->memory.displacement;
			break;
		}
	}
	function_destroy(function);
	return found;
}

static bool listed(const struct search *search, const char *name, uint64_t *address)
{
	struct symbol symbol;

	if (!binary_symbol_named(search->binary, name, &symbol))
		return false;
	*address = symbol.address;
	return true;
}

/* BTF places `current` within the section. */
static bool per_cpu_start_from_code(struct kernel_data *data)
{
	struct object current;

	if (!data->current_task || (!btf_per_cpu_named(data->btf, "current_task", &current) &&
				    !btf_per_cpu_named(data->btf, "pcpu_hot", &current)))
		return false;
	data->per_cpu_start = data->current_task - current.address;
	return true;
}

void kernel_data_find(struct kernel_data *data, struct catalog *catalog, struct binary *binary,
		      const struct code_reader *reader)
{
	struct search search = { binary, reader };

	if (data->has_looked)
		return;
	data->has_looked = true;
	data->btf = catalog_kernel_btf(catalog);
	if (!data->btf)
		return;
	/* On x86-64 getpid() starts by reading `current`. */
	if (!first_load(&search, "__do_sys_getpid", reads_per_cpu_word, &data->current_task))
		first_load(&search, "__x64_sys_getpid", reads_per_cpu_word, &data->current_task);
	data->has_per_cpu = per_cpu_start_from_code(data) ||
			    listed(&search, "__per_cpu_start", &data->per_cpu_start);
	if (!listed(&search, "vmemmap_base", &data->vmemmap_base))
		first_load(&search, "vmalloc_to_pfn", subtracts_global, &data->vmemmap_base);
	if (!listed(&search, "__per_cpu_offset", &data->cpu_offsets))
		first_load(&search, "idle_cpu", indexes_global, &data->cpu_offsets);
}

static bool word_at(const char *name, uint64_t address, struct type *type, struct object *object)
{
	*object = (struct object){ .name = name, .type = type, .address = address, .bytes = 8 };
	return type;
}

bool kernel_data_at(const struct kernel_data *data, uint64_t address, struct object *object,
		    bool *is_per_cpu)
{
	struct type *type;

	if (address && address == data->vmemmap_base) {
		type = btf_record_named(data->btf, "page");
		return word_at("vmemmap_base", address, type ? type_pointer_to(type) : NULL,
			       object);
	}
	if (address && address == data->cpu_offsets) {
		type = btf_integer_named(data->btf, "long unsigned int")
			       ?: btf_integer_named(data->btf, "unsigned long");
		return word_at("__per_cpu_offset", address, type ? type_array_of(type, 0) : NULL,
			       object);
	}
	*is_per_cpu = data->has_per_cpu && address - data->per_cpu_start <= UINT32_MAX &&
		      btf_per_cpu_at(data->btf, address - data->per_cpu_start, object);
	if (*is_per_cpu) {
		object->address += data->per_cpu_start;
	} else if (address && address == data->current_task) {
		/* Some kernels' BTF has no variables at all. */
		type = btf_record_named(data->btf, "task_struct");
		*is_per_cpu = word_at("current_task", address, type ? type_pointer_to(type) : NULL,
				      object);
	}
	return *is_per_cpu;
}

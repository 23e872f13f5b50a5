#include "insn/address.h"

#include "insn/chase.h"
#include "insn/trace.h"

enum {
	MAX_INDEX_SHIFT = 6,
	LONGEST_UPDATE = 6, /* instructions from a load to its store */
};

static const struct recipe_sum no_sum = { .base = RECIPE_REGISTER_NONE,
					  .index = RECIPE_REGISTER_NONE };

struct recipe recipe_without_address(enum access_op op, enum page_miss why)
{
	return (struct recipe){ .address = no_sum, .pointer = no_sum, .op = op, .page_miss = why };
}

static uint8_t recipe_register(unsigned int reg)
{
	return reg < REGISTER_VECTOR ? reg : RECIPE_REGISTER_NONE;
}

/* The operand as it is written, right if its registers still hold what they did. */
static struct recipe plain_recipe(const struct insn *access, uint64_t ip, int64_t moved_bytes)
{
	const struct memory_operand *memory = &access->memory;
	struct recipe recipe = recipe_without_address(access->op, PAGE_MISS_NONE);
	uint64_t displacement = (uint64_t)memory->displacement - moved_bytes;

	recipe.address.base = recipe_register(memory->base);
	recipe.address.index = recipe_register(memory->index);
	recipe.address.shift = memory->shift;
	if (memory->index_bytes == 4)
		recipe.address.extend =
			memory->index_signed ? RECIPE_EXTEND_S32 : RECIPE_EXTEND_U32;
	if (access->flags & INSN_PC_RELATIVE) {
		recipe.address.base = RECIPE_REGISTER_IP;
		displacement -= ip;
	}
	if (memory->segment == SEGMENT_FS)
		recipe.flags = RECIPE_ADD_TLS;
	if (!is_small(displacement))
		return recipe_without_address(access->op, PAGE_MISS_UNSUPPORTED_ADDRESS);
	recipe.address.displacement = (int32_t)displacement;
	if (insn_is_string_move(access)) {
		recipe.pointer = recipe.address;
		recipe.pointer.base = memory->second_base;
		recipe.flags |= RECIPE_TWO_SIDES;
	}
	return recipe;
}

static struct recipe stack_recipe(const struct abi *abi, int32_t displacement)
{
	struct recipe recipe = recipe_without_address(OP_STACK, PAGE_MISS_NONE);

	recipe.address.base = abi->sp;
	recipe.address.displacement = displacement;
	return recipe;
}

/* Why no registers could give its address, if that is so. */
static enum page_miss lack_of_address(const struct insn *access)
{
	if (access->op == OP_NONE)
		return PAGE_MISS_NO_ACCESS;
	if ((access->flags & INSN_ODD_ADDRESS) || access->memory.segment == SEGMENT_GS)
		return PAGE_MISS_UNSUPPORTED_ADDRESS;
	return PAGE_MISS_NONE;
}

struct recipe recipe_before_access(const struct abi *abi, const struct insn *access)
{
	if (lack_of_address(access))
		return recipe_without_address(access->op, lack_of_address(access));
	if (!(access->flags & INSN_HAS_MEMORY))
		return stack_recipe(
			abi, access->kind == INSN_PUSH || access->kind == INSN_CALL ? -8 : 0);
	return plain_recipe(access, access->address, 0);
}

struct recipe recipe_after_return(const struct abi *abi)
{
	return abi->entry_cfa_offset ? stack_recipe(abi, -abi->entry_cfa_offset)
				     : recipe_without_address(OP_NONE, PAGE_MISS_NO_ACCESS);
}

/* The values of a trace, as BPF would find them at the sample. */
struct known {
	const struct trace *trace;
	uint64_t registers[RECIPE_REGISTERS];
	uint8_t usable[RECIPE_REGISTERS];
	size_t usable_count;
	bool is_copy; /* the address is one value and a constant, so no index need be tried */
};

/* Only registers that the code names can matter, and trying fewer is quicker. */
static void list_known(struct known *known, const struct trace *trace, register_set named)
{
	*known = (struct known){ .trace = trace };
	known->usable[known->usable_count++] = RECIPE_REGISTER_NONE;
	for (unsigned int reg = 0; reg < REGISTER_VECTOR; reg++) {
		known->registers[reg] = trace->registers[reg].number;
		if (named & register_bit(reg))
			known->usable[known->usable_count++] = reg;
	}
	known->registers[RECIPE_REGISTER_IP] = trace->origin_value;
	known->registers[RECIPE_REGISTER_TLS] = trace->thread_value;
	known->usable[known->usable_count++] = RECIPE_REGISTER_IP;
	known->usable[known->usable_count++] = RECIPE_REGISTER_TLS;
}

static bool find_base(const struct known *known, uint64_t wanted, struct recipe_sum *sum)
{
	for (size_t i = 0; i < known->usable_count; i++) {
		uint64_t rest = wanted - known->registers[known->usable[i]];

		if (is_small(rest)) {
			sum->base = known->usable[i];
			sum->displacement = (int32_t)rest;
			return true;
		}
	}
	return false;
}

static bool find_with_index(const struct known *known, uint64_t wanted, unsigned int index,
			    struct recipe_sum *sum)
{
	for (unsigned int extend = 0; extend <= RECIPE_EXTEND_S32; extend++) {
		uint64_t value = trace_extend(known->registers[index], extend ? 4 : 8,
					      extend == RECIPE_EXTEND_S32);

		for (unsigned int shift = 0; shift <= MAX_INDEX_SHIFT; shift++) {
			*sum = (struct recipe_sum){ .index = index,
						    .shift = shift,
						    .extend = extend };
			if (find_base(known, wanted - (value << shift), sum))
				return true;
		}
	}
	return false;
}

static bool find_sum(const struct known *known, uint64_t wanted, struct recipe_sum *sum)
{
	*sum = no_sum;
	if (find_base(known, wanted, sum))
		return true;
	if (known->is_copy)
		return false;
	for (size_t i = 1; i < known->usable_count; i++)
		if (known->usable[i] < REGISTER_VECTOR &&
		    find_with_index(known, wanted, known->usable[i], sum))
			return true;
	*sum = (struct recipe_sum){ .index = RECIPE_REGISTER_IP, .extend = RECIPE_EXTEND_PAGE };
	return find_base(known, wanted - known->trace->origin_page_value, sum);
}

/* Tries the number in `cell`, read again, as the part of the address that the registers lack. */
static bool find_with_cell(const struct known *known, uint64_t wanted, const struct cell *cell,
			   struct recipe *recipe)
{
	if (!find_sum(known, cell->address, &recipe->pointer))
		return false;
	for (unsigned int is_signed = 0; is_signed <= (cell->bytes < 8); is_signed++) {
		uint64_t value = trace_extend(cell->content.number, cell->bytes, is_signed);

		for (unsigned int shift = 0; shift <= (known->is_copy ? 0 : MAX_INDEX_SHIFT);
		     shift++) {
			if (!find_sum(known, wanted - (value << shift), &recipe->address))
				continue;
			recipe->flags = RECIPE_INDIRECT;
			recipe->loaded =
				(struct recipe_loaded){ .unused_bits = 64 - cell->bytes * 8,
							.is_signed = is_signed,
							.shift = shift };
			return true;
		}
	}
	return false;
}

static bool has_plain_address(const struct insn *insn)
{
	return insn->memory.index == REGISTER_NONE && !insn->memory.segment;
}

/* Whether only whole words, moved or loaded, went into the address. That is the usual case. */
static bool address_is_copy(const struct insn *first, const struct insn *access)
{
	register_set feeding = insn_address_registers(access);

	for (ptrdiff_t i = access - first - 1; i >= 0; i--) {
		const struct insn *insn = first + i;

		if (!(insn->written & feeding))
			continue;
		if ((insn->kind != INSN_LOAD && insn->kind != INSN_MOVE) || insn->a.bytes != 8 ||
		    insn->a.shift || !has_plain_address(insn))
			return false;
		feeding |= insn->read;
	}
	return has_plain_address(access);
}

static bool rebuild(const struct function *function, const struct insn *first,
		    const struct insn *access, uint64_t ip, struct recipe *recipe)
{
	register_set named = 0;
	struct trace trace;
	struct known known;
	struct traced wanted = { 0 };

	trace_start(&trace, function->abi, ip);
	for (const struct insn *insn = first; insn <= access; insn++) {
		named |= insn->read | insn->written;
		wanted = trace_address(&trace, insn);
		trace_step(&trace, insn);
	}
	list_known(&known, &trace, named);
	known.is_copy = address_is_copy(first, access);
	*recipe = recipe_without_address(access->op, PAGE_MISS_NONE);
	if (find_sum(&known, wanted.number, &recipe->address))
		return true;
	/* What took more loads than the address did not go into it. */
	for (size_t i = trace.cell_count; i--;)
		if (trace.cells[i].content.loads <= wanted.loads &&
		    find_with_cell(&known, wanted.number, &trace.cells[i], recipe))
			return true;
	return false;
}

struct recipe recipe_after_access(const struct function *function, const struct insn *first,
				  const struct insn *access, uint64_t ip)
{
	const struct memory_operand *memory = &access->memory;
	register_set overwritten = access->written & insn_address_registers(access);
	struct recipe recipe;

	if (lack_of_address(access))
		return recipe_without_address(access->op, lack_of_address(access));
	if (!(access->flags & INSN_HAS_MEMORY))
		return stack_recipe(function->abi, access->kind == INSN_PUSH ? 0 : -8);
	if (!overwritten)
		return plain_recipe(access, ip, 0);
	if (memory->writeback && memory->base != access->dst.reg &&
	    memory->base != access->dst2.reg)
		return plain_recipe(access, ip, memory->writeback);
	if (rebuild(function, first, access, ip, &recipe))
		return recipe;
	recipe = plain_recipe(access, ip, 0);
	if (!load_is_chase(function, access))
		return recipe_without_address(access->op, PAGE_MISS_ADDRESS_OVERWRITTEN);
	recipe.flags |= RECIPE_ESTIMATED;
	recipe.link = access->dst.reg;
	return recipe;
}

bool loads_to_update(const struct function *function, const struct insn *load)
{
	if (load->op != OP_LOAD)
		return false;
	const struct insn *last = block_last(function, function_block_of(function, load));
	register_set address = register_bit(load->memory.base) | register_bit(load->memory.index);

	for (const struct insn *insn = load; insn <= last && insn <= load + LONGEST_UPDATE;
	     insn++) {
		if (insn->op == OP_STORE && same_place(&insn->memory, &load->memory))
			return true;
		if (insn->written & address)
			break;
	}
	return false;
}

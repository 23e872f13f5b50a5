#include "insn/chase.h"

#include "insn/blocks.h"

/* An unrolled chase repeats its load. */
static bool is_same_load(const struct insn *a, const struct insn *b)
{
	return a->kind == b->kind && a->dst.reg == b->dst.reg && a->dst2.reg == b->dst2.reg &&
	       a->memory.base == b->memory.base && a->memory.index == b->memory.index &&
	       a->memory.displacement == b->memory.displacement;
}

/* In `i = next[i]` the array has to stay put as well; in `p = p->child[side]` the side need not. */
static bool keeps_link(const struct function *function, const struct block *block, const void *load)
{
	const struct insn *link = load;
	register_set kept =
		(link->written & insn_address_registers(link)) | register_bit(link->memory.base);

	for (const struct insn *insn = block_first(function, block);
	     insn <= block_last(function, block); insn++)
		if ((insn->written & kept) && !is_same_load(insn, link))
			return false;
	return true;
}

bool load_is_chase(const struct function *function, const struct insn *load)
{
	const struct block *block = function_block_of(function, load);
	block_list between = { 0 };
	bool found = load->kind == INSN_LOAD && !load->memory.writeback && load->a.bytes >= 4 &&
		     (load->written & insn_address_registers(load)) &&
		     keeps_link(function, block, load) &&
		     blocks_find_loop(function, block, keeps_link, load, &between);

	vec_free(&between);
	return found;
}

#include "insn/recipes.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "insn/address.h"
#include "insn/chase.h"
#include "insn/step_back.h"

enum {
	/* These depend on code outside the window. */
	FLAGS_OF_FUNCTION = RECIPE_UPDATES | RECIPE_DOUBTFUL | RECIPE_HAS_SCRIPT,
};

/* The addresses around `ip` that lie in its page. */
static struct code_range range_around(uint64_t ip, uint64_t before, uint64_t after)
{
	return (struct code_range){ ip - MIN(before, ip % CODE_PAGE_BYTES),
				    ip + MIN(after, CODE_PAGE_BYTES - ip % CODE_PAGE_BYTES) };
}

static struct code_range window_range(uint64_t ip)
{
	return range_around(ip, CODE_BYTES_BEFORE, CODE_BYTES_AFTER);
}

static bool read_around(const struct code_reader *reader, uint64_t ip, size_t before, void *bytes,
			size_t count)
{
	struct code_range range = range_around(ip, before, count - before);

	return !reader->read(reader->context, range.start,
			     (uint8_t *)bytes + before - (ip - range.start),
			     range.end - range.start);
}

uint64_t recipe_hash_at(const struct code_reader *reader, uint64_t ip)
{
	struct code_window window = { 0 };

	return read_around(reader, ip, CODE_BYTES_BEFORE, &window, sizeof(window))
		       ? code_window_hash(&window)
		       : 0;
}

uint64_t script_key_at(const struct code_reader *reader, uint64_t ip)
{
	struct surroundings code = { 0 };

	return read_around(reader, ip, SURROUNDINGS_BEFORE, &code, sizeof(code))
		       ? script_key_of(&code, ip % CODE_PAGE_BYTES)
		       : 0;
}

/* The instruction that ends where `insn` starts, if the window holds it. */
static const struct insn *preceding(const struct function *function, const struct insn *insn,
				    uint64_t window_start)
{
	if (insn == function->insns.items || insn_end(insn - 1) != insn->address ||
	    insn[-1].address < window_start)
		return NULL;
	return insn - 1;
}

/* How far back the instructions in the window are sure to have run just before `access`. */
static const struct insn *start_of_run(const struct function *function, const struct insn *access,
				       uint64_t window_start)
{
	const struct insn *first = access, *before;

	while ((before = preceding(function, first, window_start)) && before->kind != INSN_CALL &&
	       !(before->flags & INSN_REPEATS) && before == function_only_previous(function, first))
		first = before;
	return first;
}

/* As if control fell through to `next`: the same bytes may stand elsewhere with no jump to them. */
static struct recipe recipe_before(const struct function *function, const struct insn *next,
				   bool sees_all_jumps)
{
	uint64_t ip = next->address;
	struct code_range window = window_range(ip);
	const struct insn *access = preceding(function, next, window.start), *earlier;

	if ((next->flags & INSN_REPEATS) && insn_end(next) <= window.end)
		return recipe_before_access(function->abi, next);
	if (!access && next > function->insns.items && insn_end(next - 1) == ip)
		return recipe_without_address(OP_UNKNOWN, PAGE_MISS_NO_CODE);
	if (!access || !insn_falls_through(access) || (access->flags & INSN_PADDING))
		return recipe_without_address(OP_NONE, PAGE_MISS_BRANCH_TARGET);
	if (access->kind == INSN_CALL)
		return recipe_after_return(function->abi);
	earlier = preceding(function, access, window.start);
	if (earlier && wait_shows_after(earlier, access))
		access = earlier;
	bool looks_back = sees_all_jumps && (access->written & insn_address_registers(access));

	return recipe_after_access(
		function, looks_back ? start_of_run(function, access, window.start) : access,
		access, ip);
}

static struct recipe recipe_under_way(const struct abi *abi, const struct insn *insn)
{
	if ((insn->flags & INSN_INVALID) || insn_end(insn) > window_range(insn->address).end)
		return recipe_without_address(OP_UNKNOWN, PAGE_MISS_NO_CODE);
	return recipe_before_access(abi, insn);
}

static struct recipe recipe_in_function(const struct function *function, enum skid skid,
					const struct insn *insn)
{
	const struct insn *access =
		skid == SKID_NONE ? insn : function_only_previous(function, insn);
	struct recipe recipe = skid == SKID_NONE ? recipe_under_way(function->abi, insn)
						 : recipe_before(function, insn, true);

	if (access && loads_to_update(function, access))
		recipe.flags |= RECIPE_UPDATES;
	if (skid != SKID_NONE && !recipe.page_miss && (!access || access + 1 != insn))
		recipe.flags |= RECIPE_DOUBTFUL;
	return recipe;
}

size_t recipes_of_function(const struct function *function, enum skid skid,
			   const uint8_t *return_slots, struct placed_recipe *recipes)
{
	size_t count = 0;

	vec_each(insn, &function->insns) {
		struct keyed_recipe *keyed = &recipes[count].keyed;

		if ((function_block_of(function, insn)->flags & BLOCK_PADDING) ||
		    !function_speaks_for(function, insn->address) ||
		    !(keyed->code_hash = recipe_hash_at(&function->reader, insn->address)))
			continue;
		keyed->recipe = recipe_in_function(function, skid, insn);
		if (return_slots)
			keyed->recipe.return_slot = return_slots[insn - function->insns.items];
		recipes[count].index = insn - function->insns.items;
		recipes[count++].address = insn->address;
	}
	return count;
}

static bool are_equal(const struct recipe *a, const struct recipe *b)
{
	return !memcmp(a->actions, b->actions, sizeof(a->actions)) && a->op == b->op &&
	       a->page_miss == b->page_miss && a->flags == b->flags && a->is_spare == b->is_spare;
}

static struct recipe merge_scripts(const struct recipe *a, const struct recipe *b)
{
	struct recipe merged = *a;

	if (!recipe_is_script(a) || !recipe_is_script(b) ||
	    memcmp(a->actions, b->actions, sizeof(a->actions)) != 0)
		return recipe_without_address(OP_UNKNOWN, PAGE_MISS_AMBIGUOUS_CODE);
	merged.is_spare = a->is_spare && b->is_spare;
	return merged;
}

struct recipe recipe_merge(const struct recipe *a, const struct recipe *b)
{
	struct recipe merged = *a, other = *b;

	if (recipe_is_script(a) || recipe_is_script(b))
		return merge_scripts(a, b);
	merged.flags &= ~FLAGS_OF_FUNCTION;
	other.flags &= ~FLAGS_OF_FUNCTION;
	other.is_spare = merged.is_spare;
	other.return_slot = merged.return_slot;
	if (!are_equal(&merged, &other))
		merged = recipe_without_address(a->op == b->op ? a->op : OP_UNKNOWN,
						PAGE_MISS_AMBIGUOUS_CODE);
	merged.flags |= a->flags & b->flags & FLAGS_OF_FUNCTION;
	merged.flags |= (a->flags | b->flags) & (RECIPE_DOUBTFUL | RECIPE_HAS_SCRIPT);
	merged.return_slot = a->return_slot == b->return_slot ? a->return_slot : RETURN_SLOT_NONE;
	merged.is_spare = a->is_spare && b->is_spare;
	return merged;
}

struct window_code {
	const struct code_window *window;
	uint64_t ip;
};

static int read_from_window(void *context, uint64_t address, void *bytes, size_t count)
{
	const struct window_code *code = context;
	uint64_t offset = address - (code->ip - CODE_BYTES_BEFORE);

	if (offset > sizeof(*code->window) || count > sizeof(*code->window) - offset)
		return -EFAULT;
	memcpy(bytes, (const uint8_t *)code->window + offset, count);
	return 0;
}

static bool is_join(const struct function *function, const struct insn *insn)
{
	const struct block *block = function_block_of(function, insn);

	return insn == block_first(function, block) && block->predecessor_count > 1;
}

/* The bytes from `range.start` on are instructions that lead up to the IP. */
static bool recipe_from_start(const struct code_reader *reader, struct code_range range,
			      uint64_t ip, struct recipe *recipe)
{
	struct function *function;

	if (function_decode(reader, &range, 1, &function))
		return false;
	const struct insn *next = function_insn_at(function, ip);

	if (next && is_join(function, next))
		*recipe = recipe_without_address(OP_NONE, PAGE_MISS_BRANCH_TARGET);
	else if (next)
		*recipe = recipe_before(function, next, false);
	function_destroy(function);
	return next;
}

enum path {
	PATH_UNTRIED,
	PATH_LEADS_TO_IP,
	PATH_ASTRAY,
};

/*
 * Whether likely instructions lead from this byte of the window to the IP. `paths` remembers it for
 * each byte on the way, since most starts soon fall into step.
 */
static bool leads_to_ip(const struct isa *isa, const struct code_window *window, size_t start,
			uint8_t paths[CODE_BYTES_BEFORE])
{
	uint8_t way[CODE_BYTES_BEFORE];
	size_t at = start, count = 0;
	struct insn insn;

	while (at < CODE_BYTES_BEFORE && !paths[at]) {
		way[count++] = at;
		bool is_likely = insn_decode(isa, (const uint8_t *)window + at,
					     sizeof(*window) - at, at, &insn) &&
				 !(insn.flags & INSN_UNLIKELY);

		at = is_likely ? at + insn.length : SIZE_MAX;
	}
	bool leads =
		at < CODE_BYTES_BEFORE ? paths[at] == PATH_LEADS_TO_IP : at == CODE_BYTES_BEFORE;

	while (count--)
		paths[way[count]] = leads ? PATH_LEADS_TO_IP : PATH_ASTRAY;
	return leads;
}

static struct recipe recipe_by_agreement(const struct isa *isa, const struct code_window *window,
					 uint64_t ip)
{
	struct window_code code = { window, CODE_PAGE_BYTES + ip % CODE_PAGE_BYTES };
	struct code_reader reader = { .isa = isa, .read = read_from_window, .context = &code };
	struct recipe agreed = recipe_without_address(OP_UNKNOWN, PAGE_MISS_NO_CODE), recipe;
	struct code_range range = window_range(code.ip);
	uint64_t starts_end = range.start + isa->boundary_search_bytes;
	uint8_t paths[CODE_BYTES_BEFORE] = { 0 };
	bool found = false;

	if (starts_end > code.ip)
		return agreed;
	for (; range.start < starts_end; range.start++) {
		size_t start = CODE_BYTES_BEFORE - (code.ip - range.start);

		/* One that lies on the way of an earlier start would tell only less. */
		if (paths[start] || !leads_to_ip(isa, window, start, paths) ||
		    !recipe_from_start(&reader, range, code.ip, &recipe))
			continue;
		if (found && !are_equal(&agreed, &recipe))
			return recipe_without_address(OP_UNKNOWN, PAGE_MISS_AMBIGUOUS_CODE);
		agreed = recipe;
		found = true;
	}
	return agreed;
}

struct recipe recipe_from_window(const struct isa *isa, enum skid skid,
				 const struct code_window *window, uint64_t ip)
{
	struct insn insn;

	if (skid == SKID_NEXT)
		return recipe_by_agreement(isa, window, ip);
	insn_decode(isa, (const uint8_t *)window + CODE_BYTES_BEFORE, CODE_BYTES_AFTER, ip, &insn);
	return recipe_under_way(&isa->abi, &insn);
}

#include "insn/neighbours.h"

/* The edges between the neighbours, a bit for each. */
struct edges {
	uint32_t next[NEIGHBOURS_MAX];
	uint32_t leaving; /* those with a way out of them, or back to the first */
};

static bool is_dead_end(const struct function *function, const struct block *block)
{
	uint8_t kind = block_last(function, block)->kind;

	return !block->successor_count && (kind == INSN_CALL || kind == INSN_TRAP);
}

/* Its index, or 0 if there is no room for it. */
static uint32_t add_neighbour(struct neighbours *neighbours, const struct block *block)
{
	for (uint32_t i = 0; i < neighbours->count; i++)
		if (neighbours->blocks[i] == block)
			return i;
	if (neighbours->count == NEIGHBOURS_MAX)
		return 0;
	neighbours->blocks[neighbours->count] = block;
	return neighbours->count++;
}

static void follow_edges(const struct function *function, enum direction direction, uint32_t at,
			 struct neighbours *neighbours, struct edges *edges)
{
	const struct block *block = neighbours->blocks[at];
	bool is_after = direction == DIRECTION_AFTER;
	uint32_t count = is_after ? block->successor_count : block->predecessor_count;
	bool leaves = count >= NEIGHBOURS_MAX || (!is_after && block_is_entered(block));

	for (uint32_t i = 0; i < count && count < NEIGHBOURS_MAX; i++) {
		const struct block *other = is_after ? block_successor(function, block, i)
						     : block_predecessor(function, block, i);

		if (is_dead_end(function, other))
			continue;
		uint32_t index = add_neighbour(neighbours, other);

		edges->next[at] |= 1U << index;
		leaves |= !index;
	}
	if (leaves || !edges->next[at])
		edges->leaving |= 1U << at;
}

/* Those that lie on every way from the first: its dominators or post-dominators. */
static uint32_t on_every_way(const struct edges *edges, uint32_t count)
{
	uint32_t passed[NEIGHBOURS_MAX];

	memset(passed, 0xff, sizeof(passed));
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (uint32_t at = count; at--;) {
			uint32_t common = edges->leaving >> at & 1 ? 0 : UINT32_MAX;

			for (uint32_t left = edges->next[at]; left; left &= left - 1)
				common &= passed[__builtin_ctz(left)];
			common |= 1U << at;
			has_changed |= common != passed[at];
			passed[at] = common;
		}
	}
	return passed[0];
}

void neighbours_find(const struct function *function, const struct block *block,
		     enum direction direction, struct neighbours *neighbours)
{
	struct edges edges = { 0 };

	*neighbours = (struct neighbours){ .count = 1, .blocks = { block } };
	for (uint32_t at = 0; at < neighbours->count; at++)
		follow_edges(function, direction, at, neighbours, &edges);
	neighbours->certain = on_every_way(&edges, neighbours->count);
}

/* Brings in the types of the variables that DWARF places in registers. */
#include "types/flow.h"

#include "util/bisect.h"

enum {
	SEEDS_MAX_PLACEMENTS = 4 << 20
};

struct type *type_word_at(struct type *type, int64_t offset, uint32_t bytes)
{
	struct member_query query = { .offset = offset, .bytes = bytes };
	struct member_match match;

	if (type_is_scalar(type))
		return offset ? NULL : type;
	if (!member_find(type, &query, &match) || !match.at_start)
		return NULL;
	return match.leaf ?: match.only_pointer;
}

/* A scalar "in memory" is often just a copy of some member, unless it is an argument in Fortran. */
static bool may_be_copy(const struct location *location)
{
	return type_is_scalar(location->type) && (location->type->language != LANGUAGE_FORTRAN ||
						  !location->name || location->offset);
}

static struct type *word_type_of(const struct location *location)
{
	struct type *type = location->type;

	if (location->form == LOCATION_INDIRECT)
		return NULL;
	if (location->form == LOCATION_MEMORY)
		return location->piece_bytes || may_be_copy(location) ? NULL
								      : type_pointer_to(type);
	if (location->piece_bytes > 8 || (!location->piece_bytes && type->bytes > 8))
		return NULL;
	return type_word_at(type, location->piece_offset, location->piece_bytes ?: type->bytes);
}

/* The first block that ends after `address`. */
static size_t first_block_from(const struct function *function, uint64_t address)
{
	return bisect(at, function->blocks.count,
		      insn_end(block_last(function, &function->blocks.items[at])) <= address);
}

static void mark_start(struct flow *flow, const struct block *block, uint64_t address)
{
	const struct insn *insns = block_first(flow->function, block);
	size_t index = bisect(at, block->count, insns[at].address < address);

	if (index < block->count)
		flow->insns[block->first + index].starts_seed = true;
}

static bool types_register(const struct seed *seed)
{
	return seed->word_type || seed->is_pointer_in_memory;
}

/* Finds the blocks that it meets, and counts it in their lists. */
static void measure_seed(struct flow *flow, struct seed *seed)
{
	const struct function *function = flow->function;
	size_t block = seed->first_block = first_block_from(function, seed->start);

	for (; block < function->blocks.count; block++) {
		uint64_t start = block_first(function, &function->blocks.items[block])->address;
		struct block_facts *facts = &flow->blocks[block];

		if (start >= seed->end && start != seed->start)
			break;
		facts->seeds.count++;
		if (!types_register(seed))
			continue;
		facts->register_seeds.count++;
		facts->seeded_registers |= register_bit(seed->reg);
		facts->has_pointer_in_memory |= seed->is_pointer_in_memory;
	}
	seed->block_count = block - seed->first_block;
	if (types_register(seed) && seed->block_count)
		mark_start(flow, &function->blocks.items[seed->first_block], seed->start);
}

static uint32_t *lay_out(seed_list *list, uint32_t *room)
{
	uint32_t *end = room + list->count;

	*list = (seed_list){ .items = room };
	return end;
}

static void place_seeds(struct flow *flow, size_t placements)
{
	uint32_t *room = flow->placements = mem_resize(NULL, 2 * placements + 1, sizeof(*room));

	for (size_t i = 0; i < flow->function->blocks.count; i++)
		room = lay_out(&flow->blocks[i].register_seeds,
			       lay_out(&flow->blocks[i].seeds, room));
	vec_each(seed, &flow->seeds) {
		for (uint32_t i = 0; i < seed->block_count; i++) {
			struct block_facts *facts = &flow->blocks[seed->first_block + i];
			uint32_t index = seed - flow->seeds.items;

			facts->seeds.items[facts->seeds.count++] = index;
			if (types_register(seed))
				facts->register_seeds.items[facts->register_seeds.count++] = index;
		}
	}
}

void seeds_index(struct flow *flow)
{
	size_t placements = 0;

	vec_reserve(&flow->seeds, flow->scope.variables.locations.count);
	vec_each(location, &flow->scope.variables.locations) {
		struct seed seed = { .location = location,
				     .start = location->start,
				     .end = location->end,
				     .is_pointer_in_memory = location->form == LOCATION_MEMORY &&
							     type_pointee(location->type),
				     .reg = REGISTER_NONE };

		if (location->base != LOCATION_BASE_CFA) {
			seed.reg = flow->function->abi->register_from_dwarf(location->base);
			if (seed.reg == REGISTER_NONE)
				continue;
			seed.word_type = word_type_of(location);
		}
		if (location->form != LOCATION_ENTRY_VALUE && placements < SEEDS_MAX_PLACEMENTS)
			measure_seed(flow, &seed);
		placements += seed.block_count;
		vec_push(&flow->seeds, seed);
	}
	place_seeds(flow, placements);
	flow->is_cut |= placements >= SEEDS_MAX_PLACEMENTS;
}

static bool is_related(const struct value *value, const struct value *other)
{
	return other->scale == 1 && !other->base &&
	       (!value->stride ||
		(other->stride == value->stride && other->number == value->number));
}

static void claim_related(struct value *other, const struct value *value, struct claim claim)
{
	struct value base = *other;

	claim.addend += (int32_t)((uint64_t)value->number - (uint64_t)other->number);
	claim.is_tentative |= other->number != value->number;
	claim.is_weak = true;
	if (other->stride == value->stride) {
		value_claim(other, &claim);
	} else if (!other->pointee) {
		value_claim(&base, &claim);
		value_add_stride(&base, other->stride);
		value_copy_pointee(other, &base);
	}
}

/* Whether the claim is that a pointer has moved on, and points to the same type as before. */
static bool is_other_element(const struct value *value, const struct claim *claim)
{
	return value->pointee && !(value->flags & VALUE_TENTATIVE) &&
	       (value->offset + claim->addend || (value->flags & VALUE_INDEXED)) &&
	       type_same(value->pointee, type_pointee(claim->type));
}

void point_learn(struct flow_point *at, const struct value *value, struct claim claim)
{
	struct values *values = &at->flow->values;

	if (!value->origin || value->scale != 1 || value->base || !type_pointee(claim.type))
		return;
	claim.insn = point_index(at);
	if (at->flow->probe)
		probe_observe(at->flow->probe, value, &claim);
	else if (is_other_element(value, &claim))
		flow_note_array(at->flow, value->pointee);
	for (uint32_t i = 0; (i = point_next_cell(at, i, value->origin)) != NO_CELL; i++) {
		value_id *cell = state_cell(&at->state, i);
		struct value other;

		if (!is_related(value, &values->items[*cell]))
			continue;
		other = values_get(values, *cell);
		claim_related(&other, value, claim);
		if (!value_equals(&other, &values->items[*cell]))
			*cell = values_add(values, &other);
	}
}

static void apply(struct flow_point *at, const struct seed *seed)
{
	const struct location *location = seed->location;
	struct value value = point_get(at, seed->reg), before = value;
	struct claim claim = {
		.type = seed->word_type,
		.addend = location->offset,
		.variable = location->name,
		.evidence = EVIDENCE_VARIABLE,
		.insn = point_index(at),
		.is_weak = location->offset != 0,
		.is_tentative = location->offset != 0,
	};

	if (seed->reg == at->flow->function->abi->sp ||
	    (value.base == BASE_FRAME && (location->offset || location->form == LOCATION_MEMORY)))
		return;
	if (seed->reg >= REGISTER_VECTOR && !value.origin)
		value.origin = point_origin(at, seed->reg);
	value_claim(&value, &claim);
	/* Go spills the pieces of a struct side by side, and then copies them as a whole. */
	if (location->piece_bytes && at->flow->scope.language == LANGUAGE_GO)
		value.source = copies_place(at->flow, location->type, location->piece_offset);
	if (value.source == before.source && value.pointee == before.pointee &&
	    value.offset == before.offset && value.declared == before.declared &&
	    value.flags == before.flags && value.inner_stride == before.inner_stride &&
	    value.variable == before.variable)
		return;
	point_set(at, seed->reg, value);
	point_learn(at, &before, claim);
}

static bool lives_at(struct flow_point *at, const struct seed *seed, const struct value *address)
{
	struct value home = point_get(at, seed->reg);

	return !home.base && home.origin && !home.stride && address->origin == home.origin &&
	       !address->stride &&
	       address->number == wrapping_add(home.number, seed->location->offset);
}

/* gcc says that `p = o->data` lives in o->data, though a register has been loaded from there. */
static void apply_to_loaded(struct flow_point *at, const struct seed *seed)
{
	const struct location *location = seed->location;

	if (point_get(at, seed->reg).base)
		return;
	for (unsigned int reg = 0; reg < REGISTER_VECTOR; reg++) {
		const struct value *held = &at->flow->values.items[at->state.registers[reg]];

		if (held->pointee || held->evidence != EVIDENCE_LOAD || held->number ||
		    held->stride)
			continue;
		struct value value = *held, source;

		source =
			values_get(&at->flow->values, at->flow->insns[value.evidence_insn].address);
		if (lives_at(at, seed, &source))
			point_learn(at, &value,
				    (struct claim){ .type = location->type,
						    .variable = location->name,
						    .evidence = EVIDENCE_VARIABLE });
	}
}

void seeds_apply_to_operand(struct flow_point *at, const struct value *address, struct value *value)
{
	const struct location *found = NULL;

	vec_each(index, &at->flow->blocks[at->block].register_seeds) {
		const struct seed *seed = &at->flow->seeds.items[*index];

		if (!seed->is_pointer_in_memory || at->insn->address < seed->start ||
		    at->insn->address >= seed->end || !lives_at(at, seed, address))
			continue;
		if (found && !type_same(found->type, seed->location->type))
			return;
		found = seed->location;
	}
	if (found)
		value_claim(value, &(struct claim){ .type = found->type,
						    .variable = found->name,
						    .evidence = EVIDENCE_VARIABLE,
						    .insn = point_index(at) });
}

static bool is_entry_value(const struct seed *seed)
{
	return seed->word_type && seed->location->form == LOCATION_ENTRY_VALUE;
}

static bool has_rival(const struct flow *flow, const struct seed *seed)
{
	struct type *pointee = type_pointee(seed->word_type);

	vec_each(other, &flow->seeds) {
		struct type *rival = type_pointee(other->word_type);

		if (!is_entry_value(other) || other->reg != seed->reg || !rival)
			continue;
		int64_t distance = other->location->offset - seed->location->offset;

		if (!type_holds(pointee, distance, rival) && !type_holds(rival, -distance, pointee))
			return true;
	}
	return false;
}

/*
 * A variable that equals an argument may exist in one branch alone, as the cast of a header to one
 * kind of object does. So it counts only where nothing else gives the argument a type.
 */
void seeds_apply_at_entry(struct flow_point *at)
{
	register_set settled = 0;

	vec_each(seed, &at->flow->seeds) {
		if (!is_entry_value(seed) || (settled & register_bit(seed->reg)) ||
		    point_get(at, seed->reg).pointee)
			continue;
		if (type_pointee(seed->word_type) && has_rival(at->flow, seed))
			settled |= register_bit(seed->reg);
		else
			apply(at, seed);
	}
}

void seeds_apply(struct flow_point *at)
{
	const struct block *block = &at->flow->function->blocks.items[at->block];
	bool is_first = point_index(at) == block->first;
	const struct block_facts *facts = &at->flow->blocks[at->block];
	bool has_loaded = is_first || at->insn[-1].kind == INSN_LOAD;
	register_set changed = is_first ? ~0ULL : at->insn[-1].written;
	/* An empty range at a join may speak of one path only. */
	bool takes_instants =
		!is_first || (block->predecessor_count <= 1 && !(block->flags & BLOCK_FAR_TARGET));
	uint64_t address = at->insn->address;
	/* gcc ends a range inside the call that spoils it. On POWER that has a second instruction.
	 */
	bool ends_call = !is_first && at->insn[-1].kind == INSN_CALL && at->insn->kind != INSN_CALL;
	uint64_t last_byte = ends_call ? insn_end(at->insn) - 1 : address;

	if (!is_first && !at->flow->insns[point_index(at)].starts_seed &&
	    !(changed & facts->seeded_registers) && !(has_loaded && facts->has_pointer_in_memory))
		return;
	vec_each(index, &facts->register_seeds) {
		const struct seed *seed = &at->flow->seeds.items[*index];
		bool is_new = address == seed->start;

		if (is_new ? !takes_instants && seed->end == address
			   : address < seed->start || last_byte >= seed->end)
			continue;
		if (seed->word_type && (is_new || (changed & register_bit(seed->reg))))
			apply(at, seed);
		else if ((is_new || has_loaded) && seed->is_pointer_in_memory)
			apply_to_loaded(at, seed);
	}
}

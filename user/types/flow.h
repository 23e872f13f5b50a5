/*
 * The data flow of one function, shared by the files of this folder. Types enter from variable
 * locations (seeds.c), prototypes (calls.c) and addresses (storage.c), move through instructions
 * (transfer.c) and joins (join.c) until nothing changes (solve.c), and may be borrowed from a later
 * use (probe.c).
 */
#pragma once

#include "debuginfo/catalog.h"
#include "insn/function.h"
#include "types/kernel_data.h"
#include "types/state.h"
#include "types/target.h"
#include "types/typer.h"
#include "util/names.h"
#include "util/table.h"

enum {
	ORIGINS_PER_INSN = 128
};

/* Unknowns that are made on the way to a result, numbered after the registers. */
enum {
	ORIGIN_ADDRESS = REGISTER_COUNT,
	ORIGIN_INDEX,
	ORIGIN_OPERAND,
	ORIGIN_RESULT,
};

/* The word at an address, as its type declares it. An instruction is run many times on one. */
struct declared_word {
	struct type *type;
	const char *variable;
	value_id address; /* 0 if none is remembered */
	uint32_t via;
	uint16_t bytes;
	uint8_t miss;
	bool is_guess;
};

/* What the analysis found out about one instruction. */
struct insn_facts {
	value_id address;     /* of its access, with the pointee that its storage gives */
	value_id moved;	      /* what it loads or stores */
	value_id hint;	      /* an address whose pointee comes from a later use */
	value_id result_hint; /* the same, for what a call returns */
	bool has_callee;
	bool starts_seed; /* of a register */
	struct type *callee;
};

struct seed {
	const struct location *location;
	struct type *word_type; /* of what the register holds; NULL if that says nothing */
	uint64_t start, end;	/* the location's, at hand for the scan at each instruction */
	uint32_t first_block, block_count; /* that it meets */
	bool is_pointer_in_memory;
	uint8_t reg; /* REGISTER_NONE for the canonical frame address */
};

/* Indexes in `seeds`, as a part of `placements`. */
typedef struct {
	uint32_t *items;
	uint32_t count;
} seed_list;

struct block_facts {
	struct state *exit;
	struct state *entry; /* kept only where a loop is slow to settle */
	uint32_t loop_visits;
	seed_list seeds;	  /* those whose range meets the block */
	seed_list register_seeds; /* those of them that can give a register a type */
	register_set seeded_registers;
	bool has_pointer_in_memory;
	uint32_t rank; /* its place in `order`, plus 1; 0 if it never runs */
	bool is_root, is_orphaned, is_dirty;
};

/* A part of the frame whose address is passed as a pointer to that type. */
struct lent_object {
	uint32_t anchor;
	struct object object;
};

struct probe;

struct flow {
	const struct function *function;
	struct scope scope;
	struct kernel_data *kernel_data;
	struct values values;
	struct table globals;
	struct names holders;
	VEC(struct seed) seeds;
	uint32_t *placements;
	VEC(struct lent_object) lent;
	struct insn_facts *insns;
	struct declared_word *words; /* one for each instruction */
	struct block_facts *blocks;
	VEC(uint32_t) order;		/* of blocks: reverse postorder */
	register_set general_registers; /* all that the function may use */
	bool forgets_at_joins;
	bool is_cut;	     /* by a limit, so that some types may be missing for that alone */
	struct probe *probe; /* set while one runs */
	size_t probe_count;
};

/* A place in the function, and the state before the instruction there. */
struct flow_point {
	struct flow *flow;
	const struct insn *insn;
	uint32_t block;
	struct state state;
};

static inline uint32_t point_index(const struct flow_point *at)
{
	return at->insn - at->flow->function->insns.items;
}

/* Names an unknown that this instruction makes: one for each register. */
static inline uint32_t point_origin(const struct flow_point *at, unsigned int reg)
{
	return (point_index(at) + 1) * ORIGINS_PER_INSN + reg % ORIGINS_PER_INSN;
}

/* Hints add none, as the answers from before them must stand. */
static inline void flow_note_array(struct flow *flow, struct type *element)
{
	if (!flow->probe_count)
		scope_note_array(&flow->scope, element);
}

/* The instruction that made a value's unknown; NULL if none did. */
static inline const struct insn *flow_maker_of(const struct flow *flow, const struct value *value)
{
	uint32_t index = value->origin / ORIGINS_PER_INSN - 1;

	return index < flow->function->insns.count ? &flow->function->insns.items[index] : NULL;
}

static inline struct value point_get(const struct flow_point *at, unsigned int reg)
{
	return values_get(&at->flow->values, reg < REGISTER_COUNT ? at->state.registers[reg] : 0);
}

static inline void point_set(struct flow_point *at, unsigned int reg, struct value value)
{
	if (reg < REGISTER_COUNT)
		at->state.registers[reg] = values_add(&at->flow->values, &value);
}

/* Makes these registers hold new unknowns. */
static inline void point_forget(struct flow_point *at, register_set registers)
{
	for (register_set left = registers & VECTOR_REGISTERS; left; left &= left - 1)
		at->state.registers[__builtin_ctzll(left)] = 0;
	for (register_set left = registers & ~VECTOR_REGISTERS; left; left &= left - 1) {
		unsigned int reg = __builtin_ctzll(left);

		point_set(at, reg, value_unknown(point_origin(at, reg)));
	}
}

#define NO_CELL UINT32_MAX

/* The first register or slot, from `cell` on, whose value comes of that unknown, which is not 0. */
static inline uint32_t point_next_cell(const struct flow_point *at, uint32_t cell, uint32_t origin)
{
	const struct value *values = at->flow->values.items;
	const struct state *state = &at->state;

	for (uint32_t end; cell < REGISTER_COUNT; cell = end) {
		end = cell - cell % REGISTER_GROUP + REGISTER_GROUP;
		if (state_group_is_blank(state, end - REGISTER_GROUP))
			continue;
		for (; cell < end; cell++) {
			if (values[state->registers[cell]].origin == origin)
				return cell;
		}
	}
	for (; cell < state_cell_count(state); cell++) {
		if (values[state->slots[cell - REGISTER_COUNT].value].origin == origin)
			return cell;
	}
	return NO_CELL;
}

/* solve.c */
void flow_open(struct flow *flow, struct catalog *catalog, struct kernel_data *kernel_data,
	       const struct function *function);
void flow_close(struct flow *flow);
/* Makes all blocks dirty, and forgets their states, which would else live on in loops. */
void flow_start_over(struct flow *flow);
/* Runs the dirty blocks, at first all, up to a fixed point, and fills `insns`. */
void flow_solve(struct flow *flow);
/* Runs from the start of the cursor's block, while `visit`, which may be NULL, returns true. */
bool point_run(struct flow_point *at, bool (*visit)(struct flow_point *at));

/* join.c */
/* Puts the cursor at the start of a block, with what holds on all the paths that lead there. */
void point_enter(struct flow_point *at, uint32_t block);
/* What holds of either value. With `loops`, `b` comes from a later turn of a loop than `a`. */
struct value point_join_values(struct flow_point *at, struct value a, struct value b, bool loops,
			       uint32_t origin);

/* seeds.c */
void seeds_index(struct flow *flow);
void seeds_apply_at_entry(struct flow_point *at);
void seeds_apply(struct flow_point *at);
/* Types a pointer that is added straight from memory, by the variable that lives at `address`. */
void seeds_apply_to_operand(struct flow_point *at, const struct value *address,
			    struct value *value);
/* Applies a claim about `value` to every register and slot that holds it, or it plus a constant. */
void point_learn(struct flow_point *at, const struct value *value, struct claim claim);
/* The scalar that fills `bytes` at `offset` of a type, or NULL. */
struct type *type_word_at(struct type *type, int64_t offset, uint32_t bytes);

/* storage.c */
void storage_init(struct flow *flow);
/* Gives a stack, global, thread-local or per-CPU address the variable there as its pointee. */
void storage_locate(struct flow_point *at, struct value *address);
void storage_note_lent(struct flow_point *at, const struct value *address, struct type *type);
/* Forgets the slots of the stack variable at `address`, which is written in some unknown way. */
void storage_forget(struct flow_point *at, const struct value *address);
/* An immediate or a displacement: an address, if the code is not position-independent. */
struct value storage_immediate(struct flow *flow, int64_t number);
struct value storage_thread_pointer(struct flow *flow);
/* Gives the registers of abi->fixed their values, whatever the code has just done to them. */
void storage_fix_registers(struct flow_point *at);
/* A pointer to the kernel's struct of that name; an unknown if there is none. */
struct value storage_kernel_record(struct flow_point *at, const char *record, const char *variable);
/* What the dynamic linker or the kernel puts at `address`; false for ordinary data. */
bool storage_fixed_word(struct flow_point *at, const struct value *address, struct value *word);
/* The result of a call to __tls_get_addr, or to a TLS descriptor. */
bool storage_tls_call(struct flow_point *at, struct value *result);

/* calls.c */
void calls_seed_parameters(struct flow_point *at);
/* Notes the types of the stack objects that the call at the cursor is given. */
void calls_note_lent(struct flow_point *at);
/* A call, a tail call or a return. */
void calls_transfer(struct flow_point *at);

/* go.c */
/* False unless the call at the cursor is to a routine of Go's runtime that keeps the registers. */
bool go_call_keeps_registers(struct flow_point *at);
void go_take_result(struct flow_point *at, struct type *result);
/* The pointer that the runtime hides in an integer of this type; else the type itself. */
struct type *go_word_type(struct scope *scope, struct type *type);
/* Whether it saves or restores the frame pointer, which Go does with plain moves. */
bool go_links_frame(const struct flow *flow, const struct insn *insn);
/* Types the register from which the code of a func value is about to be loaded and called. */
void go_note_closure(struct flow_point *at);
/* Whether a call may have arguments or results in the frame, where all calls share slots. */
bool go_passes_on_stack(const struct flow *flow);
/* Go describes its assembly as it does any function, though with no variables. */
bool go_is_assembly(const struct flow *flow);

/* go_values.c */
/* The pointer to a value of a map that the call at the cursor returns; else NULL. */
struct type *go_map_result(struct flow_point *at);
/* Types an interface's data where its table has just been found equal to that of a type. */
void go_note_assertion(struct flow_point *at);

/* contents.c */
/* Returns the access's address, with the variable that names it. `all_facts` may be older ones. */
struct value contents_find(struct flow *flow, const struct insn_facts *all_facts,
			   const struct insn *insn, struct target *target);
/* Rules that say less than any other would, for a `target` that even hints have left untyped. */
void contents_find_last(struct flow *flow, const struct insn *insn, struct target *target);

/* allocations.c */
/* Gives hints to the calls that allocate Fortran's arrays with no location, and solves again. */
void allocations_name(struct flow *flow);

/* copies.c */
/* For `source`: a value that points there. */
value_id copies_place(struct flow *flow, struct type *type, int64_t offset);
/* The same, for the smallest record around `bytes` at an address; 0 if it has no type. */
value_id copies_source(struct flow *flow, const struct value *address, uint32_t bytes);
/* Gives a stack address that is read the type of what was copied there. */
void copies_locate(struct flow_point *at, struct value *address);
/* The place that a temporary, which `insn` accesses, is a copy of or is copied to; or 0. */
value_id copies_counterpart(struct flow *flow, const struct insn_facts *facts,
			    const struct insn *insn);

/* via.c */
/* Whether it is a standard library's record, or the language's own. */
bool via_is_wrapper(struct type *record);
/* The `via` of a pointer that is loaded from `address`, where `target` is. */
uint32_t via_of_word(struct flow *flow, const struct value *address, const struct target *target);

/* nodes.c */
/* For an access past the base of a library's node. It leaves `target` unless one node fits. */
void nodes_cast_down(struct flow *flow, const struct insn_facts *facts, const struct value *address,
		     struct member_query shape, struct target *target);

/* operands.c */
/* The address that the instruction's memory operand computes, without its segment. */
struct value point_effective_address(struct flow_point *at);
/* The address that it accesses, with its pointee. */
struct value point_address(struct flow_point *at);
struct value point_load(struct flow_point *at, const struct value *address, uint32_t bytes,
			uint32_t origin);
void point_store(struct flow_point *at, const struct value *address, uint32_t bytes,
		 const struct value *value);
struct value point_operand(struct flow_point *at, const struct operand *operand);

/* transfer.c */
void point_transfer(struct flow_point *at);

/* probe.c */
/* Looks ahead from each untyped access for a hint. True if that left blocks dirty. */
bool probe_all(struct flow *flow);
void probe_observe(struct probe *probe, const struct value *value, const struct claim *claim);

/* explain.c */
char *explain_access(struct flow *flow, const struct insn *insn, const struct typed_access *access);

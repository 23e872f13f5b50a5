#include "types/typer.h"

#include "debuginfo/demangle.h"
#include "types/flow.h"
#include "types/layout.h"
#include "types/shape.h"
#include "util/scope.h"

enum {
	HINT_ROUNDS = 2
};

struct typer {
	struct binary *binary;
	struct catalog *catalog;
	struct layout_cache layouts;
	struct kernel_data kernel_data;
};

struct typed_function {
	struct typer *typer;
	const struct function *function;
	struct flow flow;
	bool is_open;
	/* The facts from before there were hints: no answer depends on earlier questions. */
	struct insn_facts *plain_facts;
};

struct typer *typer_create(struct binary *binary)
{
	struct typer *typer = mem_alloc(1, sizeof(*typer));

	typer->binary = binary;
	typer->catalog = catalog_create(binary);
	layout_cache_init(&typer->layouts);
	return typer;
}

void typer_destroy(struct typer *typer)
{
	if (!typer)
		return;
	layout_cache_clear(&typer->layouts);
	catalog_destroy(typer->catalog);
	free(typer);
}

struct typed_function *typed_function_create(struct typer *typer, const struct function *function)
{
	return mem_new(struct typed_function, .typer = typer, .function = function);
}

void typed_function_destroy(struct typed_function *typed)
{
	if (!typed)
		return;
	if (typed->is_open)
		flow_close(&typed->flow);
	free(typed->plain_facts);
	free(typed);
}

static struct flow *solved_flow(struct typed_function *typed)
{
	if (!typed->is_open) {
		typed->is_open = true;
		flow_open(&typed->flow, typed->typer->catalog, &typed->typer->kernel_data,
			  typed->function);
		if (scope_has_function(&typed->flow.scope))
			flow_solve(&typed->flow);
	}
	return &typed->flow;
}

bool typed_function_is_solved(const struct typed_function *typed)
{
	return typed->is_open && scope_has_function(&typed->flow.scope);
}

static void add_hints(struct typed_function *typed)
{
	size_t count = typed->function->insns.count;

	if (typed->plain_facts)
		return;
	typed->plain_facts = mem_copy(typed->flow.insns, count * sizeof(*typed->plain_facts));
	allocations_name(&typed->flow);
	for (int round = 0; round < HINT_ROUNDS && probe_all(&typed->flow); round++)
		flow_solve(&typed->flow);
}

static struct typed_access describe(struct typer *typer, const struct target *target,
				    const char *variable)
{
	scoped_free char *field = NULL;

	if (target->miss)
		return (struct typed_access){ .miss = target->miss };
	field = member_match_name(&target->match);
	return (struct typed_access){
		.type = layout_cache_of(&typer->layouts, target->type),
		.offset = target->match.offset,
		.field = layout_cache_text(&typer->layouts, field),
		.variable = variable,
	};
}

/* A global with no type may still have a symbol. */
static const char *symbol_at(struct typed_function *typed, uint64_t address)
{
	struct symbol symbol;
	scoped_free char *demangled = NULL;

	if (!binary_object_at(typed->typer->binary, address, &symbol) || !symbol.name)
		return NULL;
	demangled = demangle(symbol.name);
	return layout_cache_text(&typed->typer->layouts, demangled ?: symbol.name);
}

static struct typed_access access_by_flow(struct typed_function *typed, const struct insn *insn,
					  const struct insn_facts *all_facts)
{
	struct typed_access access;
	struct target target;
	struct value address = contents_find(&typed->flow, all_facts, insn, &target);

	if (target.miss && all_facts == typed->flow.insns && typed->plain_facts)
		contents_find_last(&typed->flow, insn, &target);
	access = describe(typed->typer, &target, address.variable);
	access.via = layout_cache_text(&typed->typer->layouts,
				       names_text(&typed->flow.holders, address.via));
	access.is_from_btf = typed->flow.scope.btf;
	if (access.miss == TYPE_MISS_UNNAMED_DATA && address.base == BASE_IMAGE && !address.stride)
		access.variable = symbol_at(typed, address.number);
	return access;
}

/* The samples' addresses name a global, and its member if they all fell in one. */
static bool access_by_range(struct typed_function *typed, struct scope *scope,
			    const struct insn *insn, const struct data_range *data,
			    struct typed_access *access)
{
	struct member_query shape = shape_of(typed->function, insn);
	struct value address = { .base = BASE_IMAGE };
	struct target low, high;
	struct object object;

	if (!scope_global_at(scope, (struct global_query){ .address = data->low }, &object) ||
	    data->high - object.address >= object.bytes)
		return false;
	value_point_into(&address, object.type, (int64_t)(data->low - object.address));
	target_find(scope, &address, shape, &low);
	value_add_constant(&address, (int64_t)(data->high - data->low));
	target_find(scope, &address, shape, &high);
	if (low.miss || high.miss)
		return false;
	if (low.match.offset != high.match.offset)
		low.match = (struct member_match){ 0 };
	*access = describe(typed->typer, &low, object.name);
	access->is_from_btf = scope->btf;
	return true;
}

/* The instruction alone may still name a global. Otherwise the samples' addresses have to. */
static struct typed_access access_without_debug_info(struct typed_function *typed,
						     const struct insn *insn)
{
	struct binary *binary = typed->typer->binary;
	bool is_fixed = (insn->flags & INSN_PC_RELATIVE) && !insn->memory.segment;

	return (struct typed_access){
		.variable = is_fixed ? symbol_at(typed, insn->memory.displacement) : NULL,
		.miss = binary_debug_info_is_damaged(binary, insn->address)
				? TYPE_MISS_BAD_DEBUG_INFO
				: TYPE_MISS_NO_DEBUG_INFO,
	};
}

/* Twins have their globals in common, and nothing else. */
static struct typed_access access_in_twins(struct typed_function *typed, const struct insn *insn)
{
	const struct flow *flow = &typed->flow;
	value_id address = flow->insns[insn - typed->function->insns.items].address;

	if (values_get(&flow->values, address).base == BASE_IMAGE)
		return access_by_flow(typed, insn, flow->insns);
	return (struct typed_access){ .miss = TYPE_MISS_FOLDED };
}

static struct typed_access access_in_function(struct typed_function *typed, const struct insn *insn)
{
	struct binary *binary = typed->typer->binary;
	bool is_stripped = !binary_is_kernel(binary) && !binary_debug_info(binary, insn->address);
	struct flow *flow = is_stripped ? NULL : solved_flow(typed);
	struct typed_access access;

	if (!flow || !scope_has_function(&flow->scope))
		return access_without_debug_info(typed, insn);
	if (go_links_frame(flow, insn))
		return (struct typed_access){ .miss = TYPE_MISS_STACK_OPERATION };
	if (flow->scope.is_folded)
		return access_in_twins(typed, insn);
	access = access_by_flow(typed, insn, typed->plain_facts ?: flow->insns);
	if (!access.miss || access.miss == TYPE_MISS_UNNAMED_DATA)
		return access;
	add_hints(typed);
	access = access_by_flow(typed, insn, flow->insns);
	if (flow->is_cut &&
	    (access.miss == TYPE_MISS_NO_VARIABLE || access.miss == TYPE_MISS_PATHS_DISAGREE))
		access.miss = TYPE_MISS_TOO_LARGE;
	if (access.miss && go_is_assembly(flow))
		access.miss = TYPE_MISS_NO_DEBUG_INFO;
	return access;
}

/* Without a flow at hand, only the scopes around the instruction are read. */
void typed_function_add_range(struct typed_function *typed, const struct insn *insn,
			      const struct data_range *data, struct typed_access *access)
{
	scoped(scope_close) struct scope near = { 0 };

	if (!typed->is_open)
		scope_open(&near, typed->typer->catalog, typed->function->entry,
			   (struct code_range){ insn->address, insn_end(insn) });
	if (!access_by_range(typed, typed->is_open ? &typed->flow.scope : &near, insn, data,
			     access) &&
	    symbol_at(typed, data->low) == symbol_at(typed, data->high))
		access->variable = symbol_at(typed, data->low) ?: access->variable;
}

struct typed_access typed_function_access(struct typed_function *typed, const struct insn *insn,
					  const struct data_range *data)
{
	struct typed_access access;

	if (!insn_accesses_data(insn))
		return (struct typed_access){ .miss = insn->op == OP_STACK
							      ? TYPE_MISS_STACK_OPERATION
							      : TYPE_MISS_NO_ACCESS };
	access = access_in_function(typed, insn);
	if (access.miss && data)
		typed_function_add_range(typed, insn, data, &access);
	return access;
}

char *typed_function_explain(struct typed_function *typed, const struct insn *insn,
			     const struct data_range *data)
{
	struct typed_access access = typed_function_access(typed, insn, data);

	return explain_access(solved_flow(typed), insn, &access);
}

#include "worker/site_resolver.h"

#include <inttypes.h>
#include <string.h>

#include "debuginfo/debug_info.h"
#include "debuginfo/decode.h"
#include "debuginfo/demangle.h"
#include "debuginfo/perf_map.h"
#include "debuginfo/unwind_rules.h"
#include "insn/pattern.h"
#include "insn/step_back.h"
#include "types/typer.h"
#include "util/bisect.h"
#include "util/scope.h"
#include "worker/companion_finder.h"
#include "worker/memory.h"

enum {
	/*
	 * A function with this many new sites will have more. Describing all of it costs about as
	 * much as one more analysis, or as several where there is only the code to decode.
	 */
	SITES_FOR_WHOLE_FUNCTION = 2,
	SITES_FOR_WHOLE_BARE_FUNCTION = 4,
	SITES_FOR_WHOLE_HOT_FUNCTION = 4,
	LARGE_FUNCTION_INSNS = 8192,
	SITES_BETWEEN_TRIMS = 256,
};

struct known_name {
	const char *mangled;

	name_id name;
};

struct site_resolver {
	struct binary *binary;
	enum effort effort;
	struct typer *typer; /* NULL with EFFORT_NO_DWARF */
	bool size_told;
	size_t site_count;
	struct table served_parts; /* addresses of those that were described with another part */
};

/* One function, while its locations are described. */
struct visit {
	struct site_resolver *resolver;
	struct binary *binary;
	struct profile *store;
	struct symbol symbol; /* of no bytes if there is none */
	name_id name;
	bool is_decoded;
	bool reads_sources; /* its string moves are taken as loads */
	size_t new_sites;   /* of samples */
	struct function *function;
	struct typed_function *typed;
	uint8_t *return_slots; /* by instruction */
	struct pattern_finder patterns;
	struct companion_finder companions;
	struct table inlined_names;
	/* Those of the last site, outermost first. The next shares most of them. */
	struct source_frame frames[SITE_MAP_MAX_FRAMES];
	uint32_t frame_ids[SITE_MAP_MAX_FRAMES];
	size_t frame_count;
};

struct site_resolver *site_resolver_create(struct binary *binary, enum effort effort)
{
	return mem_new(struct site_resolver, .binary = binary,
		       .typer = effort == EFFORT_NO_DWARF ? NULL : typer_create(binary),
		       .effort = effort, .served_parts = TABLE_SET(uint64_t));
}

void site_resolver_destroy(struct site_resolver *resolver)
{
	if (!resolver)
		return;
	typer_destroy(resolver->typer);
	table_clear(&resolver->served_parts);
	free(resolver);
}

void site_resolver_keep_to_asked(struct site_resolver *resolver)
{
	resolver->effort = EFFORT_ASKED_SITES;
}

/* A return address may lie past the end of the function that made the call. */
static uint64_t code_offset(const struct site_key *key)
{
	return key->offset - (key->kind == SITE_RETURN);
}

static char *function_name(struct binary *binary, const struct symbol *function)
{
	struct slot slot;
	uint64_t offset;

	if (function->name)
		return demangle(function->name);
	if (binary_plt_slot(binary, function->address, &slot) && slot.name) {
		scoped_free char *callee = demangle(slot.name);

		return str_format("%s@plt", callee);
	}
	binary_address_to_offset(binary, function->address, &offset);
	return str_format("fn@0x%" PRIx64, offset);
}

/* Turns to the symbol at `address`: the function, or one of its cold parts. */
static void enter_part(struct visit *visit, uint64_t address)
{
	visit->name = visit->frame_count = 0;
	if (!binary_function_at(visit->binary, address, &visit->symbol)) {
		visit->symbol = (struct symbol){ 0 };
		return;
	}
	scoped_free char *name = function_name(visit->binary, &visit->symbol);

	visit->name = site_map_name(visit->store, name);
}

static struct visit begin_visit(struct site_resolver *resolver, const struct site_key *key,
				struct profile *store)
{
	struct visit visit = { .resolver = resolver,
			       .binary = resolver->binary,
			       .store = store,
			       .reads_sources = key->kind == SITE_SOURCE,
			       .inlined_names = TABLE(struct known_name, name) };
	uint64_t address;

	if (binary_offset_to_address(visit.binary, code_offset(key), &address))
		enter_part(&visit, address);
	return visit;
}

static void end_visit(struct visit *visit)
{
	bool was_large = visit->function && visit->function->insns.count >= LARGE_FUNCTION_INSNS;

	typed_function_destroy(visit->typed);
	function_destroy(visit->function);
	free(visit->return_slots);
	pattern_finder_clear(&visit->patterns);
	companion_finder_clear(&visit->companions);
	table_clear(&visit->inlined_names);
	if (was_large)
		trim_now(visit->binary);
}

static void turn_to_sources(struct function *function)
{
	vec_each(insn, &function->insns) {
		if (!insn_is_string_move(insn))
			continue;
		insn->memory.base = insn->memory.second_base;
		insn->op = OP_LOAD;
	}
}

static enum type_miss miss_of(enum step_back_result result)
{
	static const uint8_t misses[] = {
		[STEP_BACK_FOUND] = TYPE_MISS_NO_CODE,
		[STEP_BACK_BRANCH_TARGET] = TYPE_MISS_BRANCH_TARGET,
		[STEP_BACK_NO_ACCESS] = TYPE_MISS_NO_ACCESS,
		[STEP_BACK_RETURN] = TYPE_MISS_STACK_OPERATION,
		[STEP_BACK_NO_CODE] = TYPE_MISS_NO_CODE,
	};

	return misses[result];
}

/* The accessing instruction of a sample at `address`, or NULL and why. */
static const struct insn *find_access(struct visit *visit, uint64_t address, enum site_kind kind,
				      enum type_miss *miss)
{
	struct typer *typer = visit->resolver->typer;
	const struct insn *insn = NULL;

	*miss = kind == SITE_RETURN ? TYPE_MISS_NO_ACCESS : TYPE_MISS_NO_CODE;
	if (kind == SITE_RETURN)
		return NULL;
	if (!visit->is_decoded) {
		visit->is_decoded = true;
		visit->function = decode_function_at(visit->binary, address, typer);
		if (visit->function && visit->reads_sources)
			turn_to_sources(visit->function);
		if (visit->function && typer)
			visit->typed = typed_function_create(typer, visit->function);
	}
	if (!visit->function && decode_is_too_large(visit->binary, address))
		*miss = TYPE_MISS_TOO_LARGE;
	if (visit->function && kind == SITE_EXACT)
		insn = function_insn_at(visit->function, address);
	else if (visit->function)
		*miss = miss_of(step_back(visit->function, address, &insn));
	return insn && !(insn->flags & INSN_INVALID) ? insn : NULL;
}

static name_id inlined_name(struct visit *visit, const char *mangled)
{
	bool added;
	struct known_name *known = table_put(&visit->inlined_names, &mangled, &added);

	if (added) {
		scoped_free char *name = demangle(mangled);

		known->name = site_map_name(visit->store, name);
	}
	return known->name;
}

static uint32_t add_frame(struct visit *visit, const struct source_frame *source, uint32_t outer)
{
	struct profile_frame frame = { .function = inlined_name(visit, source->function),
				       .file = site_map_name(visit->store, source->file),
				       .line = source->line,
				       .outer = outer };

	if (!outer && !frame.function)
		frame.function = visit->name;
	return table_intern(&visit->store->frames, &frame);
}

static uint32_t add_frames(struct visit *visit, uint64_t address)
{
	struct source_frame frames[SITE_MAP_MAX_FRAMES];
	struct debug_info *info =
		visit->resolver->typer ? binary_debug_info(visit->binary, address) : NULL;
	size_t count = info ? debug_info_frames_at(info, address, frames, ARRAY_SIZE(frames)) : 0;
	uint32_t outer = 0;

	for (size_t depth = 0; depth < count; outer = visit->frame_ids[depth++]) {
		const struct source_frame *frame = &frames[count - 1 - depth];
		struct source_frame *last = &visit->frames[depth];

		if (depth < visit->frame_count && last->function == frame->function &&
		    last->file == frame->file && last->line == frame->line)
			continue;
		*last = *frame;
		visit->frame_ids[depth] = add_frame(visit, frame, outer);
		visit->frame_count = depth + 1;
	}
	return outer;
}

static uint32_t add_type(struct profile *store, const struct type_layout *layout)
{
	struct profile_type type = { .name = site_map_name(store, layout->name),
				     .layout_hash = layout->hash,
				     .bytes = layout->bytes,
				     .member_count = layout->member_count };
	const struct profile_type *known = table_find(&store->types, &type);

	if (known)
		return table_id(&store->types, known);
	scoped_free struct profile_member *members = mem_alloc(type.member_count, sizeof(*members));

	for (uint32_t i = 0; i < type.member_count; i++) {
		const struct layout_member *member = &layout->members[i];

		members[i].path = site_map_name(store, member->path);
		members[i].type_name = site_map_name(store, member->type_name);
		members[i].offset = member->offset;
		members[i].bytes = member->bytes;
		members[i].depth = member->depth;
		members[i].bit_offset = member->bit_offset;
		members[i].bit_count = member->bit_count;
	}
	return profile_add_type(store, &type, members);
}

static const struct data_range *data_of(const struct visit *visit, const struct site_key *key,
					struct data_range *range)
{
	uint64_t base = binary_base_address(visit->binary);

	*range = (struct data_range){ base + key->data_low, base + key->data_high };
	return key->data_high ? range : NULL;
}

static struct typed_access type_access(const struct visit *visit, const struct insn *insn)
{
	struct typed_access access = { .miss = TYPE_MISS_BAD_DEBUG_INFO };

	if (!insn_accesses_data(insn))
		access.miss =
			insn->op == OP_STACK ? TYPE_MISS_STACK_OPERATION : TYPE_MISS_NO_ACCESS;
	else if (visit->typed)
		access = typed_function_access(visit->typed, insn, NULL);
	return access;
}

static void set_data(struct profile *store, struct typed_access access, struct profile_site *site)
{
	site->type_miss = access.miss;
	site->type = access.type ? add_type(store, access.type) : 0;
	if (access.type)
		site->type_from = access.is_from_btf ? TYPE_FROM_BTF : TYPE_FROM_DWARF;
	site->type_offset = access.type ? access.offset : 0;
	site->field = site_map_name(store, access.field);
	site->variable = site_map_name(store, access.variable);
	site->via = site_map_name(store, access.via);
}

/* Few can move the kernel's fields, and every run would pay for typing more of its code. */
static name_id add_companions(struct visit *visit, const struct insn *insn)
{
	scoped_free char *text =
		binary_is_kernel(visit->binary)
			? NULL
			: companions_find(&visit->companions, visit->function, visit->typed, insn);

	return site_map_name(visit->store, text);
}

static void add_access(struct visit *visit, const struct insn *insn, struct profile_site *site)
{
	set_data(visit->store, type_access(visit, insn), site);
	site->op = site->type_miss == TYPE_MISS_STACK_OPERATION ? OP_STACK : insn->op;
	if (!insn_accesses_data(insn))
		return;
	site->access_bytes = insn->memory.bytes;
	site->companions = site->type ? add_companions(visit, insn) : 0;
	site->pattern =
		access_pattern_of(&visit->patterns, visit->function, insn, &site->stride_bytes);
	site->wave = access_wave_of(&visit->patterns, visit->function, insn);
}

static uint8_t return_slot_at(struct visit *visit, uint64_t address)
{
	const struct insn *insn = function_insn_at(visit->function, address);

	if (!visit->return_slots)
		visit->return_slots = unwind_return_slots(visit->binary, visit->function);
	return insn ? visit->return_slots[insn - visit->function->insns.items] : RETURN_SLOT_NONE;
}

static struct profile_site describe(struct visit *visit, const struct site_key *key)
{
	struct profile_site site = { .offset = key->offset,
				     .kind = key->kind,
				     .symbol = visit->name,
				     .type_miss = TYPE_MISS_NO_CODE };
	enum type_miss miss;
	uint64_t address;

	if (!binary_offset_to_address(visit->binary, code_offset(key), &address))
		return site;
	if (visit->name)
		site.symbol_offset = address + (key->kind == SITE_RETURN) - visit->symbol.address;
	const struct insn *insn = find_access(visit, address, key->kind, &miss);

	site.frame = add_frames(visit, insn ? insn->address : address);
	site.type_miss = miss;
	if (key->kind != SITE_RETURN && miss != TYPE_MISS_NO_CODE && miss != TYPE_MISS_TOO_LARGE)
		site.op = miss == TYPE_MISS_STACK_OPERATION ? OP_STACK : OP_NONE;
	if (insn)
		add_access(visit, insn, &site);
	if (visit->function && key->kind != SITE_RETURN)
		site.return_slot = return_slot_at(visit, address);
	return site;
}

/* The kernel's BPF programs come and go, and a later run may be allowed to read more of it. */
static bool is_passing(const struct visit *visit)
{
	const char *module = visit->symbol.module ?: "";

	return binary_is_kernel(visit->binary) &&
	       (!visit->name || (visit->is_decoded && !visit->function) ||
		strcmp(module, "bpf") == 0 || starts_with(module, "__builtin__"));
}

static struct profile_site add_site(struct visit *visit, const struct site_key *key,
				    struct site_map *map)
{
	struct site_map_entry entry = { .key = { .offset = key->offset, .kind = key->kind },
					.site = describe(visit, key),
					.is_passing = true };

	if (entry.site.type_miss == TYPE_MISS_TOO_LARGE && !visit->resolver->size_told) {
		visit->resolver->size_told = true;
		binary_tell_limit(
			visit->binary,
			"some of its functions are too large to analyse in full; `--where type_miss=too-large` shows what has no type for that");
	}
	if (++visit->resolver->site_count % SITES_BETWEEN_TRIMS == 0)
		trim_now_and_then(visit->binary);
	if (is_passing(visit))
		table_intern(&map->entries, &entry);
	else
		site_map_add(map, &entry.site);
	return entry.site;
}

static void add_range(struct visit *visit, const struct site_key *key, struct site_map *map)
{
	struct site_map_entry entry = { .key = *key,
					.site = { .offset = key->offset, .kind = key->kind } };
	struct typed_access access = { .miss = TYPE_MISS_NO_VARIABLE };
	const struct insn *insn = NULL;
	struct data_range range;
	enum type_miss miss;
	uint64_t address;

	if (binary_offset_to_address(visit->binary, key->offset, &address))
		insn = find_access(visit, address, key->kind, &miss);
	if (insn && visit->typed && data_of(visit, key, &range))
		typed_function_add_range(visit->typed, insn, &range, &access);
	set_data(visit->store, access, &entry.site);
	entry.key.is_known = false;
	entry.is_passing = is_passing(visit);
	table_intern(&map->entries, &entry);
}

static void add_own_key(struct visit *visit, const struct site_key *key, struct site_map *map)
{
	if (!key->is_known) {
		struct profile_site site = add_site(visit, key, map);

		visit->new_sites += key->kind != SITE_RETURN;
		if (!key->data_high || !site_map_range_may_help(&site))
			return;
	}
	add_range(visit, key, map);
}

/* The two sides of a string move are typed in visits of their own. */
static void add_key(struct visit *visit, const struct site_key *key, struct site_map *map)
{
	if (visit->reads_sources == (key->kind == SITE_SOURCE))
		return add_own_key(visit, key, map);
	scoped(end_visit) struct visit other = begin_visit(visit->resolver, key, visit->store);

	add_own_key(&other, key, map);
}

static bool is_visited(const struct visit *visit, const struct site_key *key)
{
	struct symbol symbol;
	uint64_t address;

	return visit->name && binary_offset_to_address(visit->binary, code_offset(key), &address) &&
	       binary_function_at(visit->binary, address, &symbol) &&
	       symbol.address == visit->symbol.address &&
	       (!visit->function || function_speaks_for(visit->function, address));
}

static bool is_in_part(const struct visit *visit, const struct insn *insn)
{
	return insn->address - visit->symbol.address < visit->symbol.bytes;
}

/* The keys further on that lie in other parts of the function, which would else be solved again. */
static void add_other_parts(struct visit *visit, const struct site_key *keys, size_t count,
			    struct site_map *map)
{
	const struct insn *insns = visit->function->insns.items;
	uint64_t offset;

	for (size_t i = 1; i < visit->function->insns.count; i++) {
		if (insns[i].address == insn_end(&insns[i - 1]) ||
		    !binary_address_to_offset(visit->binary, insns[i].address, &offset))
			continue;
		size_t next = bisect(at, count, code_offset(&keys[at]) < offset);

		if (next == count || is_in_part(visit, &insns[i]))
			continue;
		enter_part(visit, insns[i].address);
		if (visit->symbol.address != insns[i].address ||
		    !function_insn_holding(visit->function,
					   insns[i].address + visit->symbol.bytes - 1))
			continue;
		table_intern(&visit->resolver->served_parts, &visit->symbol.address);
		while (next < count && is_visited(visit, &keys[next]))
			add_key(visit, &keys[next++], map);
	}
}

/* A timer's sample at a join or an entry is charged to such an access by its own address. */
static bool may_lead_to_join(const struct function *function, const struct insn *insn)
{
	const struct insn *last = block_last(function, function_block_of(function, insn));

	return insn_accesses_data(insn) &&
	       (insn->kind == INSN_CALL || insn == waited_on_before(function, last));
}

static void add_whole_function(struct visit *visit, enum site_kind kind, bool before_joins,
			       struct site_map *map)
{
	struct site_key key = { .kind = kind };

	vec_each(insn, &visit->function->insns) {
		if (!function_speaks_for(visit->function, insn->address) ||
		    function_block_of(visit->function, insn)->flags & BLOCK_PADDING ||
		    (kind != SITE_TIMER && insn->op == OP_NONE) ||
		    (before_joins && !may_lead_to_join(visit->function, insn)))
			continue;
		if (!is_in_part(visit, insn))
			enter_part(visit, insn->address);
		if (visit->name &&
		    binary_address_to_offset(visit->binary, insn->address, &key.offset))
			add_site(visit, &key, map);
	}
}

static bool deserves_whole(const struct visit *visit)
{
	if (!visit->function || !visit->typed || is_passing(visit) || visit->reads_sources)
		return false;
	if (visit->resolver->effort != EFFORT_WHOLE_FUNCTIONS)
		return visit->resolver->effort == EFFORT_HOT_FUNCTIONS &&
		       visit->new_sites >= SITES_FOR_WHOLE_HOT_FUNCTION &&
		       !function_is_slice(visit->function) &&
		       typed_function_is_solved(visit->typed);
	bool is_bare = !binary_is_kernel(visit->binary) &&
		       !binary_debug_info(visit->binary, visit->function->entry);

	return visit->new_sites >=
	       (is_bare ? SITES_FOR_WHOLE_BARE_FUNCTION : SITES_FOR_WHOLE_FUNCTION);
}

size_t site_resolver_add_function(struct site_resolver *resolver, const struct site_key *keys,
				  size_t count, struct site_map *map)
{
	scoped(end_visit) struct visit visit = begin_visit(resolver, keys, map->store);
	bool is_served = table_find(&resolver->served_parts, &visit.symbol.address);
	bool has_timer_sites = false;
	size_t done = 0;

	do {
		has_timer_sites |= keys[done].kind == SITE_TIMER;
		if (!is_served)
			add_key(&visit, &keys[done], map);
	} while (++done < count && is_visited(&visit, &keys[done]));
	if (visit.function && !function_is_slice(visit.function))
		add_other_parts(&visit, keys + done, count - done, map);
	if (!deserves_whole(&visit))
		return done;
	if (has_timer_sites)
		add_whole_function(&visit, SITE_TIMER, false, map);
	add_whole_function(&visit, SITE_EXACT, has_timer_sites, map);
	return done;
}

static struct listed_wait find_wait(struct visit *visit, const struct site_key *key, uint32_t query)
{
	struct listed_wait wait = { .offset = key->offset, .query = query };
	const struct insn *insn = NULL;
	enum type_miss miss;
	uint64_t address;

	if (binary_offset_to_address(visit->binary, key->offset, &address))
		insn = find_access(visit, address, key->kind, &miss);
	wait.is_known =
		insn && binary_address_to_offset(visit->binary, insn->address, &wait.offset);
	return wait;
}

void site_resolver_find_waits(struct site_resolver *resolver, const struct site_key *keys,
			      size_t count, struct listed_wait *waits)
{
	scoped_profile *store = profile_create();

	for (size_t done = 0; done < count;) {
		scoped(end_visit) struct visit visit = begin_visit(resolver, &keys[done], store);

		do
			waits[done] = find_wait(&visit, &keys[done], done);
		while (++done < count && is_visited(&visit, &keys[done]));
	}
}

char *site_resolver_explain(struct site_resolver *resolver, const struct site_key *key)
{
	scoped_profile *store = profile_create();
	scoped(end_visit) struct visit visit = begin_visit(resolver, key, store);
	enum type_miss miss = TYPE_MISS_NO_CODE;
	const struct insn *insn = NULL;
	struct data_range range;
	uint64_t address;

	if (binary_offset_to_address(visit.binary, key->offset, &address))
		insn = find_access(&visit, address, key->kind, &miss);
	if (insn)
		return typed_function_explain(visit.typed, insn, data_of(&visit, key, &range));
	if (miss == TYPE_MISS_BRANCH_TARGET)
		return str_copy(
			"Several instructions can run just before this one. A sample that shows which is charged to that one, and the rest stay here.\n");
	if (miss == TYPE_MISS_NO_ACCESS && key->kind != SITE_RETURN)
		return str_copy("No instruction that can run just before this one touches data.\n");
	if (miss == TYPE_MISS_STACK_OPERATION)
		return str_copy("A call returns to this instruction, so a return ran before it.\n");
	if (miss == TYPE_MISS_TOO_LARGE)
		return str_copy("This function is too large to decode.\n");
	return str_copy("No instruction could be decoded here.\n");
}

void resolve_jit(int perf_map_fd, const struct site_key *keys, size_t count, struct site_map *map)
{
	scoped_free struct jit_name *names = mem_alloc(count, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		names[i].address = code_offset(&keys[i]);
	perf_map_find(perf_map_fd, names, count);
	for (size_t i = 0; i < count; i++) {
		struct site_map_entry entry = {
			.key = { .offset = keys[i].offset, .kind = keys[i].kind },
			.site = { .offset = keys[i].offset,
				  .kind = keys[i].kind,
				  .symbol = site_map_name(map->store, names[i].name),
				  .symbol_offset =
					  names[i].name ? keys[i].offset - names[i].start : 0,
				  .type_miss = TYPE_MISS_JIT },
			.is_passing = true,
		};

		table_intern(&map->entries, &entry);
		free(names[i].name);
	}
}

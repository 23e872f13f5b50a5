#include "worker/site_resolver.h"

#include <string.h>

#include "insn/step_back.h"
#include "types/typer.h"
#include "util/bisect.h"
#include "util/scope.h"
#include "worker/description.h"
#include "worker/memory.h"

enum {
	/*
	 * A function with this many new sites will have more. Describing all of it costs about as
	 * much as one more analysis, or as several where there is only the code to decode.
	 */
	SITES_FOR_WHOLE_FUNCTION = 2,
	SITES_FOR_WHOLE_BARE_FUNCTION = 4,
	SITES_FOR_WHOLE_HOT_FUNCTION = 4,
	SITES_BETWEEN_TRIMS = 256,
};

struct site_resolver {
	struct binary *binary;
	enum effort effort;
	struct typer *typer; /* NULL with EFFORT_NO_DWARF */
	bool size_told;
	size_t site_count;
	struct table served_parts; /* addresses of those that were described with another part */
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

/* The kernel's BPF programs come and go, and a later run may be allowed to read more of it. */
static bool is_passing(const struct visit *visit)
{
	const char *module = visit->symbol.module ?: "";

	return binary_is_kernel(visit->binary) &&
	       (!visit->name || (visit->is_decoded && !visit->function) ||
		strcmp(module, "bpf") == 0 || starts_with(module, "__builtin__"));
}

static struct profile_site add_site(struct site_resolver *resolver, struct visit *visit,
				    const struct site_key *key, struct site_map *map)
{
	struct site_map_entry entry = { .key = { .offset = key->offset, .kind = key->kind },
					.site = describe_site(visit, key),
					.is_passing = true };

	if (entry.site.type_miss == TYPE_MISS_TOO_LARGE && !resolver->size_told) {
		resolver->size_told = true;
		binary_tell_limit(
			visit->binary,
			"some of its functions are too large to analyse in full; `--where type_miss=too-large` shows what has no type for that");
	}
	if (++resolver->site_count % SITES_BETWEEN_TRIMS == 0)
		trim_now_and_then(visit->binary);
	if (is_passing(visit))
		table_intern(&map->entries, &entry);
	else
		site_map_add(map, &entry.site);
	return entry.site;
}

static void add_range(struct visit *visit, const struct site_key *key, struct site_map *map)
{
	struct site_map_entry entry = { .key = *key, .site = describe_range(visit, key) };

	entry.key.is_known = false;
	entry.is_passing = is_passing(visit);
	table_intern(&map->entries, &entry);
}

static void add_own_key(struct site_resolver *resolver, struct visit *visit,
			const struct site_key *key, struct site_map *map)
{
	if (!key->is_known) {
		struct profile_site site = add_site(resolver, visit, key, map);

		visit->new_sites += key->kind != SITE_RETURN;
		if (!key->data_high || !site_map_range_may_help(&site))
			return;
	}
	add_range(visit, key, map);
}

/* The two sides of a string move are typed in visits of their own. */
static void add_key(struct site_resolver *resolver, struct visit *visit, const struct site_key *key,
		    struct site_map *map)
{
	if (visit->reads_sources == (key->kind == SITE_SOURCE))
		return add_own_key(resolver, visit, key, map);
	scoped(end_visit) struct visit other =
		begin_visit(visit->binary, visit->typer, key, visit->store);

	add_own_key(resolver, &other, key, map);
}

static bool is_in_part(const struct visit *visit, const struct insn *insn)
{
	return insn->address - visit->symbol.address < visit->symbol.bytes;
}

/* The keys further on that lie in other parts of the function, which would else be solved again. */
static void add_other_parts(struct site_resolver *resolver, struct visit *visit,
			    const struct site_key *keys, size_t count, struct site_map *map)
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
		table_intern(&resolver->served_parts, &visit->symbol.address);
		while (next < count && is_visited(visit, &keys[next]))
			add_key(resolver, visit, &keys[next++], map);
	}
}

/* A timer's sample at a join or an entry is charged to such an access by its own address. */
static bool may_lead_to_join(const struct function *function, const struct insn *insn)
{
	const struct insn *last = block_last(function, function_block_of(function, insn));

	return insn_accesses_data(insn) &&
	       (insn->kind == INSN_CALL || insn == waited_on_before(function, last));
}

static void add_whole_function(struct site_resolver *resolver, struct visit *visit,
			       enum site_kind kind, bool before_joins, struct site_map *map)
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
			add_site(resolver, visit, &key, map);
	}
}

static bool deserves_whole(const struct site_resolver *resolver, const struct visit *visit)
{
	if (!visit->function || !visit->typed || is_passing(visit) || visit->reads_sources)
		return false;
	if (resolver->effort != EFFORT_WHOLE_FUNCTIONS)
		return resolver->effort == EFFORT_HOT_FUNCTIONS &&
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
	scoped(end_visit) struct visit visit =
		begin_visit(resolver->binary, resolver->typer, keys, map->store);
	bool is_served = table_find(&resolver->served_parts, &visit.symbol.address);
	bool has_timer_sites = false;
	size_t done = 0;

	do {
		has_timer_sites |= keys[done].kind == SITE_TIMER;
		if (!is_served)
			add_key(resolver, &visit, &keys[done], map);
	} while (++done < count && is_visited(&visit, &keys[done]));
	if (visit.function && !function_is_slice(visit.function))
		add_other_parts(resolver, &visit, keys + done, count - done, map);
	if (!deserves_whole(resolver, &visit))
		return done;
	if (has_timer_sites)
		add_whole_function(resolver, &visit, SITE_TIMER, false, map);
	add_whole_function(resolver, &visit, SITE_EXACT, has_timer_sites, map);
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
		scoped(end_visit) struct visit visit =
			begin_visit(resolver->binary, resolver->typer, &keys[done], store);

		do
			waits[done] = find_wait(&visit, &keys[done], done);
		while (++done < count && is_visited(&visit, &keys[done]));
	}
}

char *site_resolver_explain(struct site_resolver *resolver, const struct site_key *key)
{
	scoped_profile *store = profile_create();
	scoped(end_visit) struct visit visit =
		begin_visit(resolver->binary, resolver->typer, key, store);

	return explain_site(&visit, key);
}

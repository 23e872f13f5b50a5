#include "collect/unwind_tables.h"

uint64_t unwind_place_of(struct code_place code)
{
	uint64_t hash = code.file->id * 0x9e3779b97f4a7c15ULL;

	if (code.file->kind == IMAGE_JIT)
		return 0;
	return ((hash ^ hash >> 32) | 1ULL << 63) / UNWIND_STRETCH_BYTES * UNWIND_STRETCH_BYTES +
	       code.offset;
}

uint64_t unwind_bias_of(struct code_place code, uint64_t address)
{
	return code.file->kind == IMAGE_JIT ? 0 : unwind_place_of(code) - address;
}

const struct unwind_rule *unwind_tables_find_rule(const struct sampler *sampler, uint64_t place)
{
	const struct unwind_set *set = &sampler->unwind_rules[unwind_set_index(place)];

	for (int way = 0; way < UNWIND_WAYS; way++)
		if (unwind_entry_holds(&set->ways[way], place))
			return &set->ways[way].rule;
	return NULL;
}

void unwind_tables_add_rule(struct sampler *sampler, uint64_t place, struct unwind_rule rule)
{
	struct unwind_entry *ways = sampler->unwind_rules[unwind_set_index(place)].ways;
	struct unwind_entry entry = { .rule = rule };
	unsigned int way = 0;

	if (unwind_tables_find_rule(sampler, place))
		return;
	while (way < UNWIND_WAYS && ways[way].check)
		way++;
	entry.check = unwind_entry_check(&entry, place);
	ways[way < UNWIND_WAYS ? way : sampler->unwind_evictions++ % UNWIND_WAYS] = entry;
}

/* Its own entry, else a free one, else the next in turn. The first are the quickest to find. */
static struct mapped_code *entry_for(struct sampler *sampler, struct code_slot *slot,
				     uint64_t owner, uint64_t start)
{
	for (struct mapped_code *code = slot->mappings; code < slot->mappings + CODE_SLOT_MAPPINGS;
	     code++)
		if (!code->bytes || (mapped_code_owner(code) == owner && code->start == start))
			return code;
	return &slot->mappings[sampler->unwind_evictions++ % CODE_SLOT_MAPPINGS];
}

void unwind_tables_add_code(struct sampler *sampler, uint32_t pid, uint64_t owner,
			    const struct area *area, uint64_t bias)
{
	struct mapped_code code = { owner, area->start, area->end - area->start, bias };
	struct mapped_code *entry =
		entry_for(sampler, &sampler->code_slots[pid % CODE_SLOTS], owner, area->start);

	code.check = mapped_code_owner(&code);
	if (entry->check != code.check)
		*entry = code;
}

static uint32_t check_at(struct tracker *tracker, struct process *process, uint64_t address,
			 uint64_t time_ns)
{
	struct code_place code = tracker_code(tracker, process, address, time_ns);

	return code.file ? bias_check(unwind_bias_of(code, address)) : 0;
}

void unwind_tables_check(struct sampler *sampler, struct tracker *tracker,
			 const struct count_key *key, uint64_t time_ns, struct stack *stack)
{
	struct process *process = tracker_process(tracker, key->pid, time_ns);
	__u64 *caller = stack->callers, *end = caller + STACK_DEPTH;
	uint32_t check = 0;

	while (caller < end && (is_kernel_address(*caller) || *caller == STACK_CUT))
		caller++;
	__u64 *first_of_user = caller;

	for (; stack->callers_check && caller<end && * caller> STACK_CUT; caller++)
		check += check_at(tracker, process, *caller - 1, time_ns);
	if (check == stack->callers_check &&
	    (!stack->ip_check || stack->ip_check == check_at(tracker, process, key->ip, time_ns)))
		return;
	if (first_of_user < end) {
		memset(first_of_user, 0, (end - first_of_user) * sizeof(*end));
		*first_of_user = STACK_CUT;
	}
	sampler->code_slots[key->pid % CODE_SLOTS] = (struct code_slot){ 0 };
}

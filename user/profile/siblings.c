#include "profile/siblings.h"

#include "util/scope.h"

struct brood {
	uint64_t heap_start, founder_start_ticks;
	name_id host, boot_id, service;
	uint32_t founder_pid;

	uint32_t stand_in;
};

struct totals *totals_by_process(const struct profile *profile)
{
	struct totals *totals = mem_alloc(profile->processes.count + 1, sizeof(*totals));

	table_each(const struct profile_row, row, &profile->rows)
		totals_add(&totals[row->process], &row->totals);
	return totals;
}

static struct brood *brood_of(struct table *broods, const struct profile_process *process)
{
	struct brood key = { process->heap_start, process->founder_start_ticks,
			     process->host,	  process->boot_id,
			     process->service,	  .founder_pid = process->founder_pid };

	return table_put(broods, &key, NULL);
}

static bool stands_better(const struct profile *profile, const struct totals *totals, uint32_t id,
			  uint32_t other_id)
{
	const struct profile_process *one = table_at(&profile->processes, id);
	const struct profile_process *other = table_at(&profile->processes, other_id);

	return !other || (compare_numbers(other->has_ended, one->has_ended)
				  ?: compare_numbers(one->last_unix_ns, other->last_unix_ns)
				  ?: compare_numbers(one->resident_bytes > 0, other->resident_bytes > 0)
				  ?: compare_numbers(totals[id].samples, totals[other_id].samples)) > 0;
}

uint32_t *siblings_stand_ins(const struct profile *profile, const struct totals *totals,
			     const bool *pooled)
{
	scoped(table_clear) struct table broods = TABLE(struct brood, stand_in);
	uint32_t *stand_ins = mem_alloc(profile->processes.count + 1, sizeof(*stand_ins));

	for (uint32_t id = 1; id <= profile->processes.count; id++) {
		const struct profile_process *process = table_at(&profile->processes, id);

		if (!pooled[id] || !process->heap_start || !process->founder_pid) {
			stand_ins[id] = id;
			continue;
		}
		struct brood *brood = brood_of(&broods, process);

		if (stands_better(profile, totals, id, brood->stand_in))
			brood->stand_in = id;
	}
	for (uint32_t id = 1; id <= profile->processes.count; id++)
		stand_ins[id] =
			stand_ins[id]
				?: brood_of(&broods, table_at(&profile->processes, id))->stand_in;
	return stand_ins;
}

#include "profile/pmu.h"

static enum source source_beside(const struct profile *profile)
{
	vec_each(run, &profile->runs)
		if (run->pmu.source)
			return run->pmu.source;
	return 0;
}

static void replace_table(struct table *table, struct table *with)
{
	struct table old = *table;

	*table = *with;
	*with = old;
	table_clear(with);
}

static void take_pmu_samples(struct profile *profile)
{
	enum source source = source_beside(profile);

	vec_each(run, &profile->runs) {
		run->source = source;
		run->unit = UNIT_ACCESSES;
		run->frequency_hz = run->pmu.frequency_hz;
		run->period = run->pmu.period;
		run->counts = run->pmu.counts;
		run->pmu = (struct pmu_run){ 0 };
		run->is_from_beside = true;
	}
	replace_table(&profile->rows, &profile->pmu_rows);
	replace_table(&profile->line_accesses, &profile->pmu_line_accesses);
	/* Their heat is the timer's. */
	table_clear(&profile->regions);
}

/* Whether any were apart. */
static bool weigh_stores(struct table *rows)
{
	bool were_apart = false;

	table_each(struct profile_row, row, rows) {
		were_apart |= row->totals.weight_apart != 0;
		row->totals.weight += row->totals.weight_apart;
		row->totals.weight_apart = 0;
	}
	return were_apart;
}

static void take_stores(struct profile *profile)
{
	weigh_stores(&profile->pmu_rows);
	if (!weigh_stores(&profile->rows))
		return;
	vec_each(run, &profile->runs)
		run->is_of_stores = true;
	/* Their heat is the loads'. */
	table_clear(&profile->regions);
}

void profile_choose_samples(struct profile *profile, unsigned int parts)
{
	if (parts & CHOOSE_PMU && source_beside(profile))
		take_pmu_samples(profile);
	if (parts & CHOOSE_STORES)
		take_stores(profile);
}

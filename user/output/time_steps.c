#include "output/time_steps.h"

#include <sys/param.h>

#include "output/json.h"
#include "util/clock.h"
#include "util/scope.h"

struct step {
	uint64_t time_ms;
	name_id host, unused;

	uint64_t start_ms, end_ms, sampled_ns, runs, lost;
	/* --since and --until judge a run by its middle. */
	uint64_t first_middle_ms, last_middle_ms;
};

void time_steps_init(struct time_steps *all)
{
	*all = (struct time_steps){ 1, .steps = TABLE(struct step, start_ms),
				    .times = TABLE_SET(uint64_t) };
}

void time_steps_clear(struct time_steps *all)
{
	names_clear(&all->hosts);
	table_clear(&all->steps);
	table_clear(&all->times);
}

static uint32_t add_step(struct time_steps *all, struct step more)
{
	more.time_ms -= more.time_ms % all->step_ms;
	struct step *step = table_find(&all->steps, &more);

	table_intern(&all->times, &more.time_ms);
	if (!step)
		return table_intern(&all->steps, &more);
	step->start_ms = MIN(step->start_ms, more.start_ms);
	step->end_ms = MAX(step->end_ms, more.end_ms);
	step->first_middle_ms = MIN(step->first_middle_ms, more.first_middle_ms);
	step->last_middle_ms = MAX(step->last_middle_ms, more.last_middle_ms);
	step->sampled_ns += more.sampled_ns;
	step->runs += more.runs;
	step->lost += more.lost;
	return table_id(&all->steps, step);
}

/* A file is read whole or not at all, so all its runs share a step. */
uint32_t time_steps_add(struct time_steps *all, const struct profile *profile)
{
	struct step first = { 0 };
	uint32_t id = 0;

	vec_each(run, &profile->runs) {
		uint64_t middle_ms = (run->start_unix_ns + run->duration_ns / 2) / NS_PER_MS;
		struct step step = {
			id ? first.time_ms : middle_ms,
			id ? first.host : names_add(&all->hosts, profile_text(profile, run->host)),
			.start_ms = run->start_unix_ns / NS_PER_MS,
			.end_ms = (run->start_unix_ns + run->duration_ns) / NS_PER_MS,
			.sampled_ns = run->duration_ns,
			.runs = 1,
			.first_middle_ms = middle_ms,
			.last_middle_ms = middle_ms,
		};

		for (enum loss reason = 0; reason < LOSS_COUNT; reason++)
			step.lost += run->lost[reason];
		first = step;
		id = add_step(all, step);
	}
	return id ?: add_step(all, first);
}

/* Each is a multiple of the one before, so that no step is split. */
static uint64_t longer_step_ms(uint64_t step_ms)
{
	static const uint64_t seconds[] = { 1,	  5,	10,   30,    60,    300,  900,
					    1800, 3600, 7200, 21600, 43200, 86400 };

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
		if (seconds[i] * 1000 > step_ms)
			return seconds[i] * 1000;
	return 2 * step_ms;
}

static uint64_t mean_run_ms(const struct time_steps *all)
{
	uint64_t sampled_ns = 0, runs = 0;

	table_each(const struct step, step, &all->steps) {
		sampled_ns += step->sampled_ns;
		runs += step->runs;
	}
	return sampled_ns / NS_PER_MS / (runs ?: 1);
}

uint32_t *time_steps_coarsen(struct time_steps *all, size_t most_times)
{
	size_t count = all->steps.count;
	uint32_t *ids = mem_alloc(count + 1, sizeof(*ids));
	uint64_t least_ms = all->hosts.texts.count > 1 ? mean_run_ms(all) * 9 / 10 : 0;

	for (uint32_t id = 1; id <= count; id++)
		ids[id] = id;
	while (all->times.count > most_times || all->step_ms < least_ms) {
		scoped(table_clear) struct table fine = all->steps;

		all->step_ms = longer_step_ms(all->step_ms);
		all->steps = TABLE(struct step, start_ms);
		table_clear(&all->times);
		scoped_free uint32_t *coarse = mem_alloc(fine.count + 1, sizeof(*coarse));

		table_each(const struct step, step, &fine)
			coarse[table_id(&fine, step)] = add_step(all, *step);
		for (uint32_t id = 1; id <= count; id++)
			ids[id] = coarse[ids[id]];
	}
	return ids;
}

name_id time_steps_host(const struct time_steps *all, uint32_t step)
{
	return ((const struct step *)table_at(&all->steps, step))->host;
}

json_t *time_steps_json(const struct time_steps *all)
{
	json_t *steps = json_array();

	table_each(const struct step, step, &all->steps)
		json_array_append_new(
			steps,
			json_pack("{so so so so so so so so so}", "time", json_count(step->time_ms),
				  "host", json_name(names_text(&all->hosts, step->host)), "start",
				  json_count(step->start_ms), "end", json_count(step->end_ms),
				  "first_middle", json_count(step->first_middle_ms), "last_middle",
				  json_count(step->last_middle_ms), "sampled_ns",
				  json_count(step->sampled_ns), "runs", json_count(step->runs),
				  "lost", json_count(step->lost)));
	return steps;
}

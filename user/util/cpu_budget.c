#include "util/cpu_budget.h"

#include <sys/param.h>
#include <unistd.h>

#include "util/clock.h"

#define READING_LIFE_NS (10 * NS_PER_MS)

enum {
	ASSURED_PERCENT = 8,
	ASSURED_BEHIND_PERCENT = 24, /* for naming */
	BREAKS_IN_WINDOW = 8,	     /* a longer break ends a wait */
	STEADY_PERCENT = 36,	     /* what work that cannot wait may take */
	READINGS_IN_WINDOW = CPU_BUDGET_READINGS - 2,
	NAPS_IN_WINDOW = 120,
	LONGEST_NAP_US = 250000,
};

/* What is left over is for work that cannot wait, and for a step that is under way. */
static const unsigned int stops_at_percent[WORK_KINDS] = {
	[WORK_NAMING] = 76, [WORK_LEARNING] = 82, [WORK_UNWINDING] = 82, [WORK_RUNTIMES] = 82
};

/* From the last reading before the window, so it is never too low. */
static uint64_t used_in_window_ns(const struct cpu_budget *budget, uint64_t now)
{
	uint64_t before_ns = 0;

	for (int i = 0; i < CPU_BUDGET_READINGS; i++)
		if (budget->readings[i].time_ns + budget->window_ns <= now)
			before_ns = MAX(before_ns, budget->readings[i].used_ns);
	return budget->latest.used_ns - before_ns;
}

/* A reading takes system calls, which are spared while even two busy cores could not reach
 * `most_ns`. */
static bool is_under(struct cpu_budget *budget, uint64_t most_ns, uint64_t now)
{
	const struct cpu_reading *last =
		&budget->readings[(budget->reading_count - 1) % CPU_BUDGET_READINGS];
	bool is_due = now >= last->time_ns + budget->window_ns / READINGS_IN_WINDOW;
	uint64_t age_ns = now - MIN(now, budget->latest.time_ns);

	if (is_due ||
	    (age_ns > READING_LIFE_NS && used_in_window_ns(budget, now) + 2 * age_ns >= most_ns))
		budget->latest = (struct cpu_reading){ now, MAX(budget->used_ns(budget->context),
								budget->latest.used_ns) };
	if (is_due)
		budget->readings[budget->reading_count++ % CPU_BUDGET_READINGS] = budget->latest;
	return used_in_window_ns(budget, now) < most_ns;
}

static bool is_waiting(const struct cpu_budget *budget, uint64_t now)
{
	return budget->waited_ns && now <= budget->waited_ns + budget->window_ns / BREAKS_IN_WINDOW;
}

bool cpu_budget_is_behind(const struct cpu_budget *budget, uint64_t now)
{
	return budget && is_waiting(budget, now) &&
	       budget->waited_ns > budget->waiting_since_ns + budget->window_ns / 2;
}

/* No old use leaves the first window to make room, so some is held back for the rest of it. */
static uint64_t stops_at_ns(struct cpu_budget *budget, enum work work, uint64_t now)
{
	budget->first_window_end_ns = budget->first_window_end_ns ?: now + budget->window_ns;
	uint64_t left_ns = budget->first_window_end_ns - MIN(now, budget->first_window_end_ns);

	if (work != WORK_NAMING && cpu_budget_is_behind(budget, now))
		return 0;
	return budget->allowed_ns / 100 *
	       (stops_at_percent[work] - STEADY_PERCENT * left_ns / budget->window_ns);
}

bool cpu_budget_allows(struct cpu_budget *budget, enum work work, uint64_t now)
{
	if (!budget || budget->is_lifted)
		return true;
	pthread_mutex_lock(&budget->lock);
	bool allows = is_under(budget, stops_at_ns(budget, work, now), now) ||
		      now >= budget->next_turn_ns[work];

	pthread_mutex_unlock(&budget->lock);
	return allows;
}

void cpu_budget_charge(struct cpu_budget *budget, enum work work, uint64_t now, uint64_t took_ns)
{
	if (!budget)
		return;
	int percent = work == WORK_NAMING && cpu_budget_is_behind(budget, now)
			      ? ASSURED_BEHIND_PERCENT
			      : ASSURED_PERCENT;
	double windows = (double)took_ns / ((double)budget->allowed_ns * percent / 100);
	uint64_t rest_ns = (uint64_t)(MIN(windows, 1) * (double)budget->window_ns);

	pthread_mutex_lock(&budget->lock);
	budget->next_turn_ns[work] =
		MIN(MAX(budget->next_turn_ns[work], now) + rest_ns, now + budget->window_ns);
	pthread_mutex_unlock(&budget->lock);
}

bool cpu_budget_allows_naming(struct cpu_budget *budget, uint64_t now)
{
	if (cpu_budget_allows(budget, WORK_NAMING, now))
		return true;
	if (!is_waiting(budget, now))
		budget->waiting_since_ns = now;
	budget->waited_ns = now;
	return false;
}

void cpu_budget_wait(struct cpu_budget *budget)
{
	while (!cpu_budget_allows_naming(budget, now_ns()))
		usleep(MIN(budget->window_ns / NAPS_IN_WINDOW / 1000, LONGEST_NAP_US));
}

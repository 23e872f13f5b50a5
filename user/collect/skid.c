#include "collect/skid.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "arch/host.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/variable.h"

#define TRIAL_NS (10 * NS_PER_MS)

enum {
	INTERRUPT_DELAY_NS = 30000,
	FEWEST_LANDINGS = 10,
	TURNS_PER_CALL = 400, /* of at least 75 ns, so they outlast that delay */
};

static volatile sig_atomic_t counted[SKID_POSITIONS];

static void count_landing(int number __attribute__((unused)),
			  siginfo_t *about __attribute__((unused)), void *context)
{
	uint64_t past = host_ops.interrupted_ip(context) - (uintptr_t)missing_load;

	if (past / LOOP_INSN_BYTES < SKID_POSITIONS)
		counted[past / LOOP_INSN_BYTES]++;
}

static void stall_under_timer(void)
{
	static uint64_t line[16] __attribute__((aligned(128)));
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGPROF,
				  ._sigev_un._tid = gettid() };
	struct itimerspec once = { .it_value.tv_nsec = INTERRUPT_DELAY_NS };
	uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_NS;
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer))
		return;
	/* With a periodic timer, a very slow machine would do nothing but take signals. */
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
		once.it_value.tv_nsec += 7; /* out of step with the loop */
		timer_settime(timer, 0, &once, NULL);
		miss_cache(line, TURNS_PER_CALL);
	}
	timer_delete(timer);
}

void skid_measure(unsigned int landings[SKID_POSITIONS])
{
	struct sigaction counting = { .sa_sigaction = count_landing, .sa_flags = SA_SIGINFO },
			 before;

	sigaction(SIGPROF, &counting, &before);
	stall_under_timer();
	sigaction(SIGPROF, &before, NULL);
	for (int i = 0; i < SKID_POSITIONS; i++) {
		landings[i] = counted[i];
		counted[i] = 0;
	}
}

enum skid skid_of_landings(const unsigned int landings[SKID_POSITIONS])
{
	unsigned int later = 0;

	for (int i = 1; i < SKID_POSITIONS; i++)
		later += landings[i];
	return landings[0] >= FEWEST_LANDINGS && landings[0] > later ? SKID_NONE : SKID_NEXT;
}

enum skid skid_here(void)
{
	scoped_free char *forced = variable_text("PGBPF_TIMER_SKID");
	unsigned int landings[SKID_POSITIONS];

	if (forced && (!strcmp(forced, "0") || !strcmp(forced, "1")))
		return forced[0] == '0' ? SKID_NONE : SKID_NEXT;
	if (forced)
		log_warning("PGBPF_TIMER_SKID is 0 or 1, so '%s' is ignored.", forced);
	if (!host_ops.skid_varies)
		return SKID_NEXT;
	skid_measure(landings);
	log_debug("%u interrupts landed on a stalled load, and %u just after it", landings[0],
		  landings[1]);
	return skid_of_landings(landings);
}

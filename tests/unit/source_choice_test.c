/* What a user is told when a source cannot be had. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#undef fail

#include "collect/cpu_events.h"
#include "source/machine.h"
#include "source/selection.h"
#include "source/trial.h"
#include "sysfs_fixture.h"
#include "util/log.h"

#define CASE(name) static void name(void **state __attribute__((unused)))

static struct cpu_identity cpu;
static char said[512];

/* Takes the place of the product's. */
struct machine machine_here(void)
{
	return (struct machine){ .sysfs = "/dev/null", .cpu = cpu };
}

CASE(an_arm_machine_with_no_spe_is_not_told_to_give_up_kpti)
{
	scoped(plan_deinit) struct sampling_plan plan = { 0 };

	cpu = (struct cpu_identity){ .vendor = VENDOR_ARM };
	assert_int_equal(source_choose(&(struct source_request){ .adds_pmu = true }, &plan), 0);
	assert_true(plan.main.source == SOURCE_TIMER && !plan.beside.source);
	assert_non_null(strstr(plan.main.note, "VMs have none"));
	plan_deinit(&plan);
	log_capture_errors(said, sizeof(said));
	int error = source_choose(&(struct source_request){ .source = SOURCE_SPE }, &plan);

	log_capture_errors(NULL, 0);
	assert_int_equal(error, -ENOENT);
	assert_true(strstr(said, "VMs have none") && strstr(said, "--source timer"));
	assert_null(strcasestr(said, "kpti"));
}

/* The filter binds only this thread. */
static void *open_under_seccomp(void *plans)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sampling_plan *plan = plans;
	struct machine_events events = { .plan = plan, .cpu_count = 1, .epoll_fd = -1 };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ ARRAY_SIZE(rules), rules }))
		return NULL;
	plan_try(&plan->beside);
	log_capture_errors(said, sizeof(said));
	machine_events_open(&events);
	log_capture_errors(NULL, 0);
	machine_events_close(&events);
	return plan;
}

/* Podman's profile answers ENOSYS. */
CASE(a_seccomp_profile_is_named_as_the_cause)
{
	scoped(plan_deinit) struct sampling_plan plan = { 0 };
	struct source_request request = { .source = SOURCE_PEBS };
	pthread_t thread;
	void *was_filtered;

	assert_int_equal(plan_for("skylake", request, false, &plan.beside), 0);
	assert_int_equal(pthread_create(&thread, NULL, open_under_seccomp, &plan), 0);
	pthread_join(thread, &was_filtered);
	assert_non_null(was_filtered);
	assert_non_null(strstr(plan.beside.note, "seccomp profile"));
	assert_true(strstr(said, "seccomp") && strstr(said, "Podman"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_arm_machine_with_no_spe_is_not_told_to_give_up_kpti),
		cmocka_unit_test(a_seccomp_profile_is_named_as_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

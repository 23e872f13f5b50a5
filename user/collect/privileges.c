#include "collect/privileges.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/file.h"

bool has_capability(cap_value_t capability)
{
	cap_t held = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	if (held)
		cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
	cap_free(held);
	return value == CAP_SET;
}

/* A patch in Debian's and Ubuntu's kernels refuses PERFMON above level 2. */
static bool events_may_need_admin(void)
{
	int64_t level = 0;

	file_read_number(&level, "/proc/sys/kernel/perf_event_paranoid");
	return level > 2;
}

/* BPF reports pids as our namespace sees them, and we look those up in /proc. */
static bool proc_shows_our_pids(void)
{
	char self[32] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static const char *capability_problem(void)
{
	bool bpf = has_capability(CAP_BPF), perfmon = has_capability(CAP_PERFMON);

	if (has_capability(CAP_SYS_ADMIN) || (bpf && perfmon))
		return NULL;
	if (bpf)
		return "sampling needs the capability CAP_PERFMON, which this process lacks. Add it, or run pgbpf with sudo.";
	if (perfmon)
		return "sampling needs the capability CAP_BPF, which this process lacks. Add it, or run pgbpf with sudo.";
	if (geteuid())
		return "sampling needs root, or the capabilities CAP_BPF and CAP_PERFMON. Run pgbpf with sudo.";
	return "sampling needs the capabilities CAP_BPF and CAP_PERFMON, which this root process lacks. In a container, add BPF, PERFMON and SYS_PTRACE.";
}

const char *privileges_problem(void)
{
	char text[256];

	if (capability_problem())
		return capability_problem();
	if (!proc_shows_our_pids())
		return "/proc is missing, or belongs to another PID namespace. Mount this namespace's own: `mount -t proc proc /proc`.";
	/* The first namespace maps all users, and only its capabilities count for BPF. */
	if (file_read_text(text, sizeof(text), "/proc/self/uid_map") > 0 &&
	    !strstr(text, " 4294967295"))
		return "this is a user namespace, whose root may not load BPF programs. Run pgbpf on the host, or in a container that is not rootless.";
	if (file_read_text(text, sizeof(text), "/sys/kernel/security/lockdown") > 0 &&
	    strstr(text, "[confidentiality]"))
		return "the kernel is locked down for confidentiality, so BPF may not read its memory. Boot with lockdown=integrity.";
	return NULL;
}

void privileges_drop_unneeded(void)
{
	static const cap_value_t needed[] = {
		CAP_BPF,
		CAP_PERFMON,
		CAP_IPC_LOCK, /* maps, and events for CPUs that come online */
		CAP_SYS_PTRACE,
		CAP_DAC_READ_SEARCH,
		CAP_CHECKPOINT_RESTORE, /* others' binaries */
		CAP_SYSLOG,		/* addresses in kallsyms */
		CAP_SETUID,
		CAP_SETGID,
		CAP_SETPCAP,
		CAP_KILL, /* the worker, and COMMAND */
		CAP_DAC_OVERRIDE,
		CAP_CHOWN,
		CAP_FOWNER,	      /* output for the user who called sudo */
		CAP_NET_BIND_SERVICE, /* the agent's --listen */
		CAP_SYS_ADMIN,
	};
	bool keep_admin =
		events_may_need_admin() || !has_capability(CAP_BPF) || !has_capability(CAP_PERFMON);
	cap_t kept = cap_init();

	for (size_t i = 0; kept && i < ARRAY_SIZE(needed); i++) {
		if (!has_capability(needed[i]) || (needed[i] == CAP_SYS_ADMIN && !keep_admin))
			continue;
		cap_set_flag(kept, CAP_PERMITTED, 1, &needed[i], CAP_SET);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &needed[i], CAP_SET);
	}
	if (kept)
		cap_set_proc(kept);
	cap_free(kept);
}

#include "worker/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "arch/host.h"
#include "debuginfo/dwarf_image.h"
#include "debuginfo/split_file.h"
#include "protocol/job.h"
#include "util/alloc.h"
#include "util/scope.h"

enum {
	NOBODY = 65534,
	LIFELINE_FD = 255, /* the last that may be open, and the only one that may not be closed */
};

/* Lowering a limit needs no privilege, and one that is lower already stays. */
static void lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0 && limit.rlim_cur < most)
		most = limit.rlim_cur;
	setrlimit(resource, &(struct rlimit){ most, most });
}

/* Changing the user fails unless we are root with CAP_SETUID, in a namespace that has nobody. */
static int drop_privileges(void)
{
	cap_t none = cap_init();

	if (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) && errno != EPERM && errno != EINVAL)
		return -errno;
	bool failed = !none || cap_set_proc(none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		      prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);

	cap_free(none);
	return failed ? -EPERM : 0;
}

/*
 * Not PR_SET_PDEATHSIG or kill(): the first follows one thread of the parent, and both need
 * CAP_KILL once we are another user.
 */
static int die_with_parent(int lifeline_fd)
{
	if (fcntl(lifeline_fd, F_SETOWN, getpid()) || fcntl(lifeline_fd, F_SETSIG, SIGKILL) ||
	    fcntl(lifeline_fd, F_SETFL, O_ASYNC))
		return -errno;
	dup2(lifeline_fd, LIFELINE_FD);
	return 0;
}

static void answer_open(int signal_number, siginfo_t *details, void *context)
{
	(void)signal_number, (void)details;
	host_ops.set_call_result(context, split_file_open(host_ops.openat_path(context)));
}

static int allow_calls(scmp_filter_ctx filter)
{
	static const int plain[] = {
		SCMP_SYS(read),	      SCMP_SYS(pread64),      SCMP_SYS(write),
		SCMP_SYS(recvmsg),    SCMP_SYS(sendmsg),      SCMP_SYS(poll),
		SCMP_SYS(ppoll),      SCMP_SYS(fstat),	      SCMP_SYS(lseek),
		SCMP_SYS(dup),	      SCMP_SYS(memfd_create), SCMP_SYS(brk),
		SCMP_SYS(munmap),     SCMP_SYS(mremap),	      SCMP_SYS(madvise),
		SCMP_SYS(uname),      SCMP_SYS(sysinfo),      SCMP_SYS(getrusage),
		SCMP_SYS(getrandom),  SCMP_SYS(futex),	      SCMP_SYS(clock_gettime),
		SCMP_SYS(exit_group), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
		SCMP_SYS(_llseek),
	};
	const struct {
		int call;
		struct scmp_arg_cmp condition;
	} limited[] = {
		{ SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(newfstatat), SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0) },
		{ SCMP_SYS(close), SCMP_A0(SCMP_CMP_LT, LIFELINE_FD, 0) },
	};
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		error = error ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(limited); i++)
		error = error
				?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, limited[i].call, 1,
						    limited[i].condition);
	return error;
}

/*
 * libdw opens a .dwo file only if it can resolve the path of its own descriptor, which realpath()
 * does if nothing is a symbolic link.
 */
static int serve_libdw(scmp_filter_ctx filter)
{
	struct sigaction action = { .sa_sigaction = answer_open, .sa_flags = SA_SIGINFO };

	sigaction(SIGSYS, &action, NULL);
	return seccomp_rule_add(filter, SCMP_ACT_TRAP, SCMP_SYS(openat), 0)			 ?:
	       seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlink), 0) ?:
	       seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlinkat), 0);
}

static int filter_calls(void)
{
	scmp_filter_ctx filter =
		seccomp_init(IS_SANITIZED ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		return -ENOSYS;
	int error = IS_SANITIZED ? 0 : allow_calls(filter);

	error = error ?: serve_libdw(filter);
	/* Else older kernels turn off speculative store bypass for us, which slows all our work. */
	seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
	if (!error && seccomp_load(filter))
		error = -ENOSYS;
	seccomp_release(filter);
	return error;
}

/* Nothing of the parent's stays open, least of all its terminal. A sanitizer reports on stderr. */
static void drop_descriptors(int last_kept_fd)
{
	closefrom(last_kept_fd + 1);
	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= (IS_SANITIZED ? STDOUT_FILENO : STDERR_FILENO); fd++) {
		if (dup2(null_fd, fd) < 0)
			close(fd);
	}
	closefrom(last_kept_fd + 1);
}

/* If memory runs out all the same, we are to go, and not the program that is being profiled. */
static void volunteer_for_oom_killer(void)
{
	scoped_file *score = fopen("/proc/self/oom_score_adj", "we");

	if (score)
		fputs("1000", score);
}

int sandbox_enter(int lifeline_fd, uint64_t memory_bytes)
{
	drop_descriptors(lifeline_fd);
	volunteer_for_oom_killer();
	lower_limit(RLIMIT_CORE, 0);
	lower_limit(RLIMIT_NOFILE, LIFELINE_FD + 1);
	lower_limit(RLIMIT_FSIZE, MIN(DWARF_MAX_INFLATED_BYTES, memory_bytes / 4));
	if (!IS_SANITIZED)
		lower_limit(RLIMIT_DATA, MIN(WORKER_MOST_BYTES, memory_bytes));
	return drop_privileges() ?: die_with_parent(lifeline_fd) ?: filter_calls();
}

#include "cli/child.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "util/alloc.h"
#include "util/log.h"
#include "util/overwrite.h"
#include "util/scope.h"
#include "util/staged_file.h"

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL_BASE = 128,
	GRACE_MS = 5000,
	POLL_MS = 5,
};

static int become_sudo_caller(void)
{
	uid_t uid;
	gid_t gid;

	if (!sudo_caller(&uid, &gid))
		return 0;
	const struct passwd *user = getpwuid(uid);

	if (user) {
		setenv("HOME", user->pw_dir, 1);
		setenv("USER", user->pw_name, 1);
		setenv("LOGNAME", user->pw_name, 1);
	} else {
		log_warning(
			"user %u is not found, so the command runs without that user's HOME and other groups. To keep them, start it yourself and give -p PID.",
			uid);
	}
	return (user ? initgroups(user->pw_name, gid) : setgroups(1, &gid)) || setgid(gid) ||
	       setuid(uid);
}

/* The socket closes with a successful exec; otherwise it carries errno. */
__attribute__((noreturn)) static void run_when_released(int socket, char **argv,
							bool output_to_stderr)
{
	char go;

	if (read(socket, &go, 1) != 1)
		_exit(0);
	if (output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (!become_sudo_caller())
		execvp(argv[0], argv);
	int error = errno;

	send(socket, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(STATUS_NOT_FOUND);
}

static void protect(const char *path)
{
	struct stat status;

	if (!stat(path, &status))
		overwrite_forbid(&status);
}

void child_protect_inputs(char **argv)
{
	scoped_free char *folders = str_copy(strchr(argv[0], '/') ? NULL : getenv("PATH"));

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		scoped_free char *program = str_format("%s/%s", *folder ? folder : ".", argv[0]);

		protect(program);
	}
	for (char **word = argv + !!folders; *word; word++) {
		const char *equals = strchr(*word, '=');

		protect(*word);
		if (equals)
			protect(equals + 1);
	}
}

int child_start(struct child *child, char **argv, bool output_to_stderr)
{
	int ends[2];

	/* If our parent ignored it, COMMAND's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0)
		return fail(-errno, "cannot start %s: %s. Check `ulimit -u` and `ulimit -n`.",
			    argv[0], strerror(errno));
	close(ends[pid ? 1 : 0]);
	if (!pid)
		run_when_released(ends[1], argv, output_to_stderr);
	*child = (struct child){ .pid = pid, .name = argv[0], .socket = ends[0] };
	return 0;
}

int child_release(struct child *child)
{
	int error = 0;

	if (!child->pid)
		return 0;
	send(child->socket, "", 1, MSG_NOSIGNAL);
	if (read(child->socket, &error, sizeof(error)) != sizeof(error))
		return 0;
	if (error == ENOENT)
		return fail(
			STATUS_NOT_FOUND,
			"cannot run %s: no such command. Give its path: sudo has a PATH of its own.",
			child->name);
	return fail(
		STATUS_CANNOT_RUN,
		"cannot run %s: %s. It runs as the user who called sudo, who must be able to execute it.",
		child->name, strerror(error));
}

bool child_has_ended(struct child *child)
{
	int status;

	if (child->pid && !child->ended && waitpid(child->pid, &status, WNOHANG) == child->pid) {
		child->ended = true;
		child->status = WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status)
						    : WEXITSTATUS(status);
	}
	return child->ended;
}

bool child_has_finished(struct child *child)
{
	return child_has_ended(child) &&
	       (child->status <= STATUS_SIGNAL_BASE || child->status >= STATUS_SIGNAL_BASE + NSIG);
}

void child_end(struct child *child)
{
	if (!child->pid)
		return;
	fd_drop(&child->socket);
	if (child->ended)
		return;
	kill(child->pid, SIGTERM);
	for (int waited_ms = 0; !child_has_ended(child); waited_ms += POLL_MS) {
		if (waited_ms == GRACE_MS) {
			log_warning("%s outlived SIGTERM by %d s, and is killed.", child->name,
				    GRACE_MS / 1000);
			kill(child->pid, SIGKILL);
		}
		usleep(POLL_MS * 1000);
	}
	child->status = 0;
}

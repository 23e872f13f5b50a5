#include "top/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "util/log.h"

#define OMISSION "pgbpf: earlier messages were dropped. `2>FILE` keeps them all.\n"

/* Static, so that a crash can still print it. */
static struct {
	_Atomic bool is_held;
	bool passes_on;
	int pipe_fd, stderr_fd;
	size_t length, whole_length; /* of `text`, and of its whole lines */
	char text[64 << 10];
} held;

int messages_hold(void)
{
	int ends[2];

	/* Nobody may wait for the screen, or for us while we log. */
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) ||
	    (held.stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)) < 0)
		return fail(-errno, "cannot hold back standard error: %m.");
	held.passes_on = !isatty(STDERR_FILENO);
	held.pipe_fd = ends[0];
	dup2(ends[1], STDERR_FILENO);
	close(ends[1]);
	held.is_held = true;
	return held.pipe_fd;
}

static void pass_on(const char *bytes, size_t length)
{
	for (ssize_t done; length && (done = write(held.stderr_fd, bytes, length)) > 0;
	     length -= done)
		bytes += done;
}

static void remove_bytes(char *start, size_t length)
{
	memmove(start, start + length, strlen(start + length) + 1);
	held.length -= length;
}

static void end_line(void)
{
	const char *line = held.text + held.whole_length;
	size_t length = held.length - held.whole_length;
	char *earlier = memmem(held.text, held.whole_length, line, length);

	if (earlier && (earlier == held.text || earlier[-1] == '\n'))
		remove_bytes(earlier, length);
	held.whole_length = held.length;
}

static void drop_older_half(void)
{
	const char *middle = held.text + held.length / 2;

	remove_bytes(held.text,
		     (strchr(middle, '\n') ?: middle) + 1 - held.text - strlen(OMISSION));
	memcpy(held.text, OMISSION, sizeof(OMISSION) - 1);
	held.whole_length = strrchr(held.text, '\n') + 1 - held.text;
}

bool messages_read(void)
{
	char bytes[4096];
	ssize_t count = read(held.pipe_fd, bytes, sizeof(bytes));
	bool has_line = false;

	if (count > 0 && held.passes_on)
		pass_on(bytes, count);
	for (ssize_t i = 0; i < count; i++) {
		if (held.length + 1 == sizeof(held.text))
			drop_older_half();
		held.text[held.length++] = (char)(bytes[i] ?: ' ');
		held.text[held.length] = '\0';
		if (bytes[i] == '\n')
			end_line();
		has_line |= bytes[i] == '\n';
	}
	return has_line;
}

const char *messages_text(void)
{
	return held.text;
}

void messages_release(void)
{
	char bytes[4096];

	if (!atomic_exchange(&held.is_held, false))
		return;
	dup2(held.stderr_fd, STDERR_FILENO);
	if (!held.passes_on)
		pass_on(held.text, held.length);
	for (ssize_t count; (count = read(held.pipe_fd, bytes, sizeof(bytes))) > 0;)
		pass_on(bytes, count);
}

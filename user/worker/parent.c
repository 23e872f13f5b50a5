#include "worker/parent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "debuginfo/debug_file.h"
#include "util/scope.h"

enum {
	BLOB_PIECE_BYTES = 96 << 10, /* small enough for the parent to take from its heap */
};

void parent_tell(const struct parent *parent, enum message_kind kind, uint64_t number,
		 const void *bytes, size_t size)
{
	if (channel_send(&parent->channel,
			 &(struct message){ kind, number, (void *)bytes, size, -1 }))
		_exit(EXIT_FAILURE);
}

void parent_hear(const struct parent *parent, struct message *message)
{
	if (channel_receive(&parent->channel, message))
		_exit(EXIT_SUCCESS);
}

static int ask_open(void *context, enum place place, uint32_t index, const char *name)
{
	scoped_message answer = { .fd = -1 };

	parent_tell(context, MESSAGE_OPEN, (uint64_t)place << 32 | index, name, strlen(name));
	parent_hear(context, &answer);
	return answer.fd >= 0 ? fd_take(&answer.fd) : (int)answer.number ?: -EMFILE;
}

static int ask_kernel(void *context, uint64_t address, void *bytes, size_t count)
{
	scoped_message answer = { .fd = -1 };

	parent_tell(context, MESSAGE_READ_KERNEL, address, NULL, 0);
	parent_hear(context, &answer);
	if (answer.size < count)
		return -EFAULT;
	memcpy(bytes, answer.bytes, count);
	return 0;
}

static char *ask_symbols(void *context, const char *questions)
{
	scoped_message answer = { .fd = -1 };

	parent_tell(context, MESSAGE_ASK_SYMBOLS, 0, questions, strlen(questions));
	parent_hear(context, &answer);
	return answer.size ? str_copy(answer.bytes) : NULL;
}

static int ask_blob(void *context, const char *name)
{
	scoped_message answer = { .fd = -1 };

	parent_tell(context, MESSAGE_BLOB, 0, name, strlen(name));
	parent_hear(context, &answer);
	return answer.fd >= 0 ? fd_take(&answer.fd) : (int)answer.number ?: -EMFILE;
}

static void offer_blob(void *context, const char *name, const void *bytes, size_t size)
{
	scoped_message answer = { .fd = -1 };

	parent_tell(context, MESSAGE_BLOB, size, name, strlen(name));
	parent_hear(context, &answer);
	for (size_t at = 0; !answer.number && at < size; at += BLOB_PIECE_BYTES)
		parent_tell(context, MESSAGE_BLOB_PIECE, 0, (const char *)bytes + at,
			    MIN(size - at, BLOB_PIECE_BYTES));
}

static void tell_warning(void *context, const char *text)
{
	parent_tell(context, MESSAGE_WARNING, 0, text, strlen(text));
}

static struct binary *open_checked(struct parent *parent, const struct job *job, int fd,
				   uint64_t start)
{
	struct binary *binary = NULL;

	if (job->image_kind == IMAGE_KERNEL)
		binary_open_kernel(&parent->finder, &binary);
	else if (fd >= 0)
		binary_open_at(fd, start, job->path, &parent->finder, &binary);
	if (!binary || !job->build_id[0] ||
	    strcmp(job->build_id, binary_build_id(binary) ?: "") == 0)
		return binary;
	binary_close(binary);
	return NULL;
}

struct binary *parent_open_binary(struct parent *parent, const struct job *job, int fd)
{
	struct binary *binary = open_checked(parent, job, fd, job->elf_start);

	if (binary || !job->build_id[0] || job->image_kind == IMAGE_KERNEL)
		return binary;
	struct elf_file *file = debug_file_executable(&parent->finder, job->build_id, job->path);

	binary = file ? open_checked(parent, job, file->fd, 0) : NULL;
	elf_file_close(file);
	return binary;
}

static _Atomic unsigned int pauses;

unsigned int parent_pauses(void)
{
	return pauses;
}

static void obey_pause(int signal_number)
{
	int saved_errno = errno;
	char byte;

	(void)signal_number;
	while (poll(&(struct pollfd){ WORKER_PAUSE_FD, POLLIN, 0 }, 1, 0) > 0) {
		pauses++;
		for (int i = 0; i < 2; i++)
			if (read(WORKER_PAUSE_FD, &byte, 1) != 1)
				_exit(EXIT_SUCCESS);
	}
	errno = saved_errno;
}

void parent_init(struct parent *parent)
{
	sigaction(SIGIO, &(struct sigaction){ .sa_handler = obey_pause, .sa_flags = SA_RESTART },
		  NULL);
	fcntl(WORKER_PAUSE_FD, F_SETOWN, getpid());
	fcntl(WORKER_PAUSE_FD, F_SETFL, O_ASYNC);
	*parent = (struct parent){
		.channel = { .fd = WORKER_CHANNEL_FD, .accepts_fds = true },
		.finder = { ask_open, ask_kernel, ask_symbols, tell_warning, parent, ask_blob,
			    offer_blob },
	};
}

#include "protocol/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "util/alloc.h"
#include "util/scope.h"

enum {
	PATIENCE_CHECK_MS = 100,
	PROMPT_MS = 20,
};

struct header {
	uint32_t kind, size;
	uint64_t number;
};

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* What to make of a call that moved no bytes: 0 to try again. */
static int wait_after(const struct channel *channel, ssize_t result, short event)
{
	struct pollfd ready = { .fd = channel->fd, .events = event };

	if (result == 0 || errno == ECONNRESET)
		return -EPIPE;
	if (errno != EAGAIN && errno != EINTR)
		return -errno;
	poll(&ready, 1, channel->keep_waiting ? PATIENCE_CHECK_MS : -1);
	return !channel->keep_waiting || channel->keep_waiting(channel->context) ? 0 : -ETIMEDOUT;
}

static void attach_fd(struct msghdr *packet, union fd_space *space, int fd)
{
	space->header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS };
	memcpy(space->bytes + CMSG_LEN(0), &fd, sizeof(fd));
	packet->msg_control = space;
	packet->msg_controllen = sizeof(*space);
}

static void skip_sent(struct iovec *piece, size_t *sent)
{
	size_t bytes = MIN(*sent, piece->iov_len);

	if (bytes)
		*piece = (struct iovec){ (char *)piece->iov_base + bytes, piece->iov_len - bytes };
	*sent -= bytes;
}

/* The header and the body go in one call, so that the other side wakes once. */
static int send_all(const struct channel *channel, struct iovec pieces[2], int fd)
{
	while (pieces[0].iov_len || pieces[1].iov_len) {
		struct msghdr packet = { .msg_iov = pieces, .msg_iovlen = 2 };
		union fd_space space = { .bytes = { 0 } };

		if (fd >= 0)
			attach_fd(&packet, &space, fd);
		ssize_t result = sendmsg(channel->fd, &packet, MSG_NOSIGNAL | MSG_DONTWAIT);
		int error = result > 0 ? 0 : wait_after(channel, result, POLLOUT);
		size_t sent = MAX(result, 0);

		if (error)
			return error;
		fd = sent ? -1 : fd;
		skip_sent(&pieces[0], &sent);
		skip_sent(&pieces[1], &sent);
	}
	return 0;
}

static int receive_all(const struct channel *channel, void *bytes, size_t size, int *fd)
{
	for (size_t done = 0; done < size;) {
		struct iovec piece = { (char *)bytes + done, size - done };
		struct msghdr packet = { .msg_iov = &piece, .msg_iovlen = 1 };
		union fd_space space = { .bytes = { 0 } };

		if (channel->accepts_fds && *fd < 0) {
			packet.msg_control = &space;
			packet.msg_controllen = sizeof(space);
		}
		ssize_t got =
			recvmsg(channel->fd, &packet,
				(channel->keep_waiting ? MSG_DONTWAIT : 0) | MSG_CMSG_CLOEXEC);
		int error = got > 0 ? 0 : wait_after(channel, got, POLLIN);

		if (error)
			return error;
		if (got > 0 && space.header.cmsg_type == SCM_RIGHTS)
			memcpy(fd, space.bytes + CMSG_LEN(0), sizeof(*fd));
		done += got > 0 ? got : 0;
	}
	return 0;
}

int channel_send(const struct channel *channel, const struct message *message)
{
	struct header header = { message->kind, message->size, message->number };

	if (message->size > MESSAGE_MAX_BYTES)
		return -EMSGSIZE;
	struct iovec pieces[] = { { &header, sizeof(header) }, { message->bytes, message->size } };

	return send_all(channel, pieces, message->fd);
}

int channel_receive(const struct channel *channel, struct message *message)
{
	struct header header = { 0 };

	*message = (struct message){ .fd = -1 };
	/* A prompt answer then takes three system calls, not six. */
	if (channel->keep_waiting)
		poll(&(struct pollfd){ channel->fd, POLLIN, 0 }, 1, PROMPT_MS);
	int error = receive_all(channel, &header, sizeof(header), &message->fd);

	if (error || header.size > MESSAGE_MAX_BYTES || header.kind > MESSAGE_DONE)
		return error ?: -EBADMSG;
	message->kind = header.kind;
	message->number = header.number;
	message->size = header.size;
	message->bytes = mem_alloc(header.size + 1, 1);
	return receive_all(channel, message->bytes, message->size, &message->fd);
}

void message_release(struct message *message)
{
	free(message->bytes);
	message->bytes = NULL;
	fd_drop(&message->fd);
}

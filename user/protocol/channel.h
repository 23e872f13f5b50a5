/* Messages between the symbolizer and a worker, over a Unix stream socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MESSAGE_MAX_BYTES = 32 << 20,
};

enum message_kind {
	/* To the worker. */
	MESSAGE_JOB,	 /* struct job, then its queries; the file's descriptor */
	MESSAGE_MISSES,	 /* struct miss_query, each; one RESULT answers, with no DONE */
	MESSAGE_RUNTIME, /* struct runtime_job; one RESULT answers, with no DONE */
	MESSAGE_ANSWER,	 /* to a question below: `number` is 0 or -errno */
	/* From the worker. */
	MESSAGE_READY,
	MESSAGE_OPEN,	     /* `number` is the place << 32 | the index; the name */
	MESSAGE_READ_KERNEL, /* `number` is the address of a page */
	MESSAGE_ASK_SYMBOLS, /* questions, as a finder takes them */
	MESSAGE_BLOB, /* a name; `number` is 0 to ask for that blob, or its size to offer it */
	MESSAGE_BLOB_PIECE, /* of the one that was accepted */
	MESSAGE_WARNING,    /* text */
	MESSAGE_RESULT,	    /* recipes, an encoded site map or text; a job may have many */
	MESSAGE_DONE,
};

struct message {
	enum message_kind kind;
	uint64_t number;
	void *bytes; /* once received, followed by a 0 */
	size_t size;
	int fd; /* -1 if there is none */
};

struct channel {
	int fd;
	bool accepts_fds;
	/* Called every so often while the other side is silent: false gives up. NULL waits for
	 * ever. */
	bool (*keep_waiting)(void *context);
	void *context;
};

/* These return 0, -ETIMEDOUT, -EPIPE once the other side is gone, or another -errno. */
int channel_send(const struct channel *channel, const struct message *message);
/* Release the message in every case. */
int channel_receive(const struct channel *channel, struct message *message);
void message_release(struct message *message);

#define scoped_message __attribute__((cleanup(message_release))) struct message

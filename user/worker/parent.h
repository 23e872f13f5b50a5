/* The worker's end of the channel, through which it gets its jobs and every file. */
#pragma once

#include "debuginfo/binary.h"
#include "protocol/channel.h"
#include "protocol/job.h"

/* It must not move. */
struct parent {
	struct channel channel;
	struct finder finder;
};

/* From now on, the parent can also pause us. */
void parent_init(struct parent *parent);
/* How often it has, since CPU time was short. */
unsigned int parent_pauses(void);
/* These end the worker if the parent is gone. */
void parent_tell(const struct parent *parent, enum message_kind kind, uint64_t number,
		 const void *bytes, size_t size);
void parent_hear(const struct parent *parent, struct message *message);

/* The job's file, or else one with the build id that it wants; NULL if there is none. */
struct binary *parent_open_binary(struct parent *parent, const struct job *job, int fd);

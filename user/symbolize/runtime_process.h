/*
 * A process that may have a runtime, and what has been asked and answered about it. The sampling
 * thread asks, another gets the answers, and a third may name by them, so all calls here lock.
 */
#pragma once

#include <pthread.h>

#include "process/files.h"
#include "protocol/runtime_job.h"

enum {
	RUNTIME_BINARIES = 6,
};

/* A mapping of a file that may hold a runtime. */
struct runtime_binary {
	struct code_file *file;
	uint64_t address, offset;
};

struct runtime_binaries {
	struct runtime_binary items[RUNTIME_BINARIES];
	size_t count;
};

void runtime_binaries_clear(struct runtime_binaries *binaries);

enum runtime_state {
	RUNTIME_ABSENT,
	RUNTIME_STARTING, /* or there was a passing trouble: it is worth another try */
	RUNTIME_OPEN,
	RUNTIME_REFUSED, /* and the user has been told why */
};

struct runtime_process {
	uint64_t id;
	_Atomic uint64_t heap_start; /* no other process or exec is likely to have the same */
	struct object_rule_key key;
	char comm[16];
	_Atomic uint32_t references;
	_Atomic enum runtime_state state;
	_Atomic bool is_forgotten; /* its rule must not come back */

	/* The serving thread's. */
	struct runtime_binary binary;
	uint64_t user; /* at its last task */

	pthread_mutex_t lock; /* for the rest, and for all its answers */
	struct runtime_area areas[RUNTIME_MAX_AREAS];
};

struct runtime_process *runtime_process_hold(struct runtime_process *process);
void runtime_process_release(struct runtime_process *process);
/* The area of the runtime's that has nearly all of that range. False if there is none. */
bool runtime_process_area(struct runtime_process *process, uint64_t start, uint64_t end,
			  struct runtime_area *area);

/* Of one interval, so that they take bounded memory, and do not go stale. */
struct runtime_answers {
	struct runtime_process *process;
	_Atomic uint32_t references;
	_Atomic bool is_queued;

	struct profile *store; /* names, frames and types */
	struct table classes, places;
	uint32_t classes_answered; /* the first so many */
	VEC(uint32_t) open_places;
};

struct runtime_answers *runtime_answers_create(struct runtime_process *process);
struct runtime_answers *runtime_answers_hold(struct runtime_answers *answers);
void runtime_answers_release(struct runtime_answers *answers);

/* The id of that class here; 0 if it is known to be none, or there are too many. */
uint32_t runtime_answers_ask_class(struct runtime_answers *answers, const struct class_key *key);
void runtime_answers_ask_place(struct runtime_answers *answers, struct runtime_place place,
			       uint64_t time_ns);
bool runtime_answers_are_awaited(struct runtime_answers *answers);

/* Moves the next open questions into the job. False if there are none. */
bool runtime_answers_fill_job(struct runtime_answers *answers, struct runtime_job *job);
/* Takes what follows the runtime_reply to that job, which is untrusted. 0 or -EBADMSG. */
int runtime_answers_take(struct runtime_answers *answers, const struct runtime_job *job,
			 const void *bytes, size_t size);

/* These add what they need to `profile`. The id of an own type, or 0. */
uint32_t runtime_answers_name_object(struct runtime_answers *answers, uint32_t class_id,
				     int32_t offset, struct profile *profile);
/* Gives a site of compiled code its symbol and frames, if they are known. */
void runtime_answers_name_site(struct runtime_answers *answers, struct profile_site *site,
			       uint16_t code_check, struct profile *profile);

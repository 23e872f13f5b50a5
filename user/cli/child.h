/* COMMAND: started first, held until sampling has begun, and run as the user who called sudo. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* A zeroed one is no command, and every call on it does nothing. */
struct child {
	pid_t pid;
	const char *name;
	int socket;
	int status; /* as a shell gives it, once it has ended by itself */
	bool ended;
};

/* Keeps outputs off the program, and off each file that an argument names. */
void child_protect_inputs(char **argv);
/* Call it before blocking signals, since it inherits the mask. 0, or -errno once logged. */
int child_start(struct child *child, char **argv, bool output_to_stderr);
/* Lets it run. 0; or 127 or 126, once logged, if it cannot. */
int child_release(struct child *child);
bool child_has_ended(struct child *child);
/* It has ended, and not by a signal, be that its own or one that its shell reports. */
bool child_has_finished(struct child *child);
/* SIGTERM, and SIGKILL for one that does not end. A child that was never released just exits. */
void child_end(struct child *child);

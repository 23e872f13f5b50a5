#include "top/rescue.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "top/messages.h"
#include "util/alloc.h"

enum {
	PATIENCE_SECONDS = 2
};

static struct {
	pthread_mutex_t lock; /* recursive, as its holder may be the one to crash */
	_Atomic bool is_taken;
	struct termios modes;
	char farewell[256];
	size_t farewell_length;
	struct sigaction earlier[NSIG];
} rescue = { .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

/* It keeps the lock: nothing may be drawn after it, and a second crash must let it finish. */
static void take_over(void)
{
	struct timespec deadline;

	/* The holder may be waiting for a lock of ours, such as malloc's. */
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	pthread_mutex_timedlock(&rescue.lock, &deadline);
	if (atomic_exchange(&rescue.is_taken, false) &&
	    write(STDOUT_FILENO, rescue.farewell, rescue.farewell_length) >= 0)
		tcsetattr(STDOUT_FILENO, TCSAFLUSH, &rescue.modes);
	messages_release();
}

static void on_fatal_signal(int number)
{
	take_over();
	sigaction(number, &rescue.earlier[number], NULL);
	raise(number);
}

int rescue_add_byte(int byte)
{
	if (rescue.farewell_length < sizeof(rescue.farewell))
		rescue.farewell[rescue.farewell_length++] = (char)byte;
	return byte;
}

void rescue_prepare(void)
{
	static const int fatal[] = { SIGSEGV, SIGBUS,  SIGFPE,	SIGILL,	 SIGTRAP, SIGABRT,
				     SIGSYS,  SIGQUIT, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2 };

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		struct sigaction *earlier = &rescue.earlier[fatal[i]];

		sigaction(fatal[i], NULL, earlier);
		if (earlier->sa_handler != SIG_IGN)
			sigaction(fatal[i], &(struct sigaction){ .sa_handler = on_fatal_signal },
				  NULL);
	}
	atexit(take_over);
}

void rescue_note_modes(void)
{
	tcgetattr(STDOUT_FILENO, &rescue.modes);
}

void rescue_set_taken(bool is_taken)
{
	rescue.is_taken = is_taken;
}

void rescue_lock(void)
{
	pthread_mutex_lock(&rescue.lock);
}

void rescue_unlock(void)
{
	pthread_mutex_unlock(&rescue.lock);
}

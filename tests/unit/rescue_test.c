/* Each test ends a child in which a thread keeps drawing, and reads all that it wrote. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "top/messages.h"
#include "top/rescue.h"
#include "util/alloc.h"
#include "util/scope.h"

enum {
	FRAME_US = 5000,
	LINGER_US = 50000,
	CRASHED = 9,
};

static void say(const char *text)
{
	if (write(STDOUT_FILENO, text, strlen(text)) < 0)
		_exit(2);
}

/* The last handler, which gives the other threads time to do harm. */
static void linger(void)
{
	usleep(LINGER_US);
	say("ended");
	_exit(EXIT_FAILURE);
}

static void linger_after_crash(int number)
{
	(void)number;
	usleep(LINGER_US);
	_exit(CRASHED);
}

static void *run_out_of_memory(void *context)
{
	(void)context;
	mem_exhausted();
}

static void *crash(void *context)
{
	raise(SIGUSR1);
	return context;
}

static void draw_until_ended(void *(*end)(void *))
{
	pthread_t thread;

	atexit(linger);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = linger_after_crash }, NULL);
	rescue_add_byte('!');
	rescue_prepare();
	rescue_set_taken(true);
	messages_hold();
	fputs("held\n", stderr);
	for (int threads = 0;;) {
		rescue_lock();
		say("<");
		for (; threads < 2; threads++)
			pthread_create(&thread, NULL, end, NULL);
		usleep(FRAME_US);
		say(">");
		rescue_unlock();
		usleep(FRAME_US);
	}
}

static void assert_ends(void *(*end)(void *), int exit_status, const char *last_words)
{
	scoped_free char *output = NULL;
	int ends[2], status;

	assert_int_equal(pipe(ends), 0);
	fflush(NULL);
	pid_t child = fork();

	if (!child) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		draw_until_ended(end);
	}
	close(ends[1]);
	scoped_file *in = fdopen(ends[0], "r");

	assert_true(getdelim(&output, &(size_t){ 0 }, '\0', in) > 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, W_EXITCODE(exit_status, 0));
	assert_non_null(strstr(output, ">!"));
	assert_string_equal(strchr(output, '!'), last_words);
}

static void two_threads_run_out_of_memory(void **state)
{
	(void)state;
	assert_ends(run_out_of_memory, EXIT_FAILURE, "!held\npgbpf: error: out of memory\nended");
}

static void two_threads_crash(void **state)
{
	(void)state;
	assert_ends(crash, CRASHED, "!held\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_threads_run_out_of_memory),
		cmocka_unit_test(two_threads_crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

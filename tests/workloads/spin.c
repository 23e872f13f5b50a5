/*
 * Works on one small struct for a time, in one of several ways of living.
 * Usage: spin MODE CPU_SECONDS, where MODE is
 *   alone    just that
 *   threads  one thread from the start; another thread and a child process, once stdin has a line
 *   fork     in a child process
 *   orphan   in a thread that outlives the main one
 *   exec     then runs the program in the remaining arguments
 *   load     in each of the libraries in the remaining arguments, which are builds of this file
 *   copy     in memcpy, called from copy_frames()
 *   jit      in generated code, named in a perf map
 */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

struct ticket {
	long number;
#ifdef PADDING
	char padding[PADDING];
#endif
	long punches;
};

static double seconds;

#define PUNCHING(name, step)                                                                       \
	LOOP void name(struct ticket *ticket)                                                      \
	{                                                                                          \
		for (int i = 0; i < 20000; i++)                                                    \
			__atomic_fetch_add(&ticket->punches, step, __ATOMIC_RELAXED);              \
	}

PUNCHING(punch, 1)
PUNCHING(punch_in_old_thread, 2)
PUNCHING(punch_in_new_thread, 3)
PUNCHING(punch_in_child, 4)

LOOP void *work(void *function)
{
	struct ticket *ticket = calloc(1, sizeof(*ticket));

	while (cpu_seconds() < seconds)
		((void (*)(struct ticket *))function)(ticket);
	free(ticket);
	return NULL;
}

static int live_with_threads(void)
{
	pthread_t old, new;

	pthread_create(&old, NULL, work, punch_in_old_thread);
	say_ready();
	getchar();
	if (fork_follower() == 0) {
		work(punch_in_child);
		_exit(0);
	}
	pthread_create(&new, NULL, work, punch_in_new_thread);
	pthread_join(old, NULL);
	pthread_join(new, NULL);
	return wait(NULL) < 0;
}

static int work_in_child(void)
{
	if (fork_follower() == 0) {
		work(punch);
		_exit(0);
	}
	return wait(NULL) < 0;
}

LOOP void copy_frames(void)
{
	static char frames[2][1 << 20];
	volatile size_t bytes = sizeof(frames[0]);

	while (cpu_seconds() < seconds)
		for (int i = 0; i < 16; i++)
			memcpy(frames[i % 2], frames[1 - i % 2], bytes);
}

/* Copies a loop that adds to the word that its argument points to, 65,535 times. */
static int run_generated_code(void)
{
#if defined(__x86_64__)
	/* mov $65535,%ecx; 1: lock incq 8(%rdi); dec %ecx; jnz 1b; ret */
	static const unsigned char loop[] = { 0xb9, 0xff, 0xff, 0,    0,    0xf0, 0x48, 0xff,
					      0x47, 8,	  0xff, 0xc9, 0x75, 0xf7, 0xc3 };
#else
	/* mov x1,#65535; 1: ldr x2,[x0,#8]; add x2,x2,#1; str x2,[x0,#8]; subs x1,x1,#1; b.ne 1b;
	 * ret */
	static const uint32_t loop[] = { 0xd29fffe1, 0xf9400402, 0x91000442, 0xf9000402,
					 0xf1000421, 0x54ffff81, 0xd65f03c0 };
#endif
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	memset(code, 0x90, 64);
	memcpy(code + 64, loop, sizeof(loop));
	mprotect(code, 4096, PROT_READ | PROT_EXEC);
	__builtin___clear_cache(code, code + 4096);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	if (!map)
		return 1;
	fprintf(map, "%lx %zx generated loop\n", (uintptr_t)code + 64, sizeof(loop));
	fclose(map);
	work(code + 64);
	return unlink(path);
}

static int load_in_turn(char **libraries)
{
	for (double each = seconds; *libraries; libraries++) {
		void *library = dlopen(*libraries, RTLD_NOW);
		struct ticket room[2] = { 0 };

		if (!library)
			return 1;
		void (*function)(struct ticket *) = dlsym(library, "punch");

		for (double end = cpu_seconds() + each; cpu_seconds() < end;)
			function(room);
		dlclose(library);
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	seconds = strtod(argv[2], NULL);
	if (strcmp(argv[1], "threads") == 0)
		return live_with_threads();
	say_ready();
	if (strcmp(argv[1], "fork") == 0)
		return work_in_child();
	if (strcmp(argv[1], "orphan") == 0) {
		pthread_create(&(pthread_t){ 0 }, NULL, work, punch);
		pthread_exit(NULL);
	}
	if (strcmp(argv[1], "jit") == 0)
		return run_generated_code();
	if (strcmp(argv[1], "load") == 0)
		return load_in_turn(argv + 3);
	if (strcmp(argv[1], "copy") == 0)
		copy_frames();
	else
		work(punch);
	return strcmp(argv[1], "exec") == 0 ? execv(argv[3], argv + 3) : 0;
}

/*
 * usage: call_chains SECONDS CASE...
 * Each case works for SECONDS of CPU time, under main > outer > middle > inner > its own function.
 * A case with a slash is a build of plugin.c, which is loaded, run and unloaded.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

/* A statement after each call keeps it from becoming a jump. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define FOR_A_WHILE for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)

enum {
	TURNS = 100000,
	CHILDREN = 20,
};

static double seconds;
static const char *name;

LOOP void spin(void)
{
	for (int i = 0; i < TURNS; i++)
		KEEP(i);
}

LOOP void plain(void)
{
	FOR_A_WHILE
	spin();
}

LOOP void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		plain();
	KEEP(depth);
}

LOOP void shallow(void)
{
	recurse(100);
	KEEP(0);
}

LOOP void deep(void)
{
	recurse(1000);
	KEEP(0);
}

LOOP void handler(int number)
{
	plain();
	KEEP(number);
}

LOOP void signalled(void)
{
	signal(SIGUSR1, handler);
	KEEP(raise(SIGUSR1));
}

LOOP void in_kernel(void)
{
	static char bytes[MIB];
	int fd = open("/dev/zero", O_RDONLY);

	FOR_A_WHILE
	KEEP(read(fd, bytes, sizeof(bytes)));
}

/* Most of its time goes to the PLT, and to getting in and out of functions. */
LOOP void short_calls(void)
{
	FOR_A_WHILE
	for (int i = 0; i < TURNS; i++) {
		KEEP(name);
		KEEP(strlen(name));
	}
}

LOOP void allocating(void)
{
	FOR_A_WHILE
	for (int i = 0; i < TURNS / 10; i++) {
		void *block = malloc(2000);

		KEEP(block);
		free(block);
	}
}

/* Code with no file, which keeps a frame pointer and calls its argument. */
LOOP void generated(void)
{
#ifdef __x86_64__
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#elif defined(__powerpc64__)
	/* mflr 0; std 0, 16(1); stdu 1, -32(1); mr 12, 3; mtctr 3; bctrl; and the way back */
	static const uint32_t code[] = {
		0x7c0802a6, 0xf8010010, 0xf821ffe1, 0x7c6c1b78, 0x7c6903a6,
		0x4e800421, 0x38210020, 0xe8010010, 0x7c0803a6, 0x4e800020
	};
#else
	static const uint32_t code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
					 0xd65f03c0 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(plain);
	KEEP(__builtin_frame_address(0)); /* arm64 needs a frame pointer here too */
}

LOOP void *thread_main(void *argument)
{
	plain();
	return argument;
}

LOOP void threaded(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

LOOP void forked(void)
{
	for (int i = 0; i < CHILDREN; i++) {
		if (!fork()) {
			seconds /= CHILDREN;
			plain();
			_exit(0);
		}
		wait(NULL);
	}
}

LOOP void loaded(void)
{
	void *plugin = dlopen(name, RTLD_NOW);
	void (*enter)(void (*)(void)) = dlsym(plugin, "enter");

	printf("%p\n", (void *)enter);
	enter(plain);
	dlclose(plugin);
}

/* Where it may, it keeps another value in the frame pointer's register. */
LOOP void inner(void (*work)(void))
{
#if defined(__x86_64__) && !defined(KEEPS_FRAME_POINTERS)
	__asm__ volatile("mov $8, %%ebp" : : : "rbp");
#endif
	work();
	KEEP(work);
}

/* Its frame has pages that are never touched. */
LOOP void middle(void (*work)(void))
{
	char buffer[20000];

	KEEP(buffer);
	inner(work);
	KEEP(buffer);
}

/* Only the frame pointer tells the size of its frame. */
LOOP void outer(void (*work)(void))
{
	char *buffer = alloca(strlen(name) * 16);

	KEEP(buffer);
	middle(work);
	KEEP(buffer);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*work)(void);
	} cases[] = {
#define CASE(work) { #work, work }
		CASE(plain),	 CASE(shallow),	    CASE(deep),	     CASE(signalled),
		CASE(in_kernel), CASE(allocating),  CASE(generated), CASE(threaded),
		CASE(forked),	 CASE(short_calls),
	};

	seconds = argc > 1 ? atof(argv[1]) : 0;
	for (int i = 2; i < argc; i++) {
		void (*work)(void) = loaded;

		name = argv[i];
		for (size_t k = 0; k < sizeof(cases) / sizeof(*cases); k++)
			work = strcmp(cases[k].name, name) ? work : cases[k].work;
		outer(work);
	}
	return 0;
}

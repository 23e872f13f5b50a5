/*
 * Runs a loop in anonymous memory right below the program, and names it in a perf map. It first
 * prints the map's path. Usage: MODE SECONDS
 *
 *   none     writes no map              exit     writes it as it ends
 *   fork     runs the loop in a child   daemon   the same, and the parent exits
 *   drop     changes to another user    stale    dates the map before its own start
 */
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <utime.h>

#include "workload.h"

extern char program_start[] __asm__("__executable_start");
extern char loop_start[] __asm__("__start_loop"), loop_end[] __asm__("__stop_loop");

__attribute__((section("loop"), used)) static void count_up(volatile long *counter)
{
	for (int i = 0; i < 1000000; i++)
		++*counter;
}

static void write_map(const char *path, const char *code)
{
	FILE *map = fopen(path, "w");

	if (!map)
		exit(1);
	fprintf(map, "%lx %lx jitted_loop\n", (long)code, (long)(loop_end - loop_start));
	fclose(map);
	chmod(path, 0644);
}

int main(int argc, char **argv)
{
	const char *mode = argc == 3 ? argv[1] : "";
	char path[64], *code = mmap(program_start - getpagesize(), getpagesize(),
				    PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	volatile long counter = 0;

	if (code == MAP_FAILED || !*mode)
		return 1;
	memcpy(code, loop_start, loop_end - loop_start);
	__builtin___clear_cache(code, code + (loop_end - loop_start));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	if (strcmp(mode, "none") != 0 && strcmp(mode, "exit") != 0)
		write_map(path, code);
	if (!strcmp(mode, "stale"))
		utime(path, &(struct utimbuf){ time(NULL) - 3600, time(NULL) - 3600 });
	if ((!strcmp(mode, "drop") && setuid(65534)) || (!strcmp(mode, "daemon") && fork()))
		return 0;
	if (!strcmp(mode, "fork") && fork_follower())
		return wait(NULL) < 0;
	puts(path);
	fflush(stdout);
	while (cpu_seconds() < strtod(argv[2], NULL))
		((void (*)(volatile long *))code)(&counter);
	if (!strcmp(mode, "exit"))
		write_map(path, code);
	return 0;
}

/* Forks, executes and maps code without pause, until it is ended. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SELF "/proc/self/exe"
#define MAPPINGS 50

/* Each is announced as code, and none merges with its neighbour. */
static int map_code(void)
{
	int file = open(SELF, O_RDONLY);

	for (int count = 0; count < MAPPINGS; count++)
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED)
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	int status = 0;

	if (argc > 1)
		return map_code();
	while (status == 0) {
		pid_t child = fork();

		if (child == 0) {
			execl(SELF, argv[0], "map", NULL);
			_exit(1);
		}
		if (child < 0 || waitpid(child, &status, 0) < 0)
			break;
	}
	return 1;
}

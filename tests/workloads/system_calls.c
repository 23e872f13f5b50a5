/* Spends its time in the kernel: pipes, sockets, mappings, processes, and opening its own file. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MESSAGE_BYTES = 64,
	MAPPING_BYTES = 1 << 16,
	TURNS_PER_MAPPING = 16,
	TURNS_PER_PROCESS = 512,
};

static long check(long result)
{
	if (result < 0)
		abort();
	return result;
}

static void connect_loopback(int ends[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = (int)check(socket(AF_INET, SOCK_STREAM, 0));
	socklen_t bytes = sizeof(address);

	check(bind(listener, (struct sockaddr *)&address, bytes));
	check(listen(listener, 1));
	check(getsockname(listener, (struct sockaddr *)&address, &bytes));
	ends[1] = (int)check(socket(AF_INET, SOCK_STREAM, 0));
	check(connect(ends[1], (struct sockaddr *)&address, bytes));
	ends[0] = (int)check(accept(listener, NULL, NULL));
	close(listener);
}

static void pass_message(const int ends[2], int poller)
{
	char message[MESSAGE_BYTES] = { 0 };
	struct epoll_event event;

	check(write(ends[1], message, sizeof(message)));
	check(epoll_wait(poller, &event, 1, 0));
	check(read(ends[0], message, sizeof(message)));
}

static void use_file(const char *path)
{
	int fd = (int)check(open(path, O_RDONLY));
	char bytes[MESSAGE_BYTES];
	struct stat status;

	check(fstat(fd, &status));
	check(read(fd, bytes, sizeof(bytes)));
	close(fd);
}

static void use_mapping(void)
{
	char *memory = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	memory[0] = memory[MAPPING_BYTES - 1] = 1;
	munmap(memory, MAPPING_BYTES);
}

static void use_process(void)
{
	if (!check(fork()))
		_exit(0);
	check(wait(NULL));
}

int main(int argc __attribute__((unused)), char **argv)
{
	int channels[3][2], poller = (int)check(epoll_create1(0));

	check(pipe(channels[0]));
	check(socketpair(AF_UNIX, SOCK_STREAM, 0, channels[1]));
	connect_loopback(channels[2]);
	for (int i = 0; i < 3; i++)
		check(epoll_ctl(poller, EPOLL_CTL_ADD, channels[i][0],
				&(struct epoll_event){ .events = EPOLLIN }));
	for (unsigned long turn = 0;; turn++) {
		pass_message(channels[turn % 3], poller);
		use_file(argv[0]);
		if (turn % TURNS_PER_MAPPING == 0)
			use_mapping();
		if (turn % TURNS_PER_PROCESS == 0)
			use_process();
	}
}

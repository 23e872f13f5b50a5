#include "cli/record_loop.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

int record_loop_catch_signals(struct record_loop *loop)
{
	struct sigaction hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGCHLD);
	/* Under nohup it stays ignored. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	loop->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return loop->signal_fd < 0 ? fail(-errno, "cannot catch signals: %s. Raise `ulimit -n`.",
					  strerror(errno))
				   : 0;
}

void record_loop_show(const struct record_loop *loop, const char *text)
{
	if (loop->shows_progress)
		fprintf(stderr, "\r\033[K%s\r", text ? text : "");
}

static void show_progress(const struct record_loop *loop, const struct collector *collector,
			  uint64_t elapsed_ns)
{
	scoped_free char *line =
		str_format("Sampling: %llu s of %s, %s samples. Ctrl-C ends it early.",
			   elapsed_ns / NS_PER_SECOND, format_duration(loop->duration_ns).text,
			   format_count(collector_samples(collector)).text);

	record_loop_show(loop, line);
}

static bool is_asked_to_end(struct record_loop *loop)
{
	struct signalfd_siginfo signal;

	while (read(loop->signal_fd, &signal, sizeof(signal)) == sizeof(signal))
		if (signal.ssi_signo != SIGCHLD)
			return true;
	return child_has_ended(&loop->child);
}

static int wait_ms(const struct collector *collector, uint64_t until_ns)
{
	uint64_t now = now_ns(),
		 left_ms = now < until_ns ? (until_ns - now - 1) / NS_PER_MS + 1 : 0;
	int collector_ms = collector_timeout_ms(collector);

	return left_ms < (uint64_t)collector_ms ? (int)left_ms : collector_ms;
}

int record_loop_run(struct record_loop *loop, struct collector *collector)
{
	struct pollfd waits[] = { { collector_fd(collector), POLLIN, 0 },
				  { loop->signal_fd, POLLIN, 0 } };
	uint64_t start_ns = now_ns(), tick_ns = start_ns, end_ns;

	if (!loop->duration_ns || __builtin_add_overflow(start_ns, loop->duration_ns, &end_ns))
		end_ns = UINT64_MAX;
	for (uint64_t now = start_ns; now < end_ns; now = now_ns()) {
		int error = collector_service(collector);

		if (error)
			return error;
		if (now >= tick_ns) {
			if (collector_targets_gone(collector) || is_asked_to_end(loop))
				break;
			show_progress(loop, collector, now - start_ns);
			tick_ns += NS_PER_SECOND;
		}
		poll(waits, ARRAY_SIZE(waits), wait_ms(collector, end_ns));
		if (waits[1].revents && is_asked_to_end(loop))
			break;
	}
	return 0;
}

#include "cli/record_loop.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

/* `timeout` and sudo can deliver one signal twice. */
#define ECHO_NS (200 * NS_PER_MS)
#define NAMING_GRACE_NS NS_PER_SECOND
/* By then the files are saved, unless something hangs. */
#define SAVING_NS (3 * NS_PER_SECOND)

/* For the signal handler. */
static struct {
	struct symbolizer *_Atomic symbolizer;
	_Atomic uint64_t echo_until_ns, signalled_ns;
} naming;

static sigset_t ending_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* Under nohup it stays ignored. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	return signals;
}

static void cut_naming_short(int number)
{
	uint64_t now = now_ns();

	if (now < naming.echo_until_ns)
		return;
	if (!naming.signalled_ns) {
		naming.signalled_ns = now;
		if (naming.symbolizer)
			symbolizer_set_deadline(naming.symbolizer, now + NAMING_GRACE_NS);
	} else if (now - naming.signalled_ns > SAVING_NS) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void record_loop_watch_naming(const struct record_loop *loop, struct symbolizer *symbolizer)
{
	struct sigaction action = { .sa_handler = cut_naming_short, .sa_flags = SA_RESTART };
	sigset_t signals = ending_signals();

	naming.symbolizer = symbolizer;
	if (!symbolizer)
		return;
	naming.echo_until_ns = loop->signalled_ns + ECHO_NS;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&signals, number) > 0)
			sigaction(number, &action, NULL);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

int record_loop_catch_signals(struct record_loop *loop)
{
	sigset_t caught = ending_signals();

	sigaddset(&caught, SIGCHLD);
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
			loop->signalled_ns = now_ns();
	return loop->signalled_ns || child_has_ended(&loop->child);
}

static int wait_ms(struct collector *collector, uint64_t until_ns)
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

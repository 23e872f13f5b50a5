#include "top/top.h"

#include <errno.h>
#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "top/draw.h"
#include "top/keys.h"
#include "top/messages.h"
#include "top/rescue.h"
#include "top/terminal.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

#define NOTICE_NS (15 * NS_PER_SECOND)

enum {
	EACH_SECOND = -1 /* in place of a descriptor */
};

struct watch {
	struct top *top;
	struct event *event;
	void (*react)(struct top *top, int fd_or_signal);
};

struct top {
	const struct top_options *options;
	struct feed *feed;
	struct view view;
	struct event_base *events;
	VEC(struct watch *) watches;
	uint64_t news_ns, notice_ns; /* when the last of each came */
	bool is_over;
};

static void show_latest(struct top *top)
{
	window_clear(&top->view.window);
	top->view.window = feed_window(top->feed);
	view_requery(&top->view);
}

static void on_news(struct top *top, int fd)
{
	eventfd_t count;

	eventfd_read(fd, &count);
	top->news_ns = now_ns();
	if (!top->view.is_paused)
		show_latest(top);
}

static void on_end(struct top *top, int fd)
{
	(void)fd;
	top->view.has_ended = true;
	if (feed_has_failed(top->feed))
		top->is_over = true;
	else
		log_note("the processes named by --pid have ended.");
}

static void on_message(struct top *top, int fd)
{
	(void)fd;
	if (!messages_read())
		return;
	scoped_free char *lines = str_copy(messages_text());

	*strrchr(lines, '\n') = '\0';
	const char *newline = strrchr(lines, '\n');

	view_set_notice(&top->view, newline ? newline + 1 : lines);
	top->notice_ns = now_ns();
}

static void on_keys(struct top *top, int fd)
{
	(void)fd;
	top->is_over |= terminal_is_gone();
	top->notice_ns = now_ns();
	for (int key; !top->is_over && (key = terminal_key()) != PRESS_NONE;) {
		enum request request = keys_press(&top->view, key);

		if (request == REQUEST_RESUME)
			show_latest(top);
		else if (request == REQUEST_SAVE)
			window_save(&top->view.window, top->options->directory);
		top->is_over = request == REQUEST_QUIT;
	}
}

static void on_signal(struct top *top, int number)
{
	if (number == SIGTSTP)
		terminal_suspend();
	else if (number == SIGWINCH || number == SIGCONT)
		terminal_retake();
	else
		top->is_over = true;
	if (number == SIGCONT)
		top->news_ns = now_ns();
}

/* It only wakes the loop, which draws. */
static void on_second(struct top *top, int fd)
{
	(void)top, (void)fd;
}

static void on_event(int fd_or_signal, short what, void *context)
{
	const struct watch *watch = context;

	(void)what;
	rescue_lock();
	watch->react(watch->top, fd_or_signal);
	rescue_unlock();
}

static int watch(struct top *top, int fd_or_signal, short what, void (*react)(struct top *, int))
{
	static const struct timeval second = { .tv_sec = 1 };
	struct watch *watch = mem_new(struct watch, .top = top, .react = react);

	vec_push(&top->watches, watch);
	watch->event = event_new(top->events, fd_or_signal, what, on_event, watch);
	if (!watch->event || event_add(watch->event, fd_or_signal == EACH_SECOND ? &second : NULL))
		return fail(-ENOMEM, "cannot add to the event loop.");
	return 0;
}

static int watch_all(struct top *top, int messages_fd)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGCONT, SIGWINCH };
	int error = watch(top, feed_end_fd(top->feed), EV_READ, on_end);

	error = error ?: watch(top, feed_news_fd(top->feed), EV_READ | EV_PERSIST, on_news);
	error = error ?: watch(top, messages_fd, EV_READ | EV_PERSIST, on_message);
	error = error ?: watch(top, EACH_SECOND, EV_PERSIST, on_second);
	error = error ?: watch(top, STDIN_FILENO, EV_READ | EV_PERSIST, on_keys);
	for (size_t i = 0; !error && i < ARRAY_SIZE(signals); i++)
		error = watch(top, signals[i], EV_SIGNAL | EV_PERSIST, on_signal);
	return error;
}

static void follow(struct top *top)
{
	uint64_t interval_ns = top->options->feed.interval_ns;

	top->news_ns = now_ns();
	view_requery(&top->view);
	while (!top->is_over) {
		uint64_t now = now_ns();

		top->view.late_ns = now - MIN(now, top->news_ns + interval_ns);
		if (now - top->notice_ns > NOTICE_NS)
			view_set_notice(&top->view, NULL);
		draw(&top->view);
		rescue_unlock();
		event_base_loop(top->events, EVLOOP_ONCE);
		rescue_lock();
	}
}

static int show(struct top *top, int messages_fd)
{
	top->events = event_base_new();
	if (!top->events)
		return fail(-ENOMEM, "cannot create the event loop.");
	int error = watch_all(top, messages_fd) ?: terminal_open();

	if (!error)
		follow(top);
	terminal_close();
	vec_each(each, &top->watches)
		if ((*each)->event)
			event_free((*each)->event);
	vec_free_all(&top->watches);
	event_base_free(top->events);
	view_deinit(&top->view);
	return error;
}

int top_run(struct top_options *options)
{
	struct top top = { .options = options, .view.where = &options->where };
	int error = terminal_find();

	if (error)
		return error;
	int messages_fd = messages_hold();

	if (messages_fd < 0)
		return messages_fd;
	mallopt(M_ARENA_MAX, 1); /* each thread would keep a heap of its own */
	rescue_lock();
	error = feed_start(&options->feed, &top.feed) ?: show(&top, messages_fd);
	messages_release();
	rescue_unlock();
	if (!top.feed)
		return error;
	/* Naming is about to be cut short, and what it then says concerns nobody. */
	log_verbosity = LOG_LEVEL_ERROR;
	return feed_stop(top.feed) ?: error;
}

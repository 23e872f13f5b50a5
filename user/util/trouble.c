#include "util/trouble.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/log.h"

enum {
	MAX_CAUSES = 64,
};

#define QUIET_NS (600 * NS_PER_SECOND)

bool error_is_transient(int error)
{
	switch (error) {
	case -EMFILE:
	case -ENFILE:
	case -ENOMEM:
	case -EAGAIN:
	case -EINTR:
	case -EIO:
	case -ESTALE:
	case -ETIMEDOUT:
	case -ENOTCONN:
		return true;
	default:
		return false;
	}
}

static bool is_news(uint64_t cause)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct told {
		uint64_t cause, quiet_until_ns;
	} told[MAX_CAUSES];
	struct told *unused = NULL;
	bool is_known = false;

	pthread_mutex_lock(&lock);
	for (struct told *at = told; at < told + MAX_CAUSES; at++) {
		if (at->quiet_until_ns <= now_ns())
			unused = at;
		else
			is_known |= at->cause == cause;
	}
	if (unused && !is_known)
		*unused = (struct told){ cause, now_ns() + QUIET_NS };
	pthread_mutex_unlock(&lock);
	return unused && !is_known;
}

void trouble_warn(const char *cause, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	if (!is_news(str_hash(cause, 0)))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_warning("%s", text);
}

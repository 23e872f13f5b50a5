/* Messages for the user, on standard error. Control characters in them are escaped. */
#pragma once

#include <stddef.h>

/* Beside EXIT_FAILURE: what was asked for is wrong. */
enum {
	EXIT_USAGE = 2
};

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_NOTE,
	LOG_LEVEL_DEBUG,
};

/* The least urgent level that is shown; notes by default. */
extern _Atomic enum log_level log_verbosity;

void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Until a call with NULL, this thread's errors go to `message` (the last one wins), unshown. */
void log_capture_errors(char *message, size_t message_bytes);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_note(...) log_write(LOG_LEVEL_NOTE, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Says what failed, on what, and what to try, and yields `error`: `return fail(-EINVAL, ...)`. */
#define fail(error, ...)                                                                           \
	({                                                                                         \
		int failure_ = (error);                                                            \
		log_error(__VA_ARGS__);                                                            \
		failure_;                                                                          \
	})

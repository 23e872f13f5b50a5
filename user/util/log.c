#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

_Atomic enum log_level log_verbosity = LOG_LEVEL_NOTE;

static _Thread_local char *captured;
static _Thread_local size_t captured_bytes;

void log_capture_errors(char *message, size_t message_bytes)
{
	captured = message;
	captured_bytes = message_bytes;
}

void log_write(enum log_level level, const char *format, ...)
{
	static const char *const prefixes[] = { "error: ", "warning: ", "", "debug: " };
	char message[2048], escaped[sizeof(message) * 4], *out = escaped;
	int saved_errno = errno;
	va_list arguments;

	if (level > log_verbosity)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	/* Messages quote names that other processes chose. */
	for (const unsigned char *in = (unsigned char *)message; *in; in++) {
		if (*in < ' ' || *in == 0x7f)
			out += snprintf(out, 5, "\\x%02x", *in);
		else
			*out++ = (char)*in;
	}
	*out = '\0';
	if (captured && level == LOG_LEVEL_ERROR)
		snprintf(captured, captured_bytes, "%s", escaped);
	else
		fprintf(stderr, "pgbpf: %s%s\n", prefixes[level], escaped);
	errno = saved_errno;
}

/* The shape that a name must have before it may leave a reader. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* An ASCII letter or digit, `_`, or one of `others`. */
static inline bool is_identifier_char(char c, const char *others)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '_' || (c && strchr(others, c));
}

static inline bool is_identifier(const char *text, const char *others)
{
	if (*text >= '0' && *text <= '9')
		return false;
	do {
		if (!is_identifier_char(*text, others))
			return false;
	} while (*++text);
	return true;
}

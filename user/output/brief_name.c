#include "output/brief_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "profile/filter.h"
#include "util/scope.h"

enum {
	ROOMY_BYTES = 30
};

/* The '>' that closes the '<' at `open`, or NULL. */
static const char *closing_bracket(const char *open)
{
	int depth = 0;

	for (const char *at = open; *at; at++)
		if ((depth += (*at == '<') - (*at == '>' && at[-1] != '-')) == 0)
			return at;
	return NULL;
}

/* Arguments follow a name. Other brackets are operators, or Rust's "<T as Trait>::f". */
static char *without_arguments(const char *name)
{
	char *brief = mem_alloc(strlen(name) + 1, 1), *out = brief;

	for (const char *at = name; *at; at++) {
		bool opens = *at == '<' && at > name &&
			     (isalnum((unsigned char)at[-1]) || at[-1] == '_');
		const char *close = opens ? closing_bracket(at) : NULL;

		if (close && (size_t)(close - at) >= sizeof("…")) {
			out = stpcpy(out, "<…>");
			at = close;
		} else {
			*out++ = *at;
		}
	}
	return brief;
}

/* Keeps at least the last two parts: a class, and what is in it. */
static const char *without_outer_scopes(const char *name)
{
	for (const char *scope; strlen(name) > ROOMY_BYTES && *name != '<' &&
				(scope = strstr(name, "::")) && strstr(scope + 2, "::");)
		name = scope + 2;
	return name;
}

char *brief_type(const char *name)
{
	if (strlen(name) <= ROOMY_BYTES)
		return str_copy(name);
	const char *bare = type_name_without_tag(name);
	scoped_free char *plain = without_arguments(bare);

	return str_format("%.*s%s", (int)(bare - name), name, without_outer_scopes(plain));
}

static size_t length_without_parameters(const char *symbol)
{
	const char *at = strrchr(symbol, ')');
	int depth = 0;

	/* In "(anonymous namespace)::f" and Go's "pkg.(*T).f", the last brackets are a scope. */
	if (at && (at[1] == ':' || at[1] == '.'))
		return strlen(symbol);
	for (; at && at > symbol; at--)
		if ((depth += (*at == ')') - (*at == '(')) == 0)
			return at - symbol;
	return strlen(symbol);
}

/* glibc has a variant of each string function per kind of CPU: "__memcpy_avx_unaligned_erms". */
static bool is_string_variant(const char *symbol)
{
	return (!fnmatch("__mem*_*", symbol, 0) || !fnmatch("__str*_*", symbol, 0)) &&
	       (strstr(symbol, "_avx") || strstr(symbol, "_evex") || strstr(symbol, "_sse") ||
		strstr(symbol, "_sve") || strstr(symbol, "_generic"));
}

char *brief_function(const char *symbol)
{
	if (is_string_variant(symbol))
		return str_format("%.*s", (int)strcspn(symbol + 2, "_"), symbol + 2);
	scoped_free char *name = str_format("%.*s", (int)length_without_parameters(symbol), symbol);

	return brief_type(name);
}

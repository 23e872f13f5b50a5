#include "cli/function_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "output/brief_name.h"
#include "util/alloc.h"
#include "util/scope.h"

#define ELLIPSIS "…"

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

static bool is_clone_suffix(const char *text)
{
	static const char *const suffixes[] = { ".cold",      ".part",	      ".isra",
						".constprop", ".lto_priv",    ".llvm",
						".abi0",      ".__uniq",      ".specialized",
						"._omp_fn",   ".omp_outlined" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (starts_with(text, suffixes[i]) && strchr(".", text[strlen(suffixes[i])]))
			return true;
	return false;
}

static char *without_clone_suffix(const char *name)
{
	const char *dot = strchrnul(name, '.');

	while (*dot && !is_clone_suffix(dot))
		dot = strchrnul(dot + 1, '.');
	return str_format("%.*s", (int)(dot - name), name);
}

/* "Cart<int>::add(int) const", "<Cart as Shop>::add" and "(*Cart[int]).add" lose all brackets. */
static char *bare_name(const char *name)
{
	char *bare = mem_alloc(strlen(name) + 1, 1), *out = bare;
	const char *skip_at = NULL, *trait = NULL;

	for (const char *at = name; *at && strcmp(at, " const") != 0; at++) {
		bool is_operator = at - name >= 8 && starts_with(at - 8, "operator");
		bool follows_name = at > name && (is_word_byte(at[-1]) || strchr(">])", at[-1]));
		const char *close = strchr("<([", *at) && !is_operator ? closing_bracket(at) : NULL;

		if (at == trait || at == skip_at) {
			at = skip_at;
		} else if (close && follows_name) {
			at = close;
		} else if (close && (*at == '<' || at[1] == '*')) {
			trait = memmem(at, close - at, " as ", strlen(" as "));
			skip_at = close;
			at += at[1] == '*';
		} else {
			*out++ = *at;
		}
	}
	return bare;
}

/* A scope ends in "::" or ".", a Go package's path in "/", and a result's type in a space. */
static bool ends_in(const char *name, const char *typed, int (*compare)(const char *, const char *))
{
	size_t length = strlen(name), typed_length = strlen(typed);

	return typed_length && typed_length <= length &&
	       compare(name + length - typed_length, typed) == 0 &&
	       (length == typed_length || strchr(":./ $", name[length - typed_length - 1]));
}

/* An ellipsis stands for any text. */
static bool matches_cut(const char *name, const char *typed)
{
	scoped_free char *pattern = mem_alloc(strlen(typed) + 1, 2);
	char *out = pattern;

	for (const char *at = typed; *at;) {
		bool is_cut = starts_with(at, ELLIPSIS);

		*out++ = is_cut ? '*' : '\\';
		if (is_cut)
			at += strlen(ELLIPSIS);
		else
			*out++ = *at++;
	}
	return fnmatch(pattern, name, 0) == 0;
}

static bool is_shortened(const char *name, const char *typed)
{
	scoped_free char *brief = brief_function(name);

	return ends_in(name, typed, strcmp) || same_text(brief, typed) ||
	       (strstr(typed, ELLIPSIS) && (matches_cut(name, typed) || matches_cut(brief, typed)));
}

enum name_reading function_name_reading(const char *name, const char *typed)
{
	if (!name)
		return READING_NONE;
	scoped_free char *whole = without_clone_suffix(name);

	if (same_text(name, typed) || same_text(whole, typed))
		return READING_WHOLE;
	if (is_shortened(name, typed) || is_shortened(whole, typed))
		return READING_SHORTENED;
	scoped_free char *bare = bare_name(whole), *typed_bare = bare_name(typed);

	if (ends_in(bare, typed_bare, strcmp))
		return READING_BARE;
	return ends_in(bare, typed_bare, strcasecmp) ? READING_ANY_CASE : READING_NONE;
}

char *function_name_last_part(const char *name)
{
	scoped_free char *whole = without_clone_suffix(name), *bare = bare_name(whole);
	const char *last = bare + strlen(bare);

	while (last > bare && !strchr(":.", last[-1]))
		last--;
	return str_copy(last);
}

#include "output/brief_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "profile/standard_library.h"
#include "profile/type_tag.h"
#include "util/scope.h"
#include "util/vec.h"

enum {
	ROOMY_BYTES = 30
};

/* A name, a number or a star among a template's arguments. */
struct word {
	const char *start, *last_part, *end; /* `last_part` has no scope */
	bool is_kept;
};

typedef VEC(struct word) word_list;

const char *closing_bracket(const char *open)
{
	int close = *open == '<' ? '>' : *open == '(' ? ')' : ']', depth = 0;

	for (const char *at = open; *at; at++)
		if ((depth += (*at == *open) - (*at == close && at[-(at > open)] != '-')) == 0)
			return at;
	return NULL;
}

/* Arguments follow a name. Other brackets are operators, or Rust's "<T as Trait>::f". */
static const char *end_of_arguments(const char *name, const char *at)
{
	bool opens = *at == '<' && at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_');

	return opens ? closing_bracket(at) : NULL;
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

static bool word_is(const struct word *word, const char *const *texts)
{
	size_t length = word->end - word->start;

	while (*texts && (strlen(*texts) != length || memcmp(word->start, *texts, length)))
		texts++;
	return *texts;
}

static void add_words(word_list *words, const char *at, const char *end)
{
	static const char *const fillers[] = { "const",	    "volatile",	 "mut", "dyn",
					       "anonymous", "namespace", NULL };

	while (at < end) {
		struct word word = { at, at, at, false };

		for (; at < end && (is_in_word(*at) || *at == ':'); at++)
			word.last_part = *at == ':' ? at + 1 : word.last_part;
		if (at == word.start && *at++ != '*')
			continue;
		word.end = at;
		if (word.end > word.last_part && !word_is(&word, fillers))
			vec_push(words, word);
	}
}

static word_list words_of(const char *name)
{
	word_list words = { 0 };

	for (const char *at = name, *close; *at; at++)
		if ((close = end_of_arguments(name, at))) {
			add_words(&words, at + 1, close);
			at = close;
		}
	return words;
}

static bool is_users_type(const struct word *word)
{
	static const char *const built_in[] = { "void",	 "bool",   "char",   "short",
						"int",	 "long",   "signed", "unsigned",
						"float", "double", "true",   "false",
						"str",	 "usize",  "isize",  NULL };
	scoped_free char *text = str_format("%.*s", (int)(word->end - word->start), word->start);

	return !word_is(word, built_in) && !isdigit((unsigned char)*text) &&
	       fnmatch("[iuf][0-9]*", text, 0) && !is_standard_type(text);
}

/* A container is known by what it holds. The user's own have that as their first argument. */
static void keep_content(word_list *words, const char *name)
{
	bool is_standard = is_standard_type(name);

	vec_each(word, words)
		if ((is_standard || word == words->items) && is_users_type(word)) {
			word->is_kept = true;
			if (word < vec_last(words) && *word[1].start == '*' &&
			    word[1].start <= word->end + 1)
				word[1].is_kept = true;
			return;
		}
	if (is_standard && words->count && words->items->start[-1] == '<' &&
	    *words->items->end != '<')
		words->items->is_kept = true;
}

static bool same_span(const char *a, const char *a_end, const char *b, const char *b_end)
{
	return a_end - a == b_end - b && !memcmp(a, b, a_end - a);
}

/* False if only signs, qualifiers or further arguments of the other tell the two apart. */
static bool keep_difference(word_list *words, const char *other_name)
{
	word_list others = words_of(other_name);
	bool found = false;

	for (size_t i = 0; i < words->count && !found; i++) {
		struct word *word = &words->items[i];
		const struct word *other = i < others.count ? &others.items[i] : NULL;

		if (other && same_span(word->start, word->end, other->start, other->end))
			continue;
		if (other && same_span(word->last_part, word->end, other->last_part, other->end))
			word->last_part = word->start;
		found = word->is_kept = true;
	}
	vec_free(&others);
	return found;
}

static char *add_kept(char *out, const word_list *words, const char *open, const char *close)
{
	const char *done = open + 1;

	*out++ = '<';
	vec_each(word, words) {
		if (!word->is_kept || word->start < open || word->start > close)
			continue;
		out = stpcpy(out, word->start > done + (*done == ' ') ? "…" : "");
		out = mempcpy(out, word->last_part, word->end - word->last_part);
		done = word->end;
	}
	return stpcpy(out, done < close ? "…>" : ">");
}

/* The next "::" outside any arguments, or NULL. */
static const char *next_scope(const char *name)
{
	for (const char *at = name; *at; at++) {
		if (starts_with(at, "::"))
			return at;
		at = (*at == '(' ? closing_bracket(at) : end_of_arguments(name, at)) ?: at;
	}
	return NULL;
}

/* Keeps at least the last two parts: a class, and what is in it. A library's class needs one. */
static const char *without_outer_scopes(const char *name, bool is_library_class)
{
	/* The scopes in a tuple, a slice or a reference are those of its parts. */
	if (is_library_class && !is_in_word(*name))
		return name;
	for (const char *scope; *name != '<' && (scope = next_scope(name));) {
		if (is_library_class ? memchr(name, '<', scope - name) != NULL
				     : strlen(name) <= ROOMY_BYTES || !next_scope(scope + 2))
			break;
		name = scope + 2;
	}
	return name;
}

static char *shorten(const char *name, const word_list *words, bool is_type)
{
	const char *bare = type_name_without_tag(name);
	scoped_free char *brief = mem_alloc(2 * strlen(name) + sizeof("…"), 2);
	bool is_library_class = is_type && is_standard_type(name);
	char *out = brief;

	for (const char *at = bare; *at; at++) {
		const char *close = end_of_arguments(bare, at);

		if (close && (size_t)(close - at) >= sizeof("…")) {
			out = add_kept(out, words, at, close);
			at = close;
		} else {
			*out++ = *at;
		}
	}
	return str_format("%.*s%s", is_library_class ? 0 : (int)(bare - name), name,
			  without_outer_scopes(brief, is_library_class));
}

static char *brief_alone(const char *name, bool is_type)
{
	if (strlen(name) <= ROOMY_BYTES)
		return str_copy(name);
	word_list words = words_of(name);

	if (is_type || is_standard_type(name))
		keep_content(&words, name);
	char *brief = shorten(name, &words, is_type);

	vec_free(&words);
	return brief;
}

char *brief_type(const char *name)
{
	return brief_alone(name, true);
}

char *brief_via(const char *type, const char *via)
{
	scoped_free char *holder = brief_type(via);

	return str_format("%s via %s", type, type_name_without_tag(holder));
}

/* Up to the arguments: the whole name, and its last part. */
static struct word stem_of(const char *name)
{
	struct word stem = { name, name + strcspn(name, "<"), name + strcspn(name, "<"), false };

	while (stem.last_part > name && is_in_word(stem.last_part[-1]))
		stem.last_part--;
	return stem;
}

char *brief_type_among(const char *name, const char *const *others, size_t count)
{
	scoped_free char *alone = brief_type(name);
	word_list words = words_of(name);
	struct word stem = stem_of(name);
	bool stays_whole = !strcmp(alone, name);

	keep_content(&words, name);
	for (size_t i = 0; i < count && !stays_whole; i++) {
		struct word its = stem_of(others[i]);

		if (!same_span(stem.last_part, stem.end, its.last_part, its.end) ||
		    !strcmp(others[i], name))
			continue;
		scoped_free char *other = brief_type(others[i]);

		if (!strcmp(other, alone))
			stays_whole = !same_span(stem.start, stem.end, its.start, its.end) ||
				      !keep_difference(&words, others[i]);
	}
	char *brief = stays_whole ? str_copy(name) : shorten(name, &words, true);

	vec_free(&words);
	return brief;
}

char *brief_field(const char *path)
{
	char *brief = str_copy(path), *out = brief;

	for (const char *at = path, *dot; at; at = dot ? dot + 1 : NULL) {
		dot = strchr(at, '.');
		size_t length = dot ? (size_t)(dot + 1 - at) : strlen(at) + 1;

		if (!dot || !(starts_with(at, "_M_") || (starts_with(at, "__") && dot[-1] == '_')))
			out = mempcpy(out, at, length);
	}
	return brief;
}

static size_t length_without_parameters(const char *symbol)
{
	const char *at = strrchr(symbol, ')');
	int depth = 0;

	/* In "(anonymous namespace)::f" and Go's "pkg.(*T).f", the last brackets are a scope. */
	if (at && (at[1] == ':' || at[1] == '.'))
		return strlen(symbol);
	/* In "run<main::{lambda()#1}>" and "drop<(u8, u8)>", they are inside an argument. */
	if (at && strcspn(at, ">}]") < strcspn(at, "<{["))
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

	return brief_alone(name, false);
}

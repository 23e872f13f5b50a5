#include "process/java_command.h"

#include <ctype.h>
#include <string.h>

#include "util/alloc.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	MOST_COMMAND_BYTES = 256 << 10, /* a class path can fill half of it */
};

/* The launcher's options whose value may be the next word. */
static bool takes_value(const char *word)
{
	static const char *const options[] = {
		"-cp",
		"-classpath",
		"--class-path",
		"-p",
		"--module-path",
		"--upgrade-module-path",
		"--add-modules",
		"--limit-modules",
		"--add-exports",
		"--add-opens",
		"--add-reads",
		"--patch-module",
		"--enable-native-access",
		"--source",
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (same_text(word, options[i]))
			return true;
	return false;
}

static bool names_module(const char *word)
{
	return same_text(word, "-m") || same_text(word, "--module");
}

/* A file of arguments, or an option of a later launcher that may take a value. */
static bool is_unclear(const char *word)
{
	return word[0] == '@' ||
	       (starts_with(word, "--") && !strchr(word, '=') && !takes_value(word) &&
		!names_module(word) && !same_text(word, "--enable-preview"));
}

/* As a package's class, a jar or a source file is named, and hardly a value's word. */
static bool is_surely_code(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && ((islower((unsigned char)*name) && isupper((unsigned char)dot[1])) ||
		       same_text(dot, ".jar") || same_text(dot, ".war") || same_text(dot, ".java"));
}

/* Whether none of the words could be a class, a file or an option. */
static bool are_plain(const char *words, const char *words_end)
{
	for (const char *at = words; at < words_end; at++)
		if (isupper((unsigned char)*at) || *at == '.' || *at == '-' || *at == '@')
			return false;
	return true;
}

/*
 * A JVM takes the second word of an unquoted -Dpassword=Two Words for its class, and is sampled
 * while it fails. So the word must look like a class or a file, and no -jar may follow it. Right
 * after free text, it must also be the only word that can be meant, or leave no doubt.
 */
static bool may_be_main(const char *before, const char *word, const char *words_end)
{
	static const char jar[] = "\0-jar";
	const char *name = basename(word);
	bool follows_value =
		strchr(before, '=') && !starts_with(before, "-XX:") && !starts_with(before, "--");

	return (strchr(name, '.') || isupper((unsigned char)*name)) && !strpbrk(name, " =:;,") &&
	       !memmem(word, words_end - word, jar, sizeof(jar)) &&
	       (!follows_value || is_surely_code(name) ||
		are_plain(word + strlen(word), words_end));
}

const char *java_main_of(const char *words, size_t bytes)
{
	const char *words_end = words + bytes, *before = "";
	bool is_passed_over = true; /* the first is the launcher */

	/* A script may be called java too, and the process may since have run another program. */
	if (!memchr(words, 0, bytes) || !same_text(basename(words), "java"))
		return NULL;
	for (const char *word = words, *end; (end = memchr(word, 0, words_end - word));
	     before = word, word = end + 1) {
		if (is_unclear(word))
			return NULL;
		if (!is_passed_over && starts_with(word, "--module="))
			return basename(strchr(word, '=') + 1);
		if (!is_passed_over && word[0] != '-')
			return names_module(before) || may_be_main(before, word, words_end)
				       ? basename(word)
				       : NULL;
		is_passed_over = !is_passed_over && takes_value(word);
	}
	return NULL;
}

char *java_service_name(uint32_t pid)
{
	scoped_free char *words = mem_resize(NULL, MOST_COMMAND_BYTES, 1);
	int bytes = file_read_text(words, MOST_COMMAND_BYTES, "/proc/%u/cmdline", pid);
	const char *name = bytes > 0 ? java_main_of(words, bytes) : NULL;

	return name && *name ? str_format("java:%.200s", name) : NULL;
}

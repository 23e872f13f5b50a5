#include "util/alloc.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

#include "util/log.h"

void mem_exhausted(void)
{
	/* Threads run out together, and a second exit() would cut the first one's handlers short.
	 */
	static pthread_mutex_t only_first = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&only_first);
	log_error("out of memory");
	exit(EXIT_FAILURE);
}

static void *or_exit(void *memory)
{
	if (!memory)
		mem_exhausted();
	return memory;
}

void *mem_alloc(size_t count, size_t item_bytes)
{
	return or_exit(calloc(count ? count : 1, item_bytes));
}

void *mem_resize(void *memory, size_t count, size_t item_bytes)
{
	return or_exit(reallocarray(memory, count ? count : 1, item_bytes));
}

void *mem_copy(const void *memory, size_t bytes)
{
	return memcpy(mem_resize(NULL, bytes, 1), memory, bytes);
}

/* glibc would raise this threshold to the size of each such block that is freed. */
void mem_return_large_blocks(void)
{
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
	mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

char *str_copy(const char *text)
{
	return text ? or_exit(strdup(text)) : NULL;
}

char *str_vformat(const char *format, va_list arguments)
{
	char *text;

	return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *str_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = str_vformat(format, arguments);
	va_end(arguments);
	return text;
}

uint64_t str_hash(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed);
}

FILE *mem_stream(char **bytes, size_t *size)
{
	return or_exit(open_memstream(bytes, size));
}

bool str_can_be_typed(const char *word)
{
	for (const char *at = word; at && *at; at++)
		if (*at < ' ' || *at > '~' || *at == '`')
			return false;
	return word && *word && !strstr(word, "  ");
}

char *str_shell_word(const char *text)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@";
	char *word;
	size_t size;

	if (*text && !text[strspn(text, plain)])
		return str_copy(text);
	FILE *out = mem_stream(&word, &size);

	fputc('\'', out);
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fputc(*text, out);
	fputc('\'', out);
	fclose(out);
	return word;
}

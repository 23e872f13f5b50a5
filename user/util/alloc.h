/* Memory and strings. Running out of memory ends the program with a message. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* For a library that could not allocate. */
void mem_exhausted(void) __attribute__((noreturn));
/* Zeroed memory for `count` items. */
void *mem_alloc(size_t count, size_t item_bytes) __attribute__((returns_nonnull));
void *mem_resize(void *memory, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
void *mem_copy(const void *memory, size_t bytes) __attribute__((returns_nonnull));
/* A new `type` with these members, and zeros for the rest. */
#define mem_new(type, ...) ((type *)mem_copy(&(type){ __VA_ARGS__ }, sizeof(type)))
/* From now on, a large block goes back to the system when it is freed, and leaves no hole. */
void mem_return_large_blocks(void);
/* NULL gives NULL. */
char *str_copy(const char *text);
char *str_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *str_vformat(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));
/* Whether it is printed as it is, even between backquotes in a paragraph. */
bool str_can_be_typed(const char *word);
/* As one word for a shell: in quotes if it needs them. */
char *str_shell_word(const char *text) __attribute__((returns_nonnull));
/* NULL counts as "". */
uint64_t str_hash(const char *text, uint64_t seed);
/* As open_memstream(). */
FILE *mem_stream(char **bytes, size_t *size) __attribute__((returns_nonnull));

/* False for NULL. */
static inline bool starts_with(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* NULL counts as "". */
static inline bool same_text(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "") == 0;
}

/* The words for the values of vocabulary.h, as reports, options and SQL views spell them. */
#pragma once

#include <stddef.h>

struct words {
	const char *const *names; /* by value; NULL where the value means unknown */
	size_t count;
};

extern const struct words op_words, address_words, page_from_words, backing_words, page_miss_words,
	type_miss_words, level_words, snoop_words, answer_words, tlb_words, source_words,
	unit_words, loss_words, arch_words, pattern_words, kernel_work_words, type_from_words,
	locality_words;

/* NULL for unknown, and "other" for a value that a later version added. */
const char *word_of(const struct words *words, unsigned int value);
/*
 * The value, or -EINVAL after logging "unknown WHAT", a near miss and the choices. Case is ignored,
 * and '_' and ' ' pass for '-'.
 */
int word_parse(const struct words *words, const char *what, const char *text);

#define WORDS(...)                                                                                 \
	{                                                                                          \
		(const char *const[]){ __VA_ARGS__ },                                              \
			sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *)              \
	}

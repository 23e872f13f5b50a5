/* Interned strings: equal text has one id. A zeroed pool is empty. Text never moves. */
#pragma once

#include <stdint.h>

#include "util/vec.h"

typedef uint32_t name_id; /* 0 stands for NULL: unknown */

struct names {
	VEC(char *) texts;
	struct name_slot *slots;
	size_t slot_count;
	VEC(char *) blocks;
	char *spare; /* the unused end of the last block */
	size_t spare_bytes, text_bytes;
};

name_id names_add(struct names *names, const char *text);
/* 0 if the pool lacks it. */
name_id names_find(const struct names *names, const char *text);
void names_clear(struct names *names);

static inline const char *names_text(const struct names *names, name_id id)
{
	return id ? names->texts.items[id - 1] : NULL;
}

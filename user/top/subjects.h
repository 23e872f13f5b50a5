/* What a row of each level stands for, and what it is called. */
#pragma once

#include "analysis/hot_data.h"

enum level {
	TOP_SERVICES,
	TOP_DATA,
	TOP_FIELDS,
	TOP_CODE,
};

/* Those of the groups that the functions below take. */
struct key_list subject_keys(void);

/* The same for all groups of one row, in any window. Never 0. */
uint64_t subject_id(enum level level, const struct key_value *values);
/* Not yet made safe. With `is_brief` it is shortened by its structure. The caller frees it. */
char *subject_name(enum level level, const struct key_value *values, bool is_brief);
/* False if its name only says what is not known. */
bool subject_is_known(enum level level, const struct key_value *values);
/* The highest level below that says something of it. Code gives itself. */
enum level subject_next_level(enum level level, const struct key_value *values);

/* The kernel's memory, or what its code accessed at an unknown address. */
bool is_kernel_data(const struct key_value *values);

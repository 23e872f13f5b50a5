/*
 * The bytes of its type that the code around an access touches too, sampled or not. A site keeps
 * them as a name, which the sites of one path share: "0+16 64+16 ?128+8".
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

struct companion {
	uint64_t offset, bytes;
	bool is_certain; /* it is accessed whenever the site runs, and not only on some branch */
};

typedef VEC(struct companion) companion_list;

/* Sorts the list, and joins ranges that meet. The caller frees the text. */
char *companions_format(companion_list *companions);
/* Takes the next one from an untrusted text, which may be NULL. False at its end. */
bool companions_next(const char **text, struct companion *companion);

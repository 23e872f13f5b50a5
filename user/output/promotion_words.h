/* What a promotion's text and its JSON share. */
#pragma once

#include "output/promotion_output.h"

struct skip_words {
	const char *member, *words;
};

extern const struct skip_words skip_words[SKIP_COUNT];

/* Of the limit that was short of room, for the caller to free. NULL for the machine's. */
char *promotion_short_cgroup(const struct promotion_target *target);
/* Each once. The caller frees them all. */
sentence_list promotion_warnings(const struct promotion *promotion,
				 const struct promotion_target *target);

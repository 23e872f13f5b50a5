/* The conditions of --where. A zeroed filter, or a NULL one, matches everything. */
#pragma once

#include "profile/keys.h"
#include "profile/type_tag.h"

struct condition {
	enum key key;
	bool negated;
	char *text;		/* the value as typed */
	struct key_value value; /* parsed */
};

struct filter {
	VEC(struct condition) conditions;
};

/* Adds "KEY=VALUE" or "KEY!=VALUE". 0, or -EINVAL once logged. */
int filter_add(struct filter *filter, const char *text);
void filter_clear(struct filter *filter);
/* enum profile_part and enum sample_choice: what it needs. */
unsigned int filter_parts(const struct filter *filter);
/* Whether it selects the same accesses among the timer's samples and a PMU's. */
bool filter_can_join(const struct filter *filter);
bool filter_matches(const struct filter *filter, const struct profile *profile,
		    const struct profile_row *row);
/* For regions and cache lines: judges the conditions on who, and with a site those on it too. */
bool filter_matches_owner(const struct filter *filter, const struct profile *profile,
			  uint32_t process, uint32_t site);

/* Whether a user who typed "order" or "Cart" may mean "struct order" or "class shop::Cart". */
bool type_name_matches(const char *name, const char *typed);

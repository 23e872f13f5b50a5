/* The part of a script that gives the access at the end of one way, and its address. */
#pragma once

#include "insn/formula.h"

struct way_traits {
	bool is_one_of_many; /* so the script must say where the access is, and may test it */
	uint8_t flags;	     /* enum way_flag */
};

/* Begins a way whose path ends with an access. False if that has no address. */
bool way_add_access(struct script *script, const struct function *function, const struct path *path,
		    const struct way_traits *traits);

/* Two compile units that share these types, for every way of shipping debug info. */
#pragma once

struct order {
	long price, quantity;
	struct order *next;
};

struct level {
	char name[24];
	struct level *below;
};

struct level *walk_levels(struct level *level, long steps);

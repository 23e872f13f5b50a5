#include "two_units.h"

__attribute__((noinline)) struct level *walk_levels(struct level *level, long steps)
{
	while (steps--)
		level = level->below;
	return level;
}

/* A finder that looks for debug files on this machine itself, with no worker between. */
#pragma once

#include <unistd.h>

#include "symbolize/places.h"

static inline int local_open(void *places, enum place place, uint32_t index, const char *name)
{
	return places_open(places, &(struct asker){ .root_fd = -1, .owner = geteuid() }, place,
			   index, name);
}

static inline void local_warn(void *context, const char *text)
{
	(void)context, (void)text;
}

static inline const struct finder *local_finder(void)
{
	static struct finder finder = { .open = local_open, .warn = local_warn };

	if (!finder.context)
		finder.context = places_create(&(struct symbolizer_options){ 0 }, -1);
	return &finder;
}

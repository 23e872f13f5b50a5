/* What changed among a folder's snapshots, and when. */
#pragma once

#include "analysis/chronicle.h"

enum change_kind {
	CHANGE_RESTART,	   /* its levels are as those of the next */
	CHANGE_HUGE_PAGES, /* their share of a service's samples that have a page size */
	CHANGE_CAME,
	CHANGE_WENT, /* it ended, or fell idle */
	CHANGE_LOAD, /* as the last two: cores, or where the unit is not time, a share of the host
		      */
	CHANGE_DATA, /* its share of the service */
};

/* Snapshots in a row. */
struct change_side {
	uint64_t since_unix_ns, until_unix_ns;
	double level; /* shares run from 0 to 1. NAN where a restart's is unknown */
};

/* It happened between the end of `old` and the start of `new`, give or take a snapshot. */
struct change {
	enum change_kind kind;
	const char *host, *service, *data; /* the chronicle's. `data` is only for CHANGE_DATA */
	struct change_side old, new;
	bool is_over;	   /* after `new`, the old level came back */
	bool is_noise;	   /* a restart left the level as it was, as far as can be told */
	uint32_t restarts; /* with CHANGE_RESTART: how many it stands for, itself the last */
	double size;	   /* the load that it concerns */
};

typedef VEC(struct change) change_list;

enum {
	CHANGES_FEWEST_STEPS = 4
};

/*
 * Finishes the chronicle, and fills `changes`, the largest first. False if no host has the steps
 * that it takes to tell a change from an ordinary swing.
 */
bool changes_find(struct chronicle *chronicle, change_list *changes);

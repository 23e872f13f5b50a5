/* The rows of one level, among the samples of the rows that were opened on the way there. */
#pragma once

#include "top/subjects.h"

enum {
	DEEPEST_PATH = TOP_CODE + 1
};

struct path {
	size_t count;
	struct {
		enum level level;
		uint64_t id;
	} steps[DEEPEST_PATH];
};

enum ranking_order {
	BY_SHARE,
	BY_BASE_PAGES,
	BY_HUGE_PAGES,
	BY_SCATTERED,
	BY_NAME,
	RANKING_ORDERS,
};

struct ranked {
	uint64_t id;

	char *name, *whole_name; /* as the terminal shows them */
	bool is_known;
	enum level next_level;
	struct totals totals;
	uint64_t weights[BY_NAME]; /* by which each order goes */
	/* By page size, locality and TLB result. A service's leave out the kernel's memory. */
	struct query *accesses;
	struct table parts; /* what is inside it; see ranked_hottest() */
};

struct ranking {
	struct table all; /* of struct ranked */
	VEC(const struct ranked *) rows;
	struct totals total; /* of all */
	uint64_t sizes;	     /* of pages, each as page_size_bit() */
};

bool path_holds(const struct path *path, const struct key_value *values);

/* `data` has subject_keys(). */
void ranking_init(struct ranking *ranking, const struct query *data, const struct path *path,
		  enum level level);
void ranking_deinit(struct ranking *ranking);
/* Adds a row with no samples and these names, unless it has that row. */
void ranking_keep(struct ranking *ranking, const struct ranked *row);
/* Fills `rows` with those whose names hold `text`, in either case. */
void ranking_sort(struct ranking *ranking, enum ranking_order order, const char *text);

/* Whether the rows of a level are known by their hottest data, and not by a field or by code. */
static inline bool is_known_by_data(enum level level)
{
	return level == TOP_SERVICES || level == TOP_CODE;
}

/* The brief name of the heaviest data or code in it, or NULL. The caller frees it. */
char *ranked_hottest(const struct ranked *row, const struct query *data, enum level level);

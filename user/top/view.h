/* All that the screen shows: a window of samples, and where the user has gone in it. */
#pragma once

#include "top/ranking.h"
#include "top/window.h"

enum {
	TYPED_BYTES = 256
};

/* One level that is open. */
struct place {
	enum level level;
	/* Only its id, names and next level. Until a key chooses one it is the first row. */
	struct ranked selected;
	bool is_chosen;
	char filter[TYPED_BYTES];
	size_t first_shown;
	size_t name_width; /* it only grows, so that the columns stay put */
	uint64_t sizes;	   /* likewise */
};

enum mode {
	MODE_ROWS,
	MODE_FILTER, /* the two prompts */
	MODE_WHERE,
	MODE_HELP, /* the pages of text */
	MODE_DETAILS,
	MODE_MESSAGES,
};

struct view {
	struct window window;
	struct filter *where;
	struct query *data;	/* of those two */
	struct ranking ranking; /* of that, at the last place */
	struct place places[DEEPEST_PATH];
	size_t depth;  /* the index of the last place */
	size_t cursor; /* the index of its selected row */
	enum ranking_order order;

	enum mode mode;
	char typed[TYPED_BYTES]; /* with MODE_WHERE */
	char *details;		 /* kept, since they take a query */
	size_t first_line;	 /* of a page of text */
	bool is_paused, has_ended;
	uint64_t late_ns; /* for how long new figures have been overdue */
	char *notice;	  /* shown until the next key */
};

void view_deinit(struct view *view);
/* After a change of the window, or of `where`. */
void view_requery(struct view *view);
/* After a change of the order, or of the filter. */
void view_sort(struct view *view);
void view_set_notice(struct view *view, const char *text);

static inline struct place *view_place(struct view *view)
{
	return &view->places[view->depth];
}

/* Within one piece of data, all code has the same hottest data. */
static inline bool view_tells_hottest(const struct view *view)
{
	return view->depth < TOP_FIELDS || view->places[view->depth].level != TOP_CODE;
}

/* NULL if there is no row. */
const struct ranked *view_selected(const struct view *view);
/* The selected rows of the first `count` places. */
struct path view_path(const struct view *view, size_t count);
void view_move(struct view *view, long rows);
/* Lists the selected row's samples at a lower level. */
void view_open(struct view *view, enum level level);
void view_back(struct view *view);

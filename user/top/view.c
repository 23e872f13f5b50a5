#include "top/view.h"

#include <sys/param.h>

static void forget_selection(struct place *place)
{
	free(place->selected.name);
	free(place->selected.whole_name);
	place->selected = (struct ranked){ 0 };
}

void view_deinit(struct view *view)
{
	for (size_t i = 0; i <= view->depth; i++)
		forget_selection(&view->places[i]);
	ranking_deinit(&view->ranking);
	query_destroy(view->data);
	window_clear(&view->window);
	free(view->details);
	free(view->notice);
}

const struct ranked *view_selected(const struct view *view)
{
	return view->ranking.rows.count ? view->ranking.rows.items[view->cursor] : NULL;
}

static void select_row(struct view *view, size_t index)
{
	struct place *place = view_place(view);

	view->cursor = index;
	free(view->details);
	view->details = NULL;
	const struct ranked *row = view_selected(view);

	if (!row)
		return;
	forget_selection(place);
	place->selected = (struct ranked){ .id = row->id,
					   .name = str_copy(row->name),
					   .whole_name = str_copy(row->whole_name),
					   .next_level = row->next_level };
}

void view_sort(struct view *view)
{
	struct place *place = view_place(view);
	size_t index = 0;

	ranking_sort(&view->ranking, view->order, place->filter);
	for (size_t i = 0; place->is_chosen && i < view->ranking.rows.count; i++)
		if (view->ranking.rows.items[i]->id == place->selected.id)
			index = i;
	select_row(view, index);
}

struct path view_path(const struct view *view, size_t count)
{
	struct path path = { .count = count };

	for (size_t i = 0; i < count; i++) {
		path.steps[i].level = view->places[i].level;
		path.steps[i].id = view->places[i].selected.id;
	}
	return path;
}

static void rank(struct view *view)
{
	struct place *place = view_place(view);
	struct path path = view_path(view, view->depth);

	ranking_deinit(&view->ranking);
	ranking_init(&view->ranking, view->data, &path, place->level);
	/* Else a key that was meant for it would open another. */
	if (place->is_chosen)
		ranking_keep(&view->ranking, &place->selected);
	place->sizes |= view->ranking.sizes;
	view_sort(view);
}

void view_requery(struct view *view)
{
	query_destroy(view->data);
	view->data = window_query(&view->window, subject_keys(), view->where);
	rank(view);
}

void view_set_notice(struct view *view, const char *text)
{
	free(view->notice);
	view->notice = str_copy(text);
}

void view_move(struct view *view, long rows)
{
	long last = (long)view->ranking.rows.count - 1;

	if (last < 0)
		return;
	view_place(view)->is_chosen = true;
	select_row(view, MAX(0, MIN((long)view->cursor + rows, last)));
}

void view_open(struct view *view, enum level level)
{
	if (!view_selected(view) || level <= view_place(view)->level)
		return;
	view_move(view, 0);
	view->places[++view->depth] = (struct place){ .level = level };
	rank(view);
}

void view_back(struct view *view)
{
	if (!view->depth)
		return;
	forget_selection(&view->places[view->depth--]);
	rank(view);
}

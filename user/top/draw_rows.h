/* The table of the view's rows. */
#pragma once

#include "top/view.h"

/* Draws its titles at `line`, and under them up to `count` rows, with the selected one. */
void draw_rows(struct view *view, size_t line, size_t count);

/* Lays the view out on the terminal, whatever its size. */
#pragma once

#include "top/view.h"

/* It also scrolls the view as far as it must. */
void draw(struct view *view);
/* How many rows fit; at least 1. */
size_t draw_body_lines(void);

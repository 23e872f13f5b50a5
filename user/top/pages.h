/* The pages of text: help, the details of a row, and messages. */
#pragma once

#include "top/view.h"

/* That of the view's mode, in lines of any length. */
const char *page_text(struct view *view);

/* What each key does. */
#pragma once

#include "top/view.h"

/* What the view cannot do by itself. */
enum request {
	REQUEST_NONE,
	REQUEST_RESUME,
	REQUEST_SAVE,
	REQUEST_QUIT,
};

/* `key` is from terminal_key(). */
enum request keys_press(struct view *view, int key);

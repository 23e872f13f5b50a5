/*
 * Holds back standard error, whoever writes to it, while the screen is up. If that is no terminal,
 * it also gets each message at once. For one thread, except where it says otherwise.
 */
#pragma once

#include <stdbool.h>

/* Returns the descriptor that calls for messages_read() when it is readable, or -errno once logged.
 */
int messages_hold(void);
/* Whether there was a new line. */
bool messages_read(void);
/* The lines so far, or the latest of very many. One that was repeated has only its last place. */
const char *messages_text(void);
/* Gives standard error back, and writes them there. Any thread or signal handler may call it. */
void messages_release(void);

/*
 * Restores the terminal and prints the held messages when any thread crashes or calls exit().
 * ncurses must not be called then.
 */
#pragma once

#include <stdbool.h>

/* Adds to the bytes that restore the screen. It fits tputs(). */
int rescue_add_byte(int byte);
/* Catches exit() and the fatal signals. */
void rescue_prepare(void);
/* The terminal's present modes are those to restore. */
void rescue_note_modes(void);
/* Whether the terminal needs restoring. */
void rescue_set_taken(bool is_taken);
/*
 * Around each use of the terminal or the held messages, which a rescue by another thread must not
 * cut into. Once a rescue has begun, rescue_lock() does not return.
 */
void rescue_lock(void);
void rescue_unlock(void);

/* How much memory the worker holds, and giving some back. */
#pragma once

#include "debuginfo/binary.h"

size_t heap_bytes(void);
long fault_count(void);
/* Gives back all that it can, after work that needed much. */
void trim_now(struct binary *binary);
/* Drops the pages of the binary that are mapped, once they are many; sooner if the heap is large.
 */
void trim_now_and_then(struct binary *binary);

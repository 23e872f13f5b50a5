/*
 * Mappings as they were announced, in one block. Most processes are never sampled, so theirs are
 * only written down. A zeroed log is empty.
 */
#pragma once

#include "process/address_space.h"

struct area_log {
	char *bytes;
	uint32_t used, capacity;
};

/* `area->file` is not kept. */
void area_log_add(struct area_log *log, const struct area *area);
/* Steps through it from a `*position` of 0. The area's name lasts as long as the log. */
bool area_log_next(const struct area_log *log, uint32_t *position, struct area *area);
void area_log_clear(struct area_log *log);

/* Who is whose parent, as /proc shows it now. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

typedef VEC(uint32_t) pid_list;

struct lineage_entry {
	uint32_t parent_pid, pid;
};

/* Sorted by parent. The caller frees it. */
typedef VEC(struct lineage_entry) lineage;

/* This reads a file for each process of the machine. */
lineage lineage_read(void);
/* Appends its descendants, parents first. Never this process, nor those below it. */
void lineage_add_descendants(const lineage *all, uint32_t pid, pid_list *pids);
/* The first in the line of its parents that run its executable now, or itself. */
uint32_t lineage_founder(uint32_t pid);
/* A process and those of its descendants that run its executable. The caller frees them. */
pid_list lineage_family(const lineage *all, uint32_t founder_pid);
/* Of that family. 0 if it is not known. */
uint64_t lineage_page_table_bytes(const lineage *all, uint32_t founder_pid);

/* The kernel's own top page table, where its addresses are not in every process's. */
#pragma once

#include "arch/host.h"

/* Where the kernel's image has that table. */
enum table_place {
	TABLE_BEFORE_DATA,
	TABLE_AFTER_DATA,
};

/*
 * No pointer leads to init_mm, but it is linked between two variables that pointers do lead to. So
 * only the kernel's own data is read. 0 unless exactly one record there can be it.
 */
uint64_t init_mm_table(const struct walk_probe *probe, enum table_place place);

/* Which work on memory a sample in the kernel is part of. */
#pragma once

#include "vocabulary.h"

/* What a sample in one function stands for. */
struct function_work {
	unsigned char alone;	/* enum kernel_work */
	unsigned char in_fault; /* where BPF saw that a fault was being handled */
};

/* `symbol` may be NULL. */
struct function_work kernel_work_of_function(const char *symbol);
/* All that some of the kernel's threads do is one kind of work. */
enum kernel_work kernel_work_of_thread(const char *comm);

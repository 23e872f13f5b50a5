/* Asks a worker which package has a binary's debug info, and remembers the answers. */
#pragma once

#include "symbolize/worker_call.h"

/* table_clear() it. */
struct table known_packages_create(void);
/* `call` has the file. The name lasts until the next call; NULL if no package is known. */
const char *package_find(struct table *known, struct worker_call call, struct worker_link *link,
			 const char *build_id);

/* The processes of a profile by service, as each service runs by the profile's end. */
#pragma once

#include "profile/siblings.h"

/* All processes of one host that have one value of the `service` key. */
struct service {
	name_id host, name;

	struct totals totals;
	uint64_t superseded_samples; /* of families that a restart has replaced; not in `totals` */
	uint64_t first_unix_ns, last_unix_ns;
	uint64_t duration_ns;	      /* for which its host was sampled between those */
	uint64_t page_table_bytes;    /* 0 if they were not measured */
	bool has_current, has_others; /* among its processes */
};

struct service_member {
	struct service *service; /* NULL if it has no samples, or was superseded */
	uint32_t stand_in;	 /* the id of the process that it is pooled with; else its own */
	bool is_current; /* it still ran at the end; where none did, those of the last run count */
	struct totals totals;
};

struct services {
	struct table all;		/* of struct service */
	struct service_member *members; /* by process id */
};

void services_init(struct services *services, const struct profile *profile);
void services_deinit(struct services *services);

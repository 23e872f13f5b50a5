#pragma once

#include <sqlite3.h>

#include "profile/snapshot.h"

/*
 * Checks each record of an open snapshot of `file_bytes` and adds it to `profile`. 0; 1 if the
 * snapshot lies outside the period; or -EBADMSG, with the request's problem set.
 */
int snapshot_load_tables(sqlite3 *db, size_t file_bytes, struct snapshot_request *request,
			 struct profile *profile);

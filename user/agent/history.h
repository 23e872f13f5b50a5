/* Names snapshots, and finds out which of a folder's files are its own. */
#pragma once

#include "agent/journal.h"

/* HOST-TIME.pgbpf, or HOST-TIME_SERIAL.pgbpf from a serial of 2 on. For the caller to free. */
char *history_name(const char *host, int64_t started, uint64_t serial);

/*
 * Reads the folder's journal, less the snapshots that are gone, for `host` to write next. Returns,
 * in the order of their names, the snapshots of `host` that it lacks and that no other journal
 * accounts for.
 */
journal_entries history_read(struct journal *journal, int folder_fd, const char *host);

/* Whether the file is a snapshot, and no link to one. */
bool history_is_snapshot(int folder_fd, const char *name);

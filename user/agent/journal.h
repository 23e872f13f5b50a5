/*
 * A dot file in a snapshot folder that lists what was written there, in order, and when. Names
 * cannot say that: host names change and clocks jump. The file is named after the folder's inode,
 * so a copy of it in another folder claims nothing, and after /etc/machine-id, so machines that
 * share a folder have one each. Those with no id of their own share one, and it tells them apart by
 * the turns that their host names take. Losing it loses no snapshot.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/names.h"

/* The clocks at one moment, in seconds. */
struct clocks {
	int64_t steady; /* the folder's own, which never jumps; ages are measured on it */
	int64_t wall, uptime;
	char boot_id[40];
	bool after_long_gap; /* the last restart came with a gap that was too long to believe */
};

struct journal_entry {
	char *name;
	int64_t steady; /* at the snapshot's start */

	/* Not in the file. */
	int64_t started; /* as the name has it */
	uint64_t serial, bytes;
	bool is_spared; /* another writer's */
};

typedef VEC(struct journal_entry) journal_entries;

/* A turn is a row of snapshots under one host name. They count from 1. */
struct journal_writer {
	char host[HOST_NAME_MAX + 1];
	int64_t first_turn, last_turn;
};

/* A zeroed one is empty. */
struct journal {
	journal_entries entries;	    /* oldest first; some may be gone from the folder */
	VEC(struct journal_writer) writers; /* by their last turn */
	struct clocks clocks;		    /* at the last write, if `exists` */
	bool exists;
	bool needs_rewrite; /* the file lacks something, so adding to it is not enough */
	size_t lines;
	char name[96];
	size_t folder_length; /* of the start of `name`; the machine's id follows */
};

/* Replaces `journal` with the folder's own. Damaged lines are passed over. */
void journal_read(struct journal *journal, int folder_fd);
/* If `file` is the journal of another machine or folder, adds the snapshots that it lists. */
void journal_read_foreign(const struct journal *own, int folder_fd, const char *file,
			  struct names *snapshots);
/* Records the clocks, and `next` unless it is NULL. A failure is logged, and mended next time. */
void journal_write(struct journal *journal, int folder_fd, const char *folder,
		   const struct journal_entry *next);
/* Begins a turn of `host`, unless it has the last. `wrote_before`: it has unlisted snapshots. */
void journal_take_turn(struct journal *journal, const char *host, bool wrote_before);
/* Whether `writer` shares the folder with the last writer, and is not just its earlier name. */
bool journal_is_other_writer(const struct journal *journal, const struct journal_writer *writer);
void journal_clear(struct journal *journal);
void journal_entries_free(journal_entries *entries);

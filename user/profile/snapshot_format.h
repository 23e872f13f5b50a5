/* What the reader and the writer of snapshots agree on, besides schema.h. */
#pragma once

#define SNAPSHOT_APPLICATION_ID 0x70674250 /* "pgBP" */
/* Adding a table or a column keeps the version: readers pass over what they do not know. */
#define SNAPSHOT_FORMAT 1
#define SNAPSHOT_NAMES_TABLE "raw_names"
#define SNAPSHOT_LAYOUTS_TABLE "raw_layouts"

/* Limits on what is read. */
#define SNAPSHOT_MOST_BYTES (1ULL << 30)
#define SNAPSHOT_MOST_LAYOUT_BYTES (128 << 20) /* once inflated */
#define SNAPSHOT_LONGEST_NAME (1 << 16)
#define SNAPSHOT_LONGEST_CHAIN 1024 /* of callers, or of inlined frames */

/* Expressions for the views. */
#define SQL_NAME(id) "(SELECT text FROM raw_names WHERE id=" id ")"
#define SQL_SIZE(shift) "1<<nullif(" shift ",0)"
#define SQL_LESS_ONE(stored) "nullif(" stored ",0)-1"
/* 2048 is MAPPING_THREAD_STACK. */
#define SQL_MAPPING "CASE WHEN m.flags&2048 THEN '[stack]' ELSE " SQL_NAME("m.name") " END"
#define SQL_TIME "strftime('%Y-%m-%dT%H:%M:%SZ',u.start_unix_ns/1000000000,'unixepoch')"

/* The statements that create the documented views, for the caller to free. */
char *snapshot_views_sql(void);

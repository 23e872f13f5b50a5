/* Points in time, as people type them. What could mean two things is refused. */
#pragma once

#include <stdint.h>

/*
 * Reads any of these, in local time unless a zone follows:
 *   "now", or an age before `now_unix_ns`: "90", "2h", "2 hours ago"
 *   "2026-01-31T09:00:00Z", "2026/01/31 09:00 UTC", "20260131", "20260131090000"
 *   "09:00" (today), "yesterday", "yesterday 9pm"
 *   a Unix time in s, ms, us or ns: "1769850000", "@1769850000.5"
 * NULL, or a sentence that says what is wrong and what to type.
 */
const char *parse_time(const char *typed, uint64_t now_unix_ns, uint64_t *unix_ns);
/* What is unclear about a span that may be months long, as "6M" is. NULL if nothing is. */
const char *long_span_problem(const char *text);

/* Durations, sizes, counts and times, as people type them and as we print them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each parser returns 0, -EINVAL or -ERANGE, and says nothing. Case does not matter. */

/* "1", "yes", "y", "true", "on"; "0", "no", "n", "false", "off". */
int parse_flag(const char *text, bool *flag);
/* "30" (seconds), "500ms", "30s", "1.5m", "1h30m", "7d", "2 weeks". */
int parse_duration(const char *text, uint64_t *ns);
/* "4096", "4k", "2M", "2Mi", "2MiB", "2mb", "1.5G": all powers of 1024. */
int parse_size(const char *text, uint64_t *bytes);
/* "4000", "4,000", "4_000", "4k", "1.5M", "0x40": powers of 1000, and whole. */
int parse_count(const char *text, uint64_t *count);

/* Returned by value, so that it can be used in place: printf("%s", format_size(bytes).text). */
struct short_text {
	char text[32];
};

struct short_text format_size(uint64_t bytes);	    /* 512, 4K, 2M, 1.5G */
struct short_text format_count(uint64_t count);	    /* 14,970 */
struct short_text format_duration(uint64_t ns);	    /* 250 ms, 30 s, 1.5 min, 24 h */
struct short_text format_time(uint64_t unix_ns);    /* 2026-01-31T09:00:00Z */
struct short_text format_percent(double percent);   /* 41%, 2.5%, <0.1%; "-" for 0 */
struct short_text format_address(uint64_t address); /* 0x7f3a00000000 */

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

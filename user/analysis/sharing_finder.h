/* Inside the sharing analysis: what all its steps use. */
#pragma once

#include "analysis/sharing.h"
#include "analysis/sharing_place.h"
#include "profile/turns.h"

enum {
	WATCHED_BYTES = 64, /* that struct line_changes is about */
	WORD_BYTES = 8,
};

struct line_finder {
	const struct profile *profile;
	struct sharing *sharing;
	uint64_t total_weight;
	struct table callers, stores; /* so that no line has to go through all rows */
};

static inline enum snoop snoop_of_evidence(enum sharing_evidence evidence)
{
	return evidence == EVIDENCE_PEER ? SNOOP_PEER : SNOOP_HITM;
}

static inline const struct profile_site *site_or_none(const struct profile *profile, uint32_t id)
{
	static const struct profile_site unknown;

	return id ? table_at(&profile->sites, id) : &unknown;
}

/* A PMU reports the load of a read-modify-write as a load; the instruction tells the rest. */
static inline bool access_writes(const struct profile *profile,
				 const struct profile_line_access *access)
{
	return access->op == OP_STORE || access->op == OP_RMW ||
	       site_or_none(profile, access->site)->op == OP_RMW;
}

static inline byte_mask changes_in_line(const struct profile_line_access *access,
					uint32_t line_bytes)
{
	return (byte_mask)access->changes.bytes << (access->address % line_bytes & WATCHED_BYTES);
}

static inline byte_mask bytes_of_field(const struct sharing_field *field)
{
	uint32_t bytes = field->bytes ?: 1;

	return (bytes < 128 ? ((byte_mask)1 << bytes) - 1 : ~(byte_mask)0) << field->offset;
}

static inline bool field_is_written(const struct sharing_field *field)
{
	return field->counts.stores || field->was_changed;
}

static inline struct line_watches watches_of(const struct sharing_line *line)
{
	const struct sharing_counts *counts = &line->counts;

	return (struct line_watches){ counts->totals.samples, counts->late, counts->watched,
				      counts->changed };
}

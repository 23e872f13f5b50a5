/* The packets of Arm's Statistical Profiling Extension, as records of sampled operations. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spe_record {
	uint64_t ip, address, physical_address; /* 0 where the record has none */
	uint64_t timestamp;			/* in ticks of the system counter, or 0 */
	uint64_t events;
	uint32_t tid; /* in the initial PID namespace */
	uint32_t latency_cycles;
	uint16_t source; /* its meaning depends on the core */
	uint8_t operation;
	bool is_access, has_tid, has_source;
};

/* Reads one stretch of trace, which starts at a record. Set `bytes` and `size`; zero the rest. */
struct spe_cursor {
	const uint8_t *bytes;
	size_t size, position;
	uint64_t damaged_records; /* skipped: cut short, or with a packet that does not exist */
};

/* False at the end of the stretch. */
bool spe_next(struct spe_cursor *cursor, struct spe_record *record);

/* The record of an access as a data-source word. `midr` names the core; 0 if that is unknown. */
uint64_t spe_data_source(const struct spe_record *record, uint64_t midr);

#include "source/spe.h"

#include <string.h>

enum {
	HEADER_PAD = 0x00,
	HEADER_END = 0x01,
	HEADER_TIMESTAMP = 0x71,
	HEADER_LOAD_OR_STORE = 0x49,
};

enum address_index {
	ADDRESS_OF_INSTRUCTION = 0,
	ADDRESS_OF_DATA = 2,
	ADDRESS_PHYSICAL = 3,
};

enum {
	COUNTER_TOTAL_LATENCY = 0
};

#define ADDRESS_BITS ((1ULL << 56) - 1)

struct packet {
	uint8_t header; /* the second byte of an extended header */
	uint8_t index;
	uint64_t payload;
};

static bool is_extended(uint8_t header)
{
	return (header & 0xfc) == 0x20;
}

/* The architecture gives every header from 0x40 a payload, so unknown packets can be skipped. */
static bool has_payload(uint8_t header)
{
	return header >= 0x40;
}

static void skip_alignment(struct spe_cursor *cursor, uint8_t first_byte)
{
	size_t alignment = 2U << (first_byte & 0xf);

	cursor->position = (cursor->position + alignment - 1) & ~(alignment - 1);
	if (cursor->position > cursor->size)
		cursor->position = cursor->size;
}

/* False for a packet that is cut short or malformed. Always moves on. */
static bool read_packet(struct spe_cursor *cursor, struct packet *packet)
{
	uint8_t first = cursor->bytes[cursor->position++];

	*packet = (struct packet){ .header = first, .index = first & 7 };
	if (is_extended(first)) {
		if (cursor->position == cursor->size)
			return false;
		packet->header = cursor->bytes[cursor->position++];
		packet->index = (first & 3) << 3 | (packet->header & 7);
		if (packet->header == HEADER_PAD)
			skip_alignment(cursor, first);
	}
	if (!has_payload(packet->header))
		return packet->header <= HEADER_END;
	size_t payload_bytes = 1U << (packet->header >> 4 & 3);

	if (payload_bytes > cursor->size - cursor->position) {
		cursor->position = cursor->size;
		return false;
	}
	memcpy(&packet->payload, cursor->bytes + cursor->position, payload_bytes);
	cursor->position += payload_bytes;
	return true;
}

/* The top byte holds a tag or the exception level. Bit 55 tells the kernel's half. */
static uint64_t virtual_address(uint64_t payload)
{
	return payload & 1ULL << 55 ? payload | ~ADDRESS_BITS : payload & ADDRESS_BITS;
}

static void apply_address(const struct packet *packet, struct spe_record *record)
{
	if (packet->index == ADDRESS_OF_INSTRUCTION)
		record->ip = virtual_address(packet->payload);
	else if (packet->index == ADDRESS_OF_DATA)
		record->address = virtual_address(packet->payload);
	else if (packet->index == ADDRESS_PHYSICAL)
		record->physical_address = packet->payload & ADDRESS_BITS;
}

static void apply_packet(const struct packet *packet, struct spe_record *record)
{
	uint8_t header = packet->header;

	if ((header & 0xf8) == 0xb0) {
		apply_address(packet, record);
	} else if ((header & 0xf8) == 0x98 && packet->index == COUNTER_TOTAL_LATENCY) {
		record->latency_cycles = packet->payload;
	} else if ((header & 0xcf) == 0x42) {
		record->events = packet->payload;
	} else if ((header & 0xcf) == 0x43) {
		record->source = packet->payload;
		record->has_source = true;
	} else if ((header & 0xfc) == 0x64) {
		record->tid = packet->payload;
		record->has_tid = true;
	} else if (header == HEADER_LOAD_OR_STORE) {
		record->operation = packet->payload;
		record->is_access = true;
	} else if (header == HEADER_TIMESTAMP) {
		record->timestamp = packet->payload;
	}
}

bool spe_next(struct spe_cursor *cursor, struct spe_record *record)
{
	bool started = false, damaged = false;
	struct packet packet;

	*record = (struct spe_record){ 0 };
	while (cursor->position < cursor->size) {
		if (!read_packet(cursor, &packet)) {
			started = damaged = true;
			continue;
		}
		started |= packet.header != HEADER_PAD;
		apply_packet(&packet, record);
		if (packet.header != HEADER_END && packet.header != HEADER_TIMESTAMP)
			continue;
		if (!damaged && record->ip)
			return true;
		cursor->damaged_records++;
		started = damaged = false;
		*record = (struct spe_record){ 0 };
	}
	cursor->damaged_records += started;
	return false;
}

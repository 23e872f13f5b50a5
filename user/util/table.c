#include "util/table.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "util/alloc.h"

static uint32_t slot_mask(const struct table *table)
{
	return table->capacity * 2 - 1;
}

static uint32_t home_slot(const struct table *table, const void *key)
{
	return XXH3_64bits(key, table->key_bytes) & slot_mask(table);
}

/* The slot that holds this key, or the empty one where it belongs. */
static uint32_t *find_slot(const struct table *table, const void *key)
{
	for (uint32_t at = home_slot(table, key);; at = (at + 1) & slot_mask(table)) {
		uint32_t id = table->slots[at];

		if (!id || memcmp(table_at(table, id), key, table->key_bytes) == 0)
			return &table->slots[at];
	}
}

static void grow(struct table *table)
{
	table->capacity = table->capacity ? table->capacity * 2 : 8;
	table->records = mem_resize(table->records, table->capacity, table->record_bytes);
	free(table->slots);
	table->slots = mem_alloc((size_t)table->capacity * 2, sizeof(*table->slots));
	for (uint32_t id = 1; id <= table->count; id++)
		*find_slot(table, table_at(table, id)) = id;
}

void table_clear(struct table *table)
{
	free(table->records);
	free(table->slots);
	*table = (struct table){ .record_bytes = table->record_bytes,
				 .key_bytes = table->key_bytes };
}

void *table_find(const struct table *table, const void *key)
{
	return table->count ? table_at(table, *find_slot(table, key)) : NULL;
}

void *table_put(struct table *table, const void *key, bool *added)
{
	char *record = table_find(table, key);

	if (added)
		*added = !record;
	if (record)
		return record;
	if (table->count == table->capacity)
		grow(table);
	record = table->records + (size_t)table->count * table->record_bytes;
	*find_slot(table, key) = table->count + 1;
	table->count++;
	memcpy(record, key, table->key_bytes);
	memset(record + table->key_bytes, 0, table->record_bytes - table->key_bytes);
	return record;
}

uint32_t table_intern(struct table *table, const void *record)
{
	bool added;
	void *stored = table_put(table, record, &added);

	if (added)
		memcpy(stored, record, table->record_bytes);
	return table_id(table, stored);
}

/* Empties a slot, and moves up the entries that had probed past it. */
static void close_gap(struct table *table, uint32_t gap)
{
	uint32_t mask = slot_mask(table);

	for (uint32_t at = (gap + 1) & mask; table->slots[at]; at = (at + 1) & mask) {
		uint32_t home = home_slot(table, table_at(table, table->slots[at]));

		if (((at - home) & mask) >= ((at - gap) & mask)) {
			table->slots[gap] = table->slots[at];
			gap = at;
		}
	}
	table->slots[gap] = 0;
}

void table_remove(struct table *table, const void *key)
{
	if (!table->count)
		return;
	uint32_t *slot = find_slot(table, key);
	uint32_t id = *slot;

	if (!id)
		return;
	close_gap(table, slot - table->slots);
	if (id != table->count) {
		const void *last = table_at(table, table->count);

		*find_slot(table, last) = id;
		memcpy(table_at(table, id), last, table->record_bytes);
	}
	table->count--;
}

void table_remove_if(struct table *table, bool (*drop)(void *record, void *context), void *context)
{
	for (uint32_t id = table->count; id > 0; id--) {
		void *record = table_at(table, id);

		if (drop(record, context))
			table_remove(table, record);
	}
}

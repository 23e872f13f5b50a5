#include "util/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#define XXH_INLINE_ALL /* keys are short, so the call would cost as much as the hash */
#include <xxhash.h>

#include "util/alloc.h"

static uint32_t slot_mask(const struct table *table)
{
	return table->capacity * 2 - 1;
}

/* Most keys are one word, for which a constant size spares two calls. */
static inline uint32_t hash_of(const struct table *table, const void *key)
{
	return table->key_bytes == 8 ? XXH3_64bits(key, 8) : XXH3_64bits(key, table->key_bytes);
}

static inline bool is_same_key(const struct table *table, const void *a, const void *b)
{
	return table->key_bytes == 8 ? memcmp(a, b, 8) == 0 : memcmp(a, b, table->key_bytes) == 0;
}

/* An id needs only the mask's bits. The rest of a slot holds hash bits, to spare comparisons. */
static uint32_t id_in(const struct table *table, uint32_t slot)
{
	return slot & slot_mask(table);
}

static uint32_t slot_for(const struct table *table, uint32_t hash, uint32_t id)
{
	return (hash & ~slot_mask(table)) | id;
}

/* The slot that holds this key, or the empty one where it belongs. */
static inline uint32_t *find_slot(const struct table *table, const void *key, uint32_t hash)
{
	uint32_t mask = slot_mask(table);

	for (uint32_t at = hash & mask;; at = (at + 1) & mask) {
		uint32_t slot = table->slots[at];

		if (!slot || (!((slot ^ hash) & ~mask) &&
			      is_same_key(table, table_at(table, slot & mask), key)))
			return &table->slots[at];
	}
}

static void resize(struct table *table, uint32_t capacity)
{
	table->capacity = capacity;
	table->records = mem_resize(table->records, table->capacity, table->record_bytes);
	free(table->slots);
	table->slots = mem_alloc((size_t)table->capacity * 2, sizeof(*table->slots));
	/* The slots of a large table miss the cache, so many are fetched at once. */
	for (uint32_t done = 0, mask = slot_mask(table), hashes[32]; done < table->count;) {
		uint32_t count = MIN(table->count - done, ARRAY_SIZE(hashes));

		for (uint32_t i = 0; i < count; i++) {
			hashes[i] = hash_of(table, table_at(table, done + i + 1));
			__builtin_prefetch(&table->slots[hashes[i] & mask], 1);
		}
		for (uint32_t i = 0; i < count; i++) {
			uint32_t at = hashes[i];

			while (table->slots[at & mask])
				at++;
			table->slots[at & mask] = slot_for(table, hashes[i], ++done);
		}
	}
}

void table_reserve(struct table *table, uint32_t count)
{
	uint32_t capacity = 8;

	while (capacity < count)
		capacity *= 2;
	if (capacity > table->capacity)
		resize(table, capacity);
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
	if (!table->count)
		return NULL;
	return table_at(table, id_in(table, *find_slot(table, key, hash_of(table, key))));
}

void *table_put(struct table *table, const void *key, bool *added)
{
	uint32_t hash = hash_of(table, key);
	uint32_t *slot = table->capacity ? find_slot(table, key, hash) : NULL;

	if (added)
		*added = !slot || !*slot;
	if (slot && *slot)
		return table_at(table, id_in(table, *slot));
	if (!slot || table->count == table->capacity) {
		table_reserve(table, table->count + 1);
		slot = find_slot(table, key, hash);
	}
	char *record = table->records + (size_t)table->count * table->record_bytes;

	*slot = slot_for(table, hash, ++table->count);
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
		uint32_t home =
			hash_of(table, table_at(table, id_in(table, table->slots[at]))) & mask;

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
	uint32_t *slot = find_slot(table, key, hash_of(table, key));
	uint32_t id = id_in(table, *slot);

	if (!id)
		return;
	close_gap(table, slot - table->slots);
	if (id != table->count) {
		const void *last = table_at(table, table->count);
		uint32_t hash = hash_of(table, last);

		*find_slot(table, last, hash) = slot_for(table, hash, id);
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

/*
 * A hash table of fixed-size records, stored densely in insertion order. A record starts with its
 * key, which is compared as bytes: give keys no padding. Ids count from 1, so 0 can mean "none".
 * Adding may move the records; removing gives the last record the id of the removed one.
 */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct table {
	uint32_t record_bytes, key_bytes;
	uint32_t count, capacity;
	char *records;
	uint32_t *slots; /* ids, open addressing; twice `capacity` of them */
};

/* Under ASan, a key with padding ends the program. Only gcc can tell where padding is. */
#if defined(__SANITIZE_ADDRESS__) && __has_builtin(__builtin_clear_padding)
#define UNPADDED_KEY(type, bytes)                                                                  \
	({                                                                                         \
		type probe_;                                                                       \
                                                                                                   \
		memset(&probe_, 0xff, sizeof(probe_));                                             \
		__builtin_clear_padding(&probe_);                                                  \
		assert(!memchr(&probe_, 0, bytes) && "the key of " #type " has padding");          \
		(bytes);                                                                           \
	})
#else
#define UNPADDED_KEY(type, bytes) (bytes)
#endif

#define TABLE_KEYED(type, bytes)                                                                   \
	((struct table){ .record_bytes = sizeof(type), .key_bytes = UNPADDED_KEY(type, bytes) })
/* An empty table of `type`, whose key is all that precedes the member `first_value`. */
#define TABLE(type, first_value) TABLE_KEYED(type, offsetof(type, first_value))
/* An empty table whose records are all key. */
#define TABLE_SET(type) TABLE_KEYED(type, sizeof(type))

/* Declares `item`, a `type *` to each record in turn. */
#define table_each(type, item, table)                                                              \
	for (type *item = (type *)(table)->records;                                                \
	     item && item < (type *)(table)->records + (table)->count; item++)

/* Frees the memory and leaves an empty table of the same type. */
void table_clear(struct table *table);
/* Makes room for `count` records in all, which spares regrowing. */
void table_reserve(struct table *table, uint32_t count);
void *table_find(const struct table *table, const void *key);
/* The record with this key, added with zeroed values if it is new. `added` may be NULL. */
void *table_put(struct table *table, const void *key, bool *added);
/* The id of the record with this one's key; the whole record is copied in if it is new. */
uint32_t table_intern(struct table *table, const void *record);
void table_remove(struct table *table, const void *key);
/* Removes the records for which `drop` is true. It may release what they own. */
void table_remove_if(struct table *table, bool (*drop)(void *record, void *context), void *context);

/* NULL for id 0. */
static inline void *table_at(const struct table *table, uint32_t id)
{
	return id ? table->records + (size_t)(id - 1) * table->record_bytes : NULL;
}

static inline uint32_t table_id(const struct table *table, const void *record)
{
	return (size_t)((const char *)record - table->records) / table->record_bytes + 1;
}

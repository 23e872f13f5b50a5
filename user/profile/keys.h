/* The keys that rows are grouped and selected by, and their values. */
#pragma once

#include "profile/profile.h"
#include "profile/words.h"
#include "util/units.h"

enum key {
	KEY_TIME,
	KEY_HOST,
	KEY_CGROUP,
	KEY_CONTAINER,
	KEY_POD,
	KEY_COMM,
	KEY_PID,
	KEY_DSO,
	KEY_SYMBOL,
	KEY_SYMOFF,
	KEY_CALLER,
	KEY_SRCLINE,
	KEY_CODE_PAGE_SIZE,
	KEY_TYPE,
	KEY_FIELD,
	KEY_OFFSET,
	KEY_CACHELINE,
	KEY_VARIABLE,
	KEY_MAPPING,
	KEY_PAGE_SIZE,
	KEY_PAGE_SIZE_FROM,
	KEY_TLB_PAGE_SIZE,
	KEY_BACKING,
	KEY_NODE,
	KEY_ADDRESS,
	KEY_OP,
	KEY_LEVEL,
	KEY_HIT,
	KEY_REMOTE,
	KEY_HOPS,
	KEY_TLB,
	KEY_SNOOP,
	KEY_LOCKED,
	KEY_TYPE_MISS,
	KEY_PAGE_MISS,
	KEY_COUNT,
};

/* How the members of a key's values are used. */
enum value_kind {
	VALUE_TEXT,   /* text */
	VALUE_TYPE,   /* text; number is the layout's hash */
	VALUE_LINE,   /* text is a file, and number a line in it */
	VALUE_PLACE,  /* text is a function, and number an offset in it */
	VALUE_WORD,   /* number, in the key's words */
	VALUE_NUMBER, /* number */
	VALUE_SIZE,   /* number, in bytes */
	VALUE_FLAG,   /* number, 0 or 1 */
	VALUE_TIME,   /* number, in Unix seconds */
};

static inline bool value_has_text(enum value_kind kind)
{
	return kind <= VALUE_PLACE;
}

struct key_value {
	bool known;
	const char *text;
	uint64_t number;
};

struct key_info {
	const char *name;  /* canonical, as in JSON */
	const char *title; /* of its column */
	enum value_kind kind;
	unsigned int parts; /* enum profile_part: what it needs loaded, besides the rows */
	const struct words *words;
};

extern const struct key_info key_infos[KEY_COUNT];

struct key_list {
	size_t count;
	enum key items[KEY_COUNT];
};

#define KEYS(...)                                                                                  \
	((struct key_list){ sizeof((enum key[]){ __VA_ARGS__ }) / sizeof(enum key),                \
			    { __VA_ARGS__ } })

/* Appends "type, Field,sym", with perf's names too, once each. 0, or -EINVAL once logged. */
int key_list_parse(struct key_list *keys, const char *text);
bool key_list_has(const struct key_list *keys, enum key key);
unsigned int key_list_parts(const struct key_list *keys);

/* The record that a key's value comes from. */
enum key_owner {
	OWNER_PROCESS,
	OWNER_SITE,
	OWNER_ROW,
};

enum key_owner key_owner_of(enum key key);
/* That of the run with this id, or the usual 64 where it is not known. */
uint64_t profile_cache_line_bytes(const struct profile *profile, uint32_t run);

/* Its text belongs to the profile. */
struct key_value key_value_of(enum key key, const struct profile *profile,
			      const struct profile_row *row);
/* As people read it, for the caller to free; NULL if it is unknown. Not yet made safe. */
char *key_value_format(enum key key, struct key_value value);
/* For qsort. Unknown comes last. */
int key_value_compare(struct key_value a, struct key_value b);

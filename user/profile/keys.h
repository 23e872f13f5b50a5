/* The keys that rows are grouped and selected by, and their values. keys.def defines them. */
#pragma once

#include "profile/profile.h"
#include "profile/words.h"
#include "util/units.h"

enum key {
#define KEY(id, ...) KEY_##id,
#include "profile/keys.def"
#undef KEY
	KEY_COUNT,
};

/* The `data` of an address in no mapping that is known. */
#define UNKNOWN_MAPPING "[unknown]"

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

/* The record that a key's value comes from. */
enum key_owner {
	OWNER_PROCESS,
	OWNER_SITE,
	OWNER_DATA, /* profile_row_data() */
	OWNER_ROW,
};

enum key_topic {
	TOPIC_WHO,
	TOPIC_CODE,
	TOPIC_DATA,
	TOPIC_PAGE,
	TOPIC_ACCESS,
	TOPIC_UNKNOWN,
	TOPIC_COUNT,
};

/* What --where takes for a text, besides all of it. */
enum key_shorthand {
	SHORTHAND_NONE,
	SHORTHAND_TYPE,	     /* with no tag or scope */
	SHORTHAND_CGROUP,    /* with or without the mount point */
	SHORTHAND_ID,	     /* its first 12 characters or more */
	SHORTHAND_FUNCTION,  /* with no parameters */
	SHORTHAND_FILE_NAME, /* the last component of a path */
	SHORTHAND_PATH,	     /* a path that ends in it */
	SHORTHAND_DATA,	     /* with no tag, or the last component of a path */
};

struct key_info {
	const char *name;  /* canonical, as in JSON */
	const char *title; /* of its column */
	enum key_topic topic;
	enum value_kind kind;
	enum key_owner owner;
	struct key_value (*read)(const struct profile *profile, const struct profile_row *row);
	const char *sql;

	unsigned int parts;	   /* enum profile_part: what it needs loaded, besides the rows */
	const struct words *words; /* with VALUE_WORD */
	enum key_shorthand shorthand;
	bool is_optional;	/* no value means that there is none, not that it is unknown */
	bool needs_pmu;		/* only a memory PMU's samples have it */
	bool differs_by_source; /* the timer and a PMU give one access different values */
	bool not_in_samples;	/* --samples never has it */
};

extern const struct key_info key_infos[KEY_COUNT];

struct key_list {
	size_t count;
	enum key items[KEY_COUNT];
};

#define KEYS(...)                                                                                  \
	((struct key_list){ sizeof((enum key[]){ __VA_ARGS__ }) / sizeof(enum key),                \
			    { __VA_ARGS__ } })

/* perf's names. */
extern const struct key_alias {
	const char *name;
	struct key_list keys;
} key_aliases[5];

/* Appends the key, unless the list has it. */
void key_list_add(struct key_list *keys, enum key key);
/* Appends "type, Field,sym", with perf's names too, once each. 0, or -EINVAL once logged. */
int key_list_parse(struct key_list *keys, const char *text);
/* Whether they group the timer's samples of an access with a PMU's. */
bool key_list_can_join(const struct key_list *keys);
bool key_list_has(const struct key_list *keys, enum key key);
/* enum profile_part and enum sample_choice: what grouping or selecting by it needs. */
unsigned int key_parts(enum key key);
unsigned int key_list_parts(const struct key_list *keys);

/* That of the run with this id, or the usual 64 where it is not known. */
uint64_t profile_cache_line_bytes(const struct profile *profile, uint32_t run);

/* Its text belongs to the profile. */
static inline struct key_value key_value_of(enum key key, const struct profile *profile,
					    const struct profile_row *row)
{
	return key_infos[key].read(profile, row);
}

/* As people read it, for the caller to free; NULL if it is unknown. Not yet made safe. */
char *key_value_format(enum key key, struct key_value value);
/* For qsort. Unknown comes last. */
int key_value_compare(struct key_value a, struct key_value b);

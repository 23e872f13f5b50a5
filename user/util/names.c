#include "util/names.h"

#include <string.h>
#include <xxhash.h>

static uint32_t *find_slot(const struct names *names, const char *text)
{
	size_t mask = names->slot_count - 1;

	for (size_t at = XXH3_64bits(text, strlen(text)) & mask;; at = (at + 1) & mask) {
		name_id id = names->slots[at];

		if (!id || strcmp(names_text(names, id), text) == 0)
			return &names->slots[at];
	}
}

static void grow(struct names *names)
{
	names->slot_count = names->slot_count ? names->slot_count * 2 : 64;
	free(names->slots);
	names->slots = mem_alloc(names->slot_count, sizeof(*names->slots));
	for (size_t i = 0; i < names->texts.count; i++)
		*find_slot(names, names->texts.items[i]) = i + 1;
}

name_id names_add(struct names *names, const char *text)
{
	if (!text)
		return 0;
	if (names->texts.count * 2 >= names->slot_count)
		grow(names);
	uint32_t *slot = find_slot(names, text);

	if (!*slot) {
		vec_push(&names->texts, str_copy(text));
		*slot = names->texts.count;
	}
	return *slot;
}

name_id names_find(const struct names *names, const char *text)
{
	return text && names->slot_count ? *find_slot(names, text) : 0;
}

void names_clear(struct names *names)
{
	vec_each(text, &names->texts)
		free(*text);
	free(names->texts.items);
	free(names->slots);
	*names = (struct names){ 0 };
}

#include "util/names.h"

#include <string.h>
#include <sys/param.h>

enum {
	LARGEST_BLOCK_BYTES = 32 << 10
};

struct name_slot {
	name_id id;
	uint32_t hash;
};

static struct name_slot *find_slot(const struct names *names, const char *text, uint32_t hash)
{
	size_t mask = names->slot_count - 1;

	for (size_t at = hash & mask;; at = (at + 1) & mask) {
		struct name_slot *slot = &names->slots[at];

		if (!slot->id ||
		    (slot->hash == hash && strcmp(names_text(names, slot->id), text) == 0))
			return slot;
	}
}

static void grow(struct names *names)
{
	struct name_slot *old = names->slots;
	size_t old_count = names->slot_count;

	names->slot_count = old_count ? old_count * 2 : 64;
	names->slots = mem_alloc(names->slot_count, sizeof(*names->slots));
	for (size_t i = 0; i < old_count; i++)
		if (old[i].id)
			*find_slot(names, names_text(names, old[i].id), old[i].hash) = old[i];
	free(old);
}

/* Texts lie side by side in blocks, which grow with the pool. */
static char *keep_text(struct names *names, const char *text)
{
	size_t bytes = strlen(text) + 1;

	if (bytes > names->spare_bytes) {
		names->spare_bytes = MAX(bytes, MIN(names->slot_count * 8, LARGEST_BLOCK_BYTES));
		names->spare = mem_resize(NULL, names->spare_bytes, 1);
		vec_push(&names->blocks, names->spare);
	}
	char *kept = memcpy(names->spare, text, bytes);

	names->text_bytes += bytes;
	names->spare += bytes;
	names->spare_bytes -= bytes;
	return kept;
}

name_id names_add(struct names *names, const char *text)
{
	if (!text)
		return 0;
	if (names->texts.count * 2 >= names->slot_count)
		grow(names);
	uint32_t hash = str_hash(text, 0);
	struct name_slot *slot = find_slot(names, text, hash);

	if (!slot->id) {
		vec_push(&names->texts, keep_text(names, text));
		*slot = (struct name_slot){ names->texts.count, hash };
	}
	return slot->id;
}

name_id names_find(const struct names *names, const char *text)
{
	return text && names->slot_count ? find_slot(names, text, str_hash(text, 0))->id : 0;
}

void names_clear(struct names *names)
{
	vec_free_all(&names->blocks);
	free(names->texts.items);
	free(names->slots);
	*names = (struct names){ 0 };
}

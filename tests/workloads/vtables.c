/*
 * Objects with the run-time type information of C++, for places that have no C++ library. One load
 * reads an Apple at offset 16 and a Pear at offset 24, so only their headers tell them apart.
 */
#include "workload.h"

enum {
	OBJECTS = 1 << 18,
};

struct vtable {
	intptr_t offset_to_top;
	const struct type_info *type;
	void *methods[1];
};

struct type_info {
	const void *vtable;
	const char *name;
};

static const struct vtable of_type_infos;
static const struct type_info type_info = { of_type_infos.methods,
					    "N10__cxxabiv117__class_type_infoE" };
static const struct vtable of_type_infos = { .type = &type_info };
static const struct type_info apple = { of_type_infos.methods, "5Apple" };
static const struct type_info pear = { of_type_infos.methods, "4Pear" };
static const struct vtable vtables[] = { { .type = &apple }, { .type = &pear } };

__attribute__((section(".gcc_except_table"), used)) static const char sign_of_cxx = 0;

struct object {
	const void *vtable;
	uint64_t words[7];
};

/* The empty asm keeps each pointer in a register of its own, which no load then overwrites. */
static LOOP uint64_t weigh(const struct object *objects, uint64_t *state)
{
	uint64_t sum = 0;

	for (int i = 0; i < OBJECTS; i++) {
		uint64_t number = next_random(state) % OBJECTS, word = 2 + number % 2;
		const uint64_t *words = (const uint64_t *)&objects[number];

		__asm__ volatile("" : "+r"(words), "+r"(word));
		sum += words[word];
		__asm__ volatile("" : "+r"(sum) : "r"(words), "r"(word));
	}
	return sum;
}

int main(void)
{
	struct object *objects = calloc(OBJECTS, sizeof(*objects));
	uint64_t state = 1;

	for (int i = 0; i < OBJECTS; i++)
		objects[i].vtable = vtables[i % 2].methods;
	say_ready();
	while (!weigh(objects, &state))
		continue;
	free(objects);
}

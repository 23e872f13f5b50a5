/* C's ways to put one type behind a pointer to another; shapes.c tells how to read the comments. */
#include <stddef.h>
#include <stdint.h>

#include "shapes.h"

#define SHAPE __attribute__((noinline, used))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct envelope {
	uint32_t bytes, checksum;
};

struct letter {
	long stamp, pages;
};

/* ? struct letter: stamp */
SHAPE long shape_payload(struct envelope *envelope)
{
	return ((struct letter *)(envelope + 1))->stamp + 11;
}

/* ? uint32_t: */
SHAPE long shape_payload_like_its_header(struct envelope *envelope)
{
	return ((uint32_t *)(envelope + 1))[1];
}

/* ? struct letter: pages */
SHAPE long shape_payload_array(struct envelope *envelope, long i)
{
	return ((struct letter *)(envelope + 1))[i].pages;
}

/* ? long: / long int: */
SHAPE long shape_header_before(struct letter *letter)
{
	return ((long *)letter)[-1] + 12;
}

struct tick {
	int time, level;
};

/* struct tick: time; struct tick: level */
SHAPE long shape_neighbour(struct tick *ticks, long i)
{
	return ticks[i].time * ticks[1].level;
}

struct trade {
	long volume, fee;
	char note[];
};

/* struct trade: fee */
SHAPE long shape_empty_tail(struct trade *trades, long i)
{
	return trades[i].fee;
}

struct quote {
	long bid, ask;
	char spare[0];
};

/* struct quote: bid; int: @picks */
SHAPE long shape_empty_tail_loop(struct quote *quotes, const int *picks)
{
	long sum = 0;

	for (int i = 0; i < 4096; i++)
		sum += quotes[picks[i]].bid;
	return sum;
}

/* struct trade: note[] */
SHAPE long shape_tail_by_rows(struct trade *trade, long row)
{
	return trade->note[row * 16];
}

struct widget {
	int kind, flags;
};

struct slider {
	struct widget widget;
	long position;
};

struct lamp {
	struct widget widget;
	float brightness;
};

/* struct slider: position */
SHAPE long shape_only_downcast(struct widget *widget)
{
	return ((struct slider *)widget)->position + 13;
}

/* struct lamp: brightness */
SHAPE float shape_named_downcast(struct widget *widget)
{
	struct lamp *lamp = (struct lamp *)widget;

	return lamp->brightness;
}

struct hook {
	struct hook *next;
};

struct alarm {
	struct hook hook;
	uint64_t flags;
};

struct guest {
	struct hook hook;
	uint8_t is_awake;
};

/* ? struct alarm: flags */
SHAPE long shape_container_read_in_part(struct hook *hook)
{
	return (uint8_t)container_of(hook, struct alarm, hook)->flags;
}

/* struct guest: is_awake */
SHAPE long shape_other_container(struct guest *guest)
{
	return guest->is_awake + 14;
}

struct cell {
	int tag;
	union {
		long number;
		char *text;
		struct letter *letter;
		struct tick *tick;
	} as;
};

/* struct cell: tag; struct cell: as / struct cell: as.letter; struct letter: pages */
SHAPE long shape_tagged_union(struct cell *cell)
{
	return cell->tag == 2 ? cell->as.letter->pages : 0;
}

struct short_text {
	uint8_t length, kind;
} __attribute__((packed));

struct long_text {
	uint32_t length;
	uint8_t kind;
} __attribute__((packed));

/* struct short_text: length; struct long_text: length; ? char: */
SHAPE void shape_shared_header(char *text, int more)
{
	switch (text[-1]) {
	case 0: {
		struct short_text *header = (struct short_text *)text - 1;

		text[header->length += more] = 0;
		use_long(use_long(more));
		break;
	}
	case 1: {
		struct long_text *header = (struct long_text *)text - 1;

		text[header->length += more] = 1;
	}
	}
}

struct object {
	struct object *next;
	int tag;
};

struct list_object {
	struct object *next;
	int tag;
	long items;
};

/* struct object: tag; struct list_object: items */
SHAPE long shape_tag_before_cast(struct object *object)
{
	if (object->tag != 5)
		return 0;
	struct list_object *list = (struct list_object *)object;

	return use_long(use_long(list->items)) + 16;
}

/* ? struct letter: pages */
SHAPE long shape_pool_of_words(uint32_t *pool, long i)
{
	return ((struct letter *)&pool[i * 4])->pages + 15;
}

struct finder {
	uint32_t *heads, *chains;
	struct letter **letters;
};

/* struct finder: heads; struct finder: chains; uint32_t: via struct finder.heads;
 * uint32_t: via struct finder.chains */
SHAPE long shape_two_buffers(struct finder *finder, long hash)
{
	return finder->chains[finder->heads[hash]];
}

/* struct finder: letters; struct letter *: ; struct letter: pages via struct finder.letters */
SHAPE long shape_table_of_pointers(struct finder *finder, long i)
{
	return finder->letters[i]->pages;
}

struct pigeonhole {
	struct letter *first, *last;
};

struct sorter {
	void *holes;
	unsigned int mask;
};

/* struct sorter: holes; struct sorter: mask; ? struct pigeonhole: last; ? struct letter: pages */
SHAPE long shape_table_added_from_memory(struct sorter *sorter, unsigned int hash)
{
	struct pigeonhole *holes = sorter->holes;
	struct letter *letter = holes[hash & sorter->mask].last;

	return letter->pages;
}

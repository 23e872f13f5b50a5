/* The types of shapes.c, and what it takes from elsewhere.c. */
#pragma once

#include <stdint.h>

typedef struct {
	char name[12];
	long balance;
} account_t;

struct order {
	long id;
	double price;
	account_t *owner;
	long qty;
	char side;
};

struct node {
	long key;
	struct node *next;
	struct order *order;
	long unused, weight;
};

struct point {
	int x, y;
};

struct box {
	struct point low, high;
};

struct shape {
	long id;
	struct box box;
};

struct table {
	long used;
	struct slot {
		long key, value, age;
	} slots[50];
	long marks[4], stack[16];
	int grid[7][9];
};

struct odd {
	int a, b, c, rest[4];
};

struct link {
	struct link *next, *previous;
};

struct job {
	long id, priority;
	struct link link;
	long deadline;
};

struct pair {
	long first, second;
};

struct outer {
	struct pair pair;
	long after;
};

struct holder {
	int kind;
	void *data;
	uintptr_t word;
};

struct methods {
	void (*close)(void);
	struct order *(*find)(long id);
};

struct packet {
	long length;
	int words[];
};

struct tagged {
	int tag;
	union {
		long integer;
		double real;
		struct order *order;
		struct {
			int low, high;
		} halves;
	} as;
};

struct either {
	int kind;
	union {
		struct order *order;
		struct odd *odd;
	} to;
};

struct flags {
	long id;
	unsigned int ready : 1, dirty : 1, mode : 3, spare : 3, wide : 12, rest : 12;
};

struct samples {
	long count[2];
	float values[64];
};

struct span {
	struct order *first;
	long count;
};

extern struct shape own_shape;
extern struct odd own_odds[100];
extern struct order other_orders[64];
extern struct node *other_head;
extern __thread struct order thread_order;
extern __thread struct odd thread_odds[4];

struct order *find_order(long id);
struct span all_orders(void);
void fetch_order(struct order **found);
void use_order(struct order *order);
long use_long(long number);
void complain(long number) __attribute__((cold));

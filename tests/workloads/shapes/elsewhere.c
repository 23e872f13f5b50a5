/* A second unit for shapes.c: its callees, some of its variables, and a type with the same name. */
#include "shapes.h"

__attribute__((used)) struct order other_orders[64];
__attribute__((used)) struct node *other_head;
__thread struct order thread_order;
static void *volatile sink;

struct twin {
	long up, down;
};

/* struct twin: up */
__attribute__((noinline, used)) long shape_twin_elsewhere(struct twin *twin)
{
	return twin->up;
}

__attribute__((noinline)) struct order *find_order(long id)
{
	return (struct order *)sink + id;
}

__attribute__((noinline)) struct span all_orders(void)
{
	return (struct span){ sink, (long)sink };
}

__attribute__((noinline)) void fetch_order(struct order **found)
{
	*found = sink;
}

__attribute__((noinline)) void use_order(struct order *order)
{
	sink = order;
}

__attribute__((noinline)) long use_long(long number)
{
	return number + (long)sink;
}

__attribute__((noinline)) void complain(long number)
{
	sink = (char *)sink + number;
}

int main(void)
{
	return 0;
}

/*
 * Access shapes with planted answers. The comment before a function lists, as TYPE, FIELD and
 * perhaps @VARIABLE and "via HOLDER", all that it touches beyond its own scalar variables. A
 * leading "?" marks what may go untyped, or may not be accessed at all; "/" separates equally right
 * answers. Nothing runs.
 */
#include <stddef.h>
#include <stdint.h>

#include "shapes.h"

#define SHAPE __attribute__((noinline, used))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* struct order: qty */
SHAPE long shape_parameter(struct order *order)
{
	return order->qty;
}

/* struct order: price; ? long*: @unused */
SHAPE void shape_store(long unused, double price, struct order *order)
{
	order->price = price + (double)unused;
}

/* struct order: id */
SHAPE long shape_atomic(struct order *order)
{
	return __atomic_fetch_add(&order->id, 3, __ATOMIC_SEQ_CST);
}

/* struct node: next */
SHAPE struct node *shape_chase(struct node *node, long steps)
{
	while (steps--)
		node = node->next;
	return node;
}

/* struct node: next; struct node: order via struct node.next;
 * struct order: owner via struct node.order; account_t: balance via struct order.owner */
SHAPE long shape_chain(struct node *node)
{
	return node->next->order->owner->balance;
}

/* struct shape: box.high.y */
SHAPE int shape_nested(struct shape *shape)
{
	return shape->box.high.y;
}

/* struct table: slots[].key */
SHAPE long shape_member_array(struct table *table, long i)
{
	return table->slots[i].key;
}

/* struct table: slots[].value */
SHAPE long shape_member_array_loop(struct table *table, int count)
{
	long sum = 0;

	for (int i = 0; i < count; i++)
		sum = sum * 3 + table->slots[i].value;
	return sum;
}

/* struct table: stack[]; struct table: used */
SHAPE long shape_stack_top(struct table *table)
{
	return table->stack[table->used - 1];
}

/* struct table: grid[][] */
SHAPE int shape_grid(struct table *table, long row, long column)
{
	return table->grid[row][column];
}

/* struct order: qty */
SHAPE long shape_scaled_index(struct order *orders, long i)
{
	return orders[i].qty;
}

/* struct odd: c */
SHAPE long shape_odd_size(struct odd *odds, int i)
{
	return odds[i].c;
}

/* struct order: qty */
SHAPE long shape_summed_index(struct order *orders, long first, long count)
{
	long sum = 0;

	for (long i = 0; i < count; i += 16)
		sum += orders[use_long(first) + i].qty;
	return sum;
}

/* struct order: qty */
SHAPE long shape_strength_reduced(struct order *orders, long count)
{
	long sum = 0;

	for (long i = 0; i < count; i++)
		sum += orders[i].qty;
	return sum;
}

/* struct order: id */
SHAPE long shape_unrolled(struct order *orders, long count)
{
	long sum = 0;

	for (long i = 0; i + 3 < count; i += 4)
		sum = sum * orders[i].id + orders[i + 1].id * orders[i + 2].id - orders[i + 3].id;
	return sum;
}

/* struct order: qty */
SHAPE long shape_backwards(struct order *orders, long count)
{
	long sum = 0;

	while (count--)
		sum = sum * 7 + orders[count].qty;
	return sum;
}

/* struct odd: b; struct order: qty */
SHAPE void shape_two_arrays(struct order *orders, const struct odd *odds, long count)
{
	for (long i = 0; i < count; i++)
		orders[i].qty = odds[i].b;
}

/* struct odd: b */
SHAPE long shape_negative_offset(struct odd *top)
{
	return top[-1].b;
}

/* struct job: priority */
SHAPE long shape_container_of(struct link *link)
{
	struct job *job = container_of(link, struct job, link);

	return job->priority;
}

/* struct job: deadline */
SHAPE long shape_container_of_unnamed(struct link *link)
{
	return container_of(link, struct job, link)->deadline;
}

/* struct job: priority; struct job: link.next / struct link: next */
SHAPE long shape_intrusive_list(struct link *head)
{
	long sum = 0;

	for (struct job *job = container_of(head->next, struct job, link); &job->link != head;
	     job = container_of(job->link.next, struct job, link))
		sum += job->priority;
	return sum;
}

/* ? struct outer: after */
SHAPE long shape_container_or_neighbour(struct pair *pair)
{
	return container_of(pair, struct outer, pair)->after;
}

/* struct order: qty */
SHAPE long shape_void_cast(void *argument)
{
	struct order *order = argument;

	return order->qty;
}

/* struct holder: data; struct order: qty */
SHAPE long shape_void_member(struct holder *holder)
{
	long qty = ((struct order *)holder->data)->qty;

	use_order(holder->data);
	return qty;
}

/* struct holder: data; struct holder: kind; struct order: qty; ? struct node: weight */
SHAPE long shape_cast_by_path(struct holder *holder)
{
	if (holder->kind == 1) {
		struct order *order = holder->data;

		return use_long(order->qty) + 1;
	}
	return ((struct node *)holder->data)->weight * 3;
}

/* ? struct order: qty */
SHAPE long shape_cast_with_no_trace(void *argument)
{
	return ((struct order *)argument)->qty;
}

/* struct node: weight */
SHAPE long shape_masked(struct node *tagged)
{
	return ((struct node *)((uintptr_t)tagged & ~7UL))->weight;
}

/* struct holder: word; struct node: weight */
SHAPE long shape_masked_integer(struct holder *holder)
{
	struct node *node = (struct node *)(holder->word & 0xfffffffffffcUL);

	return node->weight;
}

/* struct order: qty */
SHAPE long shape_call_result(long id)
{
	return find_order(id)->qty;
}

/* struct methods: find; struct order: price */
SHAPE double shape_indirect_result(struct methods *methods)
{
	return methods->find(3)->price;
}

/* struct order: qty; struct node: weight; struct odd: a; struct job: deadline;
 * struct shape: id; struct table: used; account_t: balance; struct holder: kind */
SHAPE long shape_spills(struct order *a, struct node *b, struct odd *c, struct job *d,
			struct shape *e, struct table *f, account_t *g, struct holder *h)
{
	long sum = 0;

	while (use_long(sum)) {
		sum += use_long(a->qty) + use_long(b->weight) + use_long(c->a);
		sum += use_long(d->deadline) + use_long(e->id) + use_long(f->used);
		sum += use_long(g->balance) + use_long(h->kind);
	}
	return sum;
}

/* struct order: qty @local */
SHAPE long shape_stack_struct(void)
{
	struct order local;

	use_order(&local);
	return local.qty;
}

/* struct order: id @locals */
SHAPE long shape_stack_array(long i)
{
	struct order locals[10];

	use_order(locals);
	return locals[i].id;
}

/* struct order: qty @aligned */
SHAPE long shape_aligned_stack(void)
{
	struct order aligned __attribute__((aligned(64)));

	use_order(&aligned);
	return aligned.qty;
}

/* struct order: qty */
SHAPE long shape_out_parameter(void)
{
	struct order *found = NULL;

	fetch_order(&found);
	return found->qty;
}

/* struct shape: box.low.x @own_shape */
SHAPE int shape_global(void)
{
	return own_shape.box.low.x;
}

/* struct order: qty @other_orders */
SHAPE long shape_global_array(long i)
{
	return other_orders[i].qty;
}

/* struct odd: c @own_odds */
SHAPE long shape_global_previous(long i)
{
	return own_odds[i - 1].c;
}

/* struct odd: b @own_odds */
SHAPE long shape_global_loop(void)
{
	long sum = 0;

	for (int i = 0; i < 100; i++)
		sum = sum * 5 + own_odds[i].b;
	return sum;
}

/* struct node *: @other_head; struct node: weight via other_head */
SHAPE long shape_global_pointer(void)
{
	return other_head->weight;
}

/* uint32_t: @counts */
SHAPE uint32_t shape_static(long i)
{
	static uint32_t counts[64];

	return counts[i]++;
}

/* struct order: qty @thread_order */
SHAPE long shape_thread_local(void)
{
	return thread_order.qty;
}

/* struct odd: b @thread_odds */
SHAPE long shape_thread_array(long i)
{
	return thread_odds[i].b;
}

/* struct packet: words[] */
SHAPE long shape_flexible(struct packet *packet, long i)
{
	return packet->words[i] + packet->words[9];
}

/* struct tagged: as.real */
SHAPE double shape_union_float(struct tagged *tagged)
{
	return tagged->as.real * 2;
}

/* struct tagged: as.halves.high */
SHAPE int shape_union_width(struct tagged *tagged)
{
	return tagged->as.halves.high;
}

/* struct tagged: as.order / struct tagged: as; struct order: qty */
SHAPE long shape_union_pointer(struct tagged *tagged)
{
	return tagged->as.order->qty;
}

/* struct either: to / struct either: to.odd; struct odd: b */
SHAPE int shape_union_of_pointers(struct either *either)
{
	return either->to.odd->b;
}

/* struct flags: mode */
SHAPE int shape_bit_field(struct flags *flags)
{
	return flags->mode;
}

/* struct flags: dirty */
SHAPE void shape_bit_field_store(struct flags *flags)
{
	flags->dirty = 1;
}

/* struct flags: wide */
SHAPE int shape_wide_bit_field(struct flags *flags)
{
	return flags->wide;
}

/* struct samples: values[] */
SHAPE void shape_vector(struct samples *samples)
{
	for (int i = 0; i < 64; i++)
		samples->values[i] *= 3;
}

/* double: @values */
SHAPE double shape_scalars(const double *values, long count)
{
	double sum = 0;

	for (long i = 0; i < count; i++)
		sum += values[i];
	return sum;
}

/* struct order *: ; struct order: qty */
SHAPE long shape_pointer_array(struct order **orders, long i)
{
	return orders[i]->qty;
}

/* struct order: qty; struct order: id; struct order: owner; account_t: balance;
 * struct node: weight; struct node: next; struct node: order; jump table entry: */
SHAPE long shape_jump_table(int which, struct node *node)
{
	struct order *order = node->order;

	switch (which) {
	case 0:
		return use_long(order->qty) + 1;
	case 1:
		return order->id * 3;
	case 2:
		return order->owner->balance - 4;
	case 3:
		return node->next->weight ^ 5;
	case 4:
		return node->weight << 2;
	case 5:
		return use_long(7) + 9;
	default:
		return 0;
	}
}

/* struct node: weight; struct node: order; struct order: id */
SHAPE long shape_cold_part(struct node *node)
{
	if (node->weight < 0) {
		complain(1);
		complain(node->order->id);
	}
	return node->weight;
}

__attribute__((always_inline)) static inline int height(const struct box *box)
{
	return box->high.y;
}

/* struct shape: box.high.y / struct box: high.y */
SHAPE int shape_inlined(struct shape *shape)
{
	return height(&shape->box);
}

/* struct order: qty; ? struct span: first; ? struct span: count */
SHAPE long shape_pieces(struct span span)
{
	return span.first[span.count].qty;
}

/* struct order: qty; ? struct span: first; ? struct span: count */
SHAPE long shape_struct_result(void)
{
	return all_orders().first->qty;
}

/* struct order: id */
SHAPE long shape_select(struct order *a, struct order *b, int which)
{
	return (which ? a : b)->id;
}

/* ? struct order: qty / struct node: weight / long: / long int: */
SHAPE long shape_paths_disagree(struct order *order, struct node *node, int which)
{
	return *(which ? &order->qty : &node->weight);
}

struct twin {
	long left, right;
};

/* struct twin: left */
SHAPE long shape_twin_here(struct twin *twin)
{
	return twin->left;
}

__attribute__((used)) struct shape own_shape;
__attribute__((used)) long before_odds[8];
__attribute__((used)) struct odd own_odds[100];
__thread struct odd thread_odds[4];

// Go access shapes; shapes.c tells how to read the comments. "*" in an answer matches any text.
package main

import "unsafe"

type order struct {
	id, qty int64
	price   float64
}

type node struct {
	key   int64
	next  *node
	order *order
}

type book struct {
	best   order
	levels [16]int32
	orders []order
}

var last order

/* struct main.order: qty */
//go:noinline
func shape_pointer(o *order) int64 {
	return o.qty
}

/* struct main.book: best.price */
//go:noinline
func shape_nested(b *book, price float64) {
	b.best.price = price
}

/* struct main.book: levels[] */
//go:noinline
func shape_array(b *book, i int) int32 {
	return b.levels[i]
}

/* struct main.order: qty; ? []main.order: * */
//go:noinline
func shape_slice(orders []order, i int) int64 {
	return orders[i].qty
}

/* struct main.order: price; ? []main.order: * */
//go:noinline
func shape_slice_loop(orders []order) (sum float64) {
	for i := range orders {
		sum += orders[i].price
	}
	return sum
}

/* struct main.order: qty via struct main.book.orders; struct main.book: orders.array; struct main.book: orders.len */
//go:noinline
func shape_member_slice(b *book, i int) int64 {
	return b.orders[i].qty
}

/* struct main.node: next; struct main.node: order; struct main.order: qty */
//go:noinline
func shape_chase(n *node) int64 {
	for n.next != nil {
		n = n.next
	}
	return n.order.qty
}

/* struct main.order: qty @main.last */
//go:noinline
func shape_global() int64 {
	return last.qty
}

//go:noinline
func find() *order {
	return &last
}

/* struct main.order: price */
//go:noinline
func shape_result() float64 {
	return find().price
}

type place struct {
	file         *node
	line, column int
	page, volume int
}

type cursor struct {
	moves int
	at    place
	next  *cursor
}

//go:noinline
func locate(line int) place {
	return place{line: line}
}

/* struct main.place: line; ? struct main.place: *; struct main.cursor: at.*;
 * ? struct main.cursor: *; ? struct {*: * @runtime.writeBarrier */
//go:noinline
func shape_struct_copy(c *cursor) {
	c.at = locate(3)
}

/* struct main.cursor: next; struct main.cursor: moves; ? struct {*: * @runtime.writeBarrier */
//go:noinline
func shape_write_barrier(c, next *cursor, turns int) {
	for locate(turns); turns > 0; turns-- {
		c.next = next
		c.moves++
	}
}

//go:noinline
func twice(n int) int {
	return 2 * n
}

/* uintptr: */
//go:noinline
func shape_raw_word(base, bytes uintptr) (count int) {
	for i := uintptr(0); i < bytes; i += 8 {
		word := *(*uintptr)(unsafe.Pointer(base + i))
		if word != 0 && word-base >= bytes {
			count += twice(int(word))
		}
	}
	return count
}

/* ? struct main.order: qty */
//go:noinline
func shape_raw_member(raw unsafe.Pointer) int64 {
	qty := (*order)(raw).qty
	return qty*qty + int64(twice(int(qty)))
}

/* struct runtime.funcval: fn */
//go:noinline
func shape_closure(action func(int) int) int {
	return action(3) + 1
}

/* struct main.node: key; ? struct runtime.funcval: fn; ? struct main.node: * */
//go:noinline
func shape_deferred(n *node) int64 {
	defer find()
	return n.key
}

//go:noinline
func sumPair(pair [2]int64) int64 {
	return pair[0] + pair[1]
}

//go:noinline
func anyOf(pair [2]*node) bool {
	return pair[0] != pair[1]
}

/* ? [2]*: * */
//go:noinline
func shape_stack_arguments(n *node) bool {
	return anyOf([2]*node{n, n}) && sumPair([2]int64{41, 42}) > 0
}

/* struct main.order: qty; ? *main.order: */
//go:noinline
func shape_map_of_pointers(orders map[int64]*order, id int64) int64 {
	return orders[id].qty
}

/* struct main.order: price; ? string: * */
//go:noinline
func shape_map_of_structs(orders map[string]order, name string) float64 {
	return orders[name].price
}

type keyed interface{ sortKey() int64 }

func (o *order) sortKey() int64 { return o.id }
func (n *node) sortKey() int64  { return n.key }

/* struct main.order: qty; ? struct runtime.iface: *; ? []main.keyed: * */
//go:noinline
func shape_assertion(items []keyed, i int) int64 {
	return items[i].(*order).qty
}

func main() {
	shape_map_of_pointers(nil, 0)
	shape_map_of_structs(nil, "")
	shape_assertion([]keyed{&order{}, &node{}}, 0)
	shape_stack_arguments(nil)
	shape_raw_word(0, 0)
	shape_raw_member(unsafe.Pointer(&last))
	shape_closure(func(i int) int { return i })
	shape_deferred(&node{})
	shape_struct_copy(&cursor{})
	shape_write_barrier(&cursor{}, nil, 1)
	b := &book{orders: make([]order, 1)}
	shape_nested(b, shape_result()+shape_slice_loop(b.orders))
	last.qty = shape_pointer(&last) + int64(shape_array(b, 0)) + shape_slice(b.orders, 0) +
		shape_member_slice(b, 0) + shape_chase(&node{order: &last}) + shape_global()
}

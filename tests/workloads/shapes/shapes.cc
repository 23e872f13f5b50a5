// C++ access shapes; shapes.c tells how to read the comments. "*" in an answer matches any text.
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "shapes.hh"

#define SHAPE extern "C" __attribute__((noinline, used))

using namespace shop;

/* class shop::Cart: total */
SHAPE long shape_class(Cart *cart)
{
	return cart->total;
}

/* struct shop::Item: price */
SHAPE long shape_reference(const Item &item)
{
	return item.price;
}

/* class shop::Cart: id */
SHAPE long shape_base(Cart *cart)
{
	return cart->id;
}

/* class shop::Cart: uses / struct shop::Counted: uses */
SHAPE long shape_second_base(Cart &cart)
{
	return cart.uses;
}

/* class shop::Entity: _vptr; vtable entry: */
SHAPE long shape_virtual_call(Entity *entity)
{
	return entity->cost() + 1;
}

/* class shop::Cart: total */
SHAPE long shape_downcast(Entity *entity)
{
	auto *cart = static_cast<Cart *>(entity);

	return cart->total;
}

/* struct shop::Ring<shop::Item, 8>: items[].weight; struct shop::Ring<shop::Item, 8>: head */
SHAPE long shape_template(Ring<Item, 8> &ring)
{
	return ring.items[ring.head].weight;
}

/* struct shop::Cart::Line: count */
SHAPE long shape_nested_class(Cart::Line *line)
{
	return line->count;
}

/* struct depot::Item: shelf */
SHAPE long shape_same_name(depot::Item *item)
{
	return item->shelf;
}

/* struct shop::Item: price; ? class std::vector<shop::Item*: _M_impl._M_start */
SHAPE long shape_vector_index(std::vector<Item> &items, size_t i)
{
	return items[i].price;
}

/* struct shop::Item: weight; ? class std::vector<shop::Item*: _M_impl._M_*; ? *__normal_iterator*:
 * * */
SHAPE long shape_vector_loop(const std::vector<Item> &items)
{
	long sum = 0;

	for (const Item &item : items)
		sum = sum * 3 + item.weight;
	return sum;
}

struct Store {
	std::vector<int> prices, counts;
	std::unordered_map<long, Item> by_id;
	std::unordered_map<long, depot::Item> stored;
};

// clang describes a class only where one is constructed.
Store open_store()
{
	return { {}, {}, { { 1, {} } }, { { 1, {} } } };
}

/* int: via struct Store.prices; int: via struct Store.counts; ? struct Store: *;
 * ? class std::vector<int*: _M_impl._M_start */
SHAPE long shape_member_vectors(Store &store, size_t i)
{
	return store.prices.data()[i] * store.counts.data()[i];
}

/* *shop::Item*: *second.weight; *depot::Item*: *second.shelf; ? struct Store: *; ? *std::*: *;
 * ? __node_base_ptr: ; ? long int: ; ? long: */
SHAPE long shape_two_hash_maps(Store &store, long id)
{
	return store.by_id.find(id)->second.weight * store.stored.find(id)->second.shelf;
}

/* struct shop::Item: price; ? class std::unique_ptr<shop::Item*: *_M_head_impl */
SHAPE long shape_unique_ptr(std::unique_ptr<Item> &item)
{
	return item->price;
}

/* struct shop::Item: weight; ? class std::shared_ptr<shop::Item>: _M_ptr */
SHAPE long shape_shared_ptr(const std::shared_ptr<Item> &item)
{
	return item->weight;
}

/* struct shop::Item: price / struct std::_List_node<shop::Item>: _M_storage*.price;
 * ? *list<shop::Item*: *_M_next; ? struct std::*_List_node*: _M_next; ? *_List_const_iterator*: *
 */
SHAPE long shape_list(const std::list<Item> &items)
{
	long sum = 0;

	for (const Item &item : items)
		sum += item.price;
	return sum;
}

/* struct std::pair<*shop::Item>: second.weight / struct std::_Rb_tree_node<*: *second.weight;
 * ? class std::map<*: *_M_left / class std::_Rb_tree<*: *_M_left;
 * ? *_Rb_tree_const_iterator*: * */
SHAPE long shape_map(const std::map<long, Item> &items)
{
	long sum = 0;

	for (const auto &entry : items)
		sum += entry.second.weight;
	return sum;
}

/* struct std::pair<*shop::Item>: second.price / struct std::__detail::_Hash_node*: *second.price;
 * ? class std::unordered_map<*: *_M_nxt; ? struct std::__detail::_Hash_node*: _M_nxt;
 * ? *_Node_*iterator*: * */
SHAPE long shape_unordered_map(const std::unordered_map<long, Item> &items)
{
	long sum = 0;

	for (const auto &entry : items)
		sum += entry.second.price;
	return sum;
}

/* ? char: ; ? class std::*basic_string<char*: _M_dataplus._M_p; ? class std::*basic_string<char*:
 */
SHAPE char shape_string(const std::string &text, size_t i)
{
	return text[i];
}

/* struct shop::Item: price @featured */
SHAPE long shape_static_member()
{
	return Cart::featured.price;
}

/* struct shop::Item: weight */
SHAPE long shape_method_result(Cart &cart)
{
	return cart.cheapest().weight;
}

/* struct shop::Item: price; struct shop::Item: weight */
SHAPE long shape_handler(Cart &cart, Item *item)
{
	try {
		cart.cheapest();
	} catch (...) {
		return item->weight * 5;
	}
	return item->price;
}

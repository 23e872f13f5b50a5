// Rust access shapes; shapes.c tells how to read the comments. "*" in an answer matches any text.
use std::collections::HashMap;
use std::hint::black_box;
use std::rc::Rc;

pub struct Order {
    pub id: u64,
    pub qty: u64,
    pub price: f64,
}

pub struct Node {
    pub weight: u64,
    pub next: Option<Box<Node>>,
}

pub struct Book {
    pub best: Order,
    pub levels: [u32; 16],
    pub orders: Vec<Order>,
}

pub static mut LAST: Order = Order { id: 1, qty: 2, price: 3.0 };

/* struct shapes::Order: qty */
#[no_mangle]
#[inline(never)]
pub fn shape_reference(order: &Order) -> u64 {
    order.qty
}

/* struct shapes::Book: best.price */
#[no_mangle]
#[inline(never)]
pub fn shape_nested(book: &mut Book, price: f64) {
    book.best.price = price;
}

/* struct shapes::Book: levels[] */
#[no_mangle]
#[inline(never)]
pub fn shape_array(book: &Book, i: usize) -> u32 {
    book.levels[i]
}

/* struct shapes::Order: id; ? &[shapes::Order]: * */
#[no_mangle]
#[inline(never)]
pub fn shape_slice(orders: &[Order], i: usize) -> u64 {
    orders[i].id
}

/* struct shapes::Order: qty; ? &[shapes::Order]: *; ? *Iter<*: *; ? *Option<*: * */
#[no_mangle]
#[inline(never)]
pub fn shape_slice_loop(orders: &[Order]) -> u64 {
    let mut sum = 0u64;
    for order in orders {
        sum = sum.wrapping_mul(3).wrapping_add(order.qty);
    }
    sum
}

/* struct shapes::Order: price via struct shapes::Book.orders; ? struct shapes::Book: orders.len; ? struct shapes::Book: orders.buf.* */
#[no_mangle]
#[inline(never)]
pub fn shape_vector(book: &Book, i: usize) -> f64 {
    book.orders[i].price
}

/* struct shapes::Node: weight; struct shapes::Node: next* / *Option<*Node*: * */
#[no_mangle]
#[inline(never)]
pub fn shape_chase(mut node: &Node) -> u64 {
    while let Some(next) = &node.next {
        node = next;
    }
    node.weight
}

/* struct shapes::Order: qty / struct alloc::rc::Rc*<shapes::Order>: value.qty; ? *::Rc<*: ptr.pointer */
#[no_mangle]
#[inline(never)]
pub fn shape_counted(order: &Rc<Order>) -> u64 {
    order.qty ^ 1
}

/* struct shapes::Order: id @LAST */
#[no_mangle]
#[inline(never)]
pub fn shape_static() -> u64 {
    unsafe { LAST.id }
}

/* struct shapes::Book: best.id; struct shapes::Order: *; ? struct shapes::Book: best.* */
#[no_mangle]
#[inline(never)]
pub fn shape_large_result(book: &Book) -> Order {
    Order { id: book.best.id + 1, qty: 7, price: 0.5 }
}

/* struct shapes::Order: qty */
#[no_mangle]
#[inline(never)]
pub fn shape_result_on_stack(book: &Book) -> u64 {
    shape_large_result(book).qty
}

pub struct Market {
    pub by_id: HashMap<u32, Order>,
}

// Its accesses are too many to list.
#[no_mangle]
#[inline(never)]
pub fn hash_map_lookup(market: &Market, ids: &[u32]) -> u64 {
    ids.iter().map(|id| market.by_id.get(id).map_or(0, |order| order.qty)).sum()
}

#[no_mangle]
#[inline(never)]
pub fn hash_map_walk(market: &Market) -> u64 {
    market.by_id.values().map(|order| order.qty).sum()
}

fn main() {
    #[allow(unused_unsafe)] // needed before Rust 1.82
    black_box(unsafe { std::ptr::addr_of_mut!(LAST) });
    black_box([
        shape_reference as *const (),
        shape_nested as *const (),
        shape_array as *const (),
        shape_slice as *const (),
        shape_slice_loop as *const (),
        shape_vector as *const (),
        shape_chase as *const (),
        shape_counted as *const (),
        shape_static as *const (),
        shape_result_on_stack as *const (),
        hash_map_lookup as *const (),
        hash_map_walk as *const (),
    ]);
}

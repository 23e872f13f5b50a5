// A struct that rustc reorders, on its own and inside others.
use std::hint::black_box;

pub struct Seat {
    taken: bool,
    price: u64,
    row: u32,
    ticket: u64,
}

pub struct Booking {
    pub day: u8,
    seat: Seat,
}

fn seat(number: u64) -> Seat {
    Seat { taken: true, price: number, row: 1, ticket: number }
}

#[inline(never)]
fn add_seats(seats: &[Seat]) -> u64 {
    seats.iter().map(|seat| seat.taken as u64 + seat.price + seat.row as u64 + seat.ticket).sum()
}

#[inline(never)]
fn add_booking(booking: &Booking) -> u64 {
    booking.seat.price
}

#[inline(never)]
fn add_bookings(bookings: &[Booking]) -> u64 {
    (0..bookings.len()).map(|at| add_booking(&bookings[at * 7919 % COUNT])).sum()
}

const COUNT: usize = 1 << 20;

fn main() {
    let seats: Vec<Seat> = (0..COUNT as u64).map(seat).collect();
    let bookings: Vec<Booking> = (0..COUNT as u64).map(|at| Booking { day: 1, seat: seat(at) }).collect();

    for _ in 0..40 {
        black_box(add_seats(black_box(&seats)));
        black_box(add_bookings(black_box(&bookings)));
    }
}

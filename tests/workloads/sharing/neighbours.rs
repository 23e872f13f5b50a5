// As neighbours.c. `--cfg fixed` follows the advice.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

#[cfg(fixed)]
#[repr(align(64))]
#[derive(Default)]
struct Padded<T>(T);
#[cfg(fixed)]
impl<T> std::ops::Deref for Padded<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}
#[cfg(not(fixed))]
type Padded<T> = T;

#[derive(Default)]
#[repr(align(128))]
struct Counters {
    hits: Padded<AtomicU64>,
    misses: Padded<AtomicU64>,
}

#[derive(Default)]
#[cfg_attr(fixed, repr(align(64)))]
struct Shard {
    count: AtomicU64,
}

#[derive(Default)]
#[repr(align(128))]
struct Shards([Shard; 2]);

#[derive(Default)]
#[repr(align(128))]
struct Cache {
    mu: Mutex<u64>,
}

#[inline(never)]
fn count_hits(counters: &Counters) {
    counters.hits.fetch_add(1, Relaxed);
}

#[inline(never)]
fn count_misses(counters: &Counters) {
    counters.misses.fetch_add(2, Relaxed);
}

#[inline(never)]
fn fill(shard: &Shard) {
    shard.count.fetch_add(3, Relaxed);
}

#[inline(never)]
fn use_cache(cache: &Cache) {
    *cache.mu.lock().unwrap() += 1;
}

fn main() {
    let (counters, shards) = (Box::<Counters>::default(), Box::<Shards>::default());
    let cache = Arc::<Cache>::default();
    let work = |own: usize| loop {
        [count_hits, count_misses][own](&counters);
        fill(&shards.0[own]);
        use_cache(&cache);
    };
    println!("ready");
    std::thread::scope(|scope| {
        scope.spawn(|| work(1));
        work(0)
    });
}

// As neighbours.c. The goroutines sleep now and then, and wake on any thread.
// The test removes "//FIXED " to follow the advice.
package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

type Counters struct {
	hits atomic.Int64
	//FIXED _ [64]byte
	misses atomic.Int64
}

type Shard struct {
	mu    sync.Mutex
	count int64
	//FIXED _ [64]byte
}

type Cache struct {
	mu   sync.Mutex
	uses int64
}

// Keeps its content from sharing a line with anything else.
type alone[T any] struct {
	it T
	_  [1024]byte
}

const rounds = 1 << 17

var counters = &new(alone[Counters]).it
var shards = &new(alone[[2]Shard]).it
var cache = &new(alone[Cache]).it

//go:noinline
func hit(c *Counters) { c.hits.Add(1) }

//go:noinline
func miss(c *Counters) { c.misses.Add(1) }

//go:noinline
func fill(shard *Shard) {
	shard.mu.Lock()
	shard.count++
	shard.mu.Unlock()
}

//go:noinline
func use(c *Cache) {
	c.mu.Lock()
	c.uses++
	c.mu.Unlock()
}

func work(count func(*Counters), shard *Shard) {
	for i := 1; ; i++ {
		count(counters)
		fill(shard)
		if i%2 == 0 {
			use(cache)
		}
		if i%rounds == 0 {
			time.Sleep(time.Microsecond)
		}
	}
}

func main() {
	go work(hit, &shards[0])
	fmt.Println("ready")
	work(miss, &shards[1])
}

// Follows a ring of objects until it is killed.
package main

import "fmt"

const count = 1 << 18

type node struct {
	next *node
	rest [31]uint64
}

func main() {
	ring := make([]*node, count)
	for i := range ring {
		ring[i] = new(node)
	}
	for i, at := range ring {
		at.next = ring[(i*1664525+1013904223)%count]
	}
	fmt.Println("ready")
	for at := ring[0]; at != nil; {
		at = at.next.next.next.next
	}
}

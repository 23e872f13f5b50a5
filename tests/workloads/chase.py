"""Follows a ring of objects until it is killed; with the argument `thread`, in a second thread."""
import sys
import threading

COUNT = 1 << 20


class Node:
    __slots__ = "next", "one", "two", "three"


def chase():
    ring = [Node() for _ in range(COUNT)]
    for i, node in enumerate(ring):
        node.next = ring[(i * 1664525 + 1013904223) % COUNT]
    print("ready", flush=True)
    while True:
        node = node.next.next.next.next


if "thread" in sys.argv:
    threading.Thread(target=chase).start()
else:
    chase()

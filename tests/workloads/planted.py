"""Follows rings of objects of known classes until it is killed. Usage: planted.py MODE [SECRET]"""
import abc
import ctypes
import gc
import mmap
import sys
import time

COUNT, SLOTS = 1 << 17, 7
mode = sys.argv[1]


class Account(metaclass=abc.ABCMeta):
    __slots__ = "balance", "branch", "closed", "fee", "id", "kind", "limit", "opened"


class Loan(Account):
    __slots__ = "next",


def ring(make, link):
    nodes = [make() for _ in range(COUNT)]
    for i, node in enumerate(nodes):
        link(node, nodes[(i * 1664525 + 1013904223) % COUNT])
    return nodes[0]


def chase(node, step, seconds):
    """`step` is the source of one step, of which a line has many: the misses must dominate."""
    walk = eval("lambda node: node" + step * 50)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(100):
            node = walk(node)


def chase_slot(kind, slot, seconds):
    node = ring(kind, lambda node, other: setattr(node, slot, other))
    if kind is Loan:
        print(f"type={id(type)} Loan={id(Loan)} head={object.__basicsize__}",
              f"size={Loan.__basicsize__}", flush=True)
    chase(node, "." + slot, seconds)


def replace_classes():
    """Class N uses only the slot N % SLOTS, and takes the memory of those before it."""
    print("ready", flush=True)
    for n in range(1 << 30):
        slots = [f"pad{i}" for i in range(6)] + [f"slot{i}" for i in range(SLOTS)]
        chase_slot(type(f"Class{n}", (), {"__slots__": slots}), f"slot{n % SLOTS}", 0.25)
        gc.collect()


def chase_secret(secret):
    """It is a key, an attribute's name, a value, and a class's attribute before __module__."""
    kind = type("Record", (), {secret: secret})
    node = ring(kind, lambda node, other: setattr(node, secret, {secret: other, 0: secret}))
    print("ready", flush=True)
    chase(node, f".{secret}[sys.argv[2]]", 1e9)


def map_code_again():
    """As V8 does with its builtins: a later page of the runtime's code, at a lower address."""
    for line in open("/proc/self/maps"):
        _, rights, offset, *_, path = line.split()
        if rights == "r-xp" and "python" in path.rpartition("/")[2]:
            with open(path) as file:
                ctypes.CDLL(None).mmap(*map(ctypes.c_long, (
                    1 << 20, 1, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE, file.fileno(),
                    int(offset, 16) + mmap.PAGESIZE)))


map_code_again()
gc.disable()
if mode == "replaced":
    replace_classes()
elif mode == "secrets":
    chase_secret(sys.argv[2])
else:
    chase_slot(Loan, "next", 1e9)

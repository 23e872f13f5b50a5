"""How many samples of Java and Node programs get a class, and how many a method."""
import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tools.bench.support import loads, lookups
from tools.bench.support.meter import PGBPF, measure
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge

SECONDS, HZ, KEYS = 20, 999, 2_000_000
Rows = list[dict[str, Any]]


@contextlib.contextmanager
def javac() -> Iterator[str]:
    with loads.running("javac", SECONDS) as load:
        yield load.pids


@contextlib.contextmanager
def map_server(runtime: str) -> Iterator[str]:
    done = threading.Event()
    with lookups.map_server(runtime, KEYS) as server:
        def ask() -> None:
            while not done.is_set():
                server.work(100)

        client = threading.Thread(target=ask)
        client.start()
        try:
            yield str(server.pid)
        finally:
            done.set()
            client.join()


# How to start each; the mapping of its objects; and the share that should get a name.
LOADS: dict[str, tuple[Callable[[], contextlib.AbstractContextManager[str]], str, int]] = {
    "javac": (javac, "[java heap]", 90),
    "java": (partial(map_server, "java"), "[java heap]", 90),
    "node": (partial(map_server, "node"), "[anon]", 80),
}


def count(rows: Rows) -> int:
    return sum(row["samples"] for row in rows)


def share(rows: Rows, key: str) -> float:
    return 100 * count([row for row in rows if row[key]]) / max(count(rows), 1)


def judged(what: str, percent: float, target: int) -> str:
    judge(what, f"{percent:.1f}%", f"{target}%", percent >= target)
    return f"{percent:.1f}%"


def table_row(name: str) -> list[str]:
    start, heap, target = LOADS[name]
    with tempfile.TemporaryDirectory() as scratch:
        snapshot = Path(scratch, "run.pgbpf")
        with start() as pids:
            measure(PGBPF, "record", "-q", "--source", "timer", "--user-only", "-F", HZ, "-d",
                    SECONDS, "-p", pids, "-o", snapshot)
        rows = measure(PGBPF, "report", snapshot, "--sort", "dso,symbol,address,mapping,object",
                       "--format", "json").json["rows"]
    compiled = [row for row in rows if row["dso"] == "[jit]"]
    accesses = [row for row in rows if (row["address"], row["mapping"]) == ("exact", heap)]
    own = [row for row in accesses if row["dso"] == "[jit]"]
    return [name, f"{count(compiled):,}",
            judged(f"{name}: compiled code with a method", share(compiled, "symbol"), target),
            f"{count(own):,}",
            judged(f"{name}: its heap accesses with a class", share(own, "object"), target),
            f"{count(accesses):,}",
            judged(f"{name}: all heap accesses with a class", share(accesses, "object"), target)]


def main() -> None:
    print_table("Samples in compiled code, and heap accesses with an exact address",
                ["Load", "In compiled code", "With a method", "Its heap accesses", "With a class",
                 "All heap accesses", "With a class"], map(table_row, loads.chosen(LOADS)))

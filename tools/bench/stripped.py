"""How much of Debian's stripped servers' data has a name, with no debug package of theirs."""
import contextlib
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from tools.bench.support import loads, lookups, servers
from tools.bench.support.meter import PGBPF, measure
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge
from tools.bench.support.turns import Starter

SECONDS, RATE_HZ, KEYS = 10, 1000, 1_000_000
JUDGED = "postgres", "redis"
STARTERS: dict[str, Starter] = {"redis": lambda: lookups.redis(KEYS),
                                "memcached": lambda: lookups.memcached(KEYS),
                                "nginx": lookups.nginx}


@contextlib.contextmanager
def at_work(name: str) -> Iterator[int]:
    """Yields the pid of a server that a client keeps busy."""
    if name == "postgres":
        with servers.private_folder() as folder, servers.postgres_at_work(folder) as load:
            yield load.pid
        return
    with STARTERS[name]() as server:
        over = threading.Event()

        def ask() -> None:
            while not over.is_set():
                server.work(50)

        client = threading.Thread(target=ask)
        client.start()
        try:
            yield server.pid
        finally:
            over.set()
            client.join()


def kind_of(row: dict[str, str]) -> str:
    if row["data"] in (None, "[unknown]"):
        return "none"
    return "type" if row["type"] else "global" if row["variable"] else "mapping"


def row(name: str, snapshot: Path) -> list[str]:
    with at_work(name) as pid:
        measure(PGBPF, "-q", "--source", "timer", "-F", RATE_HZ, "-d", SECONDS, "-p", pid, "-o",
                snapshot)
    rows = measure(PGBPF, "report", snapshot, "--sort", "data,type,variable", "--format", "json",
                   "--where", "address!=null", "--where", "dso!=[kernel]").json["rows"]
    whole = sum(row["samples"] for row in rows)
    shares = {kind: 100 * sum(row["samples"] for row in rows if kind_of(row) == kind) / whole
              for kind in ("type", "global", "mapping", "none")}
    if name in JUDGED:
        judge(f"{name}: accesses with an address that have a name", f"{100 - shares['none']:.1f}%",
              "95%", shares["none"] <= 5)
    return [name, f"{whole:,}", *(f"{share:.1f}" for share in shares.values())]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table("The `data` of user-space accesses with an address, in %",
                    ["Server", "Samples", "A type", "A global", "A mapping", "Unknown"],
                    (row(name, Path(scratch, f"{name}.pgbpf"))
                     for name in loads.chosen(["postgres", *STARTERS])))

"""Debian's PostgreSQL with 1G of buffers, nine tenths full, under `pgbench -S`.

Each load is a generator. A step is one turn's work, and yields its CPU nanoseconds.
"""
import contextlib
import fcntl
import os
import subprocess
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from tools.bench.support import meter, programs, servers, stock
from tools.bench.support.processes import spawned, wait_until
from tools.debian_archive import Unavailable, cached, run

SCALE = 60
PIPE_BYTES = 4096
Steps = Generator[int, None, None]


def tool(name: str, folder: Path, *variables: str) -> list[str]:
    tree = stock.tree("postgres")
    return [*servers.as_ordinary_user(folder), *stock.with_libraries(tree), f"PGHOST={folder}",
            "PGPORT=5432", "PGUSER=bench", "PGDATABASE=postgres", *variables,
            str(tree / "usr/lib/postgresql/15/bin" / name)]


@dataclass
class Server:
    pid: int
    folder: Path  # private, with the only socket: so it needs no password

    def __post_init__(self) -> None:
        self.idle_processes = len(meter.family(self.pid))
        self.cpu_ns = servers.cpu_ns(self.pid)

    def spent_ns(self) -> int:
        """Since the last call. Ended backends count in whole ticks, and this carries the rest."""
        earlier, self.cpu_ns = self.cpu_ns, servers.cpu_ns(self.pid)
        return self.cpu_ns - earlier

    def await_backends(self) -> None:
        wait_until(lambda: len(meter.family(self.pid)) <= self.idle_processes, "the backends' end")

    def pgbench(self, clients: int, transactions: int, *options: str) -> list[str]:
        return [*tool("pgbench", self.folder), "--select-only", "--no-vacuum",
                f"--client={clients}", f"--transactions={transactions}", *options]


@contextlib.contextmanager
def started(folder: Path, *variables: str) -> Iterator[Server]:
    # Autovacuum has nothing to do here, and its workers would be taken for backends.
    with spawned(*tool("postgres", folder, *variables), "-D", folder / "data", "-h", "", "-k",
                 folder, "--shared_buffers=1GB", "--max_connections=110", "--huge_pages=off",
                 "--autovacuum=off", "--fsync=off") as server:
        wait_until(lambda: "ready" in meter.read(folder / "data/postmaster.pid"), "PostgreSQL")
        yield Server(server.pid, folder)


def sql(folder: Path, statement: str) -> None:
    run(*tool("psql", folder), "--no-psqlrc", "--command", statement, cwd=folder)


def prepare(kept: Path) -> None:
    with servers.private_folder() as folder:
        run(*tool("initdb", folder), "--no-sync", "--no-locale", "--username=bench", "--auth=trust",
            folder / "data", cwd=folder)
        with started(folder):
            run(*tool("pgbench", folder), "--initialize", f"--scale={SCALE}", cwd=folder)
            sql(folder, "create extension pg_prewarm; checkpoint")
        run(*tool("pg_resetwal", folder), folder / "data", cwd=folder)  # drops 700M of log
        run("cp", "-r", folder / "data", kept)


@contextlib.contextmanager
def running(huge: bool) -> Iterator[Server]:
    """With all its data in its buffers."""
    preload = programs.preload(Path(__file__).with_name("huge_segment.c"))
    with servers.private_folder() as folder:
        servers.copy_data(cached(f"postgres-data-{SCALE}", prepare) / "data", folder)
        with started(folder, *[f"LD_PRELOAD={preload}"] * huge) as server:
            sql(folder, "select pg_prewarm('pgbench_accounts'), "
                        "pg_prewarm('pgbench_accounts_pkey')")
            server.await_backends()
            yield server


@contextlib.contextmanager
def logging(server: Server, clients: int, transactions: int) -> Iterator[Iterator[int]]:
    """Runs pgbench, and yields counts of its transactions.

    Its log is a small pipe. So it stands still, with its connections open, while nobody reads.
    """
    script = 'ln -s /dev/stdout "pgbench_log.$$" && exec "$@" --log'
    reader, writer = os.pipe()
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    os.fchmod(writer, 0o622)  # another user opens it anew
    with open(reader, "rb", buffering=0) as log, \
            subprocess.Popen(["sh", "-c", script, "sh", *server.pgbench(clients, transactions)],
                             cwd=server.folder, stdout=writer) as client:
        os.close(writer)

        def counts() -> Iterator[int]:
            while text := log.read(PIPE_BYTES):
                yield text.count(b"\n")
            if client.wait():
                raise Unavailable(f"pgbench ended with status {client.returncode}")

        try:
            yield counts()
        finally:
            client.kill()


def advance(counts: Iterator[int], transactions: int) -> int:
    """Returns how many were done: somewhat more, or fewer at the end."""
    done = 0
    while done < transactions and (count := next(counts, None)) is not None:
        done += count
    return done


def old_connections(server: Server, clients: int) -> Steps:
    """As from a pool. Each backend has served 25,000 queries, and has mapped the buffers."""
    with logging(server, clients, 10**9) as counts:
        advance(counts, clients * 25_000)
        while True:
            advance(counts, 400)  # takes the caches back from the other copy
            server.spent_ns()
            done = advance(counts, 1000)
            yield server.spent_ns() * 1000 // done


def young_connections(server: Server, clients: int, transactions: int, steps: int) -> Steps:
    """Runs of pgbench from start to end, each in that many steps."""
    while True:
        with logging(server, clients, transactions) as counts:
            done = 0
            for step in range(1, steps):
                done += advance(counts, clients * transactions * step // steps - done)
                yield server.spent_ns()
            sum(counts)
        server.await_backends()
        yield server.spent_ns()


def single_use_connections(server: Server, clients: int) -> Steps:
    while True:
        run(*server.pgbench(clients, 8, "--connect"), cwd=server.folder)
        server.await_backends()
        yield server.spent_ns()

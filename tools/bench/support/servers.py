"""What starting a server takes; and two that their own benchmark clients keep busy."""
import contextlib
import os
import pwd
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.bench.support import meter, programs, stock
from tools.bench.support.processes import Environment, Load, spawned, wait_until
from tools.debian_archive import Unavailable, run

REDIS_KEYS = 1_000_000
POSTGRES_CLIENTS, POSTGRES_SCALE = 16, 10


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def fill_redis(port: int) -> None:
    """Creates the keys that redis-benchmark asks for."""
    script = (f"for i = 0, {REDIS_KEYS - 1} do "
              "redis.call('set', string.format('key:%012d', i), 'xxx') end return 1")
    for _ in range(200):
        with contextlib.suppress(ConnectionRefusedError):
            with socket.create_connection(("127.0.0.1", port), timeout=300) as server:
                server.sendall(f'EVAL "{script}" 0\r\n'.encode())
                if server.recv(64) == b":1\r\n":
                    return
        time.sleep(0.05)
    raise Unavailable("redis-server did not take its keys")


@contextlib.contextmanager
def redis_at_work(seconds: float, scratch: Path, env: Environment,
                  command: Sequence[object] = ()) -> Iterator[Load]:
    """`command` starts another server than our own build."""
    server_path, port = programs.executable("redis"), free_port()
    with spawned(*command or [server_path], "--bind", "127.0.0.1", "--port", port, "--save", "",
                 "--dir", scratch, "--disable-thp", "no", env=env) as server:
        fill_redis(port)
        with spawned(server_path.with_name("redis-benchmark"), "-h", "127.0.0.1", "-p", port,
                     "-q", "-c", 8, "-P", 64, "-r", REDIS_KEYS, "-t", "get",
                     "-n", round(seconds * 1_500_000)) as client:
            yield Load(server.pid, client)


def as_ordinary_user(folder: Path) -> list[str]:
    """Gives the folder to the caller of sudo, or to nobody; returns how to run as that user."""
    caller = int(os.environ.get("SUDO_UID", 0))
    user = pwd.getpwuid(caller) if caller else pwd.getpwnam("nobody")
    os.chown(folder, user.pw_uid, user.pw_gid)
    return ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    """Not within another, which would shut the ordinary user out."""
    with tempfile.TemporaryDirectory(prefix="pgbpf-bench-") as name:
        yield Path(name)


def copy_data(data: Path, folder: Path) -> None:
    """For the ordinary user. It is on disk on return, so no writeback disturbs a measurement."""
    as_ordinary_user(folder)
    run("cp", "-r", data, folder)
    run("chown", "-R", f"--reference={folder}", folder)
    run("sync", "--file-system", folder)


def cpu_ns(pid: int) -> int:
    return round(meter.cpu_seconds(pid) * 1e9)


@contextlib.contextmanager
def postgres_at_work(scratch: Path) -> Iterator[Load]:
    """pgbench's own mix of updates and reads. It waits for no disk, so the cores stay busy."""
    tree, port = stock.tree("postgres"), free_port()
    start = [*as_ordinary_user(scratch), *stock.with_libraries(tree)]
    tools = tree / "usr/lib/postgresql/15/bin"
    password = scratch / "password"  # or any local user could run commands as this one
    password.write_text(os.urandom(16).hex())
    login = {"PGPASSWORD": password.read_text(), "PGDATABASE": "postgres"}
    run(*start, tools / "initdb", "--no-sync", "--no-locale", "--username=bench",
        "--auth=scram-sha-256", f"--pwfile={password}", scratch / "data", cwd=scratch)
    with spawned(*start, tools / "postgres", "-D", scratch / "data", "-h", "127.0.0.1", "-p", port,
                 "-k", "", "-c", "fsync=off") as server:
        wait_until(lambda: "ready" in meter.read(scratch / "data/postmaster.pid"), "PostgreSQL")
        idle = len(meter.family(server.pid))
        pgbench = [*start, tools / "pgbench", "-h", "127.0.0.1", "-p", port, "-U", "bench"]
        with spawned(*pgbench, "--initialize", "--scale", POSTGRES_SCALE, env=login) as filling:
            Load(server.pid, filling).wait()
        with spawned(*pgbench, "--no-vacuum", "--client", POSTGRES_CLIENTS, "--jobs", 2, "--time",
                     86400, env=login) as client:
            wait_until(lambda: len(meter.family(server.pid)) >= idle + POSTGRES_CLIENTS, "pgbench")
            yield Load(server.pid, client)

"""Real programs, built from Debian's sources with -O2 -g, each with a standard load.

    with programs.running("redis", seconds=10) as load:
        ... load.pid ...

Run this module to build them all.
"""
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tools.debian_archive import Archive, Unavailable, cached, run

SUITE = "bookworm"
FLAGS = ("-O2", "-g")
JOBS = f"-j{os.cpu_count()}"
REDIS_KEYS = 1_000_000
Environment = Mapping[str, str] | None


def build_redis(source: Path) -> None:
    # With libc's malloc, a preloaded library sees each allocation.
    run("make", JOBS, "-C", source / "src", "MALLOC=libc", "OPTIMIZATION=-O2", "DEBUG=-g",
        "USE_SYSTEMD=no", "redis-server", "redis-benchmark")


def build_sqlite(source: Path) -> None:
    run("./configure", "--disable-tcl", cwd=source)
    run("make", "sqlite3.c", cwd=source)
    run("gcc", *FLAGS, "-I.", "-DSQLITE_ENABLE_RTREE", "test/speedtest1.c", "sqlite3.c",
        "-pthread", "-ldl", "-lm", "-o", "speedtest1", cwd=source)


def build_lua(source: Path) -> None:
    files = sorted(file.name for file in (source / "src").glob("*.c") if file.name != "luac.c")
    (source / "src" / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "none"\n')
    run("gcc", *FLAGS, "-I.", "-DLUA_USE_POSIX", *files, "-lm", "-o", "../lua", cwd=source / "src")


def build_leveldb(source: Path) -> None:
    build = source / "build"
    run("cmake", "-S", source, "-B", build, "-DLEVELDB_BUILD_TESTS=OFF",
        "-DLEVELDB_BUILD_BENCHMARKS=OFF", "-DHAVE_SNAPPY=OFF", "-DHAVE_TCMALLOC=OFF",
        "-DHAVE_CRC32C=OFF", f"-DCMAKE_CXX_FLAGS={' '.join(FLAGS)} -DNDEBUG")
    run("make", JOBS, "-C", build, "leveldb")
    # db_bench shares helpers with the tests, and those include Google Test.
    (source / "gtest").mkdir()
    Archive(SUITE).unpack(source / "gtest", "libgtest-dev", "libgmock-dev")
    run("g++", *FLAGS, "-DNDEBUG", "-DLEVELDB_PLATFORM_POSIX", "-I.", "-Iinclude",
        "-Ibuild/include", "-isystem", "gtest/usr/include", "benchmarks/db_bench.cc",
        "util/histogram.cc", "util/testutil.cc", "build/libleveldb.a", "-pthread",
        "-o", "db_bench", cwd=source)


@dataclass(frozen=True)
class Recipe:
    package: str
    build: Callable[[Path], None]
    executable: str


RECIPES = {
    "redis": Recipe("redis", build_redis, "src/redis-server"),
    "sqlite": Recipe("sqlite3", build_sqlite, "speedtest1"),
    "lua": Recipe("lua5.4", build_lua, "lua"),
    "leveldb": Recipe("leveldb", build_leveldb, "db_bench"),
}
NAMES = tuple(RECIPES)


def executable(name: str) -> Path:
    """The program, fetched and built on first use."""
    recipe = RECIPES[name]

    def make(folder: Path) -> None:
        print(f"building {name} from Debian's source package", file=sys.stderr)
        Archive(SUITE).unpack_source(folder / "source", recipe.package)
        recipe.build(folder / "source")

    return cached(name, make) / "source" / recipe.executable


@dataclass
class Load:
    """A program at work."""
    pid: int
    driver: subprocess.Popen[bytes]  # ends with the work: the program itself, or its client
    started: float

    def wait(self) -> float:
        """Lets the work finish, and returns the seconds that it took."""
        if self.driver.wait():
            raise Unavailable(f"{self.driver.args!r} ended with status {self.driver.returncode}")
        return time.monotonic() - self.started

    @contextlib.contextmanager
    def paused_after(self, seconds: float) -> Iterator[None]:
        timer = threading.Timer(seconds, self.driver.send_signal, [signal.SIGSTOP])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self.driver.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def spawned(*command: object, env: Environment = None) -> Iterator[subprocess.Popen[bytes]]:
    """A silent process that is ended on leaving; with SIGTERM first, so that it can clean up."""
    with subprocess.Popen([str(word) for word in command], env={**os.environ, **(env or {})},
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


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
def redis_at_work(seconds: float, scratch: str, env: Environment) -> Iterator[Load]:
    server_path, port = executable("redis"), free_port()
    with spawned(server_path, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir",
                 scratch, "--disable-thp", "no", env=env) as server:
        fill_redis(port)
        with spawned(server_path.with_name("redis-benchmark"), "-h", "127.0.0.1", "-p", port,
                     "-q", "-c", 8, "-P", 64, "-r", REDIS_KEYS, "-t", "get",
                     "-n", round(seconds * 1_500_000)) as client:
            yield Load(server.pid, client, time.monotonic())


def command(name: str, seconds: float, scratch: str) -> list[str]:
    """The command line of a program that drives itself: any but Redis."""
    arguments: dict[str, list[object]] = {
        "sqlite": ["--memdb", "--size", max(round(seconds * 40), 1)],
        "lua": [Path(__file__).with_name("load.lua"), max(round(seconds * 4), 1)],
        "leveldb": [f"--db={scratch}/db", "--benchmarks=fillrandom,readrandom", "--num=300000",
                    f"--reads={round(seconds * 500_000)}"],
    }
    return [str(word) for word in (executable(name), *arguments[name])]


@contextlib.contextmanager
def running(name: str, seconds: float, env: Environment = None) -> Iterator[Load]:
    """Starts a fixed amount of work, which takes a fast machine `seconds` or somewhat more.

    `env` is added to the program's environment, and not to its client's.
    """
    with tempfile.TemporaryDirectory(prefix="pgbpf-bench-") as scratch:
        if name == "redis":
            with redis_at_work(seconds, scratch, env) as load:
                yield load
        else:
            with spawned(*command(name, seconds, scratch), env=env) as process:
                yield Load(process.pid, process, time.monotonic())


if __name__ == "__main__":
    for program in sys.argv[1:] or NAMES:
        print(executable(program))

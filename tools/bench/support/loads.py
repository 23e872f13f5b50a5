"""Each program's standard load.

    with loads.running("redis", seconds=10) as load:
        ... load.pid ...

usage: python3 -m tools.bench.support.loads NAME SECONDS
That prints the load's pids, as -p takes them, and ends it after SECONDS.
"""
import contextlib
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from tools.bench.support import meter, programs, servers, stock
from tools.bench.support.processes import Environment, Load, spawned, wait_until
from tools.debian_archive import run

SMALL = programs.NAMES
LARGE = tuple(stock.PACKAGES)
HERE = Path(__file__).parent
AGAIN_AND_AGAIN = 'while "$0" "$@"; do :; done'
SHORT_LUA_JOB = "local t = {} for i = 1, 200000 do t[i % 1000 + 1] = {i} end"


def chosen(names: Iterable[str]) -> list[str]:
    """Those that $PGBPF_BENCH_PROGRAMS lists, or all."""
    wanted = os.environ.get("PGBPF_BENCH_PROGRAMS", "").replace(",", " ").split()
    found = [name for name in names if name in wanted or not wanted]
    if not found:
        raise ValueError("PGBPF_BENCH_PROGRAMS names no load of this benchmark")
    return found


def small_command(name: str, seconds: float, scratch: Path) -> list[object]:
    arguments: dict[str, list[object]] = {
        "sqlite": ["--memdb", "--size", max(round(seconds * 40), 1)],
        "lua": [HERE / "load.lua", max(round(seconds * 4), 1)],
        "leveldb": [f"--db={scratch}/db", "--benchmarks=fillrandom,readrandom", "--num=300000",
                    f"--reads={round(seconds * 500_000)}"],
        "xz": ["--stdout", *[programs.home(name) / "sources.tar"] * math.ceil(seconds / 2)],
        "minisat": [f"-cpu-lim={math.ceil(seconds) + 1}", programs.home(name) / "hard.cnf"],
        "cmark": [math.ceil(seconds * 500), *sorted((HERE.parents[2] / "docs").glob("*.md"))],
    }
    if name == "gofmt":
        compiler = Path(run("go", "env", "GOROOT").strip(), "src", "cmd", "compile", "internal")
        arguments[name] = ["-l", *[compiler / "ssa"] * math.ceil(seconds * 2)]
    return [programs.executable(name), *arguments[name]]


def large_command(name: str, scratch: Path) -> list[object]:
    tree = stock.tree(name)
    start = stock.with_libraries(tree)
    if name == "python":
        return [*start, tree / stock.INTERPRETER, "-I", HERE / "varied_work.py"]
    loop = [*start, "sh", "-c", AGAIN_AND_AGAIN]
    if name == "clang":
        return [*loop, tree / "usr/lib/llvm-14/bin/clang++", f"--sysroot={tree}", "-std=c++17",
                "-O2", "-c", HERE / "templates.cc", "-o", scratch / "templates.o"]
    return [*loop, next(tree.glob("usr/lib/jvm/java-17-*/bin/javac")), "-d", scratch,
            f"@{tree / stock.JAVAC_ARGUMENTS}"]


@contextlib.contextmanager
def running(name: str, seconds: float, env: Environment = None) -> Iterator[Load]:
    """A small program does a fixed amount of work, which takes a fast machine `seconds` or
    somewhat more. Any other load goes on until it is left.

    `env` is added to a small program's environment, and not to its client's.
    """
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pgbpf-bench-")))
        if name == "redis":
            yield stack.enter_context(servers.redis_at_work(seconds, scratch, env))
        elif name == "postgres":
            yield stack.enter_context(servers.postgres_at_work(scratch))
        else:
            command = (small_command(name, seconds, scratch) if name in programs.RECIPES
                       else large_command(name, scratch) if name in LARGE
                       else [programs.compiled(HERE / f"{name}.c")])
            process = stack.enter_context(spawned(*command, env=env))
            if AGAIN_AND_AGAIN in command:
                wait_until(lambda: len(meter.family(process.pid)) > 1, name)
            yield Load(process.pid, process)


def main() -> None:
    name, seconds = sys.argv[1], float(sys.argv[2])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with running(name, seconds) as load:
        print(load.pids, flush=True)
        time.sleep(seconds)
        load.check()


if __name__ == "__main__":
    main()

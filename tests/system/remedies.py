"""Reads a remedy out of the advice, and applies it as it is printed."""
import contextlib
import functools
import os
import re
import shlex
import socket
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness import BUILD, KIB, PGBPF, THP_MODE, pgbpf_json, running
from huge_pages import has_thp, record
from tools.bench.support import stock
from tools.bench.support.processes import wait_until
from tools.debian_archive import Archive, cached

APPLIED = set()
ENOUGH = 0.8
needs_madvise_mode = pytest.mark.skipif(
    not has_thp() or "[madvise]" not in THP_MODE.read_text(),
    reason="needs THP mode madvise, in which a program has no huge pages until it asks")


@dataclass
class Row:
    is_tested: bool
    pattern: str


@functools.lru_cache(maxsize=None)
def table():
    lines = subprocess.run([BUILD / "tests/system/list_remedies"], capture_output=True, text=True,
                           check=True).stdout.splitlines()
    return {name: Row(tested == "1", ".+".join(map(re.escape, re.split(r"{\w+}", text))))
            for name, tested, text in (line.split("\t") for line in lines)}


def applies(*cases):
    """Marks a test as one of these rows of the table. A case is "NAME[,NAME...] [WORD...]"."""
    APPLIED.update(name for case in cases for name in case.split()[0].split(","))
    return pytest.mark.parametrize(
        "remedy, words", [pytest.param(case.split()[0], case.split()[1:], id=case.replace(" ", "+"))
                          for case in cases])


@dataclass
class Steps:
    """What a remedy has between backquotes, by where it is to be typed."""
    commands: list = field(default_factory=list)
    before: list = field(default_factory=list)  # the program's command
    settings: list = field(default_factory=list)  # lines of its configuration
    arguments: list = field(default_factory=list)

    def script(self):
        return "\n".join(['sudo() { "$@"; }', *self.commands])


def steps_of(advice, *remedies, first=True):
    """The steps of these rows. The advice must give them, and by default before any other."""
    steps = Steps()
    for place, remedy in enumerate(remedies):
        found = [way for way in advice["how"] if re.match(table()[remedy].pattern, way)]
        assert found and (not first or found[0] == advice["how"][place]), advice["how"]
        for typed in re.findall("`(.*?)`", found[0]):
            if "sudo " in typed:
                steps.commands.append(typed)
            elif re.match(r"[A-Z_]+=", typed):
                steps.before += ["env", *shlex.split(typed)]
            elif typed.startswith("python3 "):
                steps.before += shlex.split(typed)
            else:
                (steps.settings if " " in typed else steps.arguments).append(typed)
    return steps


def type_in(steps, folder):
    assert steps.commands
    subprocess.run(["sh", "-ec", steps.script()], cwd=folder, check=True,
                   env={**os.environ, "PATH": f"{PGBPF.parent}:{os.environ['PATH']}"})


def advice_for(process, folder, action="promote", least=1500):
    """The best advice on a running process's data."""
    result = pgbpf_json("advise", record(process, folder / "before.pgbpf", least=least))
    found = [advice for advice in result["advice"]
             if (advice["action"], advice["target"]) == (action, "data")]
    assert found, result["services"]
    return found[0]


def huge_bytes_in(rollup):
    sizes = re.findall(r"^(?:AnonHugePages|ShmemPmdMapped|\w+_Hugetlb): +(\d+)", rollup, re.M)
    return sum(map(int, sizes)) * KIB


def huge_bytes_of(pid):
    return huge_bytes_in(Path(f"/proc/{pid}/smaps_rollup").read_text())


def assert_huge(advice, before, after):
    print(f"{after - before >> 20}M more is huge, and {advice['bytes'] >> 20}M was advised")
    assert after - before >= ENOUGH * advice["bytes"]


def restart_with(remedy, start, folder, first=True):
    """`start(steps)` runs the program at work."""
    with start(Steps()) as process:
        advice, before = advice_for(process, folder), huge_bytes_of(process.pid)
    steps = steps_of(advice, remedy, first=first)
    assert not steps.commands, "it belongs in a guest"
    with start(steps) as process:
        assert_huge(advice, before, huge_bytes_of(process.pid))
    return advice


def program(*command, env=None):
    """For restart_with(): one that prints a line once it is at work."""
    return lambda steps: running(*steps.before, *command, *steps.arguments,
                                 env={**os.environ, **(env or {})})


def allocator(name):
    """The path of Debian's libjemalloc, libmimalloc or libtcmalloc_minimal."""
    folder = cached("allocators", lambda into: Archive(stock.SUITE).unpack(
        into, "libjemalloc2", "libmimalloc2.0", "libtcmalloc-minimal4"))
    return str(min(folder.glob(f"usr/lib/*/lib{name}.so.*")))


@contextlib.contextmanager
def served(command, path, fill, request, last_line):
    """A server on a Unix socket, which gets `fill` once and then `request` again and again."""
    def ask(text):
        connection.sendall(text)
        answer = b""
        while not answer.endswith(last_line) and (more := connection.recv(1 << 20)):
            answer = answer[-len(last_line):] + more
        return answer.endswith(last_line)

    def keep_asking():
        with contextlib.suppress(OSError):
            while ask(request):
                pass

    client = threading.Thread(target=keep_asking)
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as server, \
            socket.socket(socket.AF_UNIX) as connection:
        try:
            wait_until(lambda: connection.connect_ex(str(path)) == 0, "the server")
            assert ask(fill)
            client.start()
            yield server
        finally:
            server.kill()
            if client.ident:
                client.join()


REDIS_KEYS = 500_000


def redis_command(configuration):
    tree = stock.tree("redis")
    return [*stock.with_libraries(tree), tree / "usr/bin/redis-server", configuration]


def redis_settings(path, steps):
    return "\n".join(["port 0", f"unixsocket {path}", 'save ""', "enable-debug-command yes",
                      *steps.settings, ""])


def redis(folder):
    def start(steps):
        (folder / "redis.conf").write_text(redis_settings(folder / "socket", steps))
        keys = [b"key:%d" % (i * 7919 % REDIS_KEYS) for i in range(100_000)]
        request = b"".join(b"EXISTS %s\r\n" % b" ".join(keys[at:at + 1000])
                           for at in range(0, len(keys), 1000))
        return served([*steps.before, *redis_command(folder / "redis.conf")], folder / "socket",
                      b"DEBUG POPULATE %d\r\nPING\r\n" % REDIS_KEYS, request + b"PING\r\n",
                      b"+PONG\r\n")
    return start


def memcached(folder):
    tree, count = stock.tree("memcached"), 400_000

    def start(steps):
        fill = b"".join(b"set %d 0 0 200 noreply\r\n%200d\r\n" % (i, i) for i in range(count))
        request = b"".join(b"mg %d q\r\n" % (i * 7919 % count) for i in range(10_000))
        return served([*steps.before, *stock.with_libraries(tree), tree / "usr/bin/memcached",
                       "-u", "root", "-s", folder / "socket", "-m", 256, *steps.arguments],
                      folder / "socket", fill + b"mn\r\n", request + b"mn\r\n", b"MN\r\n")
    return start

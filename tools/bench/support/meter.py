"""Measures the CPU time and memory of a command, with its children and its BPF objects."""
import contextlib
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.debian_archive import ROOT

PGBPF = Path(os.environ.get("PGBPF_BUILD", ROOT / "build")) / "pgbpf"
ROUNDS = int(os.environ.get("PGBPF_BENCH_ROUNDS", 3))
MIB = 1 << 20


def read(path: str | Path) -> str:
    """A small file of /proc, which is empty once its process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall().decode(errors="replace")
    except OSError:
        return ""


def listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def field(text: str, name: str) -> int:
    _, found, rest = f"\n{text}".partition(f"\n{name}:")
    return int(rest.split(maxsplit=1)[0]) if found else 0


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    children = [int(child) for task in listing(f"/proc/{pid}/task")
                for child in read(f"/proc/{pid}/task/{task}/children").split()]
    return [pid, *(member for child in children for member in family(child))]


def descriptor_count(pid: int) -> int:
    return sum(len(listing(f"/proc/{member}/fd")) for member in family(pid))


def cpu_seconds(pid: int) -> float:
    """Of a living family, and of the children that it has waited for."""
    seconds = 0.0
    for member in family(pid):
        with contextlib.suppress(OSError, IndexError):
            seconds += time.clock_gettime(~member << 3 | 2)  # that process's CPU clock
            stat = read(f"/proc/{member}/stat").rpartition(")")[2].split()
            seconds += (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")
    return seconds


def bpf_objects(pid: int, kind: str) -> list[str]:
    """The fdinfo of each "map" or "prog" that a process holds."""
    found = {}
    for number in listing(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{number}") == f"anon_inode:bpf-{kind}":
                info = read(f"/proc/{pid}/fdinfo/{number}")
                found[field(info, f"{kind}_id")] = info
    return list(found.values())


def map_bytes(pid: int) -> int:
    return sum(field(info, "memlock") for info in bpf_objects(pid, "map"))


def bpf_seconds(pid: int) -> float:
    """The kernel counts them only while its statistics are enabled."""
    return sum(field(info, "run_time_ns") for info in bpf_objects(pid, "prog")) / 1e9


class Memory:
    """Of a family and its BPF maps. Members map the same libraries, so only one's files count."""

    def __init__(self, pid: int) -> None:
        self.pid, self.mib, self.peak_mib, self.map_kib = pid, 0.0, 0.0, 0
        self.own: dict[int, int] = {}
        self.marks: dict[int, int] = {}

    def look_at_maps(self) -> None:
        self.map_kib = map_bytes(self.pid) // 1024

    def look(self) -> None:
        self.add({member: read(f"/proc/{member}/status") for member in family(self.pid)})

    def add(self, statuses: dict[int, str]) -> None:
        # Between vfork and exec, a child shows its parent's memory.
        size = field(statuses[self.pid], "VmSize")
        statuses = {member: text for member, text in statuses.items()
                    if member == self.pid or field(text, "VmSize") != size}
        own = {member: field(text, "RssAnon") + field(text, "RssShmem")
               for member, text in statuses.items()}
        marks = {member: field(text, "VmHWM") for member, text in statuses.items()}
        files = max(field(text, "RssFile") for text in statuses.values())
        self.mib = (sum(own.values()) + files + self.map_kib) / 1024
        # A high-water mark that rose tells of a peak since the last look.
        held = {member: min(kib, self.own.get(member, 0)) for member, kib in own.items()}
        between = [(mark + sum(held.values()) - held[member] + self.map_kib) / 1024
                   for member, mark in marks.items() if mark > self.marks.get(member, mark)]
        self.peak_mib, self.own, self.marks = max(self.peak_mib, self.mib, *between), own, marks


@dataclass
class Usage:
    wall_seconds: float
    cpu_seconds: float
    bpf_seconds: float  # not among cpu_seconds
    peak_mib: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def measure(*command: object, cache: Path | None = None) -> Usage:
    """Runs a command to its end. Memory is the greatest sum seen, at 100 looks a second."""
    env = {**os.environ, "DEBUGINFOD_URLS": "", **({"XDG_CACHE_HOME": str(cache)} if cache else {})}
    with tempfile.TemporaryFile("w+", errors="replace") as output, \
            tempfile.TemporaryFile("w+", errors="replace") as errors:
        started, looks, in_bpf, seen = time.monotonic(), 0, 0.0, 0.0
        process = subprocess.Popen([str(word) for word in command], env=env, stdout=output,
                                   stderr=errors, stdin=subprocess.DEVNULL)
        memory = Memory(process.pid)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if looks % 10 == 0:
                memory.look_at_maps()
                in_bpf = max(in_bpf, bpf_seconds(process.pid))
                seen = max(seen, cpu_seconds(process.pid))
            memory.look()
            looks += 1
            time.sleep(0.01)
        wall_seconds, usage = time.monotonic() - started, ended[2]
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{process.args!r} failed:\n{errors.read()}")
        # The kernel's sum lacks any worker that the command did not wait for.
        return Usage(wall_seconds, max(usage.ru_utime + usage.ru_stime, seen), in_bpf,
                     memory.peak_mib, output.read())

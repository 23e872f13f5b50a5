"""Measures the CPU time and memory of a command, with its children and its BPF objects."""
import contextlib
import json
import os
import re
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
    """A file of /proc, which is empty once its process has gone."""
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def listing(folder: str) -> list[Path]:
    with contextlib.suppress(OSError):
        return list(Path(folder).iterdir())
    return []


def field(text: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", text, re.M)
    return int(found[1]) if found else 0


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    children = [int(child) for task in listing(f"/proc/{pid}/task")
                for child in read(task / "children").split()]
    return [pid, *(member for child in children for member in family(child))]


def resident_bytes(pid: int) -> int:
    """Of a family. Its members map the same libraries, so only one's mapped files count."""
    statuses = [read(f"/proc/{member}/status") for member in family(pid)]
    return 1024 * (sum(field(text, "RssAnon") + field(text, "RssShmem") for text in statuses)
                   + max(field(text, "RssFile") for text in statuses))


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
    for link in listing(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == f"anon_inode:bpf-{kind}":
                info = read(f"/proc/{pid}/fdinfo/{link.name}")
                found[field(info, f"{kind}_id")] = info
    return list(found.values())


def map_bytes(pid: int) -> int:
    return sum(field(info, "memlock") for info in bpf_objects(pid, "map"))


@dataclass
class Usage:
    wall_seconds: float
    cpu_seconds: float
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
        started, peak, maps, looks = time.monotonic(), 0, 0, 0
        process = subprocess.Popen([str(word) for word in command], env=env, stdout=output,
                                   stderr=errors, stdin=subprocess.DEVNULL)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if looks % 10 == 0:
                maps = map_bytes(process.pid)
            own_peak = 1024 * field(read(f"/proc/{process.pid}/status"), "VmHWM")
            peak, looks = max(peak, own_peak, resident_bytes(process.pid) + maps), looks + 1
            time.sleep(0.01)
        wall_seconds, usage = time.monotonic() - started, ended[2]
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{process.args!r} failed:\n{errors.read()}")
        return Usage(wall_seconds, usage.ru_utime + usage.ru_stime,
                     peak / MIB, output.read())

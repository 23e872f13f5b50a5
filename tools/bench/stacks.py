"""Stacks of Debian's stripped servers, beside those of perf's `--call-graph dwarf`.

The tools cannot take the same samples. So what is compared is the calls in their stacks: pairs of
neighbouring return addresses. Two runs of perf show how far chance alone keeps those apart.
"""
import contextlib
import re
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools.bench.support import bpf, loads, perf, servers, stock
from tools.bench.support.meter import PGBPF, Usage, measure
from tools.bench.support.processes import Load
from tools.bench.support.shares import shares_in
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge

SECONDS, HZ = 10, 499
PERF_USUAL_BYTES, PERF_MOST_BYTES = 8192, 65528
START = re.compile(r"__libc_start_(call_)?main|start_thread|clone3?\b")
SCRIPT_FRAME = r"^\s*([0-9a-f]+) (.*) \((.*?)(?:\+0x(\w+))?\)$"

Frame = tuple[str, int, str]  # the file's name, the offset of a call's last byte, the function
Stacks = Counter[tuple[Frame, ...]]  # the callers in user space, the nearest first


@dataclass
class Run:
    stacks: Stacks
    usages: list[Usage]
    file_bytes: int
    in_bpf: str = ""

    @property
    def whole_percent(self) -> float:
        whole = sum(count for stack, count in self.stacks.items()
                    if any(START.search(function) for _, _, function in stack))
        return 100 * whole / self.stacks.total()

    def calls(self) -> Counter[tuple[object, object]]:
        found: Counter[tuple[object, object]] = Counter()
        for stack, count in self.stacks.items():
            for inner, outer in zip(stack, stack[1:]):
                found[inner[:2], outer[:2]] += count
        return found

    def percent_also_in(self, other: "Run") -> float:
        ours, theirs = self.calls(), other.calls()
        return 100 * sum(count for call, count in ours.items() if call in theirs) / ours.total()


@contextlib.contextmanager
def running(name: str, scratch: Path) -> Iterator[Load]:
    tree = stock.tree(name)
    with loads.running(name, 0) if name == "postgres" else servers.redis_at_work(
            100 * SECONDS, scratch, None,
            [*stock.with_libraries(tree), tree / "usr/bin/redis-server"]) as load:
        yield load
        load.check()


def stacks_in_snapshot(path: Path) -> Stacks:
    with contextlib.closing(sqlite3.connect(path)) as snapshot:
        links = {key: ((Path(file or "").name, offset - 1, function or ""), outer)
                 for key, file, offset, function, outer in snapshot.execute("""
                     SELECT k.id, p.text, s.file_offset, f.text, k.outer_stack
                     FROM raw_stacks k JOIN raw_sites s ON s.id = k.site
                     LEFT JOIN raw_images i ON i.id = s.image LEFT JOIN raw_names p ON p.id = i.path
                     LEFT JOIN raw_names f ON f.id = s.symbol""")}
        rows = snapshot.execute("""
            SELECT r.stack, p.text = '[kernel]', r.samples
            FROM raw_rows r JOIN raw_sites s ON s.id = r.site
            LEFT JOIN raw_images i ON i.id = s.image
            LEFT JOIN raw_names p ON p.id = i.path""").fetchall()
    stacks: Stacks = Counter()
    for key, in_kernel, count in rows:
        frames = []
        while key:
            frame, key = links[key]
            frames += [frame] if frame[0] not in ("", "[kernel]") else []
        # The place at which it entered the kernel is no return address.
        stacks[tuple(frames[1:] if in_kernel else frames)] += count
    return stacks


def stacks_in_script(text: str) -> Stacks:
    stacks: Stacks = Counter()
    for sample in text.strip().split("\n\n"):
        frames = [(Path(file).name, int(offset or "0", 16), function)
                  for address, function, file, offset in re.findall(SCRIPT_FRAME, sample, re.M)
                  if int(address, 16) < 1 << 63]
        stacks[tuple(frames[1:])] += 1
    return stacks


def with_pgbpf(load: Load, scratch: Path, *options: str) -> Run:
    path = scratch / f"run{len(options)}.pgbpf"
    with bpf.statistics_enabled():
        usage = measure(PGBPF, "-q", "--source", "timer", "-F", HZ, "-d", SECONDS, "-p", load.pids,
                        *options, "-o", path, cache=path.with_suffix(".cache"))
    stacks = stacks_in_snapshot(path)
    return Run(stacks, [usage, measure(PGBPF, "report", path, "--format", "folded")],
               path.stat().st_size,
               f"{usage.bpf_seconds * 1e6 / stacks.total():.1f} us, {shares_in(path).in_bpf:.0f}%")


def with_perf(load: Load, scratch: Path, copy_bytes: int) -> Run:
    path = scratch / "perf.data"
    record = measure(perf.executable(), "record", "-e", "cpu-clock", "-F", HZ, "-o", path,
                     "--call-graph", f"dwarf,{copy_bytes}", "-m", f"{copy_bytes // 4}K",
                     "--no-buildid-cache", "-p", load.pids, "--", "sleep", SECONDS)
    script = measure(perf.executable(), "script", "-i", path, "--no-inline", "-F",
                     "ip,sym,dso,dsoff")
    return Run(stacks_in_script(script.output), [record, script], path.stat().st_size)


def row(name: str, tool: str, run: Run, reference: Run) -> list[str]:
    has_stacks = "stacks" in tool or "dwarf" in tool
    return [name, tool, f"{run.stacks.total():,}", f"{run.whole_percent:.1f}" if has_stacks else "",
            f"{run.percent_also_in(reference):.1f}" if has_stacks and run is not reference else "",
            f"{sum(usage.cpu_seconds for usage in run.usages):.2f}",
            f"{max(usage.peak_mib for usage in run.usages):.0f}", f"{run.file_bytes / 1e6:.1f}",
            run.in_bpf]


def rows(name: str) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder, running(name, scratch := Path(folder)) as load:
        runs = {"pgbpf": with_pgbpf(load, scratch),
                "pgbpf --stacks": (ours := with_pgbpf(load, scratch, "--stacks")),
                "perf, dwarf with 8K": with_perf(load, scratch, PERF_USUAL_BYTES),
                "perf, dwarf with 64K": (reference := with_perf(load, scratch, PERF_MOST_BYTES))}
    judge(f"{name}: stacks that reach the start", f"{ours.whole_percent:.1f}%", "95%",
          ours.whole_percent >= 95)
    return [row(name, tool, run, reference) for tool, run in runs.items()]


def main() -> None:
    print_table(f"Stacks of {SECONDS} s at {HZ} Hz",
                ["Program", "Tool", "Samples", "Reach the start, %", "Calls that the last has, %",
                 "CPU s", "MiB", "File, MB", "Time and samples in BPF"],
                (one for name in loads.chosen(("postgres", "redis")) for one in rows(name)))

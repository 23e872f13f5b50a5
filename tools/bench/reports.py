"""The cost of reports on a day of snapshots, and their memory on a week."""
import contextlib
import os
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.bench.support import loads, programs
from tools.bench.support.meter import PGBPF, ROUNDS, measure
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import judge

MINUTE_NS = 60 * 10**9
MINUTES = 1440
WEEK_MINUTES = 7 * MINUTES
MINUTE_SAMPLES = 2 * 60 * 49  # two cores at the agent's rate
RECORDING_SECONDS = 3  # they are taken in this time, at a higher rate
RECORDINGS = 8
REPORTS = [
    ("report", "--format", "json"),
    ("report", "--sort", "time,page_size"),
    ("report", "--sort", "time,type,field", "--format", "csv"),
    ("report", "--sort", "pid,symbol,srcline,caller,type,field,page_size", "--format", "json"),
    ("report", "--format", "pprof"),
    ("report", "--format", "html"),
    ("type", "dictEntry"),
]
WEEK_REPORTS = [
    ("report",),
    ("report", "--format", "html"),
    ("advise",),
    ("advise", "--format", "json"),
    ("c2c",),
    ("c2c", "--format", "json"),
    ("type", "dictEntry"),
    ("report", "--explain", "dictFind"),
]


def samples_in(path: Path) -> int:
    return int(measure(PGBPF, "report", "--format", "json", path).json["samples"])


def record_minutes(folder: Path, names: Sequence[str], count: int) -> list[Path]:
    """Snapshots with the samples of two busy cores for a minute at the agent's rate."""
    paths = [folder / f"{'-'.join(names)}-{index}" for index in range(count)]
    with contextlib.ExitStack() as stack:
        busy = [stack.enter_context(loads.running(name, seconds=15 + 5 * count)) for name in names]
        pids = ",".join(str(pid) for load in busy for pid in {load.pid, load.driver.pid})
        hz = MINUTE_SAMPLES // 2 // RECORDING_SECONDS
        # The first run only finds the rate, since the programs may not get two whole cores.
        for path in [paths[0], *paths]:
            subprocess.run([PGBPF, "-q", "-p", pids, "-F", str(hz), "-d", str(RECORDING_SECONDS),
                            "-o", path], check=True)
            hz = hz * MINUTE_SAMPLES // samples_in(path)
    return paths


def make_history(folder: Path, minutes: Sequence[Path], count: int, lifetime: int) -> None:
    """The recordings in turn, a minute apart, with every process restarted after `lifetime`."""
    folder.mkdir()
    for minute in range(count):
        path = shutil.copy(minutes[minute % len(minutes)], folder / f"{minute:05}.pgbpf")
        shift = minute // lifetime * 100
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript(f"""PRAGMA synchronous=OFF; PRAGMA journal_mode=OFF;
                UPDATE raw_runs SET duration_ns={MINUTE_NS}, start_unix_ns=
                    (strftime('%s', 'now', 'start of day') / 60 - {count - minute}) * {MINUTE_NS};
                UPDATE raw_processes SET pid=pid + {shift};
                UPDATE raw_line_accesses SET tid=tid + {shift}""")


def report_rows(day: Path) -> Iterator[list[str]]:
    for arguments in [("report",), *REPORTS]:
        # Output that we held would count toward the peak of each process that we start later.
        discard = ["-o", os.devnull] if arguments[0] == "report" else []
        runs = [measure(PGBPF, *arguments, *discard, day) for _ in range(ROUNDS)]
        seconds, peak_mib = [run.cpu_seconds for run in runs], max(run.peak_mib for run in runs)
        limit = 15 if arguments[1:] else 5
        command, waits = f"`{' '.join(arguments)}`", [run.wall_seconds for run in runs]
        wait = statistics.median(waits)
        judge(command, f"{wait:.1f} s, {peak_mib:.0f} MiB", f"{limit} s, 100 MiB",
              wait < limit and peak_mib < 100)
        yield [command, spread(seconds, 1), spread(waits, 1), f"{peak_mib:.0f}"]


def week_rows(week: Path) -> Iterator[list[str]]:
    for arguments in WEEK_REPORTS:
        run = measure(PGBPF, *arguments, week)
        yield [f"`{' '.join(arguments)}`", f"{run.cpu_seconds:.0f}", f"{run.peak_mib:.0f}",
               f"{len(run.output) / 1024:,.0f}"]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="pgbpf-bench-") as scratch:
        folder = Path(scratch)
        mix = record_minutes(folder, programs.NAMES, RECORDINGS)
        make_history(folder / "day", mix, MINUTES, lifetime=30)
        print_table(f"A day of snapshots ({MINUTES:,}) of all four programs",
                    ["Command", "CPU seconds", "Seconds", "Peak MiB"],
                    report_rows(folder / "day"))
        shutil.rmtree(folder / "day")
        make_history(folder / "week", mix, WEEK_MINUTES, lifetime=1)
        print_table(f"A week of snapshots ({WEEK_MINUTES:,}) whose processes are new each minute",
                    ["Command", "CPU seconds", "Peak MiB", "Output KiB"],
                    week_rows(folder / "week"))

"""Ten minutes of one-second snapshots, while processes and binaries come and go.

The agent follows this process's children alone, so that other work on the machine does not count.
"""
import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from tools.bench.support import meter, programs
from tools.bench.support.meter import MIB, PGBPF
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge

SECONDS = int(os.environ.get("PGBPF_SOAK_SECONDS", 600))
KEPT = 20
SHORT_JOB = "local t = {} for i = 1, 200000 do t[i % 1000 + 1] = {i} end"


def churn(scratch: Path) -> Iterator[None]:
    """Runs a short process at each step. Every tenth is a new file with a new name."""
    for serial in itertools.count():
        program = shutil.copy(programs.executable("lua"), scratch / f"job{serial}")
        for _ in range(10):
            subprocess.run([program, "-e", SHORT_JOB], check=True)
            yield
        os.unlink(program)


def scrape(port: int) -> dict[str, float]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lines = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    return {line.rpartition(" ")[0]: float(line.split()[-1]) for line in lines if line[0] != "#"}


def growth_row(title: str, series: list[float], allowed: float) -> list[str]:
    """The first fifth is the warm-up. Growth is from the second fifth to the last."""
    fifth = len(series) // 5
    medians = [statistics.median(series[at * fifth:(at + 1) * fifth]) for at in range(5)]
    growth = medians[4] / medians[1] - 1
    judge(f"{title}: growth", f"{growth:.1%}", f"{allowed:.0%}", growth <= allowed)
    return [title, *(f"{median:.1f}" for median in medians)]


def main() -> None:
    memory, descriptors, processes, port = [], [], 0, programs.free_port()
    with tempfile.TemporaryDirectory() as name:
        folder, jobs = Path(name, "snapshots"), churn(Path(name))
        next(jobs)
        with programs.spawned(PGBPF, "agent", "--interval", 1, "--output-dir", folder, "--keep",
                              KEPT, "--listen", port, "--pid", os.getpid()) as agent:
            started = time.monotonic()
            for second in range(1, SECONDS + 1):
                while time.monotonic() < started + second:
                    next(jobs)
                    processes += 1
                    time.sleep(0.02)
                memory.append((meter.resident_bytes(agent.pid) + meter.map_bytes(agent.pid)) / MIB)
                descriptors.append(float(meter.descriptor_count(agent.pid)))
                metrics = scrape(port)
        files = len(list(folder.glob("*.pgbpf")))
    print_table(f"{SECONDS} s, {processes:,} processes: medians of each fifth",
                ["Measure", "1st", "2nd", "3rd", "4th", "5th"],
                [growth_row("Memory, MiB", memory, 0.1),
                 growth_row("Descriptors", descriptors, 0.1)])
    lost = sum(value for key, value in metrics.items() if key.startswith("pgbpf_lost_samples"))
    print(f"\n{metrics['pgbpf_snapshots_total']:.0f} snapshots written, {files} files left with "
          f"--keep {KEPT}; {lost:.0f} of {metrics['pgbpf_samples_total']:,.0f} samples lost; "
          f"{len(metrics)} series at the end.")

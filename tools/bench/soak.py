"""An hour of new binaries and processes: memory, descriptors and cache stay flat.

The agent follows this process's children alone, so that other work on the machine does not count.
"""
import contextlib
import itertools
import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.bench.support import bpf, loads, meter, metrics, processes, programs, servers
from tools.bench.support.meter import MIB, PGBPF
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge
from tools.bench.support.watch import Watch
from tools.debian_archive import run

SECONDS = int(os.environ.get("PGBPF_SOAK_SECONDS", 3600))
KEPT, RUNS_OF_A_BINARY, LOOK_SECONDS = 20, 10, 5
JOBS = {"lua": ["-e", loads.SHORT_LUA_JOB], "sqlite": ["--memdb", "--size", "2"]}


def run_new_binaries(name: str, scratch: Path, stop: threading.Event) -> int:
    """Each is a copy with a name and a build id of its own. Returns how many there were.

    One comes each second, since what the agent holds is flat only under an even load.
    """
    started = time.monotonic()
    original = programs.executable(name)
    image = original.read_bytes()
    build_id = bytes.fromhex(re.findall(r"Build ID: (\w+)", run("readelf", "--notes", original))[0])
    for serial in itertools.count(1):
        program = scratch / f"{name}{serial}"
        # A child of the other thread must not inherit the file while it is open for writing.
        subprocess.run(["install", "/dev/stdin", program], check=True,
                       input=image.replace(build_id, os.urandom(len(build_id))))
        for _ in range(RUNS_OF_A_BINARY):
            subprocess.run([program, *JOBS[name]], check=True, stdout=subprocess.DEVNULL)
        program.unlink()
        if stop.wait(started + serial - time.monotonic()):
            break
    return serial


@contextlib.contextmanager
def new_binaries(scratch: Path) -> Iterator[list[int]]:
    """The list gets each job's count of binaries at the end."""
    stop, counts = threading.Event(), list[int]()
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(run_new_binaries, name, scratch, stop) for name in JOBS]
        try:
            yield counts
        finally:
            stop.set()
        counts += (job.result() for job in jobs)


def scrape(port: int) -> dict[str, float]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return metrics.parsed(opener.open(f"http://127.0.0.1:{port}/metrics").read().decode())


def disk_mib(folder: Path) -> float:
    blocks = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                blocks += os.lstat(f"{parent}/{name}").st_blocks
    return 512 * blocks / MIB


def growth_row(title: str, series: Sequence[float]) -> list[str]:
    """The first fifth is the warm-up. Growth is from the second fifth to the last."""
    fifth = len(series) // 5
    medians = [statistics.median(series[at * fifth:(at + 1) * fifth]) for at in range(5)]
    growth = (medians[4] - medians[1]) / max(medians[1], 1)
    judge(f"{title}: growth", f"{growth:.1%}", "10%", growth <= 0.1)
    return [title, *(f"{median:.1f}" for median in medians)]


def main() -> None:
    looks, port = [], servers.free_port()
    for name in JOBS:
        programs.executable(name)
    with tempfile.TemporaryDirectory() as name, bpf.statistics_enabled():
        folder, cache = Path(name, "snapshots"), Path(name, "cache")
        with new_binaries(Path(name)) as counts, processes.spawned(
                PGBPF, "agent", "--source", "timer", "--output-dir", folder,
                "--keep", KEPT, "--listen", port, "--pid", os.getpid(),
                env={"XDG_CACHE_HOME": str(cache)}) as agent:
            watch = Watch(agent)
            while watch.times[-1] < SECONDS:
                for _ in range(LOOK_SECONDS):
                    watch.one_second()
                looks.append((watch.memory.mib, meter.descriptor_count(agent.pid), disk_mib(cache)))
                own = scrape(port)
        files = len(list(folder.glob("*.pgbpf")))
    print_table(f"{SECONDS} s, {sum(counts):,} binaries, {RUNS_OF_A_BINARY * sum(counts):,} "
                "processes: medians of each fifth", ["Measure", "1st", "2nd", "3rd", "4th", "5th"],
                map(growth_row, ("Memory, MiB", "Descriptors", "Cache on disk, MiB"), zip(*looks)))
    print(f"\nAt worst {watch.judged_worst_minute('Soak'):.1f}% of a core in 60 s, and "
          f"{watch.judged_peak_mib('Soak'):.0f} MiB. {own['pgbpf_snapshots_total']:.0f} snapshots "
          f"written, {files} files left with --keep {KEPT}; "
          f"{metrics.total(own, 'pgbpf_lost_samples_total'):.0f} of "
          f"{own['pgbpf_samples_total']:,.0f} samples lost; {len(own)} series at the end.")

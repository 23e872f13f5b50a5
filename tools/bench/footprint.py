"""What leaving it on costs: the agent's CPU and memory, and the bytes stored."""
import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.bench.support import bpf, meter, perf, programs
from tools.bench.support.meter import MIB, PGBPF, ROUNDS, measure
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import judge

MINUTE = 60


def stored_row(title: str, target: int, scratch: Path) -> list[str]:
    """Bytes do not depend on timing, so both tools record the same minute."""
    data, snapshot = scratch / "perf.data", scratch / "minute.pgbpf"
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(
            measure, perf.executable(), "record", "-a", "-e", "cpu-clock", "-F", 4000, "--data",
            "--data-page-size", "--code-page-size", "--no-buildid", "-o", data, "sleep", MINUTE)
        measure(PGBPF, "--source", "timer", "-F", 4000, "-d", MINUTE, "-q", "-o", snapshot)
        recording.result()
    theirs, ours = data.stat().st_size, snapshot.stat().st_size
    judge(f"{title}: times less stored", f"{theirs / ours:.0f}", str(target),
          theirs >= target * ours)
    return [title, "A minute at 4 kHz",
            f"{ours / 1e3:,.0f} KB; perf {theirs / 1e6:.1f} MB: {theirs / ours:.0f} times less"]


def watch_minute(pid: int) -> tuple[float, list[float]]:
    """Its share of one core in percent, and its memory in MiB at each look."""
    with bpf.statistics_enabled():
        cpu_before, bpf_before, memory = meter.cpu_seconds(pid), bpf.run_time(pid), []
        started = time.monotonic()
        while (elapsed := time.monotonic() - started) < MINUTE:
            memory.append((meter.resident_bytes(pid) + meter.map_bytes(pid)) / MIB)
            time.sleep(0.02)
        in_bpf = (bpf.run_time(pid) - bpf_before).ns / 1e9
        return 100 * (meter.cpu_seconds(pid) - cpu_before + in_bpf) / elapsed, memory


def agent_rows(title: str, pid: int, folder: Path) -> Iterator[list[str]]:
    """Each minute that is watched has one snapshot, and the first snapshot is in none."""
    while not any(folder.glob("*.pgbpf")) and meter.resident_bytes(pid):
        time.sleep(0.1)
    time.sleep(3)
    percents, memories = zip(*(watch_minute(pid) for _ in range(ROUNDS)))
    memory = [look for minute in memories for look in minute]
    sizes = [path.stat().st_size / 1e3 for path in sorted(folder.glob("*.pgbpf"))[1:]]
    percent = statistics.mean(percents)
    judge(f"{title}: agent's CPU, % of a core", f"{percent:.2f}", "0.2", percent < 0.2)
    judge(f"{title}: agent's peak, MiB", f"{max(memory):.0f}", "48", max(memory) < 48)
    judge(f"{title}: largest snapshot, KB", f"{max(sizes):.0f}", "300", max(sizes) < 300)
    yield [title, "Agent's CPU by minute, % of a core",
           ", ".join(f"{percent:.2f}" for percent in percents)]
    yield [title, "Agent's memory, MiB",
           f"mean {statistics.mean(memory):.0f}, peak {max(memory):.0f}"]
    yield [title, "Agent's snapshot, KB", spread(sizes, 0)]


def rows(title: str, names: Sequence[str], target: int) -> Iterator[list[str]]:
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name in names:
            stack.enter_context(programs.running(name, (ROUNDS + 1.5) * MINUTE / len(names) ** 0.5))
        agent = stack.enter_context(programs.spawned(
            PGBPF, "agent", "--source", "timer", "--output-dir", scratch / "snapshots",
            env={"XDG_CACHE_HOME": str(scratch / "cache")}))
        yield stored_row(title, target, scratch)
        yield from agent_rows(title, agent.pid, scratch / "snapshots")


def main() -> None:
    print_table("Two busy cores", ["Load", "Measure", "Result"],
                [*rows("Redis and its client", ["redis"], 50),
                 *rows("All four programs", programs.NAMES, 25)])

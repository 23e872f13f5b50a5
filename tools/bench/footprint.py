"""What leaving it on costs: the agent's CPU and memory, and the bytes stored."""
import contextlib
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.bench.support import bpf, meter, perf, programs
from tools.bench.support.meter import MIB, PGBPF, measure
from tools.bench.support.tables import print_table, verdict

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
    return [f"A minute at 4 kHz, {title}",
            f"{ours / 1e3:,.0f} KB; perf {theirs / 1e6:.1f} MB: {theirs / ours:.0f} times less",
            verdict(f"{target} times", theirs >= target * ours)]


def agent_rows(pid: int) -> Iterator[list[str]]:
    """Watches one whole minute, and so one snapshot."""
    with bpf.statistics_enabled():
        cpu_before, bpf_before, memory = meter.cpu_seconds(pid), bpf.run_time(pid), []
        started = time.monotonic()
        while (elapsed := time.monotonic() - started) < MINUTE:
            memory.append((meter.resident_bytes(pid) + meter.map_bytes(pid)) / MIB)
            time.sleep(0.05)
        in_bpf = 100 * (bpf.run_time(pid) - bpf_before).ns / 1e9 / elapsed
        percent = 100 * (meter.cpu_seconds(pid) - cpu_before) / elapsed + in_bpf
    yield ["The agent's CPU, of one core", f"{percent:.3f}%, of which {in_bpf:.3f}% in BPF",
           verdict("0.2%", percent < 0.2)]
    yield ["The agent's memory",
           f"peak {max(memory):.0f} MiB, mean {sum(memory) / len(memory):.0f}",
           verdict("48 MiB", max(memory) < 48)]


def rows(scratch: Path) -> Iterator[list[str]]:
    folder = scratch / "snapshots"
    with contextlib.ExitStack() as stack:
        for name in programs.NAMES:
            stack.enter_context(programs.running(name, 1.2 * MINUTE))
        agent = stack.enter_context(programs.spawned(PGBPF, "agent", "--source", "timer",
                                                     "--output-dir", folder))
        yield stored_row("four programs", 25, scratch)
        while not any(folder.glob("*.pgbpf")) and agent.poll() is None:
            time.sleep(0.1)
        time.sleep(3)
        yield from agent_rows(agent.pid)
    second_minute = sorted(folder.glob("*.pgbpf"))[1]
    size = second_minute.stat().st_size
    yield ["The agent's snapshot of a minute", f"{size / 1e3:.0f} KB",
           verdict("300 KB", size < 300_000)]
    with programs.running("redis", 1.2 * MINUTE):
        yield stored_row("Redis and its client", 50, scratch)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table("On a busy machine", ["Measure", "Result", "Target"], rows(Path(scratch)))

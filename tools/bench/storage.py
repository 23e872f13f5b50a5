"""The bytes that a minute takes to store, beside perf's."""
import contextlib
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.bench.support import loads, perf
from tools.bench.support.meter import PGBPF, measure
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge

MINUTE = 60


def row(title: str, names: Sequence[str], target: int) -> list[str]:
    """Bytes do not depend on timing, so both tools record the same minute."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data, snapshot = scratch / "perf.data", scratch / "minute.pgbpf"
        for name in names:
            stack.enter_context(loads.running(name, 1.5 * MINUTE))
        recording = stack.enter_context(ThreadPoolExecutor()).submit(
            measure, perf.executable(), "record", "-a", "-e", "cpu-clock", "-F", 4000, "--data",
            "--data-page-size", "--code-page-size", "--no-buildid", "-o", data, "sleep", MINUTE)
        measure(PGBPF, "--source", "timer", "-F", 4000, "-d", MINUTE, "-q", "-o", snapshot)
        recording.result()
        theirs, ours = data.stat().st_size, snapshot.stat().st_size
    judge(f"{title}: times less stored", f"{theirs / ours:.0f}", str(target),
          theirs >= target * ours)
    return [title, f"{theirs / 1e6:.1f}", f"{ours / 1e6:.1f}", f"{theirs / ours:.0f}"]


def main() -> None:
    print_table("A minute of two busy cores at 4 kHz",
                ["Load", "perf, MB", "pgbpf, MB", "Times less"],
                [row("Redis and its client", ["redis"], 50),
                 row("The four small programs", loads.SMALL, 25)])

"""`pgbpf --duration 30` on the whole machine: page-size coverage, delay and memory."""
import tempfile
from pathlib import Path

from tools.bench.support import loads
from tools.bench.support.meter import PGBPF, measure
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge

SECONDS = 30


def row(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch, loads.running(name, SECONDS * 1.2) as load:
        snapshot = Path(scratch, "run.pgbpf")
        usage = measure(PGBPF, "--duration", SECONDS, "-o", snapshot, cache=Path(scratch, "cache"))
        rows = measure(PGBPF, "report", snapshot, "--where", f"pid={load.pid}", "--sort",
                       "op,page_size", "--format", "json").json["rows"]
    accesses = [row for row in rows if row["op"] in ("load", "store", "rmw")]
    total = sum(row["samples"] for row in accesses)
    sized = 100 * sum(row["samples"] for row in accesses if row["page_size"]) / total
    delay = usage.wall_seconds - SECONDS
    judge(f"{name}: with a page size, %", f"{sized:.1f}", "85", sized >= 85)
    judge(f"{name}: start and report, s", f"{delay:.2f}", "2", delay <= 2)
    judge(f"{name}: peak memory, MiB", f"{usage.peak_mib:.0f}", "100", usage.peak_mib < 100)
    return [name, f"{total:,}", f"{sized:.1f}%", f"{delay:.2f} s", f"{usage.peak_mib:.0f} MiB"]


def main() -> None:
    print_table(f"The whole machine for {SECONDS} s, with no cache on disk",
                ["Load", "Its loads and stores", "With a page size", "Start and report",
                 "Peak memory"], map(row, ("redis", "sqlite")))

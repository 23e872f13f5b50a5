"""How soon the timer finds false sharing at its default rate, and how steady its verdict is."""
import collections
import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from tools.bench.support.meter import PGBPF, measure
from tools.bench.support.tables import print_table, spread
from tools.debian_archive import ROOT

ROUNDS = int(os.environ.get("PGBPF_BENCH_ROUNDS", 3))
SECONDS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5)
CASES = (("Two threads on neighbouring fields", "false", 0),
         ("The same, beside four busy threads", "false", 2),
         ("Most of their time on cold lines", "flood", 0))
VERDICT_RUNS = 10
VERDICT_CASES = (("Two threads on neighbouring fields", "false"),
                 ("Tasks that change threads, each on its own element", "tasks"),
                 ("A reader beside a rare writer", "rare-writer"),
                 ("Two threads on one field", "true"),
                 ("A mutex", "mutex"),
                 ("A field each, and one for both", "mixed"),
                 ("Two threads that take turns", "turns"))


def samples_until_found(pid: int, snapshot: Path) -> tuple[float, float]:
    """The shortest of SECONDS that reports both fields, and the samples that it took."""
    for seconds in SECONDS:
        measure(PGBPF, "-q", "--source", "timer", "-d", seconds, "-p", pid, "-o", snapshot)
        report = measure(PGBPF, "c2c", snapshot, "--format", "json").json
        if any(line["sharing"] == "false-sharing"
               and {field["field"] for field in line["fields"]} == {"hits", "misses"}
               for line in report["lines"]):
            return seconds, report["samples"]
    return float("inf"), float("inf")


def row(program: Path, title: str, mode: str, bystanders: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        for each in ["padded"] * bystanders + [mode]:
            process = stack.enter_context(subprocess.Popen([str(program), each, "600"]))
            stack.callback(process.kill)
        found = [samples_until_found(process.pid, program.with_suffix(".pgbpf"))
                 for _ in range(ROUNDS)]
    return [title, spread([seconds for seconds, _ in found]),
            spread([samples for _, samples in found], 0)]


def verdict(program: Path, mode: str) -> str:
    """Of the heaviest line outside the kernel."""
    snapshot = program.with_suffix(".pgbpf")
    measure(PGBPF, "-q", "--source", "timer", "-o", snapshot, "--", program, mode, 0.5)
    lines = measure(PGBPF, "c2c", snapshot, "--format", "json").json["lines"]
    return next((f"`{line['sharing']}`" for line in lines if int(line["address"], 16) < 1 << 63),
                "no line")


def verdict_row(program: Path, title: str, mode: str) -> list[str]:
    counts = collections.Counter(verdict(program, mode) for _ in range(VERDICT_RUNS))
    return [title, ", ".join(f"{name} in {count}" for name, count in counts.most_common())]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "sharing")
        subprocess.run(["gcc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE",
                        ROOT / "tests/workloads/sharing.c", "-o", program], check=True)
        print_table("The shortest run that finds false sharing", ["Workload", "Seconds", "Samples"],
                    (row(program, *case) for case in CASES))
        print_table(f"Verdicts in {VERDICT_RUNS} runs of 0.5 s", ["Workload", "Verdict"],
                    (verdict_row(program, *case) for case in VERDICT_CASES))

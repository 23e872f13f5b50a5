"""Whether ten times the work costs at most ten times the CPU time and memory."""
import subprocess
import tempfile
from pathlib import Path

from tools.bench import reports
from tools.bench.support.meter import PGBPF, Usage, measure
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge
from tools.debian_archive import cached, run

FUNCTIONS, ACCESSES_EACH = 5000, 100


def generate_functions(folder: Path) -> None:
    body = "cell->hits = cell->hits + 1;\n" * ACCESSES_EACH
    names = [f"function_{serial}" for serial in range(FUNCTIONS)]
    (folder / "functions.c").write_text(
        "struct cell { volatile long hits; };\n"
        + "".join(f"void {name}(struct cell *cell) {{\n{body}}}\n" for name in names)
        + f"void (*const functions[])(struct cell *) = {{ {', '.join(names)} }};\n")
    run("gcc", "-Og", "-g", "-c", "functions.c", cwd=folder)


def profile(program: Path, load: str, size: int, hz: int, key: str) -> Usage:
    with subprocess.Popen([program, load, str(size)], stdout=subprocess.PIPE) as process, \
            tempfile.TemporaryDirectory() as scratch:
        try:
            if not process.stdout or not process.stdout.readline():
                raise RuntimeError(f"the load of {size} {load} did not start")
            targets = ["--comm", program.name] if load == "processes" else ["-p", str(process.pid)]
            return measure(PGBPF, "--source", "timer", "-F", hz, "-d", 10 if load == "code" else 4,
                           *targets, "-o", Path(scratch, "run.pgbpf"), "--sort", key,
                           "--format", "json", cache=Path(scratch, "cache"))
        finally:
            process.kill()


def row(title: str, small: Usage, large: Usage) -> list[str]:
    def both(figures: tuple[float, float], digits: int = 0) -> str:
        return " / ".join(f"{figure:,.{digits}f}" for figure in figures)

    results = small.json, large.json
    growth = max(large.cpu_seconds / small.cpu_seconds, large.peak_mib / small.peak_mib)
    judge(f"{title}: times the CPU or memory", f"{growth:.1f}", "10", growth <= 10)
    return [title, both((results[0]["samples"], results[1]["samples"])),
            both((results[0]["lost"], results[1]["lost"])),
            both((len(results[0]["rows"]), len(results[1]["rows"]))),
            both((small.cpu_seconds, large.cpu_seconds), 2),
            both((small.peak_mib, large.peak_mib))]


def snapshots_row(scratch: Path) -> list[str]:
    minutes = reports.record_minutes(scratch, ["redis"], 1)
    reports.make_history(scratch / "day", minutes, reports.MINUTES, lifetime=30)
    day = sorted((scratch / "day").iterdir())
    return row("144 / 1,440 snapshots", measure(PGBPF, "report", "--format", "json", *day[:144]),
               measure(PGBPF, "report", "--format", "json", *day))


def main() -> None:
    functions = cached(f"scale-{FUNCTIONS}-{ACCESSES_EACH}", generate_functions) / "functions.o"
    cases = {
        "1 / 10 kHz": (("code", 10, 1000, "symoff"), ("code", 10, 10_000, "symoff")),
        "200 / 2,000 processes": (("processes", 200, 4000, "pid"),
                                  ("processes", 2000, 4000, "pid")),
        "6,000 / 60,000 mappings": (("mappings", 6000, 4000, "mapping"),
                                    ("mappings", 60_000, 4000, "mapping")),
        "Code locations (rows)": (("code", FUNCTIONS // 10, 2500, "symoff"),
                                  ("code", FUNCTIONS, 25_000, "symoff")),
    }
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "pgbpf-scale")
        run("gcc", "-O2", "-g", "-D_GNU_SOURCE", Path(__file__).with_suffix(".c"), functions,
            "-o", program)
        rows = [row(title, profile(program, *small), profile(program, *large))
                for title, (small, large) in cases.items()]
        print_table("Ten times the work",
                    ["Work", "Samples", "Lost", "Rows", "CPU s", "Peak MiB"],
                    [*rows, snapshots_row(Path(scratch))])

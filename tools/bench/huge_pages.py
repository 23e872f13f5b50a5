"""The gain that `pgbpf advise` predicts, beside the gain measured after `pgbpf promote`."""
import contextlib
import os
import random
import socket
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools.bench.support import processes, programs, servers, tables, turns
from tools.bench.support.meter import MIB
from tools.bench.support.targets import judge
from tools.bench.support.turns import Copy, Starter, gains, pgbpf, relative_times
from tools.debian_archive import ROOT

ROUNDS = 80


@contextlib.contextmanager
def driven(*command: object) -> Iterator[Copy]:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, bufsize=1) as process:
        def work(batches: int) -> int:
            assert process.stdin and process.stdout
            process.stdin.write(f"{batches}\n")
            return int(process.stdout.readline())

        try:
            assert process.stdout and process.stdout.readline()
            yield Copy(process.pid, work)
        finally:
            process.kill()


@contextlib.contextmanager
def redis(scratch: Path) -> Iterator[Copy]:
    """GETs of random keys, in pipelines of a thousand."""
    port, chance = servers.free_port(), random.Random(1)
    pipelines = [b"".join(b"*2\r\n$3\r\nGET\r\n$16\r\nkey:%012d\r\n"
                          % chance.randrange(servers.REDIS_KEYS) for _ in range(1000))
                 for _ in range(1000)]
    with processes.spawned(programs.executable("redis"), "--bind", "127.0.0.1", "--port", port,
                           "--save", "", "--dir", scratch, "--disable-thp", "no") as server:
        def cpu_ns() -> int:
            return int(Path(f"/proc/{server.pid}/schedstat").read_text().split()[0])

        def work(batches: int) -> int:
            started = cpu_ns()
            for pipeline in chance.choices(pipelines, k=batches):
                client.sendall(pipeline)
                client.recv(1000 * len(b"$3\r\nxxx\r\n"), socket.MSG_WAITALL)
            return cpu_ns() - started

        servers.fill_redis(port)
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield Copy(server.pid, work)


def promote_everything(pid: int) -> None:
    turns.collapse(pid)
    turns.Pages.of(pid).require_huge()


@dataclass
class Result:
    name: str
    advised: str
    predicted: list[int]
    measured: list[float]
    everything: list[float] | None

    def hit(self) -> bool:
        return self.predicted[0] <= statistics.median(self.measured) <= self.predicted[1]


def measure(name: str, start: Starter, skewed: bool, snapshot: Path) -> Result:
    """The subject takes the advice. Then, if there is none or it is skewed, all is promoted."""
    with start() as control, start() as subject:
        for copy in control, subject:
            os.sched_setaffinity(copy.pid, {turns.CPU})
        batches = control.batches_in_turn()
        turns.record(subject.pid, lambda: subject.work(batches), 2, snapshot)
        result = pgbpf("advise", snapshot)
        advice = [entry for entry in result["advice"] if entry["action"] == "promote"]
        before = relative_times(control, subject, batches, ROUNDS)
        if advice:
            done = pgbpf("promote", snapshot, "--yes", check=False)
            advised = f"{done['collapsed_bytes'] // MIB}M"
        else:
            advised = f"none ({result['processes'][0]['verdict']})"
            promote_everything(subject.pid)
        measured = gains(before, relative_times(control, subject, batches, ROUNDS))
        everything = None
        if skewed:
            promote_everything(subject.pid)
            everything = gains(before, relative_times(control, subject, batches, ROUNDS))
    predicted = (advice or result["processes"])[0]["gain_percent"] or [0, 0]
    return Result(name, advised, predicted, measured, everything)


def workloads(scratch: Path) -> list[tuple[str, Starter, bool]]:
    program = scratch / "heat"
    subprocess.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", ROOT / "tests/workloads/heat.c",
                    "-o", program], check=True)

    def heat(pattern: str, mapping: int, offset: int, hot: int, *words: str) -> Starter:
        return lambda: driven(program, pattern, mapping << 10, offset << 10, hot << 10, "driven",
                              *words)

    script = Path(__file__).with_name("support") / "accounts.lua"
    return [
        ("Random reads of 1M", heat("gather", 64, 0, 1), False),
        ("Scan of 512M", heat("scan", 512, 0, 512), False),
        ("Pointer chase in 2G", heat("chase", 2048, 0, 2048), False),
        ("256M hot in 2G, 1 read in 512 anywhere", heat("gather", 2048, 600, 256, "trickle"), True),
        ("256M hot in 2G, 1 read in 64 anywhere", heat("gather", 2048, 600, 256, "skew"), True),
        ("Redis, GETs of a million keys", lambda: redis(scratch), False),
        ("Lua, two million records", lambda: driven(programs.executable("lua"), script), False),
    ]


def judge_all(results: list[Result]) -> None:
    medians = [statistics.median(result.measured) for result in results]
    hits = sum(result.hit() for result in results)
    judge("Gains in the predicted range", f"{hits} of {len(results)}", "4", hits >= 4)
    turns.judge_widths([result.predicted for result in results])
    judge("Least gain", f"{min(medians):.1f}%", "under 3%", min(medians) < 3)
    judge("Greatest gain", f"{max(medians):.1f}%", "near 20% or more", max(medians) >= 18)
    for result in results:
        if result.everything:
            share = statistics.median(result.measured) / statistics.median(result.everything)
            judge(f"{result.name}: the advice's share of the whole gain", f"{share:.0%}", "90%",
                  share >= 0.9)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="pgbpf-bench-") as scratch:
        pgbpf("doctor", "--calibrate")
        results = [measure(name, start, skewed, Path(scratch, "advice.pgbpf"))
                   for name, start, skewed in workloads(Path(scratch))]
    tables.print_table(
        "Huge pages: predicted and measured gain, in % of CPU time",
        ["Workload", "Advised", "Predicted", "Measured", "With all its memory promoted"],
        [(result.name, result.advised, "-".join(map(str, result.predicted)),
          tables.spread(result.measured, 1),
          tables.spread(result.everything, 1) if result.everything else "")
         for result in results])
    judge_all(results)

"""The gain that `pgbpf advise` predicts, beside the gain measured after `pgbpf promote`.

Two copies of a workload take short turns at the same work on one CPU, and report their own CPU
time. They never get equally good physical pages, so each gain is the change, from before the
promotion to after it, of the promoted copy's time relative to the untouched copy's.
"""
import contextlib
import ctypes
import json
import os
import random
import socket
import statistics
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.bench.support import processes, programs, servers, tables
from tools.bench.support.targets import judge

ROOT = Path(__file__).resolve().parents[2]
PGBPF = Path(os.environ.get("PGBPF_BUILD", ROOT / "build")) / "pgbpf"
MIB, HUGE = 1 << 20, 2 << 20
SYS_PROCESS_MADVISE, MADV_COLLAPSE = 440, 25
TURN_NS, ROUNDS, BLOCKS = 30_000_000, 80, 5
CPU = max(os.sched_getaffinity(0))


@dataclass
class Copy:
    pid: int
    work: Callable[[int], int]  # does that many batches, and returns their CPU nanoseconds


Starter = Callable[[], contextlib.AbstractContextManager[Copy]]


def pgbpf(*arguments: object, check: bool = True) -> Any:
    return json.loads(subprocess.run([str(PGBPF), *map(str, arguments), "--format", "json"],
                                     check=check, stdout=subprocess.PIPE).stdout)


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
    """Fails unless most of the process's memory ends up on huge pages."""
    pidfd, libc = os.pidfd_open(pid), ctypes.CDLL(None)
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if line.split()[1] == "rw-p" and end - start >= HUGE:
            libc.syscall(SYS_PROCESS_MADVISE, pidfd, (ctypes.c_size_t * 2)(start, end - start),
                         1, MADV_COLLAPSE, 0)
    os.close(pidfd)
    sizes = dict(line.split()[:2] for line in
                 Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    if int(sizes["AnonHugePages:"]) < 0.9 * int(sizes["Anonymous:"]):
        raise RuntimeError(f"only {sizes['AnonHugePages:']} KiB could be collapsed")


def record(copy: Copy, batches: int, snapshot: Path) -> None:
    done = threading.Event()

    def keep_busy() -> None:
        while not done.is_set():
            copy.work(batches)

    driver = threading.Thread(target=keep_busy)
    driver.start()
    try:
        pgbpf("record", "-p", copy.pid, "-d", 2, "-F", 2000, "-o", snapshot)
    finally:
        done.set()
        driver.join()


def relative_times(control: Copy, subject: Copy, batches: int) -> list[float]:
    """The subject's time over the control's, in each round."""
    ratios = []
    for number in range(ROUNDS):
        times = {}
        for copy in (control, subject) if number % 2 else (subject, control):
            copy.work(max(batches // 2, 1))  # takes the caches back from the other copy
            times[copy.pid] = copy.work(batches)
        ratios.append(times[subject.pid] / times[control.pid])
    return ratios


def gains(before: list[float], after: list[float]) -> list[float]:
    """In percent, for each block of rounds."""
    return [100 * (1 - statistics.median(after[block::BLOCKS]) / statistics.median(before))
            for block in range(BLOCKS)]


@dataclass
class Result:
    name: str
    advised: str
    predicted: list[int]
    measured: list[float]
    everything: list[float] | None

    def hit(self) -> bool:
        return self.predicted[0] <= statistics.median(self.measured) <= self.predicted[1]

    def narrow(self) -> bool:
        return self.predicted[1] - self.predicted[0] <= max(sum(self.predicted) / 2, 6)


def measure(name: str, start: Starter, skewed: bool, snapshot: Path) -> Result:
    """The subject takes the advice. Then, if there is none or it is skewed, all is promoted."""
    with start() as control, start() as subject:
        for copy in control, subject:
            os.sched_setaffinity(copy.pid, {CPU})
        batches = max(TURN_NS * 20 // control.work(20), 1)
        record(subject, batches, snapshot)
        result = pgbpf("advise", snapshot)
        advice = [entry for entry in result["advice"] if entry["action"] == "promote"]
        before = relative_times(control, subject, batches)
        if advice:
            done = pgbpf("promote", snapshot, "--yes", check=False)
            advised = f"{done['collapsed_bytes'] // MIB}M"
        else:
            advised = f"none ({result['processes'][0]['verdict']})"
            promote_everything(subject.pid)
        measured, everything = gains(before, relative_times(control, subject, batches)), None
        if skewed:
            promote_everything(subject.pid)
            everything = gains(before, relative_times(control, subject, batches))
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
    narrow = sum(result.narrow() for result in results)
    judge("Gains in the predicted range", f"{hits} of {len(results)}", "4", hits >= 4)
    judge("Ranges no wider than their midpoint or 6 points", f"{narrow} of {len(results)}", "all",
          narrow == len(results))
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

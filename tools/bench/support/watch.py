"""Follows the cost of a running profiler from outside. It is sampled too, so it does little."""
import bisect
import subprocess
import time
from collections.abc import Sequence

from tools.bench.support import meter
from tools.bench.support.targets import judge

LOOKS_A_SECOND = 20


class Watch:
    """Make it as the process starts, with BPF's statistics enabled."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.started = time.monotonic()
        self.memory = meter.Memory(process.pid)
        self.times, self.cpu_seconds = [0.0], [0.0]  # with workers and BPF, since the start
        self.bpf_seconds = 0.0

    def one_second(self) -> None:
        for _ in range(LOOKS_A_SECOND):
            time.sleep(1 / LOOKS_A_SECOND)
            self.memory.look()
        self.memory.look_at_maps()
        self.bpf_seconds = meter.bpf_seconds(self.process.pid)
        total = meter.cpu_seconds(self.process.pid) + self.bpf_seconds
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.process.args!r} ended early")
        self.times.append(time.monotonic() - self.started)
        # A worker that ends during the look is missing from it.
        self.cpu_seconds.append(max(total, self.cpu_seconds[-1]))

    def percent_in_minute(self, minute: int) -> float:
        """Of a core, between the last looks before that minute's start and its end."""
        first, last = (bisect.bisect_right(self.times, 60 * edge) - 1
                       for edge in (minute, minute + 1))
        return (100 * (self.cpu_seconds[last] - self.cpu_seconds[first])
                / (self.times[last] - self.times[first]))

    def judged_worst_minute(self, load: str) -> float:
        """In percent of a core."""
        worst = 100 * most_in_window(self.times, self.cpu_seconds, 60) / 60
        judge(f"{load}: any 60 s, % of a core", f"{worst:.2f}", "3", worst <= 3)
        return worst

    def judged_peak_mib(self, load: str) -> float:
        peak = self.memory.peak_mib
        judge(f"{load}: peak memory, MiB", f"{peak:.0f}", "64", peak <= 64)
        return peak


def most_in_window(times: Sequence[float], totals: Sequence[float], window: float) -> float:
    """The most that a running total grew in any window. One that ends between two looks is
    taken to the later, so this errs upward."""
    return max(totals[min(bisect.bisect_left(times, start + window), len(times) - 1)] - total
               for start, total in zip(times, totals))

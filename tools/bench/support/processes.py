"""Processes that end, with their children, when the benchmark leaves them."""
import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from tools.bench.support import meter
from tools.debian_archive import Unavailable

Environment = Mapping[str, str] | None


def signal_group(leader: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader.pid, number)


@contextlib.contextmanager
def spawned(*command: object, env: Environment = None) -> Iterator[subprocess.Popen[bytes]]:
    """A silent process that is ended on leaving; with SIGTERM first, so that it can clean up."""
    with subprocess.Popen([str(word) for word in command],
                          env={**os.environ, "DEBUGINFOD_URLS": "", **(env or {})},
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, process_group=0) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                signal_group(process, signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                signal_group(process, signal.SIGKILL)


def wait_until(is_ready: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not is_ready():
        if time.monotonic() > deadline:
            raise Unavailable(f"{what} did not start")
        time.sleep(0.02)


def pin(pid: int, cpus: set[int]) -> None:
    """A whole family. Later threads and children inherit it."""
    for member in meter.family(pid):
        for thread in meter.listing(f"/proc/{member}/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cpus)


@dataclass
class Load:
    """A program at work."""
    pid: int
    driver: subprocess.Popen[bytes]  # ends with the work: the program itself, or its client
    started: float = field(default_factory=time.monotonic)

    @property
    def pids(self) -> str:
        """For -p, which follows later children but does not find those that exist."""
        return ",".join(map(str, meter.family(self.pid)))

    def pin(self, cpus: set[int]) -> None:
        """A server's client stays free."""
        pin(self.pid, cpus)

    def wait(self) -> float:
        """Lets the work finish, and returns the seconds that it took."""
        if self.driver.wait():
            raise Unavailable(f"{self.driver.args!r} ended with status {self.driver.returncode}")
        return time.monotonic() - self.started

    def check(self) -> None:
        """Raises if the work has ended, since an idle machine would flatter the figures."""
        if self.driver.poll() is not None:
            raise Unavailable(f"{self.driver.args!r} ended early")

    @contextlib.contextmanager
    def paused_after(self, seconds: float) -> Iterator[None]:
        timer = threading.Timer(seconds, signal_group, [self.driver, signal.SIGSTOP])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            signal_group(self.driver, signal.SIGCONT)

"""What the tests of demote, undo, the trial and services' memory share."""
import contextlib
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import KIB, pgbpf, running, workload
from huge_pages import THP

needs_idle_khugepaged = pytest.mark.skipif(
    (THP / "enabled").exists() and "[always]" in (THP / "enabled").read_text(),
    reason="with THP always on, khugepaged collapses memory by itself")


@contextlib.contextmanager
def heat(pattern, mapping, hot, *words):
    with running(workload("heat.c"), pattern, mapping // KIB, 0, hot // KIB, *words) as process:
        process.workers = [SimpleNamespace(pid=int(pid)) for pid in process.ready.split()[1:]]
        yield process


def said(*arguments, **options):
    """The standard output, with no line breaks."""
    return " ".join(pgbpf(*arguments, **options).stdout.split())


def wait_until(is_true):
    deadline = time.monotonic() + 60
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def end(process):
    """Of a child of a workload. Its memory is gone when this returns."""
    def has_memory():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return ") Z " not in Path(f"/proc/{process.pid}/stat").read_text()

    os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not has_memory())


def fork_idle_child(process):
    process.send_signal(signal.SIGUSR2)
    return SimpleNamespace(pid=int(process.stdout.readline()))

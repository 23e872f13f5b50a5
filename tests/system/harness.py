"""Runs the real binary on workloads with planted answers."""
import contextlib
import functools
import json
import mmap
import os
import pty
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PGBPF_BUILD", ROOT / "build"))
PGBPF = BUILD / "pgbpf"
WORKLOADS = ROOT / "tests" / "workloads"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
HUGE_PAGE = mmap.PAGESIZE // 8 * mmap.PAGESIZE
V1_MEMORY = Path("/sys/fs/cgroup/memory")
THP_MODE = Path("/sys/kernel/mm/transparent_hugepage/enabled")
needs_thp = pytest.mark.skipif(not THP_MODE.exists() or "[never]" in THP_MODE.read_text(),
                               reason="transparent huge pages are off")


@functools.lru_cache(maxsize=None)
def workload(source, *flags, compiler="gcc"):
    """Compiles tests/workloads/SOURCE with -O2 -g and FLAGS, and returns the program's path."""
    variant = "".join(c if c.isalnum() else "_" for c in " ".join((compiler, *flags)))
    program = BUILD / "workloads" / variant / Path(source).stem
    program.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", WORKLOADS / source,
                    *flags, "-o", program], check=True)
    return program


def assert_no_sanitizer_report(errors):
    """A worker's crash is only a warning to pgbpf, so the exit status does not show it."""
    assert "Sanitizer" not in errors and "runtime error" not in errors, errors


def pgbpf(*arguments, status=0, timeout=180, **options):
    """Runs pgbpf and checks its exit status."""
    result = subprocess.run([PGBPF, *map(str, arguments)], capture_output=True, text=True,
                            timeout=timeout, **options)
    assert result.returncode == status, result.stderr
    assert_no_sanitizer_report(result.stderr)
    return result


def pgbpf_json(command, *arguments, **options):
    return json.loads(pgbpf(command, "--format", "json", *arguments, **options).stdout)


@contextlib.contextmanager
def running(*command, **options):
    """Starts a workload, waits for its first line (kept as .ready), and ends it afterwards."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True,
                          **options) as process:
        try:
            process.ready = process.stdout.readline()
            assert process.ready, f"{command[0]} ended before it was ready"
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def sampling(*arguments, **options):
    """Starts `pgbpf record`, waits until it samples, and kills it afterwards."""
    with subprocess.Popen([PGBPF, "--verbose", *map(str, arguments)], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            assert any("sampling has begun" in line for line in process.stderr)
            yield process
        finally:
            process.kill()


def samples(rows, **wanted):
    """The samples in the rows that have all the wanted values."""
    return sum(row["samples"] for row in rows
               if all(row[key] == value for key, value in wanted.items()))


def on_a_terminal(*arguments, **variables):
    leader, follower = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    with subprocess.Popen([PGBPF, *map(str, arguments)], stdout=follower, stderr=follower,
                          env={**environment, "TERM": "xterm", **variables}) as process:
        os.close(follower)
        screen = b""
        try:
            while chunk := os.read(leader, 4096):
                screen += chunk
        except OSError:  # the other end closed
            os.close(leader)
    assert process.returncode == 0, screen
    return screen.decode()

"""Workers have no privileges, and nothing that befalls one holds up or harms the rest."""
import contextlib
import ctypes
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from debug_builds import KEYS, assert_typed, build, inflate, record, rows_of, run
from deployment import agent, eventually, ledger, planted_samples, snapshots
from harness import PGBPF, pgbpf_json, samples, sampling, workload

NOBODY = 65534
PTRACE_ATTACH = 16


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    """With a program's recipes on disk, sampling needs no worker."""
    monkeypatch.setenv("PGBPF_NO_CACHE", "1")


def status_of(pid):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def confined_workers(parent):
    children = [int(pid) for path in Path(f"/proc/{parent.pid}/task").glob("*/children")
                for pid in path.read_text().split()]
    return [pid for pid in children if status_of(pid).get("Name") == "pgbpf-worker"
            and status_of(pid).get("Seccomp_filters") != status_of(parent.pid)["Seccomp_filters"]]


@contextlib.contextmanager
def hung(worker):
    """Holds it as a dead mount would: unlike SIGSTOP, its parent is not told of this."""
    assert ctypes.CDLL(None).ptrace(PTRACE_ATTACH, worker, 0, 0) == 0
    os.waitpid(worker, 0)
    try:
        yield
    finally:
        os.kill(worker, signal.SIGKILL)
        os.waitpid(worker, 0)


def test_the_worker_has_no_privileges_and_dies_with_us():
    with ledger() as program, sampling("--source", "timer", "-p", program.pid) as profiler:
        worker = eventually(lambda: confined_workers(profiler))[0]
        status = status_of(worker)
        assert set(status["Uid"].split()) == set(status["Gid"].split()) == {str(NOBODY)}
        assert int(status["CapPrm"], 16) == 0 and status["NoNewPrivs"] == "1"
        assert os.getsid(worker) == worker
        assert Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n"
        os.kill(worker, signal.SIGSTOP)
        profiler.kill()
        eventually(lambda: status_of(worker).get("State", "Z")[0] == "Z")


@pytest.mark.threaded
@pytest.mark.sanitized
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_agents_workers_are_replaced(blow, shell, tmp_path):
    folder = tmp_path / "snapshots"
    with agent(tmp_path, "-F", 999, "--user-only", "--interval", "300ms", "--output-dir", folder,
               "-p", shell.pid) as it:
        shell.execute(workload("one_type.c"))
        for worker in eventually(lambda: len(found := confined_workers(it.process)) == 2 and found):
            os.kill(worker, blow)
        shell.execute(f"timeout 1 {workload('ledger.c')}")
        it.stop()
    rows = pgbpf_json("report", folder, "--sort", "symbol,page_miss")["rows"]
    assert planted_samples(folder) >= 20 and "warning" not in it.log.read_text()
    assert not samples(rows, symbol="audit", page_miss="no-recipe")


@pytest.mark.threaded
def test_a_hung_worker_holds_up_no_drain_and_no_probe(shell, tmp_path):
    folder = tmp_path / "snapshots"
    with agent(tmp_path, "-F", 499, "--user-only", "--interval", "200ms", "--output-dir", folder,
               "--listen", 0, "-p", shell.pid) as it:
        shell.execute(workload("one_type.c"))
        # The recipes' worker is the older one.
        worker = min(eventually(lambda: confined_workers(it.process)),
                     key=lambda pid: int(Path(f"/proc/{pid}/stat").read_text().split()[21]))
        with hung(worker):
            shell.execute(f"prlimit --cpu=1 {workload('ledger.c')}")
            saved = len(snapshots(folder))
            eventually(lambda: len(snapshots(folder)) >= saved + 2)
            assert it.get("/healthz") == b"ok\n"
            assert status_of(worker)["State"][0] == "t", "the agent waited until it gave up"
        it.stop()
    assert samples(pgbpf_json("report", folder, "--sort", "type")["rows"],
                   type="struct account") >= 10


# Not `threaded`: TSan holds a signal back while its thread waits.
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_naming_and_nothing_is_lost(interruption, shell, tmp_path):
    program, snapshot = workload("ledger.c"), tmp_path / "run.pgbpf"
    with sampling("--source", "timer", "--user-only", "-p", shell.pid, "-o", snapshot, "--format",
                  "json", "--sort", "dso,symbol,type_miss,page_miss") as profiler:
        shell.execute(workload("one_type.c"))
        with hung(eventually(lambda: confined_workers(profiler))[0]):
            shell.execute(f"prlimit --cpu=1 {program}")
            shell.kill()
            assert any("sampling has ended" in line for line in profiler.stderr)
            profiler.send_signal(interruption)
            output, errors = profiler.communicate(timeout=60)
    rows = [row for row in json.loads(output)["rows"] if row["dso"] == program.name]
    assert profiler.returncode == 0 and "naming was cut short" in errors
    assert samples(rows, symbol="audit", type_miss="unread") >= 10
    # With no worker to do it, nothing decoded this code.
    assert samples(rows, symbol="audit", page_miss="no-recipe") >= 10
    assert not samples(rows, symbol="audit", page_miss=None)
    later = pgbpf_json("report", snapshot, "--debug-dir", program, "--sort", "type")["rows"]
    assert samples(later, type="struct account") >= 5


def test_a_worker_stays_under_the_limit_of_our_cgroup(cgroup, tmp_path):
    def enter():
        (cgroup / "a" / "cgroup.procs").write_text("0")

    program = inflate(build(tmp_path / "plain"), tmp_path / "app", 160)
    (cgroup / "memory.limit_in_bytes").write_text("150M")
    cramped = record(program, preexec_fn=enter)
    assert "oom_kill 0" in (cgroup / "a" / "memory.oom_control").read_text()
    assert "Give pgbpf more memory" in cramped.stderr and "damaged" not in cramped.stderr
    assert samples(rows_of(cramped), symbol="walk_levels") >= 20
    (cgroup / "memory.limit_in_bytes").write_text("512M")
    assert_typed(record(program, preexec_fn=enter))


@pytest.mark.parametrize("options", [["--bounding-set=-setuid,-setgid,-kill"],
                                     [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]],
                         ids=["sidecar", "not-root"])
def test_the_worker_runs_where_it_cannot_change_its_user(options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        program = build(folder)
        run("strip", program, "-o", folder / "stripped")
        record(folder / "stripped", "-o", folder / "run.pgbpf")
        (folder / "run.pgbpf").chmod(0o644)
        output = run("setpriv", *options, shutil.copy(PGBPF, folder), "report", *KEYS,
                     folder / "run.pgbpf", "--debug-dir", program)
    assert samples(json.loads(output)["rows"], type="struct order") >= 20

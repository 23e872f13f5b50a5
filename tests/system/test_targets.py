"""Which processes are sampled."""
import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PGBPF, pgbpf_json, running, samples, sampling, workload

TIMER = ("--source", "timer", "-F", 999)


def spinning(program=None, **options):
    return running(program or workload("spin.c"), "alone", 600, **options)


def pids_of(*options):
    return {row["pid"] for row in pgbpf_json("record", *TIMER, "-d", 1, "-s", "pid",
                                             *options)["rows"]}


def test_the_whole_machine_includes_our_process_and_no_idle_time():
    with spinning() as ours:
        rows = pgbpf_json("record", *TIMER, "-d", 1, "-s", "pid,comm,type,field")["rows"]
    assert samples(rows, pid=ours.pid, comm="spin", type="struct ticket", field="punches") > 20
    assert samples(rows, pid=0) == 0


def test_pid_takes_old_and_new_threads_and_later_children_and_ends_with_them():
    with spinning() as other, \
            running(workload("spin.c"), "threads", 1, stdin=subprocess.PIPE) as target, \
            sampling(*TIMER, "-p", target.pid, "-d", "1h", "--format", "json",
                     "-s", "pid,symbol") as profiler:
        target.stdin.write("\n")
        target.stdin.flush()
        rows = json.loads(profiler.communicate(timeout=120)[0])["rows"]
    assert samples(rows, pid=target.pid, symbol="punch_in_old_thread") > 20
    assert samples(rows, pid=target.pid, symbol="punch_in_new_thread") > 700
    assert samples(rows, symbol="punch_in_child") > 700
    assert samples(rows, pid=other.pid) == 0
    assert len({row["pid"] for row in rows}) == 2


def test_comm_takes_every_process_of_that_name(tmp_path):
    name = f"spin-{os.getpid()}-with-a-long-name"
    program = shutil.copy(workload("spin.c"), tmp_path / name)
    with spinning(program) as first, spinning(program) as second, spinning():
        assert pids_of("--comm", name) == {first.pid, second.pid}


def test_cpu_leaves_out_the_other_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("there is only one CPU")
    with spinning() as first, spinning() as second:
        os.sched_setaffinity(first.pid, cpus[:1])
        os.sched_setaffinity(second.pid, cpus[1:2])
        assert pids_of("-p", f"{first.pid},{second.pid}", "--cpu", cpus[1]) == {second.pid}


def cgroup_mount(version):
    for line in Path("/proc/mounts").read_text().splitlines():
        _, point, kind, options, *_ = line.split()
        if kind == "cgroup2" if version == 2 else kind == "cgroup" and "pids" in options:
            if os.access(point, os.W_OK):
                return Path(point)
    pytest.skip(f"no writable cgroup v{version} hierarchy is mounted")


@contextlib.contextmanager
def cgroup(path):
    path.mkdir()
    try:
        yield path
    finally:
        path.rmdir()


@pytest.mark.parametrize("version", [1, 2])
def test_cgroup_takes_its_descendants_with_or_without_the_mount_point(version):
    mount, container = cgroup_mount(version), "0123456789abcdef" * 4
    with cgroup(mount / f"pgbpf-test-{os.getpid()}") as outer, \
            cgroup(outer / f"docker-{container}.scope") as inner, spinning() as inside, spinning():
        (inner / "cgroup.procs").write_text(str(inside.pid))
        assert pids_of("--cgroup", outer) == {inside.pid}
        rows = pgbpf_json("record", *TIMER, "-d", 1, "--cgroup", outer.name,
                          "-s", "pid,cgroup,container")["rows"]
    assert [row["pid"] for row in rows] == [inside.pid]
    if version == 2:
        assert rows[0]["cgroup"].endswith(f"/{outer.name}/{inner.name}")
        assert rows[0]["container"] == container[:12]


def test_a_nested_pid_namespace_sees_its_own_pids_and_no_others():
    script = f'echo $$ >&2; exec "{workload("spin.c")}" alone 600 >/dev/null'
    inside = f"sh -c '{script}' & exec {PGBPF} --source timer -d 1.5 --format json -s pid,comm"
    with spinning():
        result = subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", inside],
                                capture_output=True, text=True, timeout=120, check=True)
    rows = json.loads(result.stdout)["rows"]
    assert {row["pid"] for row in rows if row["comm"] == "spin"} == {int(result.stderr.split()[0])}
    assert all(row["pid"] < 100 for row in rows)

"""The metrics by service, held to the kernel's own figures and to `pgbpf advise`."""
import contextlib
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from deployment import agent, eventually, output_of, series, snapshots, tool
from harness import KIB, MIB, WORKLOADS, pgbpf, pgbpf_json, running, samples, workload
from huge_pages import huge_bytes, needs_2m_pages, needs_collapse, rollup_bytes

pytestmark = needs_2m_pages
needs_no_service = pytest.mark.skipif(
    bool(re.search(r"^0::/.|\.service|[0-9a-f]{64}|lxc", Path("/proc/self/cgroup").read_text(),
                   re.M)), reason="the cgroup of the tests would name all that they start")


def one_interval(scratch, *targets, least=600):
    """The metrics and the snapshot of an interval with enough samples, however busy we are."""
    for seconds in (slack * least / 4000 for slack in (3, 12, 48)):
        pgbpf("agent", "--source", "timer", "-F", 4000, "-d", seconds, "--output-dir",
              scratch / "snapshots", "--textfile", scratch / "pgbpf.prom",
              "-p", ",".join(str(target.pid) for target in targets))
        text = (scratch / "pgbpf.prom").read_text()
        if value(text, "pgbpf_samples_total") >= least:
            break
    assert output_of(tool("promtool"), "check", "metrics", input=text) == ""
    return text, snapshots(scratch / "snapshots")[-1]


def value(text, name, **wanted):
    [found] = [number for labels, number in series(text, name) if wanted.items() <= labels.items()]
    return found


def services(text, name):
    return {labels["service"] for labels, _ in series(text, name)} - {"(other)"}


def family(pid):
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def sum_of(pids, file, label):
    return KIB * sum(int(re.search(rf"^{label}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(),
                                   re.M)[1]) for pid in pids)


@contextlib.contextmanager
def moved(pid, cgroup, name):
    """Afterwards it is in our own cgroup again, since its end may come late."""
    (cgroup / name).mkdir()
    try:
        (cgroup / name / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        (cgroup.parent / "cgroup.procs").write_text(str(pid))
        (cgroup / name).rmdir()


def assert_has_the_advice(text, snapshot, verdict):
    [service] = pgbpf_json("advise", snapshot)["services"]
    assert service["verdict"] == verdict
    assert value(text, "pgbpf_service_verdict", service=service["service"], verdict=verdict) == 1
    seconds = sum(number for _, number in series(text, "pgbpf_service_cpu_seconds_total"))
    for action in "promote", "demote":
        for bound, percent in zip(("low", "high"), service["gain_percent"]):
            share = percent / 100 * (action == verdict)
            assert value(text, "pgbpf_service_gain_ratio", action=action, bound=bound) == share
            assert value(text, "pgbpf_service_gain_cpu_seconds_total", action=action,
                         bound=bound) == pytest.approx(share * seconds)


@pytest.mark.sanitized
def test_a_segment_counts_once_and_has_the_gain_that_advise_gives(tmp_path):
    with running(workload("backends.c"), 256, 4) as server:
        text, snapshot = one_interval(tmp_path, server)
        tables = sum_of(family(server.pid), "status", "VmPTE")
    assert value(text, "pgbpf_service_resident_bytes") == pytest.approx(256 * MIB, abs=4 * MIB)
    assert value(text, "pgbpf_service_page_table_bytes") == pytest.approx(tables, rel=0.05)
    assert_has_the_advice(text, snapshot, "promote")


@pytest.mark.sanitized
@pytest.mark.parametrize("word", ["workers", "half"])
def test_own_memory_counts_for_each_and_inherited_memory_once(word, tmp_path):
    with running(workload("heat.c"), "gather", 64 * KIB, 0, 64 * KIB, "huge", word) as target:
        if word == "half":
            target.send_signal(signal.SIGUSR2)  # for an idle child
            target.stdout.readline()
        text, _ = one_interval(tmp_path, target)
        pids = family(target.pid)
        resident = sum_of(pids, "smaps_rollup", "Pss")
        huge = huge_bytes(target) if word == "half" else sum_of(pids, "smaps_rollup",
                                                                "AnonHugePages")
    assert len(pids) > 1 and huge
    assert value(text, "pgbpf_service_resident_bytes") == pytest.approx(resident, abs=4 * MIB)
    assert value(text, "pgbpf_service_huge_bytes") == pytest.approx(huge, abs=4 * MIB)


@needs_no_service
@pytest.mark.sanitized
def test_a_worker_in_another_unit_takes_its_memory_there(cgroup, tmp_path):
    with running(workload("heat.c"), "gather", 64 * KIB, 0, 64 * KIB, "huge", "workers") as target:
        *others, worker = family(target.pid)
        with moved(worker, cgroup, "orders.service"):
            text, _ = one_interval(tmp_path, target)
        planted = {"orders.service": [worker], "heat": others}
        resident = {name: sum_of(pids, "smaps_rollup", "Pss") for name, pids in planted.items()}
    assert min(resident.values()) > 32 * MIB
    assert {name: value(text, "pgbpf_service_resident_bytes", service=name)
            for name in planted} == pytest.approx(resident, abs=4 * MIB)


def test_a_daemon_counts_once_after_its_launcher_has_gone(tmp_path):
    with running(workload("daemon.c")) as launcher, \
            agent(tmp_path, "-F", 1999, "--interval", "300ms", "--listen", 0, "-p",
                  launcher.ready.strip()) as it:
        def resident():
            return it.count("pgbpf_service_resident_bytes")

        eventually(lambda: resident() > 128 * MIB)
        it.await_more("pgbpf_intervals_total", 2)
        launcher.kill()
        launcher.wait()
        for _ in range(3):
            it.await_more("pgbpf_intervals_total", 2)
            assert eventually(resident) == pytest.approx(128 * MIB, abs=4 * MIB)


@needs_collapse
def test_huge_shared_memory_counts_once(tmp_path):
    with running(workload("heat.c"), "gather", 64 * KIB, 0, 64 * KIB, "shared",
                 "workers") as target:
        before, snapshot = one_interval(tmp_path, target)
        pgbpf("promote", snapshot, "--yes")
        after, _ = one_interval(tmp_path, target)
        most = max(sum_of([pid], "smaps_rollup", "ShmemPmdMapped") for pid in family(target.pid))
    assert value(before, "pgbpf_service_huge_bytes") < 4 * MIB < most
    assert value(after, "pgbpf_service_huge_bytes") == pytest.approx(most, abs=4 * MIB)
    assert value(after, "pgbpf_service_resident_bytes") == pytest.approx(64 * MIB, abs=4 * MIB)


def test_harm_and_the_kernels_work_are_those_of_the_snapshot(tmp_path):
    with running(workload("memory_work.c"), "huge", 1) as target:
        text, snapshot = one_interval(tmp_path, target, least=2000)
    assert_has_the_advice(text, snapshot, "demote")
    [service] = services(text, "pgbpf_service_cpu_seconds_total")
    rows = pgbpf_json("report", snapshot, "-s", "kernel_work")["rows"]
    assert samples(rows, kernel_work="zeroing")
    for row in rows:
        assert value(text, "pgbpf_service_cpu_seconds_total", service=service,
                     kernel_work=row["kernel_work"] or "none") == pytest.approx(row["weight"] / 1e9)


def test_the_kernels_huge_pages_are_not_the_programs(tmp_path):
    with running("sh", "-c", "echo; exec dd if=/dev/zero of=/dev/null bs=1") as target:
        text, _ = one_interval(tmp_path, target, least=2000)
        assert rollup_bytes(target, "AnonHugePages") == 0
    assert value(text, "pgbpf_huge_page_ratio", comm="dd") == 0
    assert any(labels.get("memory") == "kernel"
               for labels, _ in series(text, "pgbpf_sampled_cpu_seconds_total"))


@pytest.mark.threaded
@pytest.mark.sanitized
def test_gauges_outlast_a_pause_and_end_with_their_service(tmp_path):
    with running(workload("heat.c"), "gather", 32 * KIB, 0, 32 * KIB) as target, \
            running("sh", "-c", "echo; exec sleep 600") as idle, \
            agent(tmp_path, "-F", 1999, "--interval", "300ms", "--listen", 0, "-p",
                  f"{target.pid},{idle.pid}") as it:
        def present(*names):
            text = it.metrics()
            return [bool(series(text, f"pgbpf_{name}")) for name in names]

        gauges = "service_resident_bytes", "service_gain_ratio", "service_verdict", \
            "huge_page_ratio"
        eventually(lambda: all(present(*gauges)))
        target.send_signal(signal.SIGSTOP)
        eventually(lambda: not any(present(*gauges[1:])))
        it.await_more("pgbpf_intervals_total", 2)
        assert present(*gauges) == [True, False, False, False]
        seconds = it.count("pgbpf_service_cpu_seconds_total")
        target.kill()
        eventually(lambda: not any(present(*gauges)))
        assert it.count("pgbpf_service_cpu_seconds_total") >= seconds > 0
        it.stop()


@pytest.mark.skipif(not shutil.which("javac"), reason="javac is not installed")
@needs_no_service
def test_jvms_are_told_apart(cgroup, tmp_path):
    subprocess.run(["javac", "-d", tmp_path, WORKLOADS / "Chase.java"], check=True)
    subprocess.run(["jar", "cfe", "chase.jar", "Chase", "Chase.class", "Chase$Node.class"],
                   check=True, cwd=tmp_path)
    with contextlib.ExitStack() as stack:
        def jvm(*arguments):
            return stack.enter_context(running("java", "-Xmx128m", "-XX:-UsePerfData", *arguments,
                                               "secret", cwd=tmp_path))

        jvms = jvm("-cp", ".", "Chase"), jvm("-jar", tmp_path / "chase.jar")
        plain, _ = one_interval(tmp_path, *jvms)
        for process, name in zip(jvms, ("orders.service", f"docker-{'ab' * 32}.scope")):
            stack.enter_context(moved(process.pid, cgroup, name))
        placed, _ = one_interval(tmp_path, *jvms)
    for name in "huge_page_ratio", "sampled_cpu_seconds_total", "service_resident_bytes":
        assert services(plain, f"pgbpf_{name}") == {"java:Chase", "java:chase.jar"}
        assert services(placed, f"pgbpf_{name}") == {"orders.service", "ab" * 6}
    assert "secret" not in plain


@pytest.mark.sanitized
def test_a_service_with_few_samples_an_interval_gets_its_gain(tmp_path):
    with running(workload("backends.c"), 256, 1) as server, agent(
            tmp_path, "-F", 99, "--interval", "200ms", "--listen", 0, "-p", server.pid) as it:
        it.await_more("pgbpf_intervals_total", 2)  # the first naming makes an interval long
        it.await_more("pgbpf_service_gain_cpu_seconds_total", 0.01)
        it.await_more("pgbpf_intervals_total")
        assert series(it.metrics(), "pgbpf_service_gain_ratio")
        it.stop()

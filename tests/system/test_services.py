"""Advice for a service: its processes pooled, the kernel's share, and huge pages that do harm."""
import contextlib
import mmap
import re
import sqlite3
import subprocess
from pathlib import Path

import pytest

from deployment import own_service
from harness import KIB, MIB, pgbpf, pgbpf_json, running, samples, sampling, workload
from huge_pages import HUGE, needs_2m_pages, record

pytestmark = needs_2m_pages


@contextlib.contextmanager
def backends(*arguments):
    with running(workload("backends.c"), *arguments) as server:
        server.children = {int(pid) for pid in server.ready.split()[:-1]}
        yield server


def page_table_bytes(pid):
    return int(re.search(r"VmPTE:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * KIB


def test_a_pid_brings_its_descendants_unless_they_are_left_out():
    with running("sh", "-c", f"setpriv --pdeathsig KILL {workload('backends.c')} 8 2; :") as shell:
        children = {int(pid) for pid in shell.ready.split()[:-1]}
        report = pgbpf_json("record", "-p", shell.pid, "-d", 1, "-s", "service,pid")
        assert {row["pid"] for row in report["rows"]} >= children
        assert {row["service"] for row in report["rows"]} <= {"backends", own_service()}
        assert pgbpf_json("record", "-p", shell.pid, "-d", 0.3, "--no-children")["samples"] == 0
    assert "--no-children needs" in pgbpf("--no-children", "-d", 1, status=1).stderr


def test_later_children_are_left_out_too():
    with backends(8, 1, "short") as server:
        rows = pgbpf_json("record", "-p", server.pid, "--no-children", "-d", 1, "-F", 4000, "-s",
                          "pid")["rows"]
    assert [row["pid"] for row in rows] == [server.pid]


@pytest.mark.sanitized
def test_a_segment_is_advised_once_for_all_its_users(tmp_path):
    with backends(256, 6) as server:
        snapshot = record(server, tmp_path / "server.pgbpf", least=300)
        tables = sum(map(page_table_bytes, {server.pid, *server.children}))
    result = pgbpf_json("advise", snapshot)
    [advice], [service] = result["advice"], result["services"]
    assert (advice["action"], advice["object"]) == ("promote", "[shared]")
    assert advice["pid"] in server.children <= set(advice["pids"])
    assert 0.9 * 256 * MIB <= advice["bytes"] <= 256 * MIB and advice["added_bytes"] == 0
    assert advice["types"] == ["struct buffer"]
    assert service["service"] == advice["service"] == (own_service() or "backends")
    assert service["verdict"] == "promote" and server.children <= set(service["pids"])
    assert service["gain_percent"] == pytest.approx(advice["gain_percent"], abs=1)
    assert service["cores_saved"] == pytest.approx(
        [service["cores"] * gain / 100 for gain in service["gain_percent"]], abs=0.02)
    assert service["page_table_bytes"] == pytest.approx(tables, rel=0.05)
    assert service["kernel_memory_percent"] < 5

    text = pgbpf("advise", snapshot).stdout
    assert re.match(r"Service +Verdict +CPU saved +Cores saved +Memory added +Switch\n"
                    r"\S+ +promote", text)
    assert text.count("Promote") == 1 and "/dev/zero" not in text
    with contextlib.closing(sqlite3.connect(snapshot)) as database:
        assert database.execute("SELECT DISTINCT service FROM samples").fetchall() == [
            (service["service"],)]


@pytest.mark.sanitized
def test_faults_of_short_lived_children_count_as_gain(tmp_path):
    with backends(256, 1, "short") as server:
        snapshot = record(server, tmp_path / "server.pgbpf", least=2000)
    rows = pgbpf_json("report", snapshot, "-s", "kernel_work")["rows"]
    assert samples(rows, kernel_work="fault") > 0.2 * samples(rows)
    assert samples(rows, kernel_work="page-tables") > 0.05 * samples(rows)
    assert "The kernel's work on memory" in pgbpf("report", snapshot).stdout

    result = pgbpf_json("advise", snapshot)
    advice, [service] = result["advice"][0], result["services"]
    assert advice["object"] == "[shared]" and advice["bytes"] > 0.8 * 256 * MIB
    assert advice["kernel_percent"] > 25 and "faults" in advice["reason"]
    assert service["verdict"] == "promote" and service["gain_percent"][0] >= 12
    assert service["kernel_memory_percent"] >= advice["kernel_percent"]
    assert len(service["pids"]) <= 3 and len(result["processes"]) <= 3


def test_a_folder_is_advised_as_the_service_runs_now(tmp_path):
    for name in "first", "second":
        with backends(64, 2) as server:
            record(server, tmp_path / f"{name}.pgbpf", least=300)
    result = pgbpf_json("advise", tmp_path)
    [advice], [service] = result["advice"], result["services"]
    assert set(service["pids"]) - {server.pid} == set(advice["pids"]) - {server.pid} \
        == server.children
    earlier = pgbpf_json("report", tmp_path / "first.pgbpf")
    assert service["superseded_samples"] == earlier["samples"]
    assert "before it last started" in pgbpf("advise", tmp_path).stdout


def service_of_churn(tmp_path, *arguments):
    with running(workload("memory_work.c"), *arguments) as process:
        result = pgbpf_json("advise", record(process, tmp_path / "churn.pgbpf", least=2000))
    return result["services"][0], result["advice"]


def test_huge_pages_that_are_zeroed_and_hardly_used_are_demoted(tmp_path):
    service, [advice] = service_of_churn(tmp_path, "huge", 1)
    assert (service["verdict"], advice["action"]) == ("demote", "demote")
    assert advice["gain_percent"][0] >= 30 and service["gain_percent"] == advice["gain_percent"]
    assert service["machine_thp"]["faults"] > 0 and service["kernel_memory_percent"] > 60
    rows = pgbpf_json("report", tmp_path / "churn.pgbpf", "-s", "kernel_work")["rows"]
    assert rows[0]["kernel_work"] == "zeroing"


@pytest.mark.parametrize("arguments", [("huge", HUGE // mmap.PAGESIZE), ("base", 1)])
def test_churn_on_the_right_pages_is_left_alone(arguments, tmp_path):
    service, advice = service_of_churn(tmp_path, *arguments)
    assert advice == [] and service["verdict"] not in ("promote", "demote")


def test_base_pages_that_are_all_faulted_in_are_promoted(tmp_path):
    service, [advice] = service_of_churn(tmp_path, "base", HUGE // mmap.PAGESIZE)
    assert (service["verdict"], advice["action"]) == ("promote", "promote")
    assert advice["kernel_percent"] > 30
    assert advice["bytes"] == 2 * HUGE  # also the buffer that was caught half filled


def test_a_process_is_one_whether_or_not_a_run_saw_its_exec(tmp_path):
    with running("sh", "-c", f"echo; read go; exec {workload('ledger.c')}",
                 stdin=subprocess.PIPE) as server:
        with sampling("-F", 4000, "-q", "-p", server.pid, "-o", tmp_path / "a.pgbpf") as profiler:
            print(file=server.stdin, flush=True)
            server.stdout.readline()
            record(server, tmp_path / "b.pgbpf")
            profiler.terminate()
            profiler.communicate(timeout=60)
        processes = pgbpf_json("advise", tmp_path)["processes"]
    # The heaviest holds more than either run has, which it can only by having both's.
    assert processes[0]["samples"] > max(pgbpf_json("report", tmp_path / name)["samples"]
                                         for name in ("a.pgbpf", "b.pgbpf"))

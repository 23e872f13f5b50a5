"""`promote` on memory that several processes use, that siblings each have, or a runtime names."""
import shutil
import subprocess

import pytest

from acting import end, heat, needs_idle_khugepaged, said, wait_until
from harness import MIB, WORKLOADS, pgbpf, pgbpf_json, running
from huge_pages import huge_bytes, needs_2m_pages, needs_collapse, record, rollup_bytes

pytestmark = [needs_2m_pages, needs_collapse, needs_idle_khugepaged]
BYTES = 64 * MIB


def shared_huge_bytes(process):
    return rollup_bytes(process, "ShmemPmdMapped")


@pytest.mark.sanitized
def test_a_segment_is_promoted_once_through_any_user_and_all_gain(tmp_path):
    with heat("gather", BYTES, BYTES, "shared", "workers") as server:
        snapshot = record(server, tmp_path / "server.pgbpf")
        [advice] = pgbpf_json("advise", snapshot)["advice"]
        plan = pgbpf_json("promote", snapshot, "--where", f"service={advice['service']}")
        assert plan["bytes"] == advice["bytes"] > 0.9 * BYTES and plan["added_bytes"] == 0
        assert [target["pid"] for target in plan["processes"]] == [advice["pid"]]
        for user in server, *server.workers:
            plan = pgbpf_json("promote", snapshot, "--pid", user.pid)
            assert (plan["bytes"], plan["ranges"][0]["pid"]) == (advice["bytes"], user.pid)
        assert "no samples" in pgbpf("promote", snapshot, "--pid", 1 << 30, status=1).stderr
        assert "no samples" in pgbpf("promote", snapshot, "--where", "service=x", status=1).stderr

        first, *others = sorted(server.workers, key=lambda worker: worker.pid != advice["pid"])
        end(first)
        result = pgbpf_json("promote", snapshot, "--pid", first.pid, "--yes")
        assert result["collapsed_bytes"] == advice["bytes"] and len(result["processes"]) == 1
        wait_until(lambda: all(shared_huge_bytes(user) == advice["bytes"] for user in others))
        assert "several processes map" in said("promote", snapshot, "--undo", "--yes")
        assert shared_huge_bytes(others[0]) == advice["bytes"]


def test_a_segment_is_judged_by_the_pages_that_exist(tmp_path):
    with heat("gather", BYTES, BYTES, "shared", "workers") as server:
        snapshot = record(server, tmp_path / "server.pgbpf")
        for worker in server.workers:
            end(worker)
        assert rollup_bytes(server, "Rss") < BYTES / 4
        result = pgbpf_json("promote", snapshot, "--yes")
        assert result["processes"][0]["pid"] == server.pid and result["added_bytes"] == 0
        assert result["collapsed_bytes"] == shared_huge_bytes(server) > 0.9 * BYTES
        undone = pgbpf_json("promote", snapshot, "--undo", "--yes")
        assert undone["split_bytes"] == result["collapsed_bytes"] and not shared_huge_bytes(server)
    assert "has ended" in pgbpf("promote", snapshot, "--yes", status=1).stderr


def test_advice_for_pooled_siblings_reaches_each_that_runs(tmp_path):
    with heat("gather", BYTES, BYTES, "workers") as server:
        # Too few samples for any one of them, and enough for all.
        for seconds in 0.2, 0.1, 0.3, 0.15, 0.4, 0.25, 0.6, 0.9, 1.3, 2:
            pgbpf("-q", "-p", server.pid, "-F", 500, "-d", seconds, "-o", tmp_path / "few.pgbpf")
            advice = pgbpf_json("advise", tmp_path / "few.pgbpf")["advice"]
            if advice and len(advice[0]["pids"]) == len(server.workers):
                break
        else:
            pytest.skip("no recording had between 34 and 99 samples of each worker")
        gone, one, other = server.workers
        end(gone)
        pgbpf("promote", tmp_path / "few.pgbpf", "--pid", one.pid, "--budget", "4M", "--yes")
        assert (huge_bytes(one), huge_bytes(other)) == (4 * MIB, 0)
        pgbpf("promote", tmp_path / "few.pgbpf", "--yes")
        assert huge_bytes(one) == huge_bytes(other) == advice[0]["bytes"]


@pytest.mark.skipif(not shutil.which("javac"), reason="javac is not installed")
def test_the_java_heap_is_found_though_the_kernel_has_no_name_for_it(tmp_path):
    subprocess.run(["javac", "-d", tmp_path, WORKLOADS / "Chase.java"], check=True)
    with running("java", "-Xmx512m", "-XX:ObjectAlignmentInBytes=64", "-cp", tmp_path,
                 "Chase") as jvm:
        snapshot = record(jvm, tmp_path / "jvm.pgbpf", least=2000)
        assert pgbpf_json("report", snapshot, "-s", "mapping")["rows"][0]["mapping"] \
            == "[java heap]"
        plan = pgbpf_json("promote", snapshot, "--sampled")
    assert plan["bytes"] + plan["left_out_bytes"].get("already_huge", 0) > BYTES / 2

"""What promotion costs in memory: advice says it truly, and `promote` keeps within its limits."""
import contextlib
import json
import re
import signal
import subprocess

import pytest

from acting import needs_idle_khugepaged
from harness import GIB, MIB, PGBPF, V1_MEMORY, pgbpf, pgbpf_json, running, workload
from huge_pages import (HUGE, altered, huge_bytes, needs_2m_pages, needs_collapse, record,
                        rollup_bytes)

HEAP = 64 * MIB
PAGES = HEAP // 4096

pytestmark = [needs_2m_pages, needs_collapse]


@contextlib.contextmanager
def scattered(written, *words, mapping=HEAP, cgroup=None):
    def enter():
        if cgroup:
            (cgroup / "cgroup.procs").write_text("0")

    with running(workload("scattered.c"), mapping // MIB, PAGES, written, *words,
                 preexec_fn=enter) as process:
        yield process


def fork(process):
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "forked\n"


def used(cgroup):
    return int((cgroup / "memory.usage_in_bytes").read_text())


def leave_room(cgroup, room):
    (cgroup / "memory.limit_in_bytes").write_text(str(used(cgroup) + room))
    return int((cgroup / "memory.limit_in_bytes").read_text())


def assert_left_alone(process, snapshot, cause, words):
    before = rollup_bytes(process, "Pss_Anon")
    result = pgbpf_json("promote", snapshot, "--yes")
    assert result["bytes"] == 0 and result["left_out_bytes"][cause] >= 0.9 * HEAP
    assert re.search(rf"Left out: \S+ {words}", pgbpf("promote", snapshot, "--yes").stdout)
    assert rollup_bytes(process, "Pss_Anon") < before + HUGE


def test_copy_on_write_memory_is_left_alone_whenever_the_fork_came(tmp_path):
    with scattered(8) as process:
        early = record(process, tmp_path / "early.pgbpf")
        assert pgbpf_json("advise", early)["advice"][0]["added_bytes"] == 0
        fork(process)
        late = record(process, tmp_path / "late.pgbpf")
        result = pgbpf_json("advise", late, "--where", f"pid={process.pid}")
        assert result["advice"] == [] and result["processes"][0]["verdict"] == "copy-on-write"
        old = altered(late, tmp_path / "old.pgbpf",
                      "UPDATE raw_extents SET cow_bytes = 0, cow_measured = 0")
        assert pgbpf_json("advise", old)["advice"][0]["added_bytes"] is None
        assert "adds an unknown amount of memory" in pgbpf("advise", old).stdout
        for snapshot in early, late, old:
            assert_left_alone(process, snapshot, "copy_on_write", "shared copy-on-write")


def test_a_refusal_by_the_kernel_is_reported_with_status_1(tmp_path):
    with scattered(8) as process:
        snapshot = record(process, tmp_path / "dense.pgbpf")
        result = subprocess.run(["setpriv", "--bounding-set=-sys_nice", PGBPF, "promote", snapshot,
                                 "--yes", "--format", "json"], capture_output=True, text=True)
    assert result.returncode == 1
    assert f"the kernel refused memory of pid {process.pid}: not permitted" in result.stderr
    report = json.loads(result.stdout)
    assert report["collapsed_bytes"] == 0 < report["bytes"]
    assert "CAP_SYS_NICE" in report["ranges"][0]["error"]


@needs_idle_khugepaged
@pytest.mark.parametrize("mapping, written, words", [
    (8 * HEAP, 8, []), (1024 * GIB, 8, []), (HEAP, 0, ["zero"]), (HEAP, 3, ["zero"]),
    (HEAP, 3, ["lazy"]),
], ids=["sparse", "terabyte", "zero-page", "mostly-zero-page", "lazy-free"])
def test_sparse_memory_is_left_alone(mapping, written, words, tmp_path):
    with scattered(written, *words, mapping=mapping) as process:
        snapshot = record(process, tmp_path / "sparse.pgbpf")
        result = pgbpf_json("advise", snapshot)
        assert result["advice"] == [] and result["processes"][0]["verdict"] == "sparse"
        assert_left_alone(process, snapshot, "sparse", "sparse")


@needs_idle_khugepaged
@pytest.mark.parametrize("words", [[], ["zero"], ["shmem"]], ids=["absent", "zero-page", "shmem"])
def test_at_most_a_tenth_is_added_and_reported(cgroup, words, tmp_path):
    with scattered(6, *words, cgroup=cgroup) as process:
        snapshot = record(process, tmp_path / "holes.pgbpf")
        [advice] = pgbpf_json("advise", snapshot)["advice"]
        assert advice["added_bytes"] == advice["bytes"] // 4
        before = used(cgroup)
        result = pgbpf_json("promote", snapshot, "--yes")
        [target] = result["processes"]
        grown = target["proportional_bytes_after"] - target["proportional_bytes_before"]
        assert 4 * MIB <= result["added_bytes"] <= target["proportional_bytes_before"] / 10
        assert grown == pytest.approx(result["added_bytes"], abs=MIB / 2)
        assert used(cgroup) - before == pytest.approx(result["added_bytes"], abs=HUGE)
        assert result["left_out_bytes"]["over_growth"] == advice["bytes"] - result["bytes"]
        assert target["warnings"] == advice["warnings"] != []
        text = pgbpf("promote", snapshot, "--yes").stdout
    assert "Beware, scattered: These ranges have holes" in text
    assert re.search(r"proportional 5\dM -> \d\dM", text)


@needs_idle_khugepaged
def test_pages_given_up_count_as_added(tmp_path):
    with scattered(6, "lazy") as process:
        snapshot = record(process, tmp_path / "lazy.pgbpf")
        lazy = rollup_bytes(process, "LazyFree")
        kept = rollup_bytes(process, "Pss") - lazy
        [advice] = pgbpf_json("advise", snapshot)["advice"]
        assert advice["added_bytes"] == lazy > HEAP / 5
        assert "MADV_FREE" in pgbpf("promote", snapshot).stdout
        result = pgbpf_json("promote", snapshot, "--yes")
        assert 0 < lazy - rollup_bytes(process, "LazyFree") <= result["added_bytes"] <= kept / 10


@needs_idle_khugepaged
def test_targets_share_the_headroom_of_an_ancestor(cgroup, tmp_path):
    with scattered(6, cgroup=cgroup / "a") as a, scattered(6, cgroup=cgroup / "b") as b:
        record(a, tmp_path / "a.pgbpf")
        record(b, tmp_path / "b.pgbpf")
        # Each alone may add 4.5M, and 16M and a huge page must stay free.
        limit = leave_room(cgroup, 24 * MIB)
        plan = pgbpf_json("promote", tmp_path)
        assert 4.5 * MIB < plan["added_bytes"] < 8 * MIB and plan["left_out_bytes"]["no_headroom"]
        assert pgbpf_json("promote", tmp_path, "--yes")["added_bytes"] > 3 * MIB
        assert limit - used(cgroup) >= 16 * MIB
        assert (cgroup / "memory.failcnt").read_text() == "0\n"


def test_a_dense_heap_needs_room_only_for_the_moment(cgroup, tmp_path):
    with scattered(8, cgroup=cgroup) as process:
        snapshot = record(process, tmp_path / "dense.pgbpf")
        leave_room(cgroup, MIB)
        text = " ".join(pgbpf("promote", snapshot, "--yes").stdout.split())
        assert "for want of headroom" in text
        assert re.search(rf"needs 18M free under memory.limit_in_bytes of {cgroup}, "
                         r"and would have \S+ of \d\dM", text)
        assert (cgroup / "memory.failcnt").read_text() == "0\n"
        leave_room(cgroup, 24 * MIB)
        assert pgbpf_json("promote", snapshot, "--yes")["added_bytes"] == 0
        assert huge_bytes(process) >= 0.9 * HEAP


@needs_idle_khugepaged
def test_limits_are_found_from_a_container_or_else_nothing_is_added(cgroup, tmp_path):
    def plan(*unshare, mounts="true", status=0):
        result = subprocess.run(
            ["sh", "-c", f'echo 0 >{cgroup}/b/cgroup.procs; exec "$@"', "sh", "unshare", "--mount",
             *unshare, "sh", "-ec", f"{mounts}; exec {PGBPF} promote {snapshot} --format json"],
            capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)

    with scattered(6, cgroup=cgroup / "a") as process:
        snapshot = record(process, tmp_path / "holes.pgbpf")
        subtree = f"mount --bind {cgroup} {V1_MEMORY}"
        assert plan(mounts=subtree)["added_bytes"] > 0
        refused = plan(mounts=f"mount --bind {cgroup}/b {V1_MEMORY}", status=1)
        assert refused["bytes"] == 0 and "limit is not known" in refused["processes"][0]["refused"]

        (cgroup / "memory.limit_in_bytes").write_text("4G")
        hidden = plan(mounts=f"mount --bind {cgroup}/a {V1_MEMORY}")
        assert hidden["bytes"] == 0 < hidden["left_out_bytes"]["unknown_headroom"]

        leave_room(cgroup / "a", 8 * MIB)
        for tight in plan("--cgroup"), plan(mounts=subtree):
            assert tight["bytes"] == 0 < tight["left_out_bytes"]["no_headroom"]


@pytest.mark.parametrize("word, cure, member, cause", [
    ("misaligned", "equals its offset", "misaligned", "at an address"),
    ("nohuge", "MADV_NOHUGEPAGE", "madv_nohugepage", "marked MADV_NOHUGEPAGE"),
    ("nothp", "PR_SET_THP_DISABLE", "thp_disabled", "in a process under"),
])
def test_what_the_kernel_would_refuse_is_neither_offered_nor_planned(word, cure, member, cause,
                                                                     tmp_path):
    with scattered(8, word) as process:
        snapshot = record(process, tmp_path / "refused.pgbpf")
        assert_left_alone(process, snapshot, member, cause)
        assert pgbpf_json("promote", snapshot, "--trial", "--yes")["trial"]["verdict"] is None
    [advice] = pgbpf_json("advise", snapshot)["advice"]
    assert cure in advice["how"][0]
    assert not any("pgbpf promote" in way for way in advice["how"])

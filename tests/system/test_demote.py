"""`demote` and `promote --undo` split huge pages, and say what really happened."""
import pytest

from acting import end, fork_idle_child, heat, needs_idle_khugepaged, said
from harness import MIB, pgbpf, pgbpf_json, running, workload
from huge_pages import HUGE, huge_bytes, needs_2m_pages, needs_collapse, record

pytestmark = needs_2m_pages
# khugepaged may collapse this much in one pass over memory that is marked MADV_HUGEPAGE.
REDONE = 16 * MIB


@pytest.mark.sanitized
def test_cold_huge_pages_are_split_and_hot_ones_stay(tmp_path):
    with heat("gather", 256 * MIB, 16 * MIB, "huge") as process:
        snapshot = record(process, tmp_path / "cold.pgbpf")
        [advice] = pgbpf_json("advise", snapshot)["advice"]
        had = huge_bytes(process)
        plan = pgbpf_json("demote", snapshot)
        assert not plan["applied"] and plan["bytes"] == advice["bytes"] > 128 * MIB
        text = said("demote", snapshot)
        assert "add --yes" in text and "khugepaged may collapse it again" in text
        assert pgbpf_json("promote", snapshot, "--undo", "--yes")["bytes"] == 0
        assert huge_bytes(process) >= had

        assert pgbpf_json("demote", snapshot, "--budget", "9M", "--yes")["split_bytes"] == 8 * MIB
        assert "The kernel split" in said("demote", snapshot, "--yes")
        assert 16 * MIB <= huge_bytes(process) <= had - advice["bytes"] + REDONE
        again = pgbpf_json("demote", snapshot, "--yes")
        assert again["left_out_bytes"]["not_huge"] >= advice["bytes"] - REDONE
    assert "not demoting" in pgbpf("demote", snapshot, "--yes", status=1).stderr


def test_locked_memory_is_refused(tmp_path):
    with heat("gather", 128 * MIB, 8 * MIB, "huge", "locked") as process:
        snapshot = record(process, tmp_path / "locked.pgbpf")
        had = huge_bytes(process)
        assert "mlock" in pgbpf("demote", snapshot, "--yes", status=1).stderr
        assert pgbpf_json("demote", snapshot, "--yes", status=1)["split_bytes"] == 0
        assert huge_bytes(process) >= had


def test_a_split_that_only_claims_success_is_found_out(tmp_path):
    with running(workload("heat.c"), "gather", 128 << 10, 64 << 10, 8 << 10, "huge",
                 "pinned") as process:
        snapshot = record(process, tmp_path / "pinned.pgbpf")
        assert "still huge" in pgbpf("demote", snapshot, "--yes", status=1).stderr
        result = pgbpf_json("demote", snapshot, "--yes", status=1)
    assert result["bytes"] - result["split_bytes"] == HUGE
    assert result["left_out_bytes"]["not_huge"] > 64 * MIB


def test_a_split_is_no_cure_for_harm(tmp_path):
    with running(workload("memory_work.c"), "huge", 1) as process:
        snapshot = record(process, tmp_path / "churn.pgbpf", least=2000)
        assert pgbpf_json("advise", snapshot)["advice"][0]["action"] == "demote"
        [target] = pgbpf_json("demote", snapshot)["processes"]
        assert "a split does not stop that" in target["warnings"][0]
        assert "a split does not stop that" in said("demote", snapshot)


@needs_collapse
@needs_idle_khugepaged
@pytest.mark.sanitized
def test_undo_splits_what_was_promoted_once_no_child_shares_it(tmp_path):
    with heat("gather", 64 * MIB, 64 * MIB) as process:
        snapshot = record(process, tmp_path / "heat.pgbpf")
        assert "Nothing to undo" in said("promote", snapshot, "--undo", "--yes")
        made = pgbpf_json("promote", snapshot, "--yes")["collapsed_bytes"]
        assert pgbpf_json("promote", snapshot, "--undo")["bytes"] == made == huge_bytes(process) > 0

        child = fork_idle_child(process)
        result = pgbpf_json("promote", snapshot, "--undo", "--yes")
        assert result["split_bytes"] == 0 and result["left_out_bytes"]["shared"] == made
        assert huge_bytes(process) == made
        end(child)
        assert pgbpf_json("promote", snapshot, "--undo", "--yes")["split_bytes"] == made
        assert huge_bytes(process) == 0


@needs_collapse
def test_undo_spares_what_was_huge_in_the_snapshot(tmp_path):
    with heat("gather", 128 * MIB, 128 * MIB, "huge", "half") as process:
        snapshot = record(process, tmp_path / "half.pgbpf", least=2000)
        made = pgbpf_json("promote", snapshot, "--yes")["collapsed_bytes"]
        split = pgbpf_json("promote", snapshot, "--undo", "--yes")["split_bytes"]
        assert 0 < made <= split <= 64 * MIB <= huge_bytes(process)


@pytest.mark.parametrize("arguments, words", [
    (["promote", "--trial", "--undo"], "either"), (["promote", "-d", 1], "Add --trial"),
    (["demote", "--where", "op=store"], "--where cannot"), (["demote", "--trial"], "unknown"),
])
def test_wrong_usage_is_explained(arguments, words):
    assert words in pgbpf(*arguments, "absent.pgbpf", status=2).stderr

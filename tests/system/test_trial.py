"""The mechanics of `promote --trial`. Its answers depend on speed: see tools/bench/trial.py."""
import contextlib
import json
import re
import shlex
import signal
import subprocess

import pytest

from acting import heat, needs_idle_khugepaged, said, wait_until
from harness import MIB, PGBPF, pgbpf_json
from huge_pages import altered, huge_bytes, needs_2m_pages, needs_collapse, record

pytestmark = [needs_2m_pages, needs_collapse, needs_idle_khugepaged]
BYTES = 64 * MIB


def measured_trial(snapshot, *options):
    """With phases long enough, however busy the machine is."""
    for seconds in 0.5, 2, 8:
        result = pgbpf_json("promote", snapshot, "--trial", "--yes", "-d", seconds, *options)
        if result["trial"]["gain_percent"]:
            return result
    pytest.fail(result["trial"]["reason"])


@contextlib.contextmanager
def second_phase(process, snapshot):
    """A trial that has begun to collapse, and would go on for some seconds."""
    with subprocess.Popen([PGBPF, "promote", snapshot, "--trial", "--yes", "-d", "3", "--format",
                           "json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as trial:
        wait_until(lambda: huge_bytes(process) or trial.poll() is not None)
        yield trial


@pytest.mark.sanitized
def test_half_is_collapsed_compared_and_split_again(tmp_path):
    with heat("chase", BYTES, BYTES) as process:
        snapshot = record(process, tmp_path / "chase.pgbpf")
        plan = pgbpf_json("promote", snapshot, "--trial")
        assert plan["trial"]["verdict"] is None and not plan["applied"] and not plan["sampled"]
        assert "add --yes" in said("promote", snapshot, "--trial")
        result = measured_trial(snapshot, "--budget", "48M")
        assert huge_bytes(process) == 0
    trial = result["trial"]
    assert result["collapsed_bytes"] == result["split_bytes"] == trial["treated_bytes"] == 24 * MIB
    assert trial["pairs"] == 12 and 50 < trial["percent"] < 90
    assert trial["verdict"] in ("a clear gain", "none seen")
    assert trial["gain_percent"][0] < trial["estimate_percent"] < trial["gain_percent"][1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_memory_as_it_was(number, tmp_path):
    with heat("chase", BYTES, BYTES) as process:
        with second_phase(process, record(process, tmp_path / "chase.pgbpf")) as trial:
            trial.send_signal(number)
            output, errors = trial.communicate()
        assert huge_bytes(process) == 0
    result = json.loads(output)
    assert trial.returncode == 1 and "interrupted" in errors and result["trial"]["verdict"] is None
    assert result["split_bytes"] == result["collapsed_bytes"] > 0


def test_too_few_regions_give_none_seen_and_change_nothing(tmp_path):
    with heat("chase", BYTES, MIB) as process:
        snapshot = record(process, tmp_path / "small.pgbpf")
        result = pgbpf_json("promote", snapshot, "--trial", "--yes", "-d", 0.3)
        text = said("promote", snapshot, "--trial", "--yes", "-d", 0.3)
        assert huge_bytes(process) == 0
    assert result["trial"]["verdict"] == "none seen" and result["trial"]["gain_percent"] is None
    assert result["trial"]["samples"][0] > 0 == result["trial"]["samples"][1]
    assert "none seen" in text and "nothing was compared" in text and "Nothing was changed" in text


def test_what_could_not_be_tried_gives_no_answer(tmp_path):
    with heat("chase", BYTES, BYTES) as process:
        snapshot = record(process, tmp_path / "chase.pgbpf")
        trial = "promote", snapshot, "--trial", "--yes", "-d", 0.1
        assert "no answer" in said(*trial, "--budget", "4M")
    assert pgbpf_json(*trial, status=1)["trial"]["verdict"] is None


def test_an_idle_process_is_left_alone(tmp_path):
    with heat("chase", BYTES, BYTES) as process:
        snapshot = record(process, tmp_path / "chase.pgbpf")
        process.send_signal(signal.SIGSTOP)
        result = pgbpf_json("promote", snapshot, "--trial", "--yes", "-d", 0.1)
    assert not result["applied"] and "under load" in result["trial"]["reason"]


def test_what_has_no_advice_can_be_tried_kept_and_undone(tmp_path):
    with heat("scan", BYTES, BYTES) as process:
        snapshot = record(process, tmp_path / "scan.pgbpf", least=2000)
        assert pgbpf_json("promote", snapshot)["bytes"] == 0
        result = measured_trial(snapshot)
        assert result["sampled"] and result["bytes"] == BYTES and huge_bytes(process) == 0
        pgbpf_json("promote", snapshot, "--sampled", "--yes")
        assert huge_bytes(process) == BYTES
        pgbpf_json("promote", snapshot, "--sampled", "--undo", "--yes")
        assert huge_bytes(process) == 0


def test_a_segment_is_measured_over_all_its_users(tmp_path):
    with heat("gather", BYTES, BYTES, "shared", "workers") as server:
        snapshot = record(server, tmp_path / "server.pgbpf")
        assert "the collapsed half stays huge" in said("promote", snapshot, "--trial")
        result = measured_trial(snapshot)
    assert result["trial"]["percent"] > 45 and result["trial"]["pairs"] >= 14
    assert result["left_out_bytes"]["shared"] == result["collapsed_bytes"] > 0


def test_the_hint_names_only_the_service_that_was_tried(tmp_path):
    with heat("gather", BYTES, BYTES, "shared", "workers") as server:
        snapshot = record(server, tmp_path / "server.pgbpf")
        text = said("promote", snapshot, "--trial", "--yes", "-d", 2)
        options = shlex.split(re.search(r"`--undo ([^`]*--where service=[^`]+)`", text)[1])
        assert pgbpf_json("promote", snapshot, "--undo", *options)["processes"]


def test_a_folder_may_hold_snapshots_of_an_earlier_boot(tmp_path):
    with heat("chase", BYTES, BYTES) as process:
        snapshot = record(process, tmp_path / "now.pgbpf")
        older = altered(snapshot, tmp_path / "old", "UPDATE raw_runs SET boot_id = kernel")
        altered(older, tmp_path / "old.pgbpf",
                "UPDATE raw_processes SET boot_id = (SELECT kernel FROM raw_runs), pid = pid + 1")
        plan = pgbpf_json("promote", tmp_path, "--trial")
    assert plan["bytes"] and [each["pid"] for each in plan["processes"]] == [process.pid]

"""Choosing a source. Software events stand in for a PMU."""
import json
import os
import re

import pytest

from harness import pgbpf, pgbpf_json, samples, workload
from stand_in_pmu import CPU_CLOCK, DUMMY, MINOR_FAULTS, NO_SUCH_EVENT, intel, machine


def heading(environment, *options):
    return " ".join(pgbpf(*options, "--", "true", env=environment).stdout.split())


@pytest.mark.parametrize("source", ["pebs", "ibs", "spe"])
def test_a_source_that_the_machine_lacks_is_an_error_with_its_cause(tmp_path, source):
    result = pgbpf("--source", source, "--", "touch", tmp_path / "ran", env=machine(tmp_path),
                   status=1)
    assert "the kernel lists no" in result.stderr and "--source timer" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_auto_with_no_pmu_uses_the_timer_and_says_why(tmp_path):
    text = heading(machine(tmp_path))
    assert "Source: timer (" in text and any(word in text for word in ("PMU", "PEBS", "IBS"))


@pytest.mark.parametrize("event, cause", [
    (DUMMY, "mem-loads opens but delivers no samples"),
    (CPU_CLOCK, "mem-loads delivers samples with no addresses"),
    (NO_SUCH_EVENT, "mem-loads does not open: the PMU does not support it")])
def test_a_pmu_that_does_not_work_is_passed_over_or_an_error(tmp_path, event, cause):
    environment = intel(tmp_path, event)
    assert f"Source: timer ({cause})" in heading(environment)
    assert cause in pgbpf("--source", "pebs", "--", "true", env=environment, status=1).stderr


def test_a_store_event_that_does_not_open_costs_only_the_stores(tmp_path):
    text = heading(intel(tmp_path, MINOR_FAULTS, mem_stores=NO_SUCH_EVENT))
    assert "Source: timer with pebs (stores are not sampled" in text


def test_auto_goes_on_without_a_pmu_that_refuses_an_option(tmp_path):
    environment = intel(tmp_path, MINOR_FAULTS)
    (tmp_path / "bus/event_source/devices/cpu/format/ldlat").write_text("config1:0-7\n")
    assert "Source: timer (--ldlat 300 is more" in heading(environment, "--ldlat", 300)


def test_a_pmus_stacks_have_no_marker_and_no_doubled_leaf(tmp_path):
    folded = pgbpf("--source", "pebs", "-c", 1, "-g", "--format", "folded", "--",
                   workload("time_and_faults.c"), 0, env=intel(tmp_path, MINOR_FAULTS)).stdout
    stacks = [line.rsplit(" ", 1)[0].split(";") for line in folded.splitlines()]
    in_kernel = [stack for stack in stacks if "read_into" in stack and "vfs_read" in stack]
    assert in_kernel and any(stack[-4:-2] == ["main", "read_seats"] for stack in stacks)
    for stack in in_kernel:
        assert "[kernel]" not in stack and stack[-1] != stack[-2], stack


def test_a_period_beyond_the_pmu_is_refused(tmp_path):
    result = pgbpf("--source", "ibs", "-c", 100, "--", "true", status=1,
                   env=machine(tmp_path, ibs_op__type=1))
    assert "--period of at least 144" in result.stderr


@pytest.mark.parametrize("events", [{}, {"mem_loads-aux": DUMMY}], ids=["alone", "in a group"])
def test_the_pmu_program_reads_address_and_page_size_from_the_sample(tmp_path, events):
    written = tmp_path / "samples.jsonl"
    report = pgbpf_json("record", "--source", "pebs", "-c", 1, "-g", "--samples", written, "--phys",
                        "--sort", "symbol,address,page_size,level",
                        "--", workload("steady_faults.c"), 300,
                        env=intel(tmp_path, MINOR_FAULTS, **events))
    assert (report["source"], report["unit"]) == ("pebs", "accesses")
    assert samples(report["rows"], symbol="touch", address="exact", level=None,
                   page_size=os.sysconf("SC_PAGE_SIZE")) == 300
    touches = [sample for sample in map(json.loads, written.read_text().splitlines())
               if sample["symbol"] == "touch"]
    assert len({sample["data_address"] for sample in touches}) == 300
    assert all(sample["physical_address"] for sample in touches)


def test_doctor_proves_no_hardware_that_is_not_there(tmp_path):
    result = pgbpf("doctor", "--hardware", env=machine(tmp_path), status=1)
    assert re.search("failed +memory-pmu.*not proved", result.stdout, re.S)


def test_doctor_fails_a_pmu_that_misses_the_planted_loads_and_names_nothing_private(tmp_path):
    report = pgbpf_json("doctor", "--hardware", env=intel(tmp_path, MINOR_FAULTS), status=1)
    status = {check["name"]: check["status"] for check in report["checks"]}
    assert not report["passed"] and status["memory-pmu"] == "ok"
    assert status["address"] == status["level-l1"] == status["level-ram"] == "failed"
    text = " ".join(check["detail"] for check in report["checks"][1:])
    assert not re.search(r"/|0x", text)
    assert not re.search(r"Linux [\d.]+[^\d.,]", report["checks"][0]["detail"])

"""Choosing a source. Software events, listed as a PMU's in a sysfs of our own, stand in for one."""
import json
import os

import pytest

from harness import pgbpf, pgbpf_json, samples, workload

MINOR_FAULTS, DUMMY, NO_SUCH_EVENT = 5, 9, 200


def machine(root, **files):
    """An environment whose sysfs has these files of PMUs; `__` stands for a slash."""
    for name, text in files.items():
        path = root / "bus/event_source/devices" / name.replace("__", "/").replace("mem_", "mem-")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return {**os.environ, "PGBPF_SYSFS": str(root)}


def intel(root, loads, **events):
    return machine(root, cpu__type=1, cpu__format__event="config:0-7",
                   cpu__format__ldlat="config1:0-15", cpu__events__mem_loads=f"event={loads}",
                   **{f"cpu__events__{name}": f"event={code}" for name, code in events.items()})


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
    (NO_SUCH_EVENT, "mem-loads does not open: the PMU does not support it")])
def test_a_pmu_that_does_not_work_is_passed_over_or_an_error(tmp_path, event, cause):
    environment = intel(tmp_path, event)
    assert f"Source: timer ({cause})" in heading(environment)
    assert cause in pgbpf("--source", "pebs", "--", "true", env=environment, status=1).stderr


def test_a_store_event_that_does_not_open_costs_only_the_stores(tmp_path):
    text = heading(intel(tmp_path, MINOR_FAULTS, mem_stores=NO_SUCH_EVENT))
    assert "Source: pebs (stores are not sampled" in text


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

"""A stand-in PMU beside the timer: shares are time, and no output adds its accesses to that."""
import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import pgbpf, pgbpf_json, samples, workload
from snapshots import edit_snapshot, shop_snapshot
from stand_in_pmu import MINOR_FAULTS, intel

BY_FIELD = ("--sort", "type,field")
# Faults have no data source. These become loads from RAM that missed the TLB, in 250 cycles.
MEASURE = """
    INSERT INTO raw_facts(op, address_quality, page_shift, level, hit, tlb_hit)
        SELECT 1, 1, min(nullif(page_shift, 0)), 7, 2, 1 FROM raw_facts;
    UPDATE raw_pmu_rows SET facts=(SELECT max(id) FROM raw_facts), latency_samples=samples,
        latency_cycles=250*samples"""
FORGET = """DROP TABLE raw_pmu_rows; DROP TABLE raw_pmu_line_accesses;
    UPDATE raw_runs SET pmu_source=0, pmu_taken=0"""


def ask(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchone()


def edited(path, name, sql):
    copy = shutil.copy(path, path.with_name(name))
    edit_snapshot(copy, sql)
    return copy


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("beside")
    report = pgbpf_json("record", "-o", folder / "live.pgbpf", "--samples", folder / "samples",
                        *BY_FIELD, "--", workload("time_and_faults.c"), 1,
                        env=intel(folder, MINOR_FAULTS))
    return folder / "live.pgbpf", report


@pytest.fixture(scope="module")
def joined(live):
    return edited(live[0], "joined.pgbpf", MEASURE)


@pytest.fixture(scope="module")
def timer_only(live):
    return edited(live[0], "timer.pgbpf", FORGET)


def test_shares_are_time_and_every_sample_is_accounted_for(live):
    path, report = live
    assert (report["source"], report["unit"]) == ("timer", "cpu-time")
    assert report["weight"] == report["samples"] * (10**9 // 499)
    assert report["samples"] + report["lost"] == report["stats"]["taken"]
    assert report["pmu"]["source"] == "pebs"
    assert ask(path, "SELECT sum(samples) FROM pmu_samples") == (report["pmu"]["samples"],)
    assert ask(path, "SELECT sum(weight) FROM samples") == (report["weight"],)
    assert ask(path, "SELECT source, pmu FROM runs") == ("timer", "pebs")
    assert len(path.with_name("samples").read_text().splitlines()) == report["samples"]
    assert pgbpf_json("report", path, *BY_FIELD)["rows"] == report["rows"]


def test_rows_have_the_timers_shares_and_the_pmus_columns(joined, timer_only):
    rows = pgbpf_json("report", joined, *BY_FIELD)["rows"]
    assert {row.pop("latency") for row in rows if row["field"] == "balance"} == {250}
    assert [{key: row[key] for key in row if key != "latency"} for row in rows] == pgbpf_json(
        "report", timer_only, *BY_FIELD)["rows"]
    summary = pgbpf("report", joined).stdout
    line, = (line.split() for line in summary.splitlines() if "  struct account.balance " in line)
    assert line[line.index("250") + 1] == "100%" and "served from: RAM 100%" in summary
    fields = pgbpf_json("type", "account", joined)["types"][0]["fields"]
    assert [field.get("latency") for field in fields if field["field"] == "balance"] == [250]


def test_a_key_that_the_two_give_differently_has_no_latency(joined):
    assert not any("latency" in row for row in pgbpf_json("report", joined, "-s", "symoff")["rows"])


@pytest.mark.parametrize("options", [("-s", "field,level"), ("-s", "field", "--where", "tlb=miss"),
                                     ("-s", "field", "--rank", "latency")])
def test_a_key_of_the_pmu_is_answered_from_its_samples(live, joined, options):
    report = pgbpf_json("report", joined, *options)
    assert (report["source"], report["unit"]) == ("pebs", "accesses")
    assert report["samples"] == live[1]["pmu"]["samples"]
    assert samples(report["rows"], field="seat")
    text = " ".join(pgbpf("report", joined, *options).stdout.split())
    assert "shares are memory accesses" in text


@pytest.mark.parametrize("command", [("report", "--format", "folded"), ("advise",), ("c2c",),
                                     ("report", "--format", "pprof")], ids=" ".join)
def test_other_outputs_are_the_timers(joined, timer_only, command):
    assert len({pgbpf(*command, path, errors="replace").stdout
                for path in (joined, timer_only)}) == 1


def test_the_page_has_the_timers_weights_and_the_pmus_columns(browser, joined, live, tmp_path):
    page = browser.report(tmp_path, joined)
    assert page.value("selection.weight") == live[1]["weight"]
    row, = (row for row in page.rows("#data-rows") if row["Type"] == "struct account")
    assert (row["Cycles"], row["TLB miss"]) == ("250", "100%")
    assert "Accesses were served from: RAM 100%" in page.text("#pages")
    assert "NaN" not in page.text("main")


def test_diff_sees_no_change_in_time(joined, timer_only):
    rows = pgbpf_json("diff", timer_only, joined)["rows"]
    assert rows and all(row["old_percent"] == row["new_percent"] for row in rows)


def test_it_merges_with_snapshots_of_the_timer_alone(live, joined, tmp_path):
    shop = shop_snapshot(tmp_path / "a.pgbpf")
    shutil.copy(joined, tmp_path / "b.pgbpf")
    for inputs in (shop, joined), (joined, shop), (tmp_path,):
        both = pgbpf_json("report", *inputs, *BY_FIELD)
        assert (both["unit"], both["samples"]) == ("cpu-time", live[1]["samples"] + 1000)
        levels = pgbpf_json("report", *inputs, "--sort", "level")
        assert (levels["unit"], levels["samples"]) == ("accesses", live[1]["pmu"]["samples"])
        assert [(each["reason"], each["count"]) for each in levels["left_out"]] == [
            ("other-unit", 1)]


def test_c2c_takes_snoops_only_from_a_pmu_that_has_seen_enough(joined):
    few, many = (edited(joined, f"{count}.pgbpf",
                        f"UPDATE raw_runs SET pmu_contended_samples={count}") for count in (3, 30))
    assert {pgbpf_json("c2c", path)["evidence"] for path in (joined, few)} == {"timer"}
    assert pgbpf_json("c2c", many)["evidence"] == "hitm"
    assert pgbpf_json("c2c", few, "--display", "hitm")["evidence"] == "hitm"


@pytest.mark.parametrize("asked, hz", [(99, 99), (2500, 1999)])
def test_the_pmu_follows_the_timers_rate_up_to_its_own(tmp_path, asked, hz):
    most = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    if most < asked:
        pytest.skip(f"this kernel allows {most} samples a second")
    pgbpf("-F", asked, "-o", tmp_path / "saved", "--", "true", env=intel(tmp_path, MINOR_FAULTS))
    assert ask(tmp_path / "saved", "SELECT frequency_hz, pmu_frequency_hz FROM raw_runs") == (
        asked, hz)


@pytest.mark.parametrize("options, pmu", [((), None), (("--pmu",), "pebs")])
def test_the_agent_holds_the_pmu_only_when_asked(tmp_path, options, pmu):
    pgbpf("agent", *options, "-d", 0.2, "--output-dir", tmp_path / "saved", "--comm", "nobody",
          "--textfile", tmp_path / "metrics", env=intel(tmp_path, MINOR_FAULTS))
    path, = (tmp_path / "saved").glob("*.pgbpf")
    assert ask(path, "SELECT unit, pmu FROM runs") == ("cpu-time", pmu)
    assert "accesses_total" not in (tmp_path / "metrics").read_text()


def test_annotate_gives_an_instruction_the_timers_share_and_the_pmus_columns(joined, timer_only):
    name = pgbpf_json("report", joined, "-s", "symbol,level", "--where", "field=balance")["rows"][0]
    with_pmu, without = (pgbpf_json("annotate", name["symbol"], path)["functions"][0]
                         for path in (joined, timer_only))
    assert {(insn["field"], part["level"], part["latency"]) for insn in with_pmu["instructions"]
            for part in insn.pop("measured")} >= {("balance", "RAM", 250)}
    assert not any([insn.pop("measured") for insn in without["instructions"]])
    assert with_pmu == without
    assert "RAM    miss      250" in pgbpf("annotate", name["symbol"], joined, "--all").stdout

"""Waiting for memory is told from other time, by the addresses that each location touches."""
import os
import subprocess

import pytest

from harness import pgbpf, pgbpf_json, samples, workload
from snapshots import edit_snapshot, write_snapshot

LOOPS = {"guess_wrong": "cached", "add_to_few_all_over": "cached", "scan": "stream",
         "scan_unrolled": "stream", "look_up": "scattered", "look_up_both": "scattered",
         "look_up_in_turn": "scattered"}
# The function that has the loop, and the one that gives it random places.
SHORT_LOOPS = {"hash_string": "hash_strings", "hash_bytes": "hash_keys",
               "walk_buckets": "walk_buckets"}


@pytest.fixture(scope="module", params=["gcc", "clang"])
def snapshot(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("locality") / "loops.pgbpf"
    pgbpf("--source", "timer", "-F", 4000, "-q", "-o", path, "--",
          workload("localities.c", compiler=request.param), 0.4, *LOOPS, *SHORT_LOOPS.values())
    return path


def summary_of(snapshot, symbol):
    return " ".join(pgbpf("report", snapshot, "--where", f"symbol={symbol}").stdout.split())


@pytest.mark.parametrize("symbol", LOOPS)
def test_a_loop_gets_its_locality_and_no_other(snapshot, symbol):
    rows = pgbpf_json("report", snapshot, "--where", f"symbol={symbol}", "-s",
                      "locality,address")["rows"]
    placed = [row for row in rows if row["address"]]
    assert {row["locality"] for row in rows} <= {LOOPS[symbol], None}, rows
    assert samples(placed) >= 50, rows
    assert samples(placed, locality=LOOPS[symbol]) >= 0.8 * samples(placed), rows


@pytest.mark.parametrize("symbol", SHORT_LOOPS)
def test_short_runs_all_over_the_heap_are_no_stream(snapshot, symbol):
    rows = pgbpf_json("report", snapshot, "--where", f"symbol={symbol}", "-s",
                      "locality,address")["rows"]
    assert samples([row for row in rows if row["address"]]) >= 50, rows
    assert {row["locality"] for row in rows} <= {"scattered", None}, rows


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("caller", ["add_short_rows", "add_one_long_row"])
def test_one_loop_over_the_same_data_is_a_stream_only_if_its_runs_are_long(compiler, caller):
    rows = pgbpf_json("record", "--source", "timer", "-F", 999, "--where", "symbol=add_words", "-s",
                      "locality", "--", "sh", "-c", '"$0" 0.5 "$1" >&2',
                      workload("localities.c", compiler=compiler), caller)["rows"]
    assert samples(rows) >= 50, rows
    assert bool(samples(rows, locality="stream")) == (caller == "add_one_long_row"), rows


def test_the_summary_says_that_cached_data_is_not_the_cause(snapshot):
    assert " cached add_to_few_all_over" in summary_of(snapshot, "add_to_few_all_over")
    assert "Cached: " in summary_of(snapshot, "add_to_few_all_over")
    assert " scattered look_up" in summary_of(snapshot, "look_up")
    assert "Cached: " not in summary_of(snapshot, "look_up")


def test_misses_overlap_unless_one_needs_the_other(snapshot):
    assert "Overlap" not in summary_of(snapshot, "look_up_in_turn")
    assert "Overlap" not in summary_of(snapshot, "look_up")
    rows = pgbpf_json("report", snapshot, "--where", "symbol=look_up_both", "-s",
                      "type,locality")["rows"]
    if not samples(rows, type="struct quote", locality="scattered"):
        pytest.skip("on this processor the first miss hides the second altogether")
    text = summary_of(snapshot, "look_up_both").partition("Overlap: in look_up_both")[2]
    assert "struct order.qty (" in text and "struct quote.price (" in text


@pytest.mark.parametrize("second, overlaps", [
    (dict(type="struct quote"), True), (dict(type="struct quote", dso="/bin/other"), False),
    (dict(type_miss="no-debug-info"), False),
], ids=["same function", "other binary", "unknown data"])
def test_an_overlap_is_of_known_data_in_one_function(tmp_path, second, overlaps):
    path = write_snapshot(tmp_path / "s", [
        dict(symbol="main", type="struct order", page_size=4096, samples=100),
        dict(second, symbol="main", page_miss="address-overwritten", samples=50)])
    edit_snapshot(path, "ALTER TABLE raw_sites ADD wave DEFAULT 1;"
                        "ALTER TABLE raw_facts ADD locality;"
                        "UPDATE raw_facts SET locality = 3 WHERE page_shift")
    assert ("Overlap" in summary_of(path, "main")) == overlaps


def test_cached_data_is_never_the_reason_for_huge_pages(tmp_path):
    """The faults of its start may be."""
    path = tmp_path / "run.pgbpf"
    pgbpf("--source", "timer", "-F", 4000, "-q", "-o", path, "--", workload("localities.c"), 0.5,
          "add_to_few_all_over")
    assert "scattered" not in pgbpf("advise", path).stdout


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("mode, locality", [("false", "contended"), ("padded", "cached"),
                                            ("equal-processes", "contended")])
def test_a_small_line_is_cached_unless_threads_take_it_from_each_other(tmp_path, mode, locality):
    path = tmp_path / "run.pgbpf"
    for seconds in 0.5, 2, 8:  # on a busy machine the two seldom run at once
        pgbpf("--source", "timer", "-F", 4000, "-q", "-o", path, "--", workload("sharing.c"), mode,
              seconds)
        rows = pgbpf_json("report", path, "--where", "field=hits", "-s", "locality")["rows"]
        if rows[0]["locality"] == "contended" or locality == "cached":
            break
    assert rows[0]["locality"] == locality, rows
    text = " ".join(pgbpf("report", path, "--where", "field=hits").stdout.split())
    assert ("pgbpf c2c " in text) == (locality == "contended")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_processes_do_not_contend_by_having_the_same_addresses(tmp_path):
    path = tmp_path / "run.pgbpf"
    if subprocess.run(["setarch", "-R", "true"]).returncode:
        pytest.skip("address randomization cannot be turned off here")
    pgbpf("--source", "timer", "-F", 4000, "-q", "-o", path, "--", "setarch", "-R", "sh", "-c",
          '"$0" padded 0.4 & "$0" padded 0.4; wait', workload("sharing.c"))
    rows = pgbpf_json("report", path, "--where", "field=hits", "-s", "locality")["rows"]
    assert rows[0]["locality"] == "cached", rows

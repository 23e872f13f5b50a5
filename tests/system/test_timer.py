"""The timer source, through the real BPF program, on loops with planted answers."""
import json
import mmap
import os
import platform
from pathlib import Path

import pytest

from harness import HUGE_PAGE, needs_thp, pgbpf, pgbpf_json, running, samples, workload

BASE_PAGE = mmap.PAGESIZE
UNCACHED = {**os.environ, "PGBPF_NO_CACHE": "1"}
LOOPS = {
    "read_orders": dict(type="struct order", field="qty", op="load", page_size=BASE_PAGE),
    "read_levels": dict(type="struct level", field="price", op="load", page_size=HUGE_PAGE),
    "add_to_accounts": dict(type="struct account", field="balance", op="rmw",
                            page_size=HUGE_PAGE),
    "chase": dict(type="struct node", field="next", op="load", page_size=BASE_PAGE),
}


@pytest.fixture(scope="module")
def loops():
    with running(workload("page_sizes.c")) as process:
        yield process


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """Of a fixed amount of CPU time, so that a busy machine gives as many samples."""
    path = tmp_path_factory.mktemp("timer") / "loops.pgbpf"
    pgbpf("--source", "timer", "-F", 999, "-q", "-o", path, "--", workload("page_sizes.c"), 4,
          env=UNCACHED)
    return path


def rows_of(snapshot, symbol, keys):
    rows = pgbpf_json("report", snapshot, "--where", f"symbol={symbol}", "-s", keys)["rows"]
    assert samples(rows) >= 200
    return rows


@pytest.mark.parametrize("symbol", [
    pytest.param(symbol, marks=[needs_thp] if planted["page_size"] == HUGE_PAGE else [])
    for symbol, planted in LOOPS.items()])
def test_a_loop_gets_its_type_field_operation_and_page_size(snapshot, symbol):
    planted = LOOPS[symbol]
    rows = rows_of(snapshot, symbol, ",".join(planted))
    wrong = [row for row in rows if row["type"] not in (None, planted["type"])
             or row["page_size"] not in (None, planted["page_size"])]
    assert samples(rows, **planted) >= 0.9 * samples(rows), rows
    assert samples(wrong) < 0.01 * samples(rows), wrong


def test_a_cached_load_is_not_blamed_for_the_miss_beside_it(snapshot):
    rows = rows_of(snapshot, "read_with_limits", "type,field")
    assert samples(rows, type="struct limits") < 0.1 * samples(rows), rows
    assert samples(rows, type="struct order", field="price") >= 0.85 * samples(rows), rows


@pytest.mark.parametrize("symbol, backing", [
    ("read_orders", "base"), pytest.param("read_levels", "thp", marks=needs_thp)])
def test_pages_have_a_backing_a_node_and_a_mapping(snapshot, symbol, backing):
    rows = rows_of(snapshot, symbol, "backing,mapping,address,code_page_size,node")
    assert samples(rows, backing=backing, mapping="[anon]", address="exact",
                   code_page_size=BASE_PAGE) >= 0.9 * samples(rows), rows
    assert samples(rows, node=None) == samples(rows, backing=None)


def test_nearly_all_samples_are_counted_in_bpf(snapshot):
    stats = pgbpf_json("report", snapshot)["stats"]
    assert stats["in_bpf"] >= 0.9 * stats["taken"] > 3000


def test_the_weight_is_the_cpu_time_that_was_used(snapshot):
    rows = pgbpf_json("report", snapshot, "-s", "symbol")["rows"]
    seconds = sum(row["weight"] for row in rows
                  if row["symbol"] in (*LOOPS, "read_with_limits")) / 1e9
    assert 3.2 < seconds < 4.8


def test_each_unknown_page_size_and_type_has_a_reason(snapshot):
    rows = pgbpf_json("report", snapshot, "-s", "page_size,page_miss,type,type_miss")["rows"]
    assert samples(rows, page_size=None) > 0
    for row in rows:
        assert (row["page_size"] is None) != (row["page_miss"] is None), row
        assert (row["type"] is None) != (row["type_miss"] is None), row


def test_kernel_code_gets_names_and_page_sizes():
    rows = pgbpf_json("record", "--source", "timer", "-F", 3999, "--where", "dso=[kernel]",
                      "-s", "symbol,op,mapping,page_size,code_page_size", "--",
                      workload("first_touch.c"), (256 << 20) // BASE_PAGE, 0)["rows"]
    accesses = [row for row in rows if row["op"] in ("load", "store", "rmw", "stack")]
    sized = [row for row in accesses if row["mapping"] == "[kernel]" and row["page_size"]]
    assert samples(sized) > 0.5 * samples(accesses) > 10, rows
    assert samples(rows, symbol=None) < 0.1 * samples(rows)
    assert samples(rows, code_page_size=None) == 0


def test_kernel_names_are_those_of_kallsyms_without_reading_it_all():
    result = pgbpf("--verbose", "--source", "timer", "-F", 3999, "-d", 0.5, "--format", "json",
                   "--where", "dso=[kernel]", "-s", "symbol", "--", workload("system_calls.c"),
                   env=UNCACHED)
    rows = json.loads(result.stdout)["rows"]
    lines = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    functions = {words[2] for words in lines if words[1] in "tTwW"}
    named = {row["symbol"] for row in rows} - {None}
    assert len(named) > 20 and samples(rows, symbol=None) < 0.1 * samples(rows)
    # BPF programs, ours among them, may have gone since.
    assert all(name.startswith("bpf_") for name in named - functions), named - functions
    assert ("reading all of /proc/kallsyms" in result.stderr) == (
        "bpf_kallsyms_lookup_name" not in functions)


def test_recipes_are_kept_for_the_next_run(loops, tmp_path):
    def counted_by_the_loader():
        report = pgbpf_json("record", "--source", "timer", "--user-only", "-p", loops.pid, "-d", 1,
                            "-F", 1999, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
        assert samples(report["rows"], type="struct order", page_size=BASE_PAGE)
        return report["stats"]["taken"] - report["stats"]["in_bpf"]

    first = counted_by_the_loader()
    assert first >= len(LOOPS) and counted_by_the_loader() <= first // 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 reads equal bytes in two ways")
def test_users_who_run_the_same_bytes_each_get_their_own_address(tmp_path):
    program, listed = workload("same_bytes.c"), tmp_path / "samples.jsonl"
    turns = ['"$0" 65533 rax', '"$0" 65534 r8']
    for order in turns, turns[::-1]:  # the second run starts from the cache
        pgbpf("--source", "timer", "-F", 3999, "-q", "--samples", listed, "--", "sh", "-c",
              " && ".join(order), program, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
        lines = [json.loads(line) for line in listed.read_text().splitlines()]
        for symbol in "load_by_rax", "load_by_r8":
            offsets = [int(line["data_address"], 16) % 64 for line in lines
                       if line["symbol"] == symbol and line["op"] == "load"
                       and line["data_address"]]
            assert len(offsets) > 20 and set(offsets) == {8}, symbol


def test_maps_that_are_far_too_small_lose_samples_by_name(loops):
    report = pgbpf_json("record", "--source", "timer", "-p", loops.pid, "-d", 1.5, "-F", 1999,
                        "--map-entries", 2)
    assert report["stats"]["lost_by_reason"]["map-full"] > 0
    assert report["lost"] == sum(report["stats"]["lost_by_reason"].values())
    assert samples(report["rows"]) == report["samples"] > 0
    assert report["samples"] + report["lost"] == report["stats"]["taken"]


@pytest.mark.threaded
def test_back_to_back_drains_lose_and_double_nothing(loops, tmp_path):
    listed = tmp_path / "samples.jsonl"
    report = pgbpf_json("record", "--source", "timer", "-p", loops.pid, "-d", 1.5, "-F", 3999,
                        "--drain-interval", "1ms", "--samples", listed)
    assert report["lost"] == 0
    assert samples(report["rows"]) == report["stats"]["taken"] > 200
    assert len(listed.read_text().splitlines()) == report["samples"]


@pytest.mark.threaded
@pytest.mark.sanitized
def test_samples_are_listed_with_addresses_inside_their_field(loops, tmp_path):
    listed = tmp_path / "samples.jsonl"
    pgbpf("--source", "timer", "-p", loops.pid, "-d", 1.5, "-F", 1999, "-q", "--samples", listed,
          "--phys")
    lines = [json.loads(line) for line in listed.read_text().splitlines()]
    orders = [line for line in lines if line["symbol"] == "read_orders" and line["field"] == "qty"
              and line["data_address"]]
    assert len(orders) > 20
    for line in orders:
        address = int(line["data_address"], 16)
        assert address % 64 == line["offset"] == 16
        assert int(line["physical_address"], 16) % BASE_PAGE == address % BASE_PAGE
        assert (line["pid"], line["tid"], line["page_size"]) == (loops.pid, loops.pid, BASE_PAGE)

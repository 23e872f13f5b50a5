"""Reports on more snapshots than a merge has room for: what they keep, and what they say of the
rest. `make bench BENCH=reports` measures the memory."""
import re
import shutil

import pytest

from browser import run_copied
from harness import pgbpf, pgbpf_json
from snapshots import SECOND, START, Tables, edit_snapshot, number_of

MINUTES, CHURNERS, CHURNER_SAMPLES = 240, 400, 20
SERVER, SERVER_SAMPLES = 1, 6  # light in each minute, and the heaviest of all
FIRST_CHURNER = 1000
SHARED, PRIVATE = 0x7f0000000000, 0x500000000000
MAPPING_SHARED = 4
MINUTE_SAMPLES = SERVER_SAMPLES + CHURNERS * (CHURNER_SAMPLES + 1)


def add_process(tables, pid, comm, samples):
    """Two of its threads falsely share a private line."""
    process = tables.add("processes", host="web1", pid=pid, comm=comm)
    mapping = tables.add("mappings", process=process, name="[heap]", start_address=PRIVATE,
                         end_address=PRIVATE + 4096)
    add_samples(tables, process, mapping, samples)
    for cpu in (0, 1):
        add_access(tables, process, 2 * pid + cpu, cpu, PRIVATE + 8 * cpu, samples // 2)
    return process


def add_samples(tables, process, mapping, samples):
    facts = tables.add("facts", page_shift=12, op=number_of("op", "store"), address_quality=1)
    tables.add("rows", run=1, process=process, mapping=mapping, facts=facts, samples=samples,
               weight=samples, site=tables.add_site({"symbol": "work"}, 0))


def add_access(tables, process, tid, cpu, address, samples):
    tables.add("line_accesses", process=process, tid=tid, cpu=cpu, address=address,
               op=number_of("op", "store"), samples=samples, weight=samples)


def write_minute(path):
    """Each churner also writes once to a line that all share, each at an address of its own."""
    tables = Tables()
    tables.add("runs", host="web1", source=number_of("source", "timer"), cpus=2,
               start_unix_ns=START * SECOND, duration_ns=60 * SECOND, taken=MINUTE_SAMPLES,
               base_page_bytes=4096, pmd_page_bytes=2 << 20, cache_line_bytes=64)
    add_process(tables, SERVER, "server", SERVER_SAMPLES)
    for index in range(CHURNERS):
        pid, start = FIRST_CHURNER + index, SHARED + 4096 * index
        process = add_process(tables, pid, f"job{index}", CHURNER_SAMPLES)
        mapping = tables.add("mappings", process=process, name="/dev/shm/locks",
                             start_address=start, end_address=start + 4096, flags=MAPPING_SHARED)
        add_samples(tables, process, mapping, 1)
        add_access(tables, process, pid, index % 2, start + 8 * (index % 2), 1)
    tables.save(path)
    return path


@pytest.fixture(scope="module")
def minute(tmp_path_factory):
    return write_minute(tmp_path_factory.mktemp("minute") / "minute.pgbpf")


@pytest.fixture(scope="module")
def history(minute, tmp_path_factory):
    """All but the server have new pids, threads and names each minute."""
    folder = tmp_path_factory.mktemp("history")
    for index in range(MINUTES):
        edit_snapshot(shutil.copy(minute, folder / f"{index:03}.pgbpf"), f"""
            PRAGMA synchronous=OFF; PRAGMA journal_mode=OFF;
            UPDATE raw_runs SET start_unix_ns = start_unix_ns + {index * 60 * SECOND};
            UPDATE raw_processes SET pid = pid + {index * CHURNERS} WHERE id > 1;
            UPDATE raw_line_accesses SET tid = tid + {2 * index * CHURNERS} WHERE process > 1;
            UPDATE raw_names SET text = '{index}' || text WHERE CAST(text AS TEXT) LIKE 'job%'""")
    yield folder
    shutil.rmtree(folder)


def test_advise_keeps_the_heaviest_whole_and_counts_the_rest(history):
    report = pgbpf_json("advise", history)
    kept, dropped = report["processes"], report["dropped"]
    assert (kept[0]["pid"], kept[0]["samples"]) == (SERVER, MINUTES * SERVER_SAMPLES)
    assert len(kept) <= 250 and not dropped["partial"]
    assert (sum(process["samples"] for process in kept) + dropped["samples"]
            == dropped["of_samples"] == MINUTES * MINUTE_SAMPLES)
    assert any(process["pid"] >= FIRST_CHURNER + (MINUTES - 1) * CHURNERS for process in kept)
    assert f"{dropped['samples']:,} of" in pgbpf("advise", history).stdout


def test_where_finds_a_light_process(history):
    pid = FIRST_CHURNER + 100 * CHURNERS + 7
    advice = pgbpf_json("advise", history, "--where", f"pid={pid}")
    assert [(process["pid"], process["samples"]) for process in advice["processes"]] == [
        (pid, CHURNER_SAMPLES + 1)]
    sharing = pgbpf_json("c2c", history, "--where", f"pid={pid}")
    assert [line["samples"] for line in sharing["lines"]] == [CHURNER_SAMPLES]
    assert "dropped" not in advice and "dropped" not in sharing


def test_c2c_keeps_lines_that_outlive_their_users(history):
    report = pgbpf_json("c2c", history)
    shared, private = report["lines"][:2]
    assert (shared["samples"], shared["sharing"]) == (MINUTES * CHURNERS, "false-sharing")
    assert shared["percent"] == round(100 * CHURNERS / MINUTE_SAMPLES, 2) and shared["more_threads"]
    assert (private["pid"], private["samples"]) == (SERVER, MINUTES * SERVER_SAMPLES)
    assert len(report["lines"]) <= 1000
    assert (sum(line["samples"] for line in report["lines"]) + report["dropped"]["samples"]
            == report["samples"] == MINUTES * MINUTE_SAMPLES)
    assert "Left out to save memory: lighter lines" in pgbpf("c2c", history).stdout


def test_one_snapshot_is_whole_and_a_crowd_of_threads_contends(minute):
    advice, sharing = pgbpf_json("advise", minute), pgbpf_json("c2c", minute)
    assert "dropped" not in advice and "dropped" not in sharing
    assert len(advice["processes"]) == CHURNERS + 1 and len(sharing["lines"]) == CHURNERS + 2
    assert len(sharing["lines"][0]["threads"]) == CHURNERS


def test_the_summary_and_the_page_count_every_sample(browser, history, tmp_path):
    summary = " ".join(pgbpf("report", history).stdout.split())
    assert f"{MINUTES * MINUTE_SAMPLES:,} samples" in summary
    assert re.search(r"4K 100%", summary) and "the advice covers only" in summary
    page = browser.report(tmp_path, history)
    assert (tmp_path / "page.html").stat().st_size < 3 << 20
    assert page.text("#samples b") == f"{MINUTES * MINUTE_SAMPLES:,}"
    assert len(page.texts(".chart div")) == MINUTES // 5
    assert "Left out to save memory" in page.text("#advice")
    assert "Left out to save memory" in page.text("#sharing")

    page.filter(f"pid={SERVER}")
    page.click(".chart div", index=7)
    assert page.text("#samples b") == str(5 * SERVER_SAMPLES)
    assert f": {5 * SERVER_SAMPLES} samples" in run_copied(page.copy("#selection", "report"))
    page.filter(f"pid={FIRST_CHURNER + 35 * CHURNERS}")
    assert "count as (other)" in page.text("#selection")
    assert f": {CHURNER_SAMPLES + 1} samples" in run_copied(page.copy("#selection", "report"))

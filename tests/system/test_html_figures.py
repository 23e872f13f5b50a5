"""The HTML page states only what was measured, and says what it lacks."""
import os
import shutil

import pytest

import perf_files
from harness import MIB, pgbpf, pgbpf_json
from planted_site import BASE, MEASURED, REGION, THP_ELIGIBLE, WRITE, write_site
from snapshots import SECOND, START, Tables, edit_snapshot, shop_snapshot, write_snapshot


def half_shared_heap(path):
    """512M of even heat. The first half is three quarters resident, the second copy-on-write."""
    tables = Tables()
    tables.add("runs", host="web1", source=1, cpus=2, start_unix_ns=START * SECOND,
               duration_ns=60 * SECOND, taken=25600, base_page_bytes=4096, pmd_page_bytes=REGION,
               tlb_entries=2048, thp_enabled="madvise")
    process = tables.add("processes", host="web1", pid=7, comm="app", resident_bytes=448 * MIB)
    mapping = tables.add("mappings", process=process, name="[anon]", start_address=BASE,
                         end_address=BASE + 512 * MIB, resident_bytes=448 * MIB,
                         cow_bytes=256 * MIB, flags=WRITE | MEASURED | THP_ELIGIBLE)
    for half, (resident, cow) in enumerate([(192 * MIB, 0), (256 * MIB, 256 * MIB)]):
        start = BASE + half * 256 * MIB
        tables.add("extents", process=process, start_address=start, end_address=start + 256 * MIB,
                   resident_bytes=resident, cow_bytes=cow, cow_measured=1)
    site = tables.add_site({"symbol": "walk"}, 0)
    tables.add("rows", run=1, process=process, site=site, mapping=mapping, samples=25600,
               weight=25600 * 2_000_000, facts=tables.add_facts({"page_size": 4096}))
    for start in range(BASE, BASE + 512 * MIB, REGION):
        tables.add("regions", process=process, start_address=start, site=site, samples=100,
                   weight=100 * 2_000_000, touched_pages=90, touch_samples=100)
    tables.save(path)
    return path


def test_html_shows_what_is_left_out_and_what_advice_adds(browser, tmp_path):
    day = tmp_path / "day"
    day.mkdir()
    heap = half_shared_heap(day / "heap.pgbpf")
    edit_snapshot(heap, "ALTER TABLE raw_runs ADD lost_process_records DEFAULT 1234")
    shop_snapshot(day / "faults.pgbpf", source="faults", start=START - 60, seconds=1)
    (day / "<img src=x>.pgbpf").write_text("not a snapshot")
    assert pgbpf_json("advise", heap)["advice"][0]["added_bytes"] == 64 * MIB
    page = browser.report(tmp_path, day)
    gaps, advice = page.text("#left-out"), page.text("#advice")
    assert "Left out: 1 file that cannot be read." in gaps and "<img src=x>.pgbpf: " in gaps
    assert "Left out: 1 snapshot of another unit." in gaps and not page.texts("main img")
    assert "1,234 process records lost" in page.text("header")
    assert "and adds 64M memory" in advice
    assert "Left alone in app (pid 7): 256M that is shared copy-on-write" in advice


@pytest.mark.parametrize("shift, painted, mark", [(0, "unknown", "?"), (12, "base", "-")])
def test_unknown_page_sizes_are_not_painted_as_base_pages(browser, tmp_path, shift, painted, mark):
    heap = half_shared_heap(tmp_path / "heap.pgbpf")
    edit_snapshot(heap, f"""DELETE FROM raw_extents; UPDATE raw_mappings SET flags = {WRITE};
                            UPDATE raw_facts SET page_shift = {shift}""")
    page = browser.report(tmp_path, heap)
    assert set(page.value("all('[data-pages]').map(node => node.dataset.pages)")) == {painted}
    assert page.text("#huge b") == ("0%" if shift else "\N{EN DASH}")
    assert f"pages   {mark * 64}" in pgbpf("advise", heap).stdout


@pytest.mark.parametrize("source, op, share", [("timer", "load", "0%"), ("pebs", "load", None),
                                               ("faults", None, None)])
def test_unmeasured_stores_have_no_share(browser, tmp_path, source, op, share):
    path = write_snapshot(tmp_path / "s", [dict(type="int", op=op, samples=500)], source=source)
    row, = browser.report(tmp_path, path).rows("#data-rows")
    assert row.get("Stores", row.get("On writes")) == share


def test_top_cuts_rows_and_no_figure(browser, tmp_path):
    rows = [dict(type="struct a", samples=500), dict(type="struct b", samples=360),
            dict(type_miss="no-debug-info", samples=140)]
    page = browser.report(tmp_path, write_snapshot(tmp_path / "s", rows), "--top", 2)
    assert page.text("#typed b") == "86%"
    assert [row["Share"] for row in page.rows("#data-rows")] == ["50%", "36%"]


def test_faults_are_called_faults(browser, tmp_path):
    heap = half_shared_heap(tmp_path / "heap.pgbpf")
    edit_snapshot(heap, "ALTER TABLE raw_runs ADD unit DEFAULT 2; UPDATE raw_runs SET source = 2")
    page = browser.report(tmp_path, heap)
    assert "0% of its faults" in page.text("#heat") and page.text("#typed").endswith("of faults")
    assert not any(word in page.text("header, .tiles, h2, h3, th, #heat").lower()
                   for word in ("accesses", "loads", "stores", "cpu time", "cores"))


def test_the_share_on_huge_pages_is_of_time_and_has_none_of_the_kernels(browser, tmp_path):
    page = browser.report(tmp_path, write_site(tmp_path / "site") / "0.pgbpf")
    assert page.text("#huge") == "On huge pages0%of the CPU time on the programs' own memory"
    assert "On huge pages: 0% of its CPU time on data" in page.text("#heat")
    assert [row["On huge pages"] for row in page.rows("#services")] == ["0%"] * 3
    assert page.rows("#pages")[1]["Of which"] == "the kernel's own memory 8.3%"
    assert [row["Page sizes"] for row in page.rows("#data-rows")][:3] == [
        "4K 100%", "4K 100%", "2M 100%"]


def test_a_files_date_is_not_the_recordings(browser, tmp_path):
    recording = perf_files.Recording()
    recording.sample(recording.event("mem-loads"), 0)
    path = recording.write(tmp_path / "perf.data")
    os.utime(path, (START, START))
    assert ("time of recording unknown (its file is of 2026-01-01 00:00:00 UTC)"
            in browser.report(tmp_path, path).text("header"))
    assert "unknown" not in browser.report(tmp_path, shop_snapshot(tmp_path / "s")).text("header")


def test_the_summarys_caveats_are_on_the_page(browser, tmp_path):
    rows = [dict(type="struct a", comm="typed", samples=30),
            dict(type_miss="no-debug-info", dso="/bin/server", samples=40),
            dict(type_miss="stack-operation", op="stack", samples=20)]
    path = write_snapshot(tmp_path / "s", rows, lost=10)
    page, summary = browser.report(tmp_path, path), pgbpf("report", path).stdout.splitlines()
    for start in "10% of the samples were lost", "With so few", "Typed: 43%", "Pushes", "Install":
        line, = (line for line in summary if line.startswith(start))
        assert line in page.text("#caveats, #notes")
    page.filter("typed")
    assert page.texts("#notes li") == ["Typed: 100% of loads and stores."]


def test_a_page_of_no_samples_says_why(browser, tmp_path):
    page = browser.report(tmp_path, shop_snapshot(tmp_path / "s"), "--where", "type=ordre")
    assert page.texts("section h2") == ["No samples"] and "order" in page.text("#caveats")
    page.filter("order")
    assert page.texts("section h2") == ["No samples"]


def test_a_layout_gets_its_advice(browser, tmp_path):
    page = browser.report(tmp_path, shop_snapshot(tmp_path / "s"))
    assert "Bring together qty, box.high" in page.text("td.detail")
    shares = {row["Field"]: row["Of the type"] for row in page.rows("td.detail")}
    assert [shares[name] for name in ("id", "qty", "box", "box.high")] == ["", "85%", "15%", "15%"]


def test_code_that_is_ever_new_is_bounded_and_keeps_its_share(browser, tmp_path):
    rows = [dict(symbol="hot", symbol_offset=1, samples=8000),
            *(dict(symbol="hot", symbol_offset=2 + site, samples=1) for site in range(8000))]
    first, folder = write_snapshot(tmp_path / "first", rows), tmp_path / "day"
    folder.mkdir()
    for minute in range(10):
        edit_snapshot(shutil.copy(first, folder / f"{minute}.pgbpf"), f"""
            UPDATE raw_runs SET start_unix_ns = {(START + 60 * minute) * SECOND};
            UPDATE raw_sites SET symbol_offset = symbol_offset + {8000 * minute} WHERE id > 1;
            ALTER TABLE raw_sites ADD file_offset;
            UPDATE raw_sites SET file_offset = symbol_offset""")
    page = browser.report(tmp_path, folder)
    # Of 160,000 samples, the heavy place has 80,000, and the other 7,999 that are kept one each.
    assert page.text("#code b") == "100%" and "of only 55% of" in page.text("#code .scope")


def test_two_builds_of_a_function_do_not_each_claim_the_selection(browser, tmp_path):
    for minute, folder in enumerate(["old", "new"]):
        write_snapshot(tmp_path / f"{folder}.pgbpf", start=START + 60 * minute,
                       rows=[dict(symbol="hot", dso=f"/{folder}/app", samples=500)])
    page = browser.report(tmp_path, tmp_path)
    assert page.texts("#code b") == ["50%"] * 2
    page.click(".chart div", index=1)
    assert page.texts("#code b") == ["at most 100%"] * 2

"""The HTML page says what it lacks, and what its advice costs and passes over."""
from harness import MIB, pgbpf_json
from snapshots import SECOND, START, Tables, edit_snapshot, shop_snapshot
from test_exports import CHROMIUM, in_chromium, needs

BASE, REGION = 1 << 40, 2 * MIB
WRITE, MEASURED, THP_ELIGIBLE = 1, 1 << 5, 1 << 6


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


@needs(CHROMIUM)
def test_html_shows_what_is_left_out_and_what_advice_adds(tmp_path):
    day = tmp_path / "day"
    day.mkdir()
    heap = half_shared_heap(day / "heap.pgbpf")
    edit_snapshot(heap, "ALTER TABLE raw_runs ADD lost_process_records DEFAULT 1234")
    shop_snapshot(day / "faults.pgbpf", source="faults", start=START - 60, seconds=1)
    (day / "<img src=x>.pgbpf").write_text("not a snapshot")
    assert pgbpf_json("advise", heap)["advice"][0]["added_bytes"] == 64 * MIB
    gaps, advice, made = in_chromium(tmp_path, day, """
        return [texts("#gaps").join(), texts("#advice").join(), all("main img").length];""")
    assert "Left out: 1 file that cannot be read." in gaps and "<img src=x>.pgbpf: " in gaps
    assert "Left out: 1 snapshot of another unit." in gaps and not made
    assert "1,234 process records lost" in gaps
    assert "and adds 64M memory" in advice
    assert "Left alone in app (pid 7): 256M that is shared copy-on-write" in advice

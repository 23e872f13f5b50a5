"""A made-up machine over six minutes, with three services, advice, and a contended line."""
from harness import MIB
from snapshots import SECOND, START, Tables, number_of, shift_of

BASE, REGION, HEAP = 1 << 40, 2 * MIB, 256 * MIB
WRITE, MEASURED, THP_ELIGIBLE = 1, 1 << 5, 1 << 6
PERIOD = 2_000_000
MINUTES = 0, 1, 2, 7, 8, 9  # nothing was recorded in between
LAYOUTS = {"struct tile": (16, [("height", "long", 0, 8), ("kind", "long", 8, 8)]),
           "struct sk_buff": (8, [("len", "long", 0, 8)]), "char": (1, [])}
ATLAS, STORE, RESTARTED, COUNTER = 10, 20, 21, 30


def rows_of(minute):
    """`store` has no debug info, and from minute 7 it runs anew on huge pages."""
    atlas = dict(comm="atlas", pid=ATLAS, type="struct tile", mapping="[anon]", page_size=4096,
                 file="/src/atlas.c")
    store = dict(comm="store", pid=STORE if minute < 7 else RESTARTED, dso="/bin/store")
    return [
        dict(atlas, field="height", symbol="render", line=14, caller="main",
             samples=2000 + 310 * minute),
        dict(atlas, field="kind", offset=8, symbol="map::paint(int)", line=40, op="store",
             samples=1500 - 150 * minute),
        dict(atlas, type="char", via="struct tile.name", symbol="render", line=15, samples=90),
        dict(store, type_miss="no-debug-info", mapping="[heap]", symbol="lookup",
             page_size=4096 if minute < 7 else REGION, samples=5000 + 70 * minute),
        dict(store, type="struct sk_buff", field="len", dso="[kernel]", mapping="[kernel]",
             symbol="tcp_recvmsg", page_size=REGION, samples=900),
        dict(store, op="none", type_miss="no-access", page_miss="no-access", symbol="hash",
             samples=1000),
        dict(comm="counter", pid=COUNTER, variable="hits", symbol="count", op="store",
             mapping="/bin/counter", page_size=4096, samples=400 + minute),
    ]


def add_row(tables, types, row):
    name = row.get("mapping")
    process = tables.add("processes", host="web1", pid=row["pid"], comm=row["comm"],
                         resident_bytes=HEAP)
    is_heap, is_huge = name in ("[anon]", "[heap]"), row.get("page_size") == REGION
    extent = dict(process=process, start_address=BASE, end_address=BASE + HEAP,
                  resident_bytes=HEAP, huge_bytes=HEAP * is_huge)
    mapping = tables.add("mappings", name=name, flags=WRITE | MEASURED | THP_ELIGIBLE, **extent) \
        if is_heap else name and tables.add("mappings", process=process, name=name)
    site = tables.add_site(row, types.get(row.get("type")))
    stack = "caller" in row and tables.add("stacks", site=tables.add("sites", symbol=row["caller"]))
    facts = tables.add("facts", op=number_of("op", row.get("op", "load")), code_page_shift=12,
                       page_shift=shift_of(row.get("page_size")),
                       page_miss=number_of("page_miss", row.get("page_miss")),
                       address_quality=bool(name))
    tables.add("rows", run=1, process=process, site=site, stack=stack, mapping=mapping, facts=facts,
               samples=row["samples"], weight=row["samples"] * PERIOD)
    if is_heap and row["samples"] >= 2000:
        tables.add("extents", cow_measured=1, **extent)
        each = row["samples"] * REGION // HEAP
        for start in range(BASE, BASE + HEAP, REGION):
            tables.add("regions", process=process, start_address=start, site=site, samples=each,
                       huge_samples=each * is_huge, weight=each * PERIOD, touched_pages=each,
                       touch_samples=each)
    for cpu in (0, 1) * (row["pid"] == COUNTER):
        tables.add("line_accesses", process=process, site=site, tid=COUNTER + cpu, cpu=cpu,
                   address=0x5000 + 8 * cpu, op=number_of("op", "store"), samples=200,
                   weight=200 * PERIOD)


def write_site(folder):
    folder.mkdir(exist_ok=True)
    for minute in MINUTES:
        tables, rows = Tables(), rows_of(minute)
        tables.add("runs", host="web1", source=1, cpus=2, duration_ns=60 * SECOND,
                   start_unix_ns=(START + 60 * minute) * SECOND, base_page_bytes=4096,
                   taken=sum(row["samples"] for row in rows), pmd_page_bytes=REGION,
                   cache_line_bytes=64, tlb_entries=2048, thp_enabled="madvise")
        types = {name: tables.add_type(name, *layout) for name, layout in LAYOUTS.items()}
        for row in rows:
            add_row(tables, types, row)
        tables.save(folder / f"{minute}.pgbpf")
    return folder

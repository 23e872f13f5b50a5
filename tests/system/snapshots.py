"""Writes snapshots with planted rows, for what a live run on this machine cannot give."""
import contextlib
import sqlite3
import zlib

APPLICATION_ID = 0x70674250
START = 1_767_225_600  # 2026-01-01T00:00:00Z
SECOND = 10**9
TABLES = ("runs", "facts", "processes", "images", "types", "frames", "sites", "stacks", "mappings",
          "rows", "regions", "extents", "calibrations", "line_accesses", "own_types")
WORDS = {
    "source": "auto timer faults pebs ibs spe",
    "op": "- load store rmw stack none",
    "level": "- L1 LFB L2 L3 L4 cache RAM",
    "tlb": "- miss hit",
    "backing": "- base mthp thp hugetlb",
    "page_miss": "- no-access branch-target address-overwritten not-present",
    "type_miss": "- no-access branch-target stack-operation no-code no-debug-info",
}
UNITS = {"timer": 0, "faults": 2, "pebs": 1, "ibs": 1, "spe": 1}


def number_of(key, word):
    return WORDS[key].split().index(word) if word else 0


def shift_of(size):
    return size.bit_length() - 1 if size else 0


def as_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def packed_members(members):
    """Each is coded against the one before."""
    fields, path_before, offset_before = [], b"", 0
    for path, type_name, offset, size, *bits in members:
        path = as_bytes(path)
        fields += [len(path_before), path, type_name, offset - offset_before, size,
                   path.count(b"."), *(bits or (0, 0))]
        path_before, offset_before = path, offset
    text = b"".join(as_bytes(field) + b"\0" for field in fields)
    return len(text), zlib.compress(text)


class Tables:
    def __init__(self):
        self.names = {}
        self.members = []
        self.records = {table: {} for table in TABLES}

    def add(self, table, **columns):
        """The id of the record. Text goes into the table of names."""
        record = tuple((name, self.stored(value)) for name, value in columns.items())
        return self.records[table].setdefault(record, len(self.records[table]) + 1)

    def stored(self, value):
        if not isinstance(value, (str, bytes)):
            return value or 0
        return self.names.setdefault(as_bytes(value), len(self.names) + 1)

    def add_type(self, name, size, members):
        """Each member is (path, type, offset, size), and perhaps (..., bit offset, bits)."""
        first = len(self.members)
        self.members += members
        return self.add("types", name=name, bytes=size, first_member=first,
                        member_count=len(members), layout_hash=zlib.crc32(repr(members).encode()))

    def add_site(self, row, type_id):
        image = self.add("images", path=row.get("dso", "/bin/app"),
                         debug_package=row.get("debug_package"))
        frame = "line" in row and self.add("frames", function=row.get("symbol"),
                                           file=row.get("file", "/src/app.c"), line=row["line"])
        return self.add("sites", image=image, symbol=row.get("symbol"), frame=frame, type=type_id,
                        symbol_offset=row.get("symbol_offset"), field=row.get("field"),
                        type_offset=row.get("offset"), variable=row.get("variable"),
                        via=row.get("via"),
                        type_miss=number_of("type_miss", row.get("type_miss")))

    def add_facts(self, row):
        return self.add("facts", page_shift=shift_of(row.get("page_size")), code_page_shift=12,
                        op=number_of("op", row.get("op", "load")), hit="level" in row and 2,
                        tlb_hit=number_of("tlb", row.get("tlb")),
                        **{key: number_of(key, row.get(key))
                           for key in ("level", "backing", "page_miss")})

    def add_row(self, row, host, type_id, period):
        process = self.add("processes", host=host, pid=row.get("pid", 7),
                           comm=row.get("comm", "app"), cgroup=row.get("cgroup"))
        stack = "caller" in row and self.add("stacks",
                                             site=self.add("sites", symbol=row["caller"]))
        mapping = "mapping" in row and self.add("mappings", process=process, name=row["mapping"])
        own_type = "object" in row and self.add("own_types",
                                                type=self.add_type(row["object"], 8, []))
        samples = row["samples"]
        self.add("rows", run=1, process=process, site=self.add_site(row, type_id), stack=stack,
                 mapping=mapping, own_type=own_type, facts=self.add_facts(row), samples=samples,
                 weight=samples * period, latency_cycles=samples * row.get("latency", 0),
                 latency_samples="latency" in row and samples)

    def save(self, path):
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.executescript(f"PRAGMA synchronous=OFF; PRAGMA application_id={APPLICATION_ID};"
                             "PRAGMA user_version=1;"
                             "CREATE TABLE raw_names(id INTEGER PRIMARY KEY, text);"
                             "CREATE TABLE raw_layouts(id, inflated_bytes, members)")
            db.execute("INSERT INTO raw_layouts VALUES(1, ?, ?)", packed_members(self.members))
            db.executemany("INSERT INTO raw_names(text) VALUES(?)", zip(self.names))
            for table, records in self.records.items():
                columns = sorted({name for record in records for name, _ in record})
                db.execute(f"CREATE TABLE raw_{table}"
                           f"({','.join(['id INTEGER PRIMARY KEY', *columns])})")
                db.executemany(f"INSERT INTO raw_{table} VALUES(NULL{',?' * len(columns)})",
                               ([dict(record).get(name, 0) for name in columns]
                                for record in records))


def write_snapshot(path, rows, layouts=None, *, source="timer", period=2_000_000, host="web1",
                   start=START, seconds=60, lost=0):
    """Rows are dicts of keys and samples. `layouts` maps a type's name to (size, members)."""
    tables = Tables()
    tables.add("runs", host=host, source=number_of("source", source), unit=UNITS[source], cpus=2,
               start_unix_ns=start * SECOND, duration_ns=seconds * SECOND, lost_map_full=lost,
               taken=lost + sum(row["samples"] for row in rows), base_page_bytes=4096,
               pmd_page_bytes=2 << 20, cache_line_bytes=64, thp_enabled="madvise")
    types = {name: tables.add_type(name, *(layouts or {}).get(name, (8, [])))
             for name in dict.fromkeys(row["type"] for row in rows if "type" in row)}
    for row in rows:
        tables.add_row(row, host, types.get(row.get("type")), period)
    tables.save(path)
    return path


def edit_snapshot(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


ORDER = (200, [
    ("id", "long", 0, 8), ("open", "unsigned int", 8, 4, 0, 1), ("qty", "long", 16, 8),
    ("note", "char[96]", 24, 96), ("box", "struct box", 120, 16), ("box.low", "long", 120, 8),
    ("box.high", "long", 128, 8), ("spare", "struct box", 136, 56),
    ("spare.low", "char[56]", 136, 56), ("flag", "char", 192, 1),
])
SHOP = [
    dict(comm="orderd", type="struct order", field="qty", offset=16, page_size=4096, line=88,
         symbol="match_orders", symbol_offset=0x1c, file="/src/book.c", samples=400,
         cgroup="/shop.slice/orderd.service"),
    dict(comm="orderd", type="struct order", field="qty", offset=16, page_size=2 << 20, line=90,
         symbol="match_orders", file="/src/book.c", op="store", backing="thp", samples=100),
    dict(comm="orderd", type="struct order", field="box.high", offset=128, page_size=4096,
         symbol="shop::Cart::add(int, char const*)", line=31, samples=90),
    dict(comm="orderd", type="class shop::Cart", field="total", page_miss="address-overwritten",
         symbol="checkout", line=5, samples=40),
    dict(comm="nginx", pid=8, type_miss="no-debug-info", dso="/lib/libc.so.6", symbol="memcpy",
         caller="send_reply", page_size=4096, mapping="[heap]", samples=110),
    dict(comm="nginx", pid=8, op="none", type_miss="no-access", page_miss="no-access",
         symbol="hash", samples=260),
]


def shop_snapshot(path, **options):
    """1,000 samples of a made-up shop."""
    return write_snapshot(path, SHOP, {"struct order": ORDER}, **options)

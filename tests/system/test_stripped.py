"""What a program with no debug info gets: `data`, a summary by mapping, and the package to add."""
import contextlib
import re
import shutil
import sqlite3

import pytest

from debug_builds import build_id, run
from harness import pgbpf, pgbpf_json, samples, workload
from snapshots import edit_snapshot, write_snapshot

RECORD = "--source", "timer", "-F", 2000, "--user-only"


def lines_of(snapshot):
    return [" ".join(line.split()) for line in pgbpf("report", snapshot).stdout.split("\n")]


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    snapshot = tmp_path_factory.mktemp("homes") / "run.pgbpf"
    pgbpf(*RECORD, "-o", snapshot, "--", workload("three_homes.c", "-s", "-rdynamic"), 0.5)
    return snapshot


def test_data_is_the_global_or_else_the_mapping(homes):
    rows = pgbpf_json("report", homes, "--sort", "symbol,data,address")["rows"]
    for symbol, data in {"walk_segment": "[shared]", "walk_heap": "[heap]",
                         "walk_global": "totals"}.items():
        assert samples(rows, symbol=symbol, address="exact") \
            == samples(rows, symbol=symbol, address="exact", data=data) >= 20, rows
    assert all(row["data"] for row in rows if row["address"])


def test_the_summary_leads_with_the_mappings(homes):
    tables = pgbpf("report", homes).stdout.split("\n\n")[2:4]
    assert "Mapping" in tables[0].splitlines()[0] and "totals (global)" in tables[1]
    assert re.search(r"\[shared\] segment .*100%.* walk_segment \d+%", tables[0])
    assert re.search(r"\[heap\] .* walk_heap \d+%", tables[0])


def test_the_stack_of_a_thread_is_told_from_other_anonymous_memory(tmp_path):
    rows = pgbpf_json("record", *RECORD, "-s", "symbol,mapping", "--where", "address=exact", "-o",
                      tmp_path / "s", "--", workload("thread_stack.c", "-s", "-rdynamic"))["rows"]
    assert samples(rows, symbol="recurse", mapping="[stack]") == samples(rows, symbol="recurse") > 9
    assert samples(rows, symbol="read_block", mapping="[anon]") \
        > 0.8 * samples(rows, symbol="read_block")
    with contextlib.closing(sqlite3.connect(tmp_path / "s")) as db:
        assert db.execute("SELECT DISTINCT mapping, data FROM samples WHERE symbol='recurse' "
                          "AND address='exact'").fetchall() == [("[stack]", "[stack]")]


NAMES = [
    (dict(type="struct order", field="qty", variable="next", mapping="[heap]"), "struct order.qty"),
    (dict(type="struct row[4]", field="[].id"), "struct row[4][].id"),
    (dict(type="long", variable="total"), "long (total)"),
    (dict(type="char"), "char"),
    (dict(variable="MyProc", mapping="/bin/app"), "MyProc"),
    (dict(mapping="/lib/libc.so.6"), "/lib/libc.so.6"),
    (dict(op="store"), "[unknown]"),
    (dict(op="none"), None),
]


@pytest.mark.sanitized
def test_each_form_of_data_and_its_filter(tmp_path):
    path = write_snapshot(tmp_path / "s", [dict(row, samples=100 - number)
                                           for number, (row, _) in enumerate(NAMES)])
    edit_snapshot(path, "ALTER TABLE raw_facts ADD address_quality DEFAULT 0;"
                        "UPDATE raw_facts SET address_quality=1 WHERE op=2")
    assert [row["data"] for row in pgbpf_json("report", path, "-s", "data")["rows"]] \
        == [name for _, name in NAMES]
    for typed, count in ("order.qty", 100), ("long (total)", 98), ("libc.so.6", 95), ("qty", 0):
        assert pgbpf_json("report", path, "--where", f"data={typed}")["samples"] == count


def test_the_sql_view_gives_the_same_data(tmp_path):
    pgbpf("--source", "timer", "-F", 4000, "-o", tmp_path / "s", "--", "sh", "-c",
          f"{workload('three_homes.c')} 0.1; {workload('three_homes.c', '-s', '-rdynamic')} 0.1;"
          f"{workload('one_type.c')} 0.1")
    with contextlib.closing(sqlite3.connect(tmp_path / "s")) as db:
        viewed = dict(db.execute("SELECT data, sum(samples) FROM samples GROUP BY 1"))
    assert {"struct parcel.weight", "totals", "[heap]"} < set(viewed)
    assert viewed == {row["data"]: row["samples"]
                      for row in pgbpf_json("report", tmp_path / "s", "-s", "data")["rows"]}


@pytest.mark.sanitized
def test_pushes_and_the_kernels_types_do_not_speak_for_the_program(tmp_path):
    bare = dict(type_miss="no-debug-info", page_size=4096)
    lines = lines_of(write_snapshot(tmp_path / "s", [
        dict(op="stack", type_miss="stack-operation", mapping="[stack]", page_size=4096,
             samples=300),
        dict(bare, mapping="[shared]", symbol="find", samples=200),
        dict(bare, mapping="[shared]", symbol="fn@0x40", dso="/lib/libz.so", samples=100),
        dict(bare, mapping="/data/index", symbol="scan", page_size=2 << 20, samples=150),
        dict(type_miss="no-debug-info", page_miss="address-overwritten", symbol="hop", samples=50),
        dict(type="struct page", field="flags", dso="[kernel]", mapping="[kernel]", symbol="get",
             page_size=4096, samples=200),
    ]))
    assert lines[lines.index("Time Process Mapping 4K 2M Hottest in"):] == [
        "Time Process Mapping 4K 2M Hottest in",
        "30% app [shared] segment 100% - find 20%, fn@0x40 in libz.so 10%",
        "15% app index file - 100% scan 15%",
        "",
        "Time Process Type and field 4K ? Hottest in",
        "20% app struct page.flags 100% - get [kernel]",
        "5% app (no debug info) - 100% hop app",
        "",
        "Typed: none of loads and stores in user space (no debug info 100%), "
        "and 100% in the kernel.",
        "Pushes and pops, with 30% of all samples, have no rows.",
        "Install debug info for app and libz.so, or give --debug-dir.",
        "",
    ]


@pytest.mark.sanitized
def test_an_objects_class_shows_beside_its_c_type_or_in_its_place(tmp_path):
    path = write_snapshot(tmp_path / "s", [
        dict(type="struct _object", field="ob_refcnt", object="Account", symbol="run", samples=700),
        dict(type_miss="no-debug-info", object="Account", variable="cache", symbol="find",
             samples=200),
        dict(type="Account", object="Account", symbol="run", samples=100)])
    assert "70% app Account as struct _object.ob_refcnt 100% run app" in lines_of(path)
    rows = pgbpf_json("report", path, "-s", "data")["rows"]
    assert {row["data"]: row["samples"] for row in rows} \
        == {"struct _object.ob_refcnt": 700, "Account": 300}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def dpkg(root, name="shop-tools", listed="/usr/bin/app"):
    write(root / "var/lib/dpkg/status", "Package: app\nArchitecture: any\n\n"
          f"Package: {name}\nArchitecture: any\nMulti-Arch: same\n")
    write(root / "var/lib/dpkg/info/app.list", "/usr/bin\n/usr/bin/apple\n")
    write(root / f"var/lib/dpkg/info/{name}:any.list", f"/usr/bin\n{listed}\n")


def apk(root):
    write(root / "lib/apk/db/installed", "P:other\no:other\nF:etc\nR:app\n\n"
          "P:shop-tools\nV:1.0-r0\no:shop\nF:usr\nF:usr/bin\nR:first\nR:app\n\n")


def old_rpm(root):
    identity = build_id(root / "usr/bin/app")
    link = root / "usr/lib/.build-id" / identity[:2] / identity[2:]
    link.parent.mkdir(parents=True)
    link.symlink_to("../../../../usr/bin/app")
    return link


def rpm(root):
    (root / "var/lib/rpm").mkdir(parents=True)
    edit_snapshot(root / "var/lib/rpm/rpmdb.sqlite", f"""PRAGMA journal_mode=WAL;
        CREATE TABLE Name(key TEXT, hnum, idx); CREATE TABLE Basenames(key TEXT, hnum, idx);
        INSERT INTO Name VALUES('other', 1, 0), ('shop-tools', 2, 0);
        INSERT INTO Basenames VALUES('app', 1, 0), ('app', 2, 0), ('{old_rpm(root).name}', 2, 1)""")


@pytest.mark.parametrize("install, package", [
    (dpkg, "shop-tools-dbgsym"),
    (lambda root: dpkg(root, "libc6", "/bin/app"), "libc6-dbg"),
    (lambda root: dpkg(root, "a;b"), None),
    (apk, "shop-dbg"),
    (rpm, "shop-tools-debuginfo"),
    (old_rpm, "/usr/lib/debug/.build-id/ab/cdef0123456789.debug"),
], ids=["dpkg", "dpkg-libc", "bad-name", "apk", "rpm", "old-rpm"])
def test_the_debug_package_comes_from_the_root_of_the_process(install, package, tmp_path):
    (tmp_path / "usr/bin").mkdir(parents=True)
    shutil.copy(workload("one_type.c", "-s", "-static", "-Wl,--build-id=0xabcdef0123456789"),
                tmp_path / "usr/bin/app")
    install(tmp_path)
    result = pgbpf(*RECORD, "-o", tmp_path / "s", "--", "chroot", tmp_path, "/usr/bin/app", 0.2)
    assert f"Install {package or 'debug info'} for app" in result.stdout
    rows = pgbpf_json("report", tmp_path / "s", "-s", "debug_package", "--where", "dso=app")["rows"]
    assert [row["debug_package"] for row in rows] == [package]
    edit_snapshot(tmp_path / "s", "UPDATE raw_processes SET container=comm")
    assert ("in its container" in " ".join(lines_of(tmp_path / "s"))) == bool(package)


def test_the_debug_package_of_one_of_this_machines_programs():
    if not shutil.which("dpkg"):
        pytest.skip("this machine has no dpkg")
    if "coreutils: " not in run("dpkg", "--search", "*/bin/sort"):
        pytest.skip("sort is not from coreutils here")
    rows = pgbpf_json("record", *RECORD, "-s", "dso,srcline,debug_package", "--", "sh", "-c",
                      "yes | head -c 20M | sort -c")["rows"]
    own = [row for row in rows if row["dso"] == "sort"]
    if any(row["srcline"] for row in own):
        pytest.skip("the debug info of coreutils is installed")
    assert {row["debug_package"] for row in own} == {"coreutils-dbgsym"}

"""Snapshot files: old ones, damaged ones, their SQL views, and how output files are written."""
import contextlib
import os
import random
import resource
import signal
import sqlite3
import subprocess

import pytest

from harness import PGBPF, ROOT, pgbpf, pgbpf_json, samples, workload
from snapshots import edit_snapshot, shop_snapshot

pytestmark = pytest.mark.sanitized

VIEW_KEYS = """time host cgroup container pod comm pid symbol caller code_page_size type field
    offset variable mapping page_size page_size_from tlb_page_size backing node address op level hit
    remote hops tlb snoop locked type_miss page_miss""".split()
ENDLESS = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n) SELECT max(id) FROM n"


@pytest.fixture
def shop(tmp_path):
    return shop_snapshot(tmp_path / "shop.pgbpf")


def assert_views_agree_with_the_report(path):
    """SQLite joins the tables itself, so our reader and the views check each other."""
    report = pgbpf_json("report", path, "--sort", ",".join(VIEW_KEYS))
    keys = ",".join(f'"{key}"' for key in VIEW_KEYS)
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        rows = set(db.execute(f"SELECT {keys}, sum(samples), sum(weight) FROM samples "
                              f"GROUP BY {keys}, type_size"))
        assert db.execute("SELECT source, taken - lost FROM runs").fetchall() == [
            (report["source"], report["samples"])]
    assert rows and rows == {tuple(row[key] for key in (*VIEW_KEYS, "samples", "weight"))
                             for row in report["rows"]}


@pytest.mark.threaded
def test_a_saved_run_reads_as_it_was_printed(tmp_path):
    live = pgbpf("-g", "--user-only", "-o", tmp_path / "s", "--", workload("page_sizes.c"), 0.3)
    assert live.stdout.endswith(pgbpf("report", tmp_path / "s").stdout)
    assert "struct order.qty" in live.stdout
    assert_views_agree_with_the_report(tmp_path / "s")


def test_format_1_reads_whole():
    """A run of page_sizes.c and sharing.c, with the machine's names blanked. Never replace it."""
    path = ROOT / "tests" / "fixtures" / "snapshots" / "format-1.pgbpf"
    assert_views_agree_with_the_report(path)
    rows = pgbpf_json("report", path, "-s", "type,field,page_size,srcline,caller")["rows"]
    assert samples(rows, type="struct order", field="qty", page_size=4096) == 624
    assert samples(rows, type="struct level", field="price", page_size=2 << 20) == 376
    assert (rows[0]["srcline"], rows[0]["caller"]) == ("sharing.c:48", "work")
    [order] = pgbpf_json("type", "order", path)["types"]
    assert [(field["field"], field["offset"], field["size"]) for field in order["fields"]] == [
        ("id", 0, 8), ("price", 8, 8), ("qty", 16, 8), ("note[]", 24, 40)]
    line = pgbpf_json("c2c", path)["lines"][0]
    assert {field["field"] for field in line["fields"]} == {"hits", "misses"}
    mappings = [mapping for process in pgbpf_json("advise", path)["processes"]
                for mapping in process["mappings"]]
    assert any(mapping["huge_bytes"] == 128 << 20 and samples(mapping["heat"])
               for mapping in mappings)
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        assert ("struct order",) in db.execute("SELECT type FROM regions").fetchall()
        assert ("hits",) in db.execute("SELECT field FROM line_accesses").fetchall()


@pytest.mark.parametrize("sql, said", [
    ("PRAGMA user_version=2", "newer snapshot format 2"),
    ("PRAGMA application_id=0", "not a pgbpf snapshot"),
    ("DROP TABLE raw_sites", "no such table: raw_sites"),
    ("DELETE FROM raw_runs", "no record"),
    ("DELETE FROM raw_rows WHERE id=2", "a missing record"),
    ("UPDATE raw_rows SET site=999", "out of range"),
    ("UPDATE raw_rows SET facts=0", "out of range"),
    ("UPDATE raw_rows SET run=0", "a row with no run"),
    ("UPDATE raw_sites SET symbol=-1", "out of range"),
    ("UPDATE raw_facts SET page_shift=64", "out of range"),
    ("UPDATE raw_runs SET unit=9", "an unknown unit"),
    ("UPDATE raw_types SET member_count=4000000000", "a missing member"),
    ("UPDATE raw_layouts SET inflated_bytes=inflated_bytes-1", "unreadable members"),
    ("UPDATE raw_layouts SET inflated_bytes=1<<40", "unreadable members"),
    ("UPDATE raw_names SET text=hex(zeroblob(40000)) WHERE id=1", "out of range"),
    ("ALTER TABLE raw_stacks ADD outer_stack DEFAULT 1", "out of range"),
    ("""ALTER TABLE raw_stacks ADD outer_stack;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<5000)
        INSERT INTO raw_stacks(site, outer_stack) SELECT 1, i FROM n""", "over 1,024 frames"),
    (f"DROP TABLE raw_rows; CREATE VIEW raw_rows AS {ENDLESS}", "damaged"),
    ("ALTER TABLE raw_rows ADD slow AS (hex(zeroblob(60000)))", "a computed column"),
])
def test_refused(shop, sql, said):
    edit_snapshot(shop, sql)
    result = pgbpf("report", shop, "--format", "html", status=1, timeout=20)
    assert said in result.stderr and str(shop) in result.stderr and not result.stdout


@pytest.mark.parametrize("sql", [
    "ALTER TABLE raw_rows ADD later DEFAULT 5; CREATE TABLE raw_later(x)",
    "CREATE INDEX mine ON raw_rows(weight); PRAGMA journal_mode=WAL; VACUUM",
])
def test_additions_are_passed_over(shop, sql):
    before = pgbpf_json("report", shop)
    edit_snapshot(shop, sql)
    assert pgbpf_json("report", shop) == before


def test_flipped_bytes_never_crash_a_report(shop):
    edit_snapshot(shop, "PRAGMA page_size=512; VACUUM")
    whole, chance, statuses = shop.read_bytes(), random.Random(1), set()
    used = [at for at, byte in enumerate(whole) if byte]
    for form in ["text", "html", "pprof"] * 30:
        damaged = bytearray(whole)
        damaged[chance.choice(used)] = chance.randrange(256)
        result = subprocess.run([PGBPF, "report", "-", "--format", form], input=damaged,
                                capture_output=True, timeout=20)
        assert not result.returncode or result.stderr.startswith(b"pgbpf: error: cannot read")
        statuses.add(result.returncode)
    assert statuses == {0, 1}


def test_a_damaged_file_in_a_folder_is_named_and_skipped(shop, tmp_path):
    (tmp_path / "web2").mkdir()
    shop_snapshot(tmp_path / "web2" / "other.pgbpf")
    (tmp_path / "cut.pgbpf").write_bytes(shop.read_bytes()[:5000])
    (tmp_path / "notes.txt").write_text("not ours")
    os.mkfifo(tmp_path / "pipe.pgbpf")
    result = pgbpf("report", tmp_path, timeout=20)
    assert "2,000 samples" in result.stdout
    assert "cut.pgbpf: it is damaged (cut short" in result.stderr and "pipe.pgbpf" in result.stderr
    assert "notes.txt" not in result.stderr
    assert "cut short" in pgbpf("report", shop, tmp_path / "cut.pgbpf", status=1).stderr


def test_a_file_reached_twice_counts_once(shop, tmp_path):
    (tmp_path / "latest.pgbpf").symlink_to(shop)
    shop_snapshot(tmp_path / "other.pgbpf")
    result = pgbpf("report", shop, tmp_path, shop)
    assert "2,000 samples" in result.stdout
    assert result.stderr.count("Each file counts once") == 1


def test_inputs_with_nothing(tmp_path):
    assert "holds no snapshots" in pgbpf("report", tmp_path, status=1).stderr
    assert "No such file" in pgbpf("report", tmp_path / "gone", status=1).stderr
    assert "not a pgbpf snapshot" in pgbpf("report", "/dev/zero", status=1).stderr


def test_a_failed_write_keeps_the_old_file(shop, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / "old").write_text("precious")
    result = pgbpf("report", shop, "-o", tmp_path / "old", status=1, preexec_fn=limit_files)
    assert "cannot write" in result.stderr
    pgbpf("report", tmp_path / "gone", "-o", tmp_path / "old", status=1)
    assert (tmp_path / "old").read_text() == "precious"
    assert sorted(os.listdir(tmp_path)) == ["old", "shop.pgbpf"]


def test_output_paths(shop, tmp_path):
    report = pgbpf("report", shop).stdout
    (tmp_path / "file").write_text("old")
    (tmp_path / "link").symlink_to("file")
    pgbpf("report", shop, "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "file").read_text() == report
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600
    assert pgbpf("report", shop, "-o", "/dev/stdout").stdout == report
    assert "is a snapshot" in pgbpf("report", shop, "-o", shop, status=2).stderr
    assert "No space" in pgbpf("report", shop, "-o", "/dev/full", status=1).stderr
    assert "Name a file inside" in pgbpf("report", shop, "-o", tmp_path, status=1).stderr
    assert "Create its dir" in pgbpf("report", shop, "-o", tmp_path / "a/b", status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_output_belongs_to_the_caller_of_sudo(shop, tmp_path):
    sudo = dict(os.environ, SUDO_UID="1234", SUDO_GID="567")
    pgbpf("report", shop, "-o", tmp_path / "out", env=sudo)
    status = (tmp_path / "out").stat()
    assert (status.st_uid, status.st_gid) == (1234, 567)
    (tmp_path / "link").symlink_to("out")
    os.lchown(tmp_path / "link", 999, 999)
    assert "Another user's link" in pgbpf("report", shop, "-o", tmp_path / "link", status=1).stderr

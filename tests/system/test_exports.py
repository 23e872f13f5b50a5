"""pprof and folded stacks, read by their real consumers, and hostile names in each format."""
import csv
import gzip
import re
import shutil
import subprocess

import pytest

from harness import pgbpf, pgbpf_json
from snapshots import edit_snapshot, shop_snapshot, write_snapshot

HOSTILE = [b'quote"s\'', b"new\nline\r", b"\x1b[31mred\xc2\x9b", b"</script><script>alert(1)//",
           b"<img src=x onerror=alert(1)>", b"=1+1", b"bad\xff\xc0\xaf", b"a;b 9",
           b"%s%n{{script}}"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Each name in every place that takes one."""
    places = "comm type field variable symbol caller file dso mapping cgroup".split()
    rows = [dict(dict.fromkeys(places, name), line=1, page_size=4096, samples=100)
            for name in HOSTILE]
    layouts = {name: (8, [(name, name, 0, 8)]) for name in HOSTILE}
    return write_snapshot(tmp_path_factory.mktemp("hostile") / "s", rows, layouts,
                          host=b"".join(HOSTILE[:4]))


def go_pprof(tmp_path, snapshot, *options):
    pgbpf("report", snapshot, "--format", "pprof", "-o", tmp_path / "p.pb.gz")
    result = subprocess.run(["go", "tool", "pprof", *options, tmp_path / "p.pb.gz"], text=True,
                            capture_output=True, check=True)
    assert not result.stderr
    return result.stdout


@needs("go")
def test_pprof(tmp_path):
    shop = shop_snapshot(tmp_path / "s")
    top = go_pprof(tmp_path, shop, "-top")
    assert "100% of 2000ms total" in top and re.search(r"1000ms 50.00% .* struct order.qty\n", top)
    top = go_pprof(tmp_path, shop, "-top", "-sample_index=samples", "-tagfocus=page_size=^2M")
    assert "accounting for 100, 10.00% of 1000 total" in top
    traces = " ".join(go_pprof(tmp_path, shop, "-traces").split())
    assert "struct order.qty struct order match_orders" in traces
    assert "memcpy send_reply" in traces


def test_folded(tmp_path):
    lines = pgbpf("report", shop_snapshot(tmp_path / "s"), "--format", "folded").stdout.splitlines()
    assert lines[0] == "orderd;[4K pages];match_orders;struct order;qty 400"
    assert "nginx;[4K pages];send_reply;memcpy 110" in lines
    assert sum(int(line.split()[-1]) for line in lines) == 1000


@pytest.mark.sanitized
def test_the_deepest_stack_of_the_deepest_inlining(tmp_path):
    path = write_snapshot(tmp_path / "s", [dict(symbol="f", line=1, caller="g", samples=1)])
    chain = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<1023)"
    edit_snapshot(path, f"""
        ALTER TABLE raw_frames ADD outer_frame; ALTER TABLE raw_stacks ADD outer_stack;
        {chain} INSERT INTO raw_frames(line, outer_frame) SELECT 1, i FROM n;
        {chain} INSERT INTO raw_stacks(site, outer_stack) SELECT 1, i FROM n;
        UPDATE raw_sites SET frame=1024; UPDATE raw_rows SET stack=1024""")
    frames = pgbpf("report", path, "--format", "folded").stdout.split(";")
    assert (frames.count("g"), frames.count("f"), len(frames)) == (1024, 1, 2 + 1025 * 64)


@pytest.mark.sanitized
@pytest.mark.parametrize("arguments", [
    ["report"], ["report", "-s", "host,comm,type,field,sym,caller,srcline,dso,mapping,cgroup"],
    *(["report", "--format", form] for form in ("json", "csv", "folded", "html")),
    *(["type", name.decode()] for name in HOSTILE[1:3]),
])
def test_no_name_reaches_a_terminal_raw(hostile, tmp_path, arguments):
    text = pgbpf(*arguments, hostile).stdout  # decoding it refuses invalid UTF-8
    assert "red" in text or "line" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]|^line", text, re.M)


def test_hostile_names_keep_the_structure(hostile):
    names = {row["type"] for row in pgbpf_json("report", hostile)["rows"]}
    assert names == {name.decode(errors="backslashreplace") for name in HOSTILE}
    rows = list(csv.reader(pgbpf("report", hostile, "--format", "csv").stdout.splitlines()))
    assert [len(row) for row in rows] == [7] * (len(HOSTILE) + 1)
    assert {"'=1+1", "quote\"s'"} <= {row[1] for row in rows}
    lines = pgbpf("report", hostile, "--format", "folded").stdout.splitlines()
    assert [line.count(";") for line in lines] == [5] * len(HOSTILE)


@needs("go")
def test_hostile_names_in_pprof(hostile, tmp_path):
    top = go_pprof(tmp_path, hostile, "-top")
    assert all(name in top for name in (r"new\x0aline", r"bad\xff", r"\x1b[31m"))
    assert b"\xff\xc0" not in gzip.decompress((tmp_path / "p.pb.gz").read_bytes())

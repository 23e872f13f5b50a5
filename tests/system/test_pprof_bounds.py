"""A pprof profile fits what Pyroscope takes, and needs no labels, as `go tool pprof` reads it."""
import collections
import gzip
import re
import shutil
import subprocess

import pytest

from harness import pgbpf
from snapshots import edit_snapshot, shop_snapshot, write_snapshot

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
Sample = collections.namedtuple("Sample", "count weight frames labels")
SIZES = {4096: "4K", 2 << 20: "2M"}


def exported(snapshot, *options):
    """The samples, with their frames from the root; the comments; and the size before gzip."""
    path = snapshot.with_suffix(".pb.gz")
    pgbpf("report", snapshot, "--format", "pprof", "-o", path, *options)
    raw = subprocess.run(["go", "tool", "pprof", "-raw", path], text=True, capture_output=True,
                         check=True).stdout
    head, locations = raw.split("\nLocations\n")
    names = dict(re.findall(r"^ *(\d+): 0x0 M=1 (.*?) \S*:\d+(?::\d+)? s=0", locations, re.M))
    samples = [Sample(int(count), int(weight), [names[each] for each in reversed(ids.split())],
                      dict(re.findall(r"(\w+):\[(.*?)\]", labels)))
               for count, weight, ids, labels
               in re.findall(r"^ *(\d+) +(\d+): ([\d ]+)\n +(.*)", head, re.M)]
    comments = re.findall("^Comment: (.*)", head, re.M)
    return samples, comments, len(gzip.decompress(path.read_bytes()))


def totals(items, key, count):
    sums = collections.Counter()
    for item in items:
        sums[key(item)] += count(item)
    return sums


def by(samples, key):
    return totals(samples, key, lambda sample: sample.count)


def planted(rows, key):
    return totals(rows, key, lambda row: row["samples"])


def test_the_process_and_the_page_size_are_frames_and_labels(tmp_path):
    path = shop_snapshot(tmp_path / "s")
    edit_snapshot(path, """ALTER TABLE raw_processes ADD service;
                           INSERT INTO raw_names(text) VALUES(CAST('web.service' AS BLOB));
                           UPDATE raw_processes SET service = (SELECT max(id) FROM raw_names)
                           WHERE pid = 8""")
    samples, comments, _ = exported(path)
    assert samples[0] == (
        400, 800_000_000,
        ["orderd", "[4K pages]", "match_orders", "struct order", "struct order.qty"],
        dict(comm="orderd", service="orderd", host="web1", op="load", page_size="4K"))
    assert samples[1].frames == ["web.service", "nginx", "[no page size]", "hash"]
    assert not comments


@pytest.mark.sanitized
def test_light_stacks_lose_their_callers_and_nothing_else(tmp_path):
    rows = [dict(symbol=f"f{i % 500}", caller=f"c{i}", type="struct a", field=f"m{i % 50}",
                 page_size=list(SIZES)[i % 3 == 0], samples=3 if i % 10 == 0 else 1)
            for i in range(20000)]
    path = write_snapshot(tmp_path / "s", rows)
    samples, comments, _ = exported(path)
    assert 15000 < len(samples) <= 16000
    assert by(samples, lambda sample: (sample.frames[1], *sample.frames[-3:])) == planted(
        rows, lambda row: (f"[{SIZES[row['page_size']]} pages]", row["symbol"], "struct a",
                           f"struct a.{row['field']}"))
    callers = by(samples, lambda sample: sample.frames[2])
    assert all(callers[row["caller"]] == 3 for row in rows[::10])
    assert sum(sample.weight for sample in samples) == 24000 * 2_000_000
    assert len(comments) == 1 and f"({callers['(other callers)'] / 240:.0f}%)" in comments[0]
    whole, comments, _ = exported(path, "--top", "1M")
    assert len(whole) == 20000 and not comments
    assert len(pgbpf("report", path, "--format", "folded").stdout.splitlines()) == 20000
    keyed, _, _ = exported(path, "--sort", "field,caller")
    assert len(keyed) <= 16000
    assert by(keyed, lambda sample: sample.frames[0]) == planted(rows, lambda row: row["field"])


@pytest.mark.sanitized
def test_light_label_sets_are_joined_and_keep_their_page_size(tmp_path):
    rows = [dict(comm=f"p{i}", pid=i + 1, op=op, page_size=size, symbol="f",
                 samples=1000 if i < 3 else 100 if i < 20 else 1)
            for i in range(300) for op in ("load", "store") for size in SIZES]
    samples, comments, _ = exported(write_snapshot(tmp_path / "s", rows))
    assert 90 <= len(by(samples, lambda sample: str(sample.labels))) <= 100
    assert by(samples, lambda sample: (sample.frames[0], sample.labels["page_size"])) == planted(
        rows, lambda row: (row["comm"], SIZES[row["page_size"]]))
    comms = by(samples, lambda sample: sample.labels["comm"])
    assert (comms["p0"], comms["p19"]) == (4000, 400) and comms["(other)"] > 1000
    assert by(samples, lambda sample: (sample.labels["comm"], sample.labels["op"]))["p2", "store"] \
        == 2000
    assert len(comments) == 1 and "labels" in comments[0]


def test_long_names_fit_the_size(tmp_path):
    rows = [dict(symbol=f"f{i}<{'T, ' * 400}>", type="struct a", samples=1 + i // 100)
            for i in range(4000)]
    samples, _, size = exported(write_snapshot(tmp_path / "s", rows))
    assert 1_500_000 < size <= 2_000_000
    functions = by(samples, lambda sample: sample.frames[2])
    assert functions[rows[-1]["symbol"]] == 40 and rows[0]["symbol"] not in functions
    assert by(samples, lambda sample: sample.frames[-1]) == planted(rows, lambda row: row["type"])
    assert functions["(other code)"]


@pytest.mark.sanitized
def test_a_deep_stack_keeps_its_data(tmp_path):
    path = write_snapshot(tmp_path / "s", [dict(symbol="f", caller="g", type="a", samples=1)])
    edit_snapshot(path, """
        ALTER TABLE raw_stacks ADD outer_stack;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<1023)
        INSERT INTO raw_stacks(site, outer_stack) SELECT 1, i FROM n;
        UPDATE raw_rows SET stack=1024""")
    [sample], _, _ = exported(path)
    assert 990 < len(sample.frames) <= 1000
    assert sample.frames[:4] + sample.frames[-2:] == [
        "app", "[no page size]", "(other callers)", "g", "f", "a"]

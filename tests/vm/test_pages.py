"""Every kind of page that a kernel has gets its planted size, backing and type.

Emulation has no stalls, so these tests judge what the samples say, and never their shares.
"""
import collections
import re

import pytest

from harness import GIB, KIB, MIB, samples

Kind = collections.namedtuple("Kind", "name bytes page_size backing node", defaults=[None])
MM = "/sys/kernel/mm"
KEYS = "symbol,op,type,field,page_size,page_size_from,backing,node,code_page_size,page_miss,address"
TIMER = "--source timer -F 10000"
TURNS = 3_000_000
CONTIGUOUS_BYTES = {4 * KIB: 64 * KIB, 16 * KIB: 2 * MIB, 64 * KIB: 2 * MIB}


def record(guest, options, command, keys=KEYS, environment=""):
    report = guest.json(f"{environment} pgbpf {options} --format json -s {keys} -- {command}")
    assert sum(row["samples"] for row in report["rows"]) == report["samples"]
    assert report["samples"] + report["lost"] == report["stats"]["taken"]
    return report["rows"]


def hugetlb_kinds(guest):
    listed = re.findall(r"hugepages-(\d+)kB", guest.run(f"ls {MM}/hugepages").stdout)
    for size in (int(kib) * KIB for kib in listed):
        if size <= GIB:
            guest.run(f"echo 1 >{MM}/hugepages/hugepages-{size // KIB}kB/nr_hugepages")
            yield Kind("hugetlb", size, size, "hugetlb")


@pytest.fixture(scope="session")
def kinds(guest, kernel):
    base, huge = kernel.page_size, kernel.huge_bytes
    found = [Kind("base", base, base, "base"),
             *[Kind("advised", huge, huge, "thp")] * kernel.has_thp,
             Kind("node0", base, base, "base", 0), Kind("node1", base, base, "base", 1),
             *hugetlb_kinds(guest)]
    folio = 4 * base if kernel.architecture == "ppc64el" else CONTIGUOUS_BYTES[base]
    if guest.has(switch := f"{MM}/transparent_hugepage/hugepages-{folio // KIB}kB/enabled"):
        guest.run(f"echo madvise >{switch}")
        mapped = folio if kernel.architecture == "arm64" else base
        found.append(Kind("advised", folio, mapped, "mthp"))
    if guest.run(f"page_kinds 0 high:{base}", status=None).status == 0:
        found.append(Kind("high", base, base, "base"))
    assert {kind.backing for kind in found} | {kind.name for kind in found} >= {
        "base", "hugetlb", *["thp"] * kernel.has_thp, *kernel.has}
    return found


def page_kinds(kinds, turns):
    return f"page_kinds {turns} " + " ".join(f"{kind.name}:{kind.bytes}" for kind in kinds)


def planted(kernel, number, kind):
    facts = {"type": f"struct kind{number}", "field": "mark", "page_size": kind.page_size,
             "backing": kind.backing, "code_page_size": kernel.page_size}
    return facts if kind.node is None else {**facts, "node": kind.node}


@pytest.fixture(params=["", "--own-walk"], ids=["default", "own-walk"])
def sizing(request, kernel):
    if request.param and not kernel.fills_page_sizes:
        pytest.skip("this kernel gives BPF no page sizes, so the default is our own walk")
    return request.param


def test_faults_give_each_first_touch_its_size(guest, kernel, kinds, sizing):
    rows = record(guest, f"--source faults {sizing}", page_kinds(kinds, 0))
    origin = "kernel" if kernel.fills_page_sizes and not sizing else "walk"
    for number, kind in enumerate(kinds):
        touches = [row for row in rows if row["symbol"] == f"touch{number}" and row["type"]]
        assert samples(touches) == 1, (kind, touches)
        assert touches[0].items() >= {**planted(kernel, number, kind), "op": "store",
                                      "page_size_from": origin}.items(), kind
    assert kernel.fills_page_sizes or not samples(rows, page_size_from="kernel")


def test_timer_gives_each_load_its_size(guest, kernel, kinds):
    rows = record(guest, f"{TIMER} --user-only", page_kinds(kinds, TURNS))
    for number, kind in enumerate(kinds):
        loads = [row for row in rows if row["symbol"] == f"read{number}" and row["op"] == "load"]
        right = samples(loads, **planted(kernel, number, kind))
        assert right >= max(10, 0.9 * samples(loads)), (kind, loads)
        assert {row["page_size"] for row in loads} <= {kind.page_size, None}, (kind, loads)


@pytest.mark.parametrize("skid", ["measured", "0"])
def test_every_form_of_address(guest, kernel, skid):
    """An emulated CPU stops between any two instructions, so both ways to read a sample hold."""
    rows = record(guest, f"{TIMER} --user-only", f"access_forms {TURNS}",
                  environment="PGBPF_TIMER_SKID=0" if skid == "0" else "")
    for symbol, op, name, address in [
        ("post_index", "load", "stepped", "exact"), ("pre_index", "store", "stepped", "exact"),
        ("signed_index", "load", "indexed", "exact"), ("pairs", "load", "pair", "exact"),
        ("atomics", "store" if kernel.architecture == "ppc64el" else "rmw", "counter", "exact"),
        ("tagged_pointer", "load", "tagged", "exact"),
        ("chase", "load", "link", "exact" if skid == "0" else "estimated"),
    ]:
        accesses = [row for row in rows if row["symbol"] == symbol and row["op"] == op]
        right = samples(accesses, type=f"struct {name}", address=address,
                        page_size=kernel.huge_bytes if kernel.has_thp else kernel.page_size)
        assert right >= max(10, 0.9 * samples(accesses)), (symbol, accesses)


def test_accesses_before_joins_and_entries(guest, kernel):
    """Under emulation a sample follows any instruction, so it is read as one that stalled."""
    loops = {"load_before_join": ("load", "struct joined"),
             "mask_in_register": ("load", "uint64_t"),
             "call_through_table": ("load", "struct hook"),
             "prefetch": ("prefetch", "struct awaited")}
    rows = record(guest, f"{TIMER} --user-only", f"ways_in 1 {' '.join(loops)}",
                  environment="PGBPF_TIMER_SKID=1")
    for symbol, (op, name) in loops.items():
        accesses = [row for row in rows if row["symbol"] == symbol and row["op"] == op]
        right = samples(accesses, type=name, page_size=kernel.page_size, address="exact")
        assert right >= max(10, 0.9 * samples(accesses)), (symbol, accesses)
    assert samples(rows, page_miss="branch-target") <= 0.02 * samples(rows), rows


def test_kernel_memory_has_sizes_and_types(guest, kernel):
    rows = record(
        guest, TIMER, "sh -c 'for i in $(seq 25); do cat /proc/self/stat; done >/dev/null'",
        keys="dso,op,type,page_size,code_page_size,page_miss")
    rows = [row for row in rows if row["dso"] == "[kernel]"]
    accesses = [row for row in rows if row["op"] in ("load", "store", "rmw")]
    assert samples(accesses) >= 50
    hashed = samples(accesses, page_miss="hashed")
    assert bool(hashed) == kernel.is_hashed
    assert kernel.is_hashed or samples(rows, code_page_size=None) == 0
    assert samples(accesses, page_size=None) - hashed <= 0.4 * samples(accesses)
    assert samples(accesses, page_miss="not-present") <= 0.02 * samples(accesses)
    assert any((row["type"] or "").startswith("struct ") for row in accesses)


def test_swapped_pages_have_no_size_and_forbidden_ones_keep_theirs(guest, kernel, swap):
    rows = record(guest, f"{TIMER} --user-only", f"absent_pages {TURNS} 8")
    swapped = [row for row in rows if row["symbol"] == "follow_to_swapped" and row["op"] == "load"]
    assert samples(swapped) >= 10
    assert all(row["page_size"] is None and row["page_miss"] for row in swapped), swapped
    assert samples(rows, symbol="follow_to_forbidden", op="load", page_size=kernel.page_size) >= 10


def test_faults_count_swapping_in_and_not_failed_touches(guest, kernel, swap):
    rows = record(guest, "--source faults", "absent_pages 0 8")
    assert samples(rows, symbol="touch_swapped", op="store", page_size=kernel.page_size) == 8
    assert samples(rows, symbol="touch_forbidden", op="store") == 0


def test_thp_that_is_on_but_unused_shows_base_pages_and_the_mode(guest, kernel):
    if not kernel.has_thp:
        pytest.skip("the hash MMU has no transparent huge pages with 4K base pages")
    mode = f"{MM}/transparent_hugepage/enabled"
    guest.run(f"echo always >{mode}")
    try:
        summary = guest.run(f"pgbpf {TIMER} --user-only -o unused.pgbpf -- "
                            f"page_kinds {TURNS} base:{kernel.huge_bytes}").stdout
    finally:
        guest.run(f"echo madvise >{mode}")
    rows = guest.json("pgbpf report unused.pgbpf --format json -s page_size "
                      "--where type=kind0")["rows"]
    assert [row["page_size"] for row in rows if row["page_size"]] == [kernel.page_size]
    assert "always" in summary


def test_advice_is_in_the_machines_own_pages(guest, kernel):
    if kernel.architecture != "ppc64el":
        pytest.skip("only on POWER does a huge page's size not follow from the base page's")
    guest.run("pgbpf -q --source timer -F 2000 -d 1 -o touches.pgbpf -- "
              f"scattered 1024 {GIB // kernel.page_size} 8")
    advice, *_ = guest.json("pgbpf advise touches.pgbpf --format json")["advice"]
    assert advice["action"] == "promote" and advice["bytes"] % kernel.huge_bytes == 0, advice
    assert ("no transparent huge pages" in " ".join(advice["how"])) != kernel.has_thp, advice

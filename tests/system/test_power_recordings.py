"""`perf mem` files of POWER, written here as its kernel and perf would write them."""
import random
import re
import shutil
import subprocess

import pytest

from harness import GIB, KIB, MIB, WORKLOADS, pgbpf, pgbpf_json
from perf_files import CALLCHAIN, MEMORY, Recording
from test_perf_data import counts, perf, script

LOAD, STORE = 2, 4
HIT, MISS, L1, L2, L3, RAM, RAM_1, RAM_2, CACHE_1, CACHE_2 = (
    1 << bit for bit in (6, 7, 8, 10, 11, 12, 13, 14, 15, 16))
SNOOP_HIT, HITM, REMOTE = 1 << 21, 1 << 23, 1 << 37
NOTHING_KNOWN = 1 | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | 15 << 33
HEAP, KERNEL = 0x7f0000000000, 0xc000000001000000
CONTEXT_USER = 2**64 - 512
COMPILER = "powerpc64le-linux-gnu-gcc"


def level(number, hops=None):
    return HIT | number << 33 | (0 if hops is None else REMOTE | hops + 1 << 43)


# All that isa207_find_source() gives.
COMMON = [level(1) | L1 | SNOOP_HIT, level(2) | L2 | SNOOP_HIT, level(3) | L3 | SNOOP_HIT,
          MISS | L1, NOTHING_KNOWN,
          *(level(number, 0) | bit | snoop for number, bit in ((2, L2), (3, L3))
            for snoop in (SNOOP_HIT, HITM))]
WORDS = {
    "POWER9": [*COMMON, *(HIT | bit | SNOOP_HIT for bit in (RAM, RAM_1, RAM_2, CACHE_2)),
               HIT | CACHE_2 | HITM, HIT | CACHE_2],
    "POWER10": [*COMMON, *(word | SNOOP_HIT for word in (
        level(13) | RAM, level(14), level(14) | REMOTE, level(13, 2) | RAM_1,
        level(13, 3) | RAM_2)),
        *(level(11, hops) | bit | snoop for hops, bit in ((2, CACHE_1), (3, CACHE_2))
          for snoop in (SNOOP_HIT, HITM))],
}


def recording_of_power(fields=MEMORY):
    recording = Recording("ppc64le", "0x00800200")
    return recording, *(recording.event(f"cpu/mem-{name}/", config=config, precise=0, fields=fields)
                        for name, config in (("loads", 0x35340401e0), ("stores", 0x353c0401e0)))


def as_perf_reads(text):
    where, snoop = re.search(r"LVL ([^|]*)\|SNP ([^|]*)", text).groups()
    if "N/A" in where:
        return (None,) * 5
    name = re.search(r"L[1-3]|RAM|PMEM|[Cc]ache", where)[0]
    hops = [count for count, words in enumerate(
        ("same node", "same socket|1 hop", "same board|2 hops", "Remote board"))
        if re.search(words, where)]
    return ("cache" if name == "Cache" else name, "hit" in where,
            None if "miss" in where else "Remote" in where, hops[0] if hops else None,
            {"Hit": "hit", "HitM": "hitm", "N/A": None}[snoop])


@pytest.mark.parametrize("processor", WORDS)
def test_every_data_source_reads_as_in_perf(tmp_path, processor):
    recording, loads, _ = recording_of_power()
    for pid, word in enumerate(WORDS[processor], 1):
        recording.sample(loads, LOAD | word, pid=pid, tid=pid)
    path = recording.write(tmp_path / "perf.data")
    lines = script(path, "pid,data_src")
    assert len(lines) == len(WORDS[processor])
    assert set(counts(path, "pid", "level", "hit", "remote", "hops", "snoop")) == {
        (int(line.split()[0]), *as_perf_reads(line)) for line in lines}
    assert set(counts(path, "tlb", "locked")) == {(None, None)}


@pytest.mark.parametrize("processor", WORDS)
def test_the_halves_of_a_line_are_one_and_another_core_is_local(tmp_path, processor):
    """perf 6.1 leaves the HITMs of L2 out of its local ones."""
    recording, loads, _ = recording_of_power()
    recording.process(7, "pair", threads=[8])
    for turn, word in enumerate(WORDS[processor] * 3):
        recording.sample(loads, LOAD | word, tid=7 + turn % 2, cpu=turn % 2,
                         address=HEAP + turn % 2 * 64, page_size=64 * KIB)
    path = recording.write(tmp_path / "perf.data")
    stats = perf("c2c", "report", "--stats", "-i", path, text=True)
    remote = int(re.search(r"Load Remote HITM +: +(\d+)", stats)[1])
    report = pgbpf_json("c2c", path)
    line, = report["lines"]
    assert report["line_bytes"] == 128 and remote
    assert (line["local"], line["remote"]) == (6, remote)
    assert f"6 local and {remote} remote" in pgbpf("c2c", path).stdout


def test_the_size_that_perf_gives_to_the_kernels_memory_is_not_taken(tmp_path):
    recording, loads, _ = recording_of_power()
    for page_size in 0, 64 * KIB:
        recording.sample(loads, LOAD | COMMON[0], ip=KERNEL, address=KERNEL, page_size=page_size)
    assert counts(recording.write(tmp_path / "perf.data"), "page_size", "page_miss") == {
        (None, "not-recorded"): 2}


@pytest.mark.parametrize("base, huge", [(64 * KIB, 2 * MIB), (64 * KIB, 16 * MIB),
                                        (4 * KIB, 2 * MIB)])
def test_advice_is_in_the_pages_that_the_file_shows(tmp_path, base, huge):
    """The one huge page comes halfway through."""
    recording, loads, _ = recording_of_power()
    recording.process(7, "chase")
    recording.map_data(7, "//anon", HEAP, GIB)
    recording.map_data(7, "//anon", HEAP + 8 * GIB, huge)
    choose = random.Random(1).randrange
    for turn in range(10000):
        recording.sample(loads, LOAD | level(13) | RAM, address=HEAP + choose(0, GIB, 8),
                         latency=400, page_size=base)
        if turn == 5000:
            recording.sample(loads, LOAD | COMMON[0], address=HEAP + 8 * GIB, page_size=huge)
    report = pgbpf_json("advise", recording.write(tmp_path / "perf.data"))
    advice, = report["advice"]
    assert (advice["action"], advice["bytes"]) == ("promote", GIB)
    assert f"of {base // KIB}K pages" in advice["reason"]
    assert f"aligned to {huge // MIB}M" in " ".join(advice["how"])
    assert sum(cell["samples"] for cell in report["processes"][0]["mappings"][0]["heat"]) == 10000


def test_sizes_and_the_address_that_is_none(tmp_path):
    recording, loads, stores = recording_of_power()
    recording.sample(loads, LOAD | COMMON[0], page_size=64 * KIB)
    recording.sample(loads, LOAD | COMMON[0], address=1 << 30, page_size=16 * MIB)
    recording.sample(loads, LOAD | COMMON[0], address=2**64 - 1, page_size=0)
    recording.sample(stores, STORE | COMMON[0], page_size=64 * KIB)
    path = recording.write(tmp_path / "perf.data")
    assert pgbpf_json("report", path, "--sort", "op")["source"] == "marked"
    sizes = counts(path, "page_size", "backing", "page_miss", options=("--where", "op=load"))
    assert set(sizes) == {
        (64 * KIB, None, None), (16 * MIB, "thp", None), (None, None, "no-address")}
    assert counts(path, "page_size", options=("--where", "op=store")) == {(64 * KIB,): 1}


def test_types_and_callers_come_from_its_binaries(tmp_path):
    """The link register leads to the caller only while a function has no frame."""
    if not shutil.which(COMPILER):
        pytest.skip(f"{COMPILER} is not installed")
    program, start = tmp_path / "shapes", 1 << 32
    subprocess.run([COMPILER, "-O2", "-g", "-o", program, *(WORKLOADS / "shapes").glob("*.c")],
                   check=True)
    listing = subprocess.check_output([COMPILER[:-3] + "objdump", "-d", program], text=True)

    def place(function, insn):
        found = re.search(rf"<{function}>:\n(?:.+\n)*? +(\w+):.*\t{insn}", listing)
        return start + int(found[1], 16)

    recording, loads, _ = recording_of_power(MEMORY | CALLCHAIN)
    recording.process(7, "shapes")
    recording.map_code(7, program, start)
    outer, stale = place("shape_void_member", "blr"), place("shape_aligned_stack", "nop")
    for ip, link in ((place("shape_bit_field", "l[dw]"), place("shape_cast_by_path", "blr")),
                     (place("shape_aligned_stack", r"nop\n(?:.+\n)*?.*\tld +r3,"), stale)):
        recording.sample(loads, LOAD | COMMON[0], ip=ip, chain=(CONTEXT_USER, ip, link, outer))
    path = recording.write(tmp_path / "perf.data")
    found = counts(path, "symbol", "caller", "type")
    assert ("shape_bit_field", "shape_cast_by_path", "struct flags") in found
    assert {row[:2] for row in found} >= {("shape_aligned_stack", "shape_void_member")}
    assert re.search(r'"line_bytes": ?128', pgbpf("type", "flags", path, "--format", "json").stdout)
